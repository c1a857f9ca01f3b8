"""Splitting text into cells, and reading columns of them. A table is a two-dimensional array of `CELL`."""

import numpy as np

from mixbound.numerics.reading import scanner
from mixbound.numerics.reading.decimals import EMPTY, OTHER, PLAIN, scan_digits, scan_number

# The value is 0 unless the kind is a number's. A number that never was text has length 0.
CELL = np.dtype([("value", "f8"), ("start", "i4"), ("length", "u2"), ("kind", "u1")], align=True)
LONGEST_CELL = 2**16 - 1
_LARGEST = 2**63 - 1
_NEWLINE, _SPACE, _QUOTE = b'\n "'


@scanner
def most_cells(codes: np.ndarray, delimiter: int) -> tuple[int, int, bool]:
    """No fewer than the cells and rows that `split_cells` writes, and whether there are control characters."""
    cells = rows = controls = np.int32(0)  # Narrow counters let the loop take more bytes at a time.
    for at in range(codes.size - 1):
        here, ahead = codes[at], codes[at + 1]
        rows = np.int32(rows + (here == _NEWLINE))
        controls = np.int32(controls + ((here < 9) | ((here > 13) & (here < _SPACE))))
        ends_one = (here > _SPACE) & (ahead <= _SPACE) if delimiter == _SPACE else here == np.uint8(delimiter)
        cells = np.int32(cells + ends_one)
    return int(cells + (delimiter != _SPACE) * (rows + 1)), int(rows + 1), bool(controls)


@scanner
def _ends_cell(code: int, delimiter: int) -> bool:
    return (code == delimiter) | (code == _NEWLINE) or (delimiter == _SPACE and code <= _SPACE)


@scanner
def _extent(codes: np.ndarray, start: int, delimiter: int) -> tuple[int, int, int]:
    """Where a cell's text starts and ends, without quotes or blanks, and where the cell does: -1 if it never does."""
    at = end = start
    if codes[start] == _QUOTE:
        inside, several_lines = True, False
        while end < codes.size - 1 and (inside or codes[end + 1] == _QUOTE):  # A doubled quote closes and reopens.
            end += 1
            inside ^= codes[end] == _QUOTE
            several_lines |= codes[end] == _NEWLINE
        at = end + 1
        while not inside and codes[at] <= _SPACE and not _ends_cell(codes[at], delimiter):
            at += 1
        if inside or (several_lines and not _ends_cell(codes[at], delimiter)):
            return start, end, -1
        start += _ends_cell(codes[at], delimiter)  # If text follows, the quotes are part of it.
    while not _ends_cell(codes[np.uint64(at)], delimiter):
        at += 1
        end = at
    while end > start and codes[end - 1] <= _SPACE:
        end -= 1
    while start < end and codes[start] <= _SPACE:
        start += 1
    return start, end, at


@scanner
def _scan_cell(codes: np.ndarray, at: int, delimiter: int) -> tuple[float, int, int, int, int]:
    """The value and the kind of the cell at `at`, and its extent."""
    code = codes[np.uint64(at)]
    digits, end = scan_digits(codes, at, np.int64(0))
    if 0 < end - at < 16 and _ends_cell(codes[np.uint64(end)], delimiter) and (code != ord("0") or end == at + 1):
        return float(digits), PLAIN, at, end, end
    quoted = code == _QUOTE
    value, kind, number_end = scan_number(codes, at + quoted, quoted or delimiter != ord(","))
    if not quoted and _ends_cell(codes[np.uint64(number_end)], delimiter):
        return value, kind, at, number_end, number_end
    start, end, after = _extent(codes, at, delimiter)
    if start != at + quoted or end != number_end:
        value, kind = 0.0, OTHER if end > start else EMPTY
    return value, kind, start, end, after


@scanner
def split_cells(
    codes: np.ndarray, at: int, delimiter: int, cells: np.ndarray, lengths: np.ndarray
) -> tuple[int, int, int]:
    """Fill `cells`, and the `lengths` of their rows, from `at` on. Blank rows are left out.

    `codes` ends in a newline. A space as `delimiter` stands for any run of blanks. Gives the numbers of cells and
    rows, and where a cell starts that runs on and on, or else -1.
    """
    count = rows = first = filled = 0
    while at < codes.size:
        code = codes[np.uint64(at)]
        if code > _SPACE or (delimiter != _SPACE and _ends_cell(code, delimiter)):
            value, kind, start, end, after = _scan_cell(codes, at, delimiter)
            if after < 0 or end - start > LONGEST_CELL:
                return count, rows, at
            cell = cells[np.uint64(count)]
            cell.value, cell.start, cell.length, cell.kind = value, start, end - start, kind
            count, filled, at = count + 1, filled | kind, after
        if codes[np.uint64(at)] == _NEWLINE:
            if filled:
                lengths[np.uint64(rows)] = count - first
                rows, first = rows + 1, count
            count, filled = first, 0
        at += 1
    return count, rows, -1


@scanner
def copy_values(table: np.ndarray, columns: np.ndarray, values: np.ndarray) -> int:
    """Fill `values` from the `columns`, side by side. Gives the kinds that they hold."""
    kinds = 0
    for row in range(len(table)):
        for at in range(columns.size):
            cell = table[row, np.uint64(columns[at])]
            values[row, at], kinds = cell.value, kinds | cell.kind
    return kinds


@scanner
def _spelt_integer(codes: np.ndarray, cell: np.void) -> int:
    """The int64 that a cell spells with no plus and no leading zero, or else 0."""
    start, end = np.int64(cell["start"]), np.int64(cell["start"]) + cell["length"]
    negative, size = start < end and codes[start] == ord("-"), 0
    for at in range(start + negative, end):
        digit = codes[np.uint64(at)] - ord("0")
        if digit < (size == 0) or digit > 9 or size > _LARGEST // 10 - (digit > _LARGEST % 10):
            return 0
        size = 10 * size + digit
    return -size if negative else size


@scanner
def copy_integers(codes: np.ndarray, table: np.ndarray, columns: np.ndarray, kinds: int, integers: np.ndarray) -> bool:
    """Fill `integers` from the `columns`, side by side, if each cell spells one or is a whole number of the `kinds`."""
    for row in range(len(table)):
        for at in range(columns.size):
            cell = table[row, np.uint64(columns[at])]
            if cell.kind & kinds and abs(cell.value) < 1e15 and cell.value == int(cell.value):
                integers[row, at] = int(cell.value)
                continue
            integers[row, at] = _spelt_integer(codes, cell)
            if not integers[row, at]:
                return False
    return True


@scanner
def _bits(cell: np.void) -> np.int64:
    return np.float64(cell["value"]).view(np.int64)


@scanner
def _same(codes: np.ndarray, one: np.void, other: np.void) -> bool:
    if one["length"] != other["length"] or _bits(one) != _bits(other):
        return False
    at = 0
    while at < one["length"] and codes[np.uint64(one["start"] + at)] == codes[np.uint64(other["start"] + at)]:
        at += 1
    return at == one["length"]


@scanner
def number_cells(
    codes: np.ndarray, cells: np.ndarray, seed: int, slots: np.ndarray, found: np.ndarray, positions: np.ndarray
) -> int:
    """Fill `found` with the different cells as they first come, and `positions` with each cell's place there.

    Gives their number, or -1 if `found` is too short. `slots` is zeros: a power of 2 of them, more than `found`.
    The `seed` is random and odd, so that a file cannot choose its collisions.
    """
    count, mask = 0, slots.size - 1
    for k in range(cells.size):
        cell = cells[k]
        key = _bits(cell)
        for at in range(cell.length):
            key = (key ^ (key >> 32) ^ codes[np.uint64(cell.start + at)]) * seed
        slot = ((key ^ (key >> 32)) * seed >> 32) & mask
        while slots[slot] and not _same(codes, cell, found[slots[slot] - 1]):
            slot = (slot + 1) & mask
        if not slots[slot]:
            if count == found.size:
                return -1
            found[count] = cell
            slots[slot] = count = count + 1
        positions[k] = slots[slot] - 1
    return count
