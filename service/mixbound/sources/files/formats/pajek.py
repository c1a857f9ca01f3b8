"""Pajek networks: *Vertices, then sections of *Edges, *Arcs, their lists, or a *Matrix.

NetworkX fails unless every vertex has a line, and reads "1 2 3" under *Arcslist as one arc of weight 3.
"""

import numpy as np

from mixbound.core.errors import Unreadable
from mixbound.core.schema import shown
from mixbound.numerics.reading.decimals import EMPTY, OTHER, PLAIN
from mixbound.sources.fields.edges import Edges
from mixbound.sources.files.content import Content, check_claimed_states
from mixbound.sources.files.formats.networks import labels_of, network
from mixbound.sources.files.options import Options
from mixbound.sources.files.tables.rows import Rows, split_rows
from mixbound.sources.files.tables.text import plain_text, without_comments

_MOSTLY_UNNAMED = 20  # A label for each vertex takes memory, and their number is only a claim.
_MOST_SECTIONS = 1000
Part = tuple[np.ndarray, np.ndarray]  # The ends of some edges, and their weights.


def read_pajek(data: bytes, options: Options) -> Content:
    sections = _sections(split_rows(without_comments(plain_text(data, options), [])))
    name, count, listed = sections[0] if sections else ("", "", None)
    if name != "*vertices" or listed is None or not (count.isdecimal() and len(count) < 19):
        raise Unreadable("", 'It must open with "*Vertices" and their number.')
    check_claimed_states(int(count))
    vertices = range(1, int(count) + 1)
    parts, arrows = [(np.empty((0, 2), np.int32), np.empty(0))], [False]
    for name, _, body in sections[1:]:
        if name not in _READERS:
            raise Unreadable("", f"It has a section {shown(name)}. Export one plain network.")
        if len(body):
            parts.append(_READERS[name](body, vertices))
            arrows.append(not name.startswith("*edges"))
    ends, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    notes: list[str] = []
    table = listed.table(2)
    names = dict(zip(table.positions([0], vertices)[:, 0].tolist(), table.column(1), strict=True))
    if names and len(vertices) > _MOSTLY_UNNAMED * len(names):
        notes.append("Few vertices have a label, so the states are named by their numbers.")
        names = {}
    labels = labels_of(vertices, list(map(names.get, range(len(vertices)))), notes) if names else vertices
    return network(Edges(ends[:, 0], ends[:, 1], weights, labels), np.repeat(arrows, [len(w) for _, w in parts]), notes)


def _sections(rows: Rows) -> list[tuple[str, str, Rows]]:
    """Each one's keyword, the word after that, and its rows."""
    openers = np.frombuffer(rows.text, np.uint8)[rows.cells["start"][rows.starts()]]
    starts = np.flatnonzero(openers == ord("*")).tolist()
    if len(starts) > _MOST_SECTIONS:
        raise Unreadable("", f"It has over {_MOST_SECTIONS:,} sections. Export one plain network.")
    parts = [rows.between(start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=False)]
    named = [(*part.first(1)[0], "")[:2] for part in parts]
    return [
        (name.lower(), word, part.between(1))
        for (name, word), part in zip(named, parts, strict=True)
        if name.lower() != "*network"
    ]


def _pairs(body: Rows, vertices: range) -> Part:
    """Drawing attributes, such as "c Blue", may follow the weight or stand in its place."""
    body.refuse(body.lengths < 2, "names one vertex. Give both ends of the edge.")
    table = body.table(3)
    third = table.cells[:, 2]
    lettered = np.frombuffer(body.text, np.uint8)[third["start"]] >= ord("A")
    third[(third["kind"] == EMPTY) | ((third["kind"] == OTHER) & lettered)] = (1, 0, 0, PLAIN)
    return table.positions([0, 1], vertices), table.numbers([2])[:, 0]


def _lists(body: Rows, vertices: range) -> Part:
    listed, starts = body.column().positions([0], vertices)[:, 0], body.starts()
    ends = np.column_stack([listed[starts].repeat(body.lengths - 1), np.delete(listed, starts)])
    return ends, np.ones(len(ends))


def _matrix(body: Rows, vertices: range) -> Part:
    n = len(vertices)
    body.refuse((body.lengths != n) | (len(body) != n), f"is in a matrix that must have {n:,} rows and columns.")
    values = body.table(n).numbers(range(n))
    return np.argwhere(values), values[values != 0]


_READERS = {"*edges": _pairs, "*arcs": _pairs, "*edgeslist": _lists, "*arcslist": _lists, "*matrix": _matrix}
