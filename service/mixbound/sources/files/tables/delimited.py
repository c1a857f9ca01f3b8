"""CSV and its kin as people save them: find the table among titles, comments and footnotes, and read it."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mixbound.chain import Label
from mixbound.core.errors import Unreadable
from mixbound.core.schema import shown
from mixbound.core.wording import counted
from mixbound.sources.fields.labels import Trajectories
from mixbound.sources.files.content import Content
from mixbound.sources.files.options import DELIMITERS, Options, unsettled
from mixbound.sources.files.tables import cells, headings
from mixbound.sources.files.tables.layouts import interpret
from mixbound.sources.files.tables.rows import Rows, split_rows
from mixbound.sources.files.tables.shape import MOST_TITLES, Shape, is_remark
from mixbound.sources.files.tables.table import Table
from mixbound.sources.files.tables.text import (
    SAMPLE_ROWS,
    find_delimiter,
    opening_comments,
    plain_text,
    without_comments,
    without_markup,
)

_SAMPLE_CELLS = 2000  # Beyond these, a few more rows are enough to judge a table by.
_MOST_COLUMNS = 2**14  # More than any square table within the limit on bytes has.


def read_text(data: bytes, options: Options) -> Content:
    notes: list[str] = []
    written = plain_text(data, options)
    text = without_markup(without_comments(written, notes) if options.get("comments", True) else written)
    had_comments = bool(notes)
    given = DELIMITERS.get(options.get("delimiter", ""))
    delimiter = given or find_delimiter(text, options["extension"] in ("csv", "tsv"))
    content = read_cells(text, delimiter, options, notes, opening_comments(written) if had_comments else [])
    if had_comments and "comments" not in options:
        _refuse_names_like_comments(getattr(content.data, "labels", content.states))
    return content


def _refuse_names_like_comments(labels: Sequence[Label] | None) -> None:
    for label in labels if labels and isinstance(labels[0], str) else ():
        if str(label).startswith(("#", "%", "//")):
            raise unsettled("comments", f'Lines that start as {shown(label)} does may be data. Give "comments".')


def read_cells(text: bytes, delimiter: str, options: Options, notes: list[str], comments: list[str]) -> Content:
    rows = split_rows(text, delimiter)
    if not len(rows):
        raise Unreadable("", 'It is empty, or all comments. Give a file with data in it, or "comments": false.')
    lengths = rows.lengths[:SAMPLE_ROWS]
    widest = int(lengths.max())
    one_row = len(rows) == 1 and widest > 3 and options["type"] in (None, "counts")
    by_rows = options.get("layout", one_row and "trajectories") == "trajectories" and "columns" not in options
    if by_rows and np.median(lengths) > 1:
        return _rows_as_trajectories(rows, notes)
    if widest > _MOST_COLUMNS:
        raise unsettled("layout", f'A table has at most {_MOST_COLUMNS:,} columns, unless "layout" is "trajectories".')
    shape = Shape(rows.first(min(SAMPLE_ROWS, int(lengths.cumsum().searchsorted(_SAMPLE_CELLS)) + 4)))
    if len(rows) == 1 and "header" not in options and headings.is_no_prose(shape.rows[0].cells):
        raise unsettled("header", 'It has a header and no rows. Add the data, or give "header": false.')
    header, start = shape.find_header(options.get("header"))
    if titles := [row for row in shape.rows[:start] if row is not header]:
        notes.append(f"Skipped {counted(len(titles), 'title line')}, from {shown(' '.join(titles[0].filled))}.")
    table = _as_table(_without_footnotes(rows.between(start), shape, notes), shape)
    table.notes, table.decimal, table.delimiter = notes, options.get("decimal"), delimiter
    names = header.cells if header else None
    if not header and options.get("header") is not False:
        names = _header_among(comments, table)
    if names:
        # R leaves out the corner above the row labels.
        table.header = ["", *names] if len(names) == shape.width - 1 else names[: shape.width]
    _drop_empty_columns(table)
    return interpret(table, options)


def _without_footnotes(body: Rows, shape: Shape, notes: list[str]) -> Rows:
    for _ in range(MOST_TITLES if shape.used > 1 or shape.numeric else 0):
        if len(body) == 1 or not is_remark(last := list(filter(None, body.last()))):
            break
        notes.append(f"Skipped the footnote {shown(last[0])}.")
        body = body.between(0, len(body) - 1)
    return body


def _as_table(body: Rows, shape: Shape) -> Table:
    """Rows may differ in the empty cells at their ends."""
    if (body.lengths != shape.width).any():
        overlong = body.lengths > shape.width
        if overlong.any():
            overlong = np.logical_or.reduceat((body.places() >= shape.width) & (body.cells["kind"] > 0), body.starts())
        body.refuse(
            overlong | (body.lengths < shape.used),
            lambda length: (
                f"has {counted(length, 'cell')}, and most rows have {shape.width}. Make them alike; or give "
                '"delimiter" if it was misjudged, or "layout": "trajectories" if each row is one.'
            ),
        )
    return body.table(shape.width)


def _header_among(comments: list[str], table: Table) -> list[str] | None:
    """A header that is written as a comment, as `numpy.savetxt` does. Prose must not pass for one."""
    for comment, delimiter in product(reversed(comments), dict.fromkeys(table.delimiter + ", ")):
        names = [name.strip('" ') for name in comment.rstrip(delimiter).split(delimiter.strip(" ") or None)]
        single_words = delimiter != " " and all(cells.is_word(name) and " " not in name for name in names)
        fits = len(names) == table.width and ((single_words and table.width > 1) or headings.is_no_prose(names))
        if fits or _lists_the_rows(names, table):
            table.notes.append(f"The comment {shown(comment)} was read as the header.")
            return names
    return None


def _lists_the_rows(names: list[str], table: Table) -> bool:
    if len(names) not in (table.width - 1, table.width) or table.height != table.width - 1 or table.height < 2:
        return False
    return sorted(names[-table.height :]) == sorted(table.column(0))


def _drop_empty_columns(table: Table) -> None:
    """Margins and spacers. In a square table with no header, an empty column is a state that is never entered."""
    if table.cells["kind"][0].all() or (table.header is None and table.height == table.width):
        return
    header = table.header or [""] * table.width
    table.keep([at for at in range(table.width) if header[at] or table.kinds(at).any()])


def _rows_as_trajectories(rows: Rows, notes: list[str]) -> Content:
    filled, starts = rows.cells["kind"] > 0, rows.starts()
    lengths = np.add.reduceat(filled, starts, dtype=np.int64)
    gaps = np.logical_or.reduceat(~filled & (rows.places() < lengths.repeat(rows.lengths)), starts)
    rows.refuse(gaps, 'has an empty cell, so it is no trajectory. Fill the gap, or give another "layout".')
    visits, labels = rows.column(filled).names([0])
    notes.append(f"Each row was read as a trajectory: {len(rows):,} in all.")
    return Content("trajectories", Trajectories(visits[:, 0], lengths, labels), notes)
