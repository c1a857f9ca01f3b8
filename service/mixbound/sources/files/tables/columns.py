"""Edges, trajectories and prices from a table's columns."""

import re
from collections.abc import Sequence

import numpy as np

from mixbound.chain import Label
from mixbound.core.errors import Unreadable
from mixbound.core.schema import shown, suggestion
from mixbound.core.wording import counted
from mixbound.sources.fields.edges import Edges
from mixbound.sources.fields.labels import Trajectories, numbered
from mixbound.sources.files.content import Content
from mixbound.sources.files.options import Options, unsettled
from mixbound.sources.files.tables import cells, headings
from mixbound.sources.files.tables.table import Table
from mixbound.sources.files.tables.text import normalized

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE = re.compile(r"\d+\.\d+\.\d+|(19|20)\d\d[01]\d[0-3]\d")
_TYPED_BY_HAND = 1000  # Names, at most.
_MOST_BESIDE = 10  # Columns in a table of one trajectory.


def _chosen(table: Table, options: Options, counts: range | None = None) -> list[int] | None:
    if "columns" not in options:
        return None
    if counts and len(options["columns"]) not in counts:
        raise unsettled("columns", f"This layout takes {counts[0]} or {counts[-1]} columns. Name that many.")
    if table.header is None and not all(isinstance(name, int) for name in options["columns"]):
        table.lift_header()
    header, chosen = table.header or [], []
    for name in options["columns"]:
        if name not in (range(1, table.width + 1) if isinstance(name, int) else header):
            hint = suggestion(name, header[:20]) if isinstance(name, str) else f"Count from 1 to {table.width}."
            raise unsettled("columns", f"There is no column {shown(name)}. {hint}")
        chosen.append(name - 1 if isinstance(name, int) else header.index(name))
    return chosen


def read_edges(table: Table, options: Options) -> Content:
    columns = _chosen(table, options, range(2, 4)) or _edge_columns(table)
    ends, labels = _states(table, columns[:2], options)
    weights = table.numbers(columns[2:])[:, 0] if columns[2:] else None
    if weights is not None:
        table.require_filled(columns[2], "Give the edge its weight.")
    if "header" not in options and table.header is None:
        _refuse_possible_header(table, ends)
    names = [shown(table.header[at]) if table.header else f"column {at + 1}" for at in columns]
    weighted = f", weighted by {names[2]}" if weights is not None else ""
    table.notes.append(f"Read {counted(table.height, 'edge')} from {names[0]} to {names[1]}{weighted}.")
    content = Content("edges", Edges(ends[:, 0], ends[:, 1], weights, labels), table.notes)
    content.directed = _declared_direction(table)
    if table.header and weights is not None:
        heading = table.header[columns[2]]
        content.type = next((kind for name, kind in headings.WEIGHTS.items() if headings.is_named(heading, name)), None)
    return content


def _declared_direction(table: Table) -> bool | None:
    if (column := headings.find(table.header, headings.EDGE_KIND)) is None:
        return None
    kinds = {kind.lower() for kind in table.distinct([column])[1]}
    if kinds == {"directed", "undirected"}:
        raise Unreadable("", "Some edges are directed and some are not. List each as directed, or save it as GraphML.")
    return "directed" in kinds if kinds <= {"directed", "undirected"} else None


def _edge_columns(table: Table) -> list[int]:
    others = list(range(bool(table.header and not table.header[0]), table.width))  # Not the index that pandas writes.
    ends = headings.ends(table.header)
    if ends is None and len(others) not in (2, 3):
        raise unsettled(
            "columns",
            f"It has {counted(table.height, 'row')} and {counted(table.width, 'column')}: neither a square matrix nor "
            'edges as from, to and weight. Give "columns", such as [1, 2], or "delimiter" if that was misjudged.',
        )
    if ends is None or table.header is None:
        return others
    for pattern in headings.WEIGHTS:
        if (weight := headings.find(table.header, pattern)) is not None:
            return [*ends, weight]
    for pattern in (headings.TIME, headings.EDGE_KEY):
        others = [at for at in others if at not in ends and not headings.is_named(table.header[at], pattern)]
    numeric = [at for at in others if not table.has_words(at) and table.kinds(at)[0]]
    if len(numeric) > 1:
        first, second = (shown(table.header[at]) for at in numeric[:2])
        raise unsettled("columns", f'The weight may be {first} or {second}. Give "columns": from, to and any weight.')
    return [*ends, *numeric]


def _refuse_possible_header(table: Table, ends: np.ndarray) -> None:
    first = table.row(0)
    if table.height < 3:
        return
    if table.delimiter != " " and table.width == 2 and table.has_words(0) and not np.isin(ends[0], ends[1:]).any():
        names = " and ".join(map(shown, first))
        raise unsettled("header", f'{names} occur in the first row alone, which may be a header. Give "header".')
    if first[-1] == str(table.height - 1) and {*first[:-1]} == {str(len(np.unique(ends[1:])))}:
        raise unsettled("header", 'The first row may count the nodes and edges. Give "header": true if it does.')


def _states(table: Table, columns: Sequence[int], options: Options) -> tuple[np.ndarray, Sequence[Label]]:
    """As `Table.names`. Among few names, which were likely typed by hand, "Paris" and "PARIS." may be one."""
    positions, labels = table.names(columns)
    choice = options.get("similar_names")
    if isinstance(labels[0], int) or choice == "keep" or (choice is None and len(labels) > _TYPED_BY_HAND):
        return positions, labels
    spelling: dict[str, Label] = {}
    chosen = [spelling.setdefault(normalized("NFKC", str(name)).casefold().rstrip("."), name) for name in labels]
    if len(spelling) == len(labels):
        return positions, labels
    if choice is None:
        one, other = next(map(shown, pair) for pair in zip(chosen, labels, strict=True) if pair[0] != pair[1])
        raise unsettled(
            "similar_names", f'{one} and {other} may be one state or two. Give "similar_names": "merge" or "keep".'
        )
    merged, labels = numbered(chosen)
    return merged[positions], labels


def time_and_state(table: Table) -> tuple[int, int] | None:
    """The column that only counts the steps, and that of the states, unless another could tell several runs apart."""
    if not table.header:
        return None
    time = headings.find(table.header, headings.TIME) if table.header[0] else 0
    state = 1 - time if table.width == 2 and time is not None else headings.find(table.header, headings.STATE)
    if time is None or state is None or table.width > _MOST_BESIDE:
        return None
    counts = {at: table.count_different(at) for at in range(table.width) if at != state}
    return (time, state) if counts[time] == table.height and {*counts.values()} <= {1, table.height} else None


def read_trajectories(table: Table, options: Options) -> Content:
    columns = _chosen(table, options, range(1, 3))
    if columns is None and (timed := time_and_state(table)):
        _check_times(table, *timed)
        columns = [timed[1]]
    if columns is None and table.width > 1:
        positions, labels = _states(table, range(table.width), options)
        table.notes.append(f"Each row was read as a trajectory: {table.height:,} in all.")
        return Content(
            "trajectories", Trajectories(positions.ravel(), np.full(table.height, table.width), labels), table.notes
        )
    *ids, state = columns or [0]
    positions, labels = _states(table, [state], options)
    visits, first = positions[:, 0], shown(labels[positions[0, 0]])
    if table.header is None and "header" not in options and _opens_with_a_stray(visits, labels):
        raise unsettled("header", f'{first} occurs in the first row alone, as a header would. Give "header".')
    if isinstance(labels[0], str) and "NA" in labels:
        row = int((visits == labels.index("NA")).argmax())
        raise table.fault(row, state, "holds 'NA', which marks a gap. Split the trajectory there, or rename the state.")
    if not ids:
        table.notes.append(f"Read one trajectory of {table.height:,} visits, starting at {first}.")
        return Content("trajectories", Trajectories(visits, np.array([table.height]), labels), table.notes)
    owners, names = table.names(ids)
    walks = Trajectories(visits[np.argsort(owners[:, 0], kind="stable")], np.bincount(owners[:, 0]), labels)
    table.notes.append(f"Read a trajectory for each of {counted(len(names), 'id')}, in the order of the rows.")
    return Content("trajectories", walks, table.notes)


def _opens_with_a_stray(visits: np.ndarray, labels: Sequence[Label]) -> bool:
    """Whether the first of some names never comes again, though others do."""
    return isinstance(labels[0], str) and len(labels) < len(visits) and visits[0] not in visits[1:]


def _check_times(table: Table, time: int, state: int) -> None:
    """Rows that run from the newest to the oldest would give the reversed chain."""
    times = cells.as_labels(table.column(time, 1000))
    comparable = isinstance(times[0], int) or _ISO_DATE.match(times[0])
    if table.header and table.header[time] and comparable and times != sorted(times):
        raise unsettled(
            "columns",
            f'The rows are not in order of {shown(table.header[time])}. Sort them, or give "columns": [{state + 1}].',
        )


def read_prices(table: Table, options: Options) -> Content:
    columns = _chosen(table, options)
    if columns is None:
        if table.header is None and "header" not in options and table.height > 1 and counts_up(table.row(0)):
            table.lift_header()
        heading = table.header[0] if table.header else "prices"
        named = not heading or (len(heading) > 1 and headings.is_named(heading, headings.TIME))
        dated = named or table.has_words(0) or bool(_DATE.fullmatch(str(cells.as_label(table.row(0)[0]))))
        columns = list(range(dated, table.width))
    if not columns:
        raise Unreadable("", "It has no column of prices. Give one for each asset.")
    table.notes.append(f"Read the prices of {counted(len(columns), 'asset')} over {counted(table.height, 'period')}.")
    for column in columns:
        table.require_filled(column, "Give the price, or leave out the period.")
    return Content("prices", table.numbers(columns), table.notes)


def counts_up(row: list[str]) -> bool:
    """Whether a row is the header 0, 1, 2… that pandas writes. No price is 0."""
    return [cells.as_label(cell) for cell in row if cell] == list(range(len(row) - (not row[0])))
