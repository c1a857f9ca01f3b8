"""METIS graphs: a size line, then one line of neighbours for each node. Neither SciPy nor NetworkX reads them."""

import re

import numpy as np

from mixbound.core.errors import Unreadable
from mixbound.sources.fields.edges import Edges
from mixbound.sources.files.content import Content, check_claimed_states
from mixbound.sources.files.options import Options
from mixbound.sources.files.tables.rows import split_rows
from mixbound.sources.files.tables.text import plain_text

_SIZES = re.compile(rb"(?:\s*+[%#].*)*+\s*(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+([01]{1,3})(?:[ \t]+(\d{1,6}))?)?[ \t]*\n")
_COMMENT = re.compile(rb"^[ \t]*[%#].*\n", re.MULTILINE)


def read_metis(data: bytes, options: Options) -> Content:
    text = plain_text(data, options)
    if not (sizes := _SIZES.match(text)):
        raise Unreadable("", "It must open with its numbers of nodes and edges, and perhaps a format code such as 001.")
    nodes, edges = int(sizes[1]), int(sizes[2])
    check_claimed_states(nodes)
    has_size, has_node_weights, weighted = map(int, (sizes[3] or b"").decode().zfill(3))
    skipped = has_size + has_node_weights * int(sizes[4] or 1)
    if max(map(text.rfind, b"%#")) > sizes.end():
        text = sizes[0] + _COMMENT.sub(b"", text[sizes.end() :])
    rows = split_rows(text, start=sizes.end())
    # A blank line is a node with no neighbours, so a row belongs to the node whose line it is on.
    line_ends = np.flatnonzero(np.frombuffer(text, np.uint8)[sizes.end() :] == ord("\n")) + sizes.end()
    owners = line_ends.searchsorted(rows.cells["start"][rows.starts()])
    if line_ends.size + 1 < nodes or owners.max(initial=0) >= nodes:
        raise Unreadable("", f"It declares {nodes:,} nodes, and has another number of lines. Give one line to each.")
    degrees, odd = np.divmod(rows.lengths - skipped, 1 + weighted)
    rows.refuse((degrees < 0) | (odd > 0), "does not fit the format code. Check its weights.")
    listed = np.flatnonzero(rows.places() >= skipped) if skipped or weighted else None
    neighbours = rows.column(slice(None) if listed is None else listed[:: 1 + weighted])
    tails, heads = owners.repeat(degrees), neighbours.positions([0], range(1, nodes + 1))[:, 0]
    if heads.size != 2 * edges and heads.size != 2 * edges - np.count_nonzero(tails == heads):
        raise Unreadable(
            "", f"It declares {edges:,} edges and lists {heads.size:,} neighbours. List each edge at both its ends."
        )
    weights = rows.column(listed[1::2]).numbers([0])[:, 0] if listed is not None and weighted else None
    notes = [f"Read a METIS graph {'with' if weighted else 'without'} edge weights. Its node 1 is state 0."]
    return Content("edges", Edges(tails, heads, weights, range(nodes)), notes, type="graph", directed=False)
