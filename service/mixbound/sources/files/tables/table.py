"""A table of cells, whether they come from text, a spreadsheet or memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixbound.chain import Label
from mixbound.core.errors import InvalidRequest, Unreadable
from mixbound.core.schema import shown
from mixbound.numerics.reading.cells import CELL, LONGEST_CELL, copy_integers, copy_values
from mixbound.numerics.reading.decimals import COMMA, EMPTY, GROUPING, OTHER, PERCENT, PLAIN, POINT, SPELT
from mixbound.sources.fields.labels import numbered
from mixbound.sources.files.tables import cells
from mixbound.sources.files.tables.text import SPREADSHEET_ERRORS

_WITH_MARK = {".": POINT | POINT * GROUPING, ",": COMMA | COMMA * GROUPING, None: 0}


def row_in_memory(row: int) -> str:
    return f"row {row} (counting from 0)"


@dataclass
class Table:
    text: bytes
    cells: np.ndarray  # Rows of `CELL`, which point into the text.
    place: Callable[[int], str]  # Names a row, for messages.
    notes: list[str] = field(default_factory=list)
    header: list[str] | None = None
    decimal: str | None = "."  # None where the numbers are to show it.
    delimiter: str = " "

    def __post_init__(self) -> None:
        self._kept = np.arange(self.cells.shape[1])  # The columns of `cells` that count, in order.

    @classmethod
    def of(cls, columns: Sequence[np.ndarray], header: list[str] | None = None) -> "Table":
        """From columns in memory. Whatever a double cannot stand for is written out as text."""
        text, table = bytearray(), np.zeros((len(columns[0]), len(columns)), CELL)
        for column, into in zip(columns, table.T, strict=True):
            if column.dtype.kind == "f" or (column.dtype.kind in "iu" and abs(column).max() < 2**53):
                into["value"], into["kind"] = column, PLAIN
                continue
            positions, names = numbered(list(map(str, column.tolist())))
            words = [str(name).strip().encode(errors="backslashreplace") for name in names]
            lengths = np.fromiter(map(len, words), np.int64)
            if lengths.max() > LONGEST_CELL or len(text) + lengths.sum() >= 2**31:
                raise InvalidRequest("", "Its names are too long. Shorten them, or number the states.")
            into["start"], into["length"] = (len(text) + lengths.cumsum() - lengths)[positions], lengths[positions]
            into["kind"] = np.where(into["length"], OTHER, EMPTY)
            text += b"".join(words)
        return cls(bytes(text), table, row_in_memory, header=header)

    @property
    def height(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        return self._kept.size

    def row(self, row: int) -> list[str]:
        return cells.texts_of(self.text, self.cells[row].take(self._kept))

    def column(self, column: int, most: int | None = None) -> list[str]:
        return cells.texts_of(self.text, self.cells[:most, self._kept[column]])

    def kinds(self, column: int) -> np.ndarray:
        return self.cells["kind"][:, self._kept[column]]

    def distinct(self, columns: Sequence[int]) -> tuple[np.ndarray, list[str]]:
        return cells.distinct(self.text, self.cells.take(self._kept.take(columns), axis=1))

    def count_different(self, column: int) -> int:
        if (self.kinds(column) == PLAIN).all():
            return np.unique(self.cells["value"][:, self._kept[column]]).size
        return len(self.distinct([column])[1])

    def keep(self, columns: Sequence[int]) -> None:
        self.header = self.header and [self.header[column] for column in columns]
        self._kept = self._kept.take(columns)

    def lift_header(self) -> None:
        """Make the first row the header."""
        place = self.place
        self.header = [str(cells.as_label(cell)) for cell in self.row(0)]
        self.cells, self.place = self.cells[1:], lambda row: place(row + 1)
        if not self.height:
            raise Unreadable("", "It has a header and no rows. Add the data.")

    def has_words(self, column: int) -> bool:
        """Whether a column is one of names: a stray word among numbers does not make it so."""
        sample = list(filter(None, self.column(column, 8))) if OTHER in self.kinds(column)[:8].tolist() else []
        return 2 * sum(map(cells.is_word, sample)) >= max(len(sample), 1)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """The given columns, side by side. An empty cell is 0."""
        values, chosen = np.empty((self.height, len(columns))), self._kept.take(columns)
        kinds = copy_values(self.cells, chosen, values)
        decimal = self.decimal or self._evident_decimal(kinds)
        percent = bool(kinds & PERCENT)
        if unread := kinds & ~(PLAIN | SPELT | PERCENT | _WITH_MARK[decimal]):
            rows, ats = np.divmod(np.flatnonzero(self.cells["kind"][:, chosen] & unread > 0), len(columns))
            positions, texts = cells.distinct(self.text, self.cells[rows, chosen[ats]])
            decimal = decimal or cells.decimal_mark(texts, self._point_is_usual)
            values[rows, ats] = np.array([cells.number(text, decimal) for text in texts])[positions]
            percent |= any(text.endswith("%") for text in texts)
        if not np.isfinite(values).all():
            row, at = np.argwhere(~np.isfinite(values))[0]
            raise self.fault(
                row, columns[at], f"holds {shown(self.row(row)[columns[at]])}, which is no finite number. Correct it."
            )
        if decimal == "," and not self.decimal:
            self.decimal = ","
            self.notes.append("Commas in numbers are decimal marks.")
        if percent and (note := "Numbers with a % sign were divided by 100.") not in self.notes:
            self.notes.append(note)
        return values

    def require_filled(self, column: int, fix: str) -> None:
        if not (kinds := self.kinds(column)).all():
            raise self.fault(kinds.argmin(), column, f"is empty. {fix}")

    def names(self, columns: Sequence[int]) -> tuple[np.ndarray, Sequence[Label]]:
        """The given columns, side by side, as positions among their labels, which are whole numbers if all can be."""
        if (integers := self._integers(columns, PLAIN | POINT)) is not None:
            positions, labels = numbered(integers.ravel())
            return positions.reshape(integers.shape), labels
        positions, texts = self.distinct(columns)
        labels = cells.as_labels(list(map(str.strip, texts)))
        if labels != texts:
            merged, labels = numbered(labels)
            positions = merged[positions]
        if isinstance(labels[0], str) and (unfit := _unfit_names(positions, labels)):
            row, at = np.argwhere(np.isin(positions, unfit))[0]
            found = f"holds {shown(name)}" if (name := labels[positions[row, at]]) else "is empty"
            raise self.fault(row, columns[at], f"{found}. Name a state by a word or a whole number.")
        return positions, labels

    def positions(self, columns: Sequence[int], allowed: range) -> np.ndarray:
        """The given columns, side by side, as positions in a range of numbered states."""
        given = self._integers(columns, PLAIN | SPELT | POINT)
        if given is None or (given.size and not allowed.start <= given.min() <= given.max() < allowed.stop):
            given = self.numbers(columns)
            for row, at in np.argwhere((given % 1 > 0) | (given < allowed.start) | (given >= allowed.stop))[:1]:
                limits = f"{allowed.start} to {allowed.stop - 1:,}"
                raise self.fault(row, columns[at], f"must be a whole number from {limits}.")
        return np.subtract(given, allowed.start, dtype=np.int32, casting="unsafe")

    def _integers(self, columns: Sequence[int], kinds: int) -> np.ndarray | None:
        codes, integers = np.frombuffer(self.text, np.uint8), np.empty((self.height, len(columns)), np.int64)
        return integers if copy_integers(codes, self.cells, self._kept.take(columns), kinds, integers) else None

    @property
    def _point_is_usual(self) -> bool:
        """Spreadsheets that write 1200 as 1.200 separate their cells by tabs or semicolons."""
        return self.delimiter in ", "

    def _evident_decimal(self, kinds: int) -> str | None:
        if kinds & POINT or (self._point_is_usual and not kinds & (_WITH_MARK[","] | OTHER)):
            return None if kinds & COMMA else "."
        return "," if kinds & COMMA else None

    def fault(self, row: int | np.integer, column: int, detail: str) -> Unreadable:
        within = f", column {self._kept[column] + 1}" if self.width > 1 else ""
        return Unreadable("", f"{self.place(int(row)).capitalize()}{within} {detail}")


def _unfit_names(positions: np.ndarray, labels: Sequence[Label]) -> list[int]:
    """Empty names and a spreadsheet's errors; or, in a column of numbers, gaps and fractions."""
    if lacking := {"", *SPREADSHEET_ERRORS}.intersection(labels):
        return [*map(labels.index, lacking)]
    for column in positions.T:
        used = {at: str(labels[at]) for at in np.unique(column).tolist()} if _is_number(labels[column[0]]) else {}
        if all(map(_is_number, used.values())) and (unfit := [at for at in used if not _is_whole(used[at])]):
            return unfit
    return []


def _is_number(name: Label) -> bool:
    return str(name).lower() in ("nan", "na", "n/a", "-", "inf") or cells.looks_numeric(str(name))


def _is_whole(name: str) -> bool:
    """A code such as 007, or the hexadecimal 1e3, counts as whole."""
    return isinstance(cells.as_label(name), int) or (name.isalnum() and name[0].isdigit())
