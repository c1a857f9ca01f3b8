"""Cells as numbers and as names of states."""

import re
import secrets
from collections.abc import Sequence
from fractions import Fraction
from itertools import takewhile

import numpy as np

from mixbound.chain import Label
from mixbound.core.errors import InvalidRequest
from mixbound.core.limits import MAX_STATES
from mixbound.core.schema import shown
from mixbound.numerics.reading.cells import CELL, number_cells
from mixbound.sources.files.options import unsettled

_LOOKS_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,'’ \u202f]*([eE][-+−]?\d+|/\d+)?\s?%?")
_ZEROS = ("", "-", "–", "—", ".")
# R writes 100000 as 1e+05. "007" and "1e3" are names, which 7 and 1000 would lose.
_WHOLE = re.compile(r"-?(0|[1-9]\d*)(\.0*|(\.\d+)?[eE]\+\d\d)?", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d{1,400}/\d{1,400}")
_SPACED = re.compile(r"[-+]?\d{1,3}(['’ \u202f]\d{3})+([.,]\d*)?")
# Numbers in which this mark may be one that groups thousands.
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s?%?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?\s?%?"),
}
_OTHER_MARK = {".": ",", ",": "."}
_SEED = secrets.randbits(63) | 1  # Of a hash table. No result depends on it.


def looks_numeric(cell: str) -> bool:
    return cell.isdecimal() or _LOOKS_NUMERIC.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a way of leaving one out."""
    return cell not in _ZEROS and not looks_numeric(cell)


def decimal_mark(cells: Sequence[str], point_is_usual: bool) -> str:
    """The mark of the first number in which it cannot be grouping thousands."""
    marked = [(cell, mark) for cell in cells for mark in _OTHER_MARK if mark in cell and looks_numeric(cell)]
    for cell, mark in marked:
        if not _GROUPED[mark].fullmatch(cell):
            return mark
        if _OTHER_MARK[mark] in cell or cell.count(mark) > 1:
            return _OTHER_MARK[mark]
    for cell, mark in marked:
        if mark == "," or not point_is_usual:
            raise unsettled(
                "decimal",
                f'The mark in {shown(cell)} may be a decimal mark or may group thousands. Give "decimal": "." or ",".',
            )
    return "."


def number(cell: str, decimal: str) -> float:
    """A number as people write it, correctly rounded. NaN if it is none."""
    if cell in _ZEROS:
        return 0.0
    text, grouping = cell.replace("−", "-"), _OTHER_MARK[decimal]
    if grouping in text and not _GROUPED[grouping].fullmatch(text):
        return np.nan
    if _SPACED.fullmatch(text):
        text = re.sub(r"[^-\d.,]", "", text)
    text = text.replace(grouping, "").replace(decimal, ".")
    try:
        if text.endswith("%"):
            # Moving the exponent rounds once, where dividing by 100 would round twice.
            digits, _, exponent = text[:-1].rstrip().lower().partition("e")
            return float(f"{digits}e{int(exponent or 0) - 2}")
        return float(Fraction(text) if _FRACTION.fullmatch(text) else text)
    except (ValueError, ArithmeticError):
        return np.nan


def as_label(cell: str) -> Label:
    """A whole number however it is written (3, 3.0, 3e+00), else the text."""
    if cell.isdigit() and cell.isascii() and len(cell) < 19:
        return cell if cell[0] == "0" != cell else int(cell)
    if len(cell) < 40 and _WHOLE.fullmatch(cell):
        value = float(cell) if "+" in cell else int(cell.partition(".")[0])
        if value % 1 == 0 and abs(value) < 2**63:
            return int(value)
    return cell


def as_labels(names: Sequence[str]) -> list[Label]:
    """Whole numbers if every name is one."""
    labels = list(takewhile(lambda label: isinstance(label, int), map(as_label, names)))
    return labels if len(labels) == len(names) else list(names)


def rises(names: Sequence[str]) -> bool:
    """Whether the names count up in ones."""
    first = as_label(names[0])
    return isinstance(first, int) and all(as_label(name) == first + at for at, name in enumerate(names))


def texts_of(text: bytes, cells: np.ndarray) -> list[str]:
    """Cells as they were written."""
    spans = zip(cells["start"].tolist(), cells["length"].tolist(), strict=True)
    texts = [text[start : start + length].decode().replace('""', '"') for start, length in spans]
    for at in np.flatnonzero((cells["length"] == 0) & (cells["kind"] > 0)).tolist() if "" in texts else ():
        value = cells["value"].item(at)  # A number from memory.
        texts[at] = str(int(value) if value.is_integer() and abs(value) < 2**63 else value)
    return texts


def distinct(text: bytes, cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the different ones, and those as they first come."""
    codes, positions = np.frombuffer(text, np.uint8), np.empty(cells.size, np.int32)
    for room in (2**10, 2**14, 2**18, MAX_STATES):  # A small hash table stays in the processor's cache.
        found = np.empty(room, CELL)
        if (count := number_cells(codes, cells.ravel(), _SEED, np.zeros(2 * room, np.int32), found, positions)) >= 0:
            return positions.reshape(cells.shape), texts_of(text, found[:count])
    raise InvalidRequest("", f"It has over {MAX_STATES:,} different cells that are no plain numbers. Use fewer.")
