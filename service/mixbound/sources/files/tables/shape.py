"""What the first rows of a text show: how wide its table is, and which rows are titles or the header."""

from statistics import mode
from typing import NamedTuple

from mixbound.sources.files.tables import cells, headings

MOST_TITLES = 12
_WIDEST = 60  # Columns looked at to tell a header from data.


class Row(NamedTuple):
    cells: list[str]
    filled: list[str]  # Those that are not empty.

    @property
    def extent(self) -> int:
        """How far along the last filled cell is."""
        return len(self.cells) - (0 if self.cells[-1] else self.cells[::-1].index(self.filled[-1]))


def is_remark(filled: list[str]) -> bool:
    """Whether a row is one cell of prose, such as "Source: annual report"."""
    return len(filled) == 1 and (": " in filled[0] or filled[0].count(" ") > 1) and cells.is_word(filled[0])


class Shape:
    """What the rows of data look like, judged by the later half of the first rows."""

    def __init__(self, first_rows: list[list[str]]) -> None:
        self.rows = [Row(row, list(filter(None, row))) for row in first_rows]
        rows = [row for row in self.rows if not is_remark(row.filled)] or self.rows
        self.width = mode([len(row.cells) for row in reversed(rows)])
        alike = [row for row in rows if len(row.cells) == self.width]
        later = alike[len(alike) // 2 :][-7:]
        self.used = max(row.extent for row in alike[len(alike) // 2 :])
        columns = zip(*(row.cells[:_WIDEST] for row in later), strict=True)
        self.numeric = [at for at, column in enumerate(columns) if _mostly_numbers(column)]

    def find_header(self, declared: bool | None) -> tuple[Row | None, int]:
        """The header if it is plainly one, and the index of the first row of data. A header of numbers is left in."""
        header: Row | None = None
        start = 0
        for at, row in enumerate(self.rows[:-1][:MOST_TITLES]):
            # A much shorter row only adds to the header above it, as a row of units does.
            if declared is not False and self._is_header(at) and not (header and header.filled[len(row.filled) + 1 :]):
                header = row
            elif not self._is_title(at, header):
                break
            start = at + 1
        return header, start

    def _is_header(self, at: int) -> bool:
        row, below = self.rows[at], self.rows[at + 1 :]
        missing = self.width - len(row.cells)
        if missing > 1 or row.extent > self.width:
            return False
        if (missing > 0 or not row.cells[0]) and _heads_numbered_rows(row, below, missing):
            return True
        if self.used > 1 and len(row.filled) < 2:
            return False
        has_words = any(map(cells.is_word, row.filled[:_WIDEST]))
        if has_words and headings.names_columns(row.cells) and not self._recurs(row):
            return True
        if self.width == 3 and 1 not in self.numeric and self._recurs(row):
            return False
        above = [row.cells[at - max(missing, 0)] for at in self.numeric if at >= missing]
        words = sum(map(cells.is_word, above))
        return 2 * words > len(above) or (
            words > 0 and "" not in above and self.width > 3 and _labels_recur(row, below)
        )

    def _recurs(self, row: Row) -> bool:
        names = set(row.filled[:2])
        return any(not names.isdisjoint(other.cells[:2]) and other.cells[:2] != row.cells[:2] for other in self.rows)

    def _is_title(self, at: int, header: Row | None) -> bool:
        row = self.rows[at]
        if not cells.is_word(row.filled[0]) or (header and row.filled[0] in header.cells):
            return False
        if len(row.filled) == 1 and self.used > 1:
            return True
        if header:
            return self._is_header(at)
        if len(row.cells) != self.width and not all(map(cells.looks_numeric, row.filled[2:] or ["word"])):
            return True
        below = range(at + 1, min(at + 5, len(self.rows)))
        return any(self._is_header(other) and len(self.rows[other].filled) >= len(row.filled) for other in below)


def _heads_numbered_rows(row: Row, below: list[Row], missing: int) -> bool:
    """As R and pandas write a header: over the rows' numbers, its corner is left out or blank."""
    numbers = [other.cells[0] for other in below]
    if len(numbers) < 2 or not cells.rises(numbers):
        return False
    return row.cells[: len(numbers)] == numbers if missing > 0 else all(map(cells.is_word, row.cells[1:]))


def _labels_recur(row: Row, below: list[Row]) -> bool:
    """Whether its words head later rows, as in a matrix over the states 1, 2 and D."""
    firsts = {other.filled[0] for other in below}
    return 2 * sum(cell in firsts for cell in row.filled[1:]) >= len(row.filled)


def _mostly_numbers(column: tuple[str, ...]) -> bool:
    numbers = sum(map(cells.looks_numeric, column))
    return 2 * numbers > len(column) or (numbers > 0 and numbers > sum(map(cells.is_word, column)))
