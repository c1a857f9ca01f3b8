"""Text as rows of cells. Every format of lines and cells is read through this."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from mixbound.core.errors import InvalidRequest, Unreadable
from mixbound.core.shards import Span, on_threads
from mixbound.numerics.reading.cells import CELL, most_cells, split_cells
from mixbound.sources.files.tables.cells import texts_of
from mixbound.sources.files.tables.table import Table
from mixbound.sources.files.tables.text import line_at

MAX_CELLS = 2**27  # As many as a file within the limit on bytes can fill.
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f]")
_WHOLE_CELL = np.dtype("c16")  # NumPy moves a cell much faster as one item than field by field.
_PIECE = 2**21  # Bytes that a thread takes at a time.


@dataclass(frozen=True)
class Rows:
    """The rows that are not blank."""

    text: bytes
    cells: np.ndarray  # One row after another.
    lengths: np.ndarray

    def __len__(self) -> int:
        return self.lengths.size

    def between(self, start: int, stop: int | None = None) -> "Rows":
        stop = len(self) if stop is None else stop
        before, after = self.lengths[:start].sum(), self.lengths[stop:].sum()
        return Rows(self.text, self.cells[before : self.cells.size - after], self.lengths[start:stop])

    def first(self, count: int) -> list[list[str]]:
        lengths = self.lengths[:count].tolist()
        texts = texts_of(self.text, self.cells[: sum(lengths)])
        return [texts[end - length : end] for length, end in zip(lengths, accumulate(lengths), strict=True)]

    def last(self) -> list[str]:
        return texts_of(self.text, self.cells[-self.lengths[-1] :])

    def starts(self) -> np.ndarray:
        """Where each row begins among the cells."""
        return self.lengths.cumsum() - self.lengths

    def places(self) -> np.ndarray:
        """Where each cell is in its row."""
        return np.arange(self.cells.size) - self.starts().repeat(self.lengths)

    def line(self, row: int) -> int:
        return line_at(self.text, self.cells["start"][self.lengths[:row].sum()])

    def refuse(self, wrong: np.ndarray, detail: str | Callable[[int], str]) -> None:
        """Name the line of the first row that is `wrong`, if any is. `detail` may depend on its length."""
        if wrong.any():
            row = int(wrong.argmax())
            fault = detail if isinstance(detail, str) else detail(int(self.lengths[row]))
            raise Unreadable("", f"Line {self.line(row)} {fault}")

    def table(self, width: int) -> Table:
        """With each row cut or padded to `width`."""
        if (self.lengths == width).all():
            cells = self.cells.reshape(len(self), width)
        else:
            _check_cells(len(self) * width)
            cells = np.zeros((len(self), width), CELL)
            kept = self.places() < width if self.lengths.max() > width else slice(None)
            cells.view(_WHOLE_CELL)[np.arange(width) < self.lengths[:, None]] = self.cells.view(_WHOLE_CELL)[kept]
        return Table(self.text, cells, lambda row: f"line {self.line(row)}")

    def column(self, chosen: np.ndarray | slice = slice(None)) -> Table:
        """The `chosen` cells, one below another."""
        cells = self.cells[chosen].reshape(-1, 1)
        return Table(self.text, cells, lambda row: f"line {line_at(self.text, cells['start'][row, 0])}")


def split_rows(text: bytes, delimiter: str = " ", start: int = 0) -> Rows:
    """The rows from `start` on, in text that ends in a newline. A space stands for any run of blanks."""
    assert text.endswith(b"\n")  # The kernels stop there.
    codes, mark, pieces = np.frombuffer(text, np.uint8), ord(delimiter), _pieces(text, start)
    cell_at, row_at = [0], [0]  # Where each piece is written.
    for begin, end in pieces:
        most, lines, has_controls = most_cells(codes[begin:end], mark)
        if has_controls and (found := _CONTROL.search(text, begin)):
            line, control = line_at(text, found.start()), found[0].decode()
            raise Unreadable("", f"Line {line} has the control character {control!r}. Take it out.")
        cell_at.append(cell_at[-1] + most)
        row_at.append(row_at[-1] + lines)
    _check_cells(max(cell_at[-1], row_at[-1]))
    cells, lengths = np.empty(cell_at[-1], CELL), np.empty(row_at[-1], np.int32)

    def split(_: object, piece: int, __: int) -> np.ndarray:
        begin, end = pieces[piece]
        return np.array(split_cells(codes[:end], begin, mark, cells[cell_at[piece] :], lengths[row_at[piece] :]))

    count = height = 0
    for piece, written in enumerate(list(on_threads(split, {}, [*pairwise(range(len(pieces) + 1))]))):
        new_cells, new_rows, runaway = written.tolist()
        if runaway >= 0:
            raise Unreadable("", f"A cell runs on and on from line {line_at(text, runaway)}. Check its quotes.")
        if piece:  # Close the gap that blank rows have left.
            cells.view(_WHOLE_CELL)[count : count + new_cells] = cells.view(_WHOLE_CELL)[cell_at[piece] :][:new_cells]
            lengths[height : height + new_rows] = lengths[row_at[piece] :][:new_rows]
        count, height = count + new_cells, height + new_rows
    return Rows(text, cells[:count], lengths[:height])


def _pieces(text: bytes, start: int) -> list[Span]:
    """Whole lines for each thread; but one piece if there are quotes, since a quoted cell may hold a newline."""
    cuts, length = [start], len(text) if b'"' in text else _PIECE
    while cuts[-1] < len(text):
        cuts.append(text.find(b"\n", cuts[-1] + length) + 1 or len(text))
    return list(pairwise(cuts))


def _check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InvalidRequest("", f"It has over {MAX_CELLS:,} cells or lines, empty ones included. List only the edges.")
