"""A decimal number in bytes as the nearest double. Indices are unsigned, which spares the test for a negative one."""

from typing import Any

import numpy as np

from mixbound.numerics.reading import scanner

# How a cell is written, as bits, so that one `or` sums up a column.
EMPTY = 0
PLAIN = 1  # Its value says all there is to say, as with 7.
SPELT = 2  # A number with no decimal mark whose spelling may matter, as with 007 or 1e3.
POINT, COMMA = 4, 8  # A number with this decimal mark.
GROUPING = 4  # Times POINT or COMMA, where the mark may instead group thousands, as in 1.200.
OTHER = 64  # A word, or a number that is left to Python, such as 1/3 or 1e-300.
PERCENT = 128

_WIDEST = 280  # Of an exponent. Within it nothing overflows, and what underflows is far below the doubt.
_SPLITTER = 2.0**27 + 1


def _power_of_ten(exponent: int) -> tuple[float, float]:
    """Its leading 26 bits, and the rest rounded to a double."""
    above, below = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    scaled = above / below * _SPLITTER
    leading = scaled - (scaled - above / below)
    top, bottom = leading.as_integer_ratio()
    return leading, (above * bottom - top * below) / (below * bottom)


_POWERS = np.array([_power_of_ten(exponent) for exponent in range(-_WIDEST, _WIDEST + 1)])


@scanner
def _nearest(digits: int, exponent: int, cut_short: bool) -> float:
    """The double nearest to x = (digits + f)·10^exponent, or -1 if unsure. f is 0, or below 1 if `cut_short`.

    Veltkamp's split gives digits = high + low exactly, and the table gives 10^exponent = power + rest, with 26 bits
    in `high` and in `power`. So `main` is exact. The two terms of `tail` are each below 2⁻²⁵·main and pass through
    at most four roundings, so |x − main − tail| < 2⁻⁷⁴·main + f·10^exponent. `doubt` covers that and the rounding
    of tail ± doubt. Rounding is monotone: if both ends of the interval round to one double, then so does x.
    """
    if abs(exponent) > _WIDEST:
        return -1.0
    power, rest = _POWERS[np.uint64(exponent + _WIDEST), 0], _POWERS[np.uint64(exponent + _WIDEST), 1]
    scaled = digits * _SPLITTER
    high = scaled - (scaled - digits)
    main, tail = high * power, high * rest + (digits - int(high)) * (power + rest)
    doubt = 2.0**-72 * main + (1.01 * power if cut_short else 0.0)
    least = main + (tail - doubt)
    return least if least == main + (tail + doubt) else -1.0


@scanner
def scan_digits(codes: np.ndarray, at: int, digits: Any) -> tuple[int, int]:
    """`digits` with those at `at` appended, which is right if that makes at most 18, and where they end."""
    while ord("0") <= codes[np.uint64(at)] <= ord("9"):
        digits = 10 * digits + (codes[np.uint64(at)] - ord("0"))
        at += 1
    return digits, at


@scanner
def _leading_digits(codes: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The first 18 that are significant, and how many follow."""
    digits = dropped = 0
    for at in range(start, end):
        digit = codes[np.uint64(at)] - ord("0")  # Negative for a decimal mark.
        dropped += digit >= 0 and digits >= 10**17
        if digit >= 0 and digits < 10**17:
            digits = 10 * digits + digit
    return digits, dropped


@scanner
def _sign(codes: np.ndarray, at: int) -> tuple[bool, int]:
    """Whether there is a minus at `at`, and where the digits start."""
    code = codes[np.uint64(at)]
    return code == ord("-"), at + ((code == ord("-")) | (code == ord("+")))


@scanner
def scan_number(codes: np.ndarray, start: int, comma_is_mark: bool) -> tuple[float, int, int]:
    """The number at `start`, how it is written, and where it ends. A newline must follow somewhere."""
    negative, first = _sign(codes, start)
    digits, at = scan_digits(codes, first, np.int64(0))
    whole, places, kind, mark = at - first, 0, SPELT, codes[np.uint64(at)]
    if mark == ord(".") or (mark == ord(",") and comma_is_mark):
        digits, at = scan_digits(codes, at + 1, digits)
        places, kind = at - first - whole - 1, POINT if mark == ord(".") else COMMA
    if whole + places == 0:
        return 0.0, EMPTY if at == start else OTHER, at
    digits, dropped = (digits, 0) if whole + places <= 18 else _leading_digits(codes, first, at)
    exponent = dropped - places
    if codes[np.uint64(at)] | 32 == ord("e"):
        falling, after = _sign(codes, at + 1)
        shift, at = scan_digits(codes, after, np.int64(0))
        if not after < at < after + 5:
            return 0.0, OTHER, at
        exponent += -shift if falling else shift
    elif places == 3 and 0 < whole <= 3 and codes[np.uint64(first)] != ord("0"):
        kind *= GROUPING
    if codes[np.uint64(at)] == ord("%"):
        exponent, kind, at = exponent - 2, kind | PERCENT, at + 1
    value = _nearest(digits, exponent, dropped > 0)
    return (0.0, OTHER, at) if value < 0 else (-value if negative else value, kind, at)
