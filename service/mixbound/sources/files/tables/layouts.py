"""What a table holds: a matrix, edges, trajectories or prices."""

import numpy as np

from mixbound.numerics.reading.decimals import PLAIN
from mixbound.sources.files.content import EDGE_TYPES, Content
from mixbound.sources.files.options import Options, unsettled
from mixbound.sources.files.tables import cells, headings
from mixbound.sources.files.tables.columns import counts_up, read_edges, read_prices, read_trajectories, time_and_state
from mixbound.sources.files.tables.labelled import has_row_labels, read_matrix
from mixbound.sources.files.tables.table import Table


def interpret(table: Table, options: Options) -> Content:
    if table.header is None and options.get("header", _has_pandas_header(table)):
        table.lift_header()
    if options["type"] == "portfolio":
        return read_prices(table, options)
    layout = options.get("layout") or _evident_layout(table, options)
    return {"matrix": read_matrix, "edges": read_edges, "trajectories": read_trajectories}[layout](table, options)


def _has_pandas_header(table: Table) -> bool:
    """Whether 0, 1, 2… stands over names, or after the blank above the index of a long table."""
    first = table.row(0)
    if table.height > 2 and table.width > 1 and table.has_words(1):
        return counts_up(first)
    return table.height > table.width + 1 and not first[0] and counts_up(first)


def _evident_layout(table: Table, options: Options) -> str:
    kind = options["type"]
    if "columns" in options:
        count = len(options["columns"])
        if count == 2 and kind == "counts" and headings.ends([str(name) for name in options["columns"]]) is None:
            raise unsettled("layout", 'Two columns may be from and to, or an id and a state. Give "layout".')
        return "trajectories" if count == 1 else "edges"
    if headings.names_edges(table.header) and not _names_its_rows(table):
        return "edges"
    if kind in (None, "counts") and _is_one_trajectory(table, kind):
        return "trajectories"
    of_states = kind in (None, "counts") and headings.find(table.header, headings.STATE) not in (None, 0)
    if table.height > max(3, table.width) and (of_states or (table.width == 2 and kind == "counts")):
        raise unsettled("layout", 'Its columns may be from and to, or an id and a state. Give "layout" and "columns".')
    if table.width > 1 and table.has_words(1) and not (table.header and 3 < table.width > table.height):
        return "edges"
    if table.width == 1 or not _holds_names(table, 1):
        return "matrix"
    if table.height > table.width + 1:
        return "edges"
    if table.width > 3 or (table.header and not table.header[0]):
        return "matrix"
    if table.header is None and table.height > table.width and cells.rises(table.row(0)):
        return _numbered_matrix_or_edges(table, kind)
    if table.header is None and table.height == table.width and not table.has_words(0):
        return _small_matrix_or_edges(table, kind)
    if kind in EDGE_TYPES or (kind is None and table.width == 2 and table.height != 2):
        labelled = table.has_words(0) and table.height == table.width - 1 > 1
        return "matrix" if labelled or _names_its_rows(table) or _has_weight_0(table) else "edges"
    return "matrix" if has_row_labels(table) or table.height == table.width else "edges"


def _has_weight_0(table: Table) -> bool:
    return table.height == table.width == 3 and not table.has_words(0) and not table.numbers([2]).all()


def _small_matrix_or_edges(table: Table, kind: str | None) -> str:
    """Two rows of two whole numbers, or three of three, may be a matrix or as many edges."""
    values = table.numbers(range(table.width))
    tails, heads = values[:, :2].T.tolist()
    ends, links = {*tails, *heads}, {*zip(tails, heads, strict=True)}
    if not values[:, 2:].all() or min(ends) < 0 or any(end % 1 for end in ends):
        return "matrix"
    numbered = len(ends) <= 4 and ends in ({*range(len(ends))}, {*range(1, len(ends) + 1)})
    if kind in EDGE_TYPES:
        plain = all(tail != head for tail, head in links) and len(links) == table.height
        if plain and numbered and (table.width == 2 or (values != values.T).any()):
            return "edges"
    elif table.width == 2 or len(links) < 3 or not (numbered or {*heads} <= {*tails}):
        return "matrix"  # As edges, they would repeat, or lead to states that are named at random and never left.
    elif np.isin(values.sum(axis=1), (1, 100)).all():
        return "matrix"
    raise unsettled("layout", 'So small a square of numbers may be "edges" or a "matrix". Give "layout".')


def _numbered_matrix_or_edges(table: Table, kind: str | None) -> str:
    """A first row of 0, 1, 2 over three more may be a header, or one more edge."""
    if table.has_words(0):
        return "edges"
    below = table.numbers(range(table.width))[1:]
    has_weight_0 = table.width == 3 and not below[:, 2].all()
    if kind == "matrix" or has_weight_0 or (below.min() < 0 and kind not in EDGE_TYPES):
        return "matrix"
    if kind in (None, *EDGE_TYPES):
        return "edges"
    raise unsettled("layout", 'The first row may be the header of a "matrix", or one of its "edges". Give "layout".')


def _names_its_rows(table: Table) -> bool:
    """Whether the header lists the row labels, as in a matrix over states called "start" and "end"."""
    return table.height <= table.width and table.header is not None and {*table.column(0)} <= {*table.header[1:]}


def _is_one_trajectory(table: Table, kind: str | None) -> bool:
    if table.width == 1 or table.height == 1:
        return max(table.width, table.height) > (1 if kind else 3) and _holds_names(table, table.width - 1)
    return table.height > max(3, table.width) and time_and_state(table) is not None


def _holds_names(table: Table, column: int) -> bool:
    sample = table.column(column, 50) if table.kinds(column)[:50].max() > PLAIN or not table.text else []
    return all(cells.is_word(cell) or cell.isdigit() or isinstance(cells.as_label(cell), int) for cell in sample)
