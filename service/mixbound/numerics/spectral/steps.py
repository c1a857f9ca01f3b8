"""The kernels of Lanczos's recurrence. They take both starts, and four states, through each instruction."""

import math

import numpy as np
from numpy import uint64

from mixbound.numerics.blocks import ZEROS, gather, load, store, total
from mixbound.numerics.jit import kernel
from mixbound.numerics.spectral.fronts import Arrays

PHASES = 3  # Of each step.
EXHAUSTED = 1e-15
_PART = 256  # Terms. A hub's row is summed in parts, or its rounding would swamp the bounds.
_1, _2, _3, _4 = (uint64(k) for k in range(1, 5))


def row_roundings(degree: int) -> int:
    """The most that one term goes through, in the sum along a row of that length."""
    return min(degree, _PART) + degree // _PART


@kernel
def run_phases(begin: int, end: int, first_half: int, halves: int, matrix: Arrays, state: Arrays, out: Arrays) -> None:
    """Run some phases on one half of the states or on both. Within a phase the halves may run at the same time.

    A vector is stored at the length it came out with, which saves a pass. `units` is 1 over that length, and `backs`
    its ratio to the length before. Each half leaves its part of three sums in a block of `dots`, `squares` and `roots`.
    The first start's unit vectors go to `basis` if it has rows, and into `blend` if there are `weights`.
    """
    borders, starts, heads, couplings, diagonal = matrix
    even, odd, away, scratch = state
    alpha, beta, basis, weights, blend = out
    root, units, backs, dots, squares, roots = away[0], scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for phase in range(begin, end):
        step, unit, back, zero = phase // PHASES, load(units, 0), load(backs, 0), load(ZEROS, 0)
        now, other = (odd, even) if step % 2 else (even, odd)
        for half in range(first_half, first_half + halves):
            low, high, dot, square = uint64(borders[half]), uint64(borders[half + 1]), zero, zero
            if phase % PHASES == 0:  # Multiply by N, and subtract the vector before.
                for group in range(low, high):
                    x, e, near = _4 * group, uint64(starts[group]), zero
                    while e < starts[group + _1]:
                        part, stop = zero, min(e + _4 * uint64(_PART), uint64(starts[group + _1]))
                        while e < stop:
                            ends = heads[e], heads[e + _1], heads[e + _2], heads[e + _3]
                            part, e = part + load(couplings, e) * gather(now, ends), e + _4
                        near = near + part
                    own = load(now, x)
                    image = (load(diagonal, x) * own - near) * unit - back * load(other, x)
                    store(other, x, image)
                    dot = dot + image * own
                store(dots, 4 * half, total(dot))
            elif phase % PHASES == 1:  # Subtract the present vector.
                share = (load(dots, 0) + load(dots, 4)) * unit * unit
                for group in range(low, high):
                    image = load(other, _4 * group) - share * load(now, _4 * group)
                    store(other, _4 * group, image)
                    square, dot = square + image * image, dot + image * load(root, _4 * group)
                store(squares, 4 * half, total(square))
                store(roots, 4 * half, total(dot))
                scale, entries = units[0, 0], now.reshape(-1)
                for i in range(_4 * low, _4 * (high if len(basis) else low)):
                    basis[step, i] = scale * entries[_2 * i]
                for i in range(_4 * low, _4 * (high if weights.size else low)):
                    blend[i] += weights[step] * scale * entries[_2 * i]
            elif half == 0:  # Find T's new entries.
                store(squares, 0, load(squares, 0) + load(squares, 4))
                # The recurrence magnifies what rounding leaves of the root, so now and then both vectors lose theirs.
                grown = len(away) > 1
                for start in range(2):
                    grown |= (roots[0, start] + roots[4, start]) ** 2 > 1e-22 * squares[0, start]
                if grown:
                    project(now, away[:1], squares)
                    project(other, away, squares)
                for start in range(2):
                    length, scale = math.sqrt(squares[0, start]), units[0, start]
                    alpha[start, step], beta[start, step] = (dots[0, start] + dots[4, start]) * scale, length
                    for row in range(4):  # A start that is exhausted goes on with zeros.
                        units[row, start] = 1 / length if length > EXHAUSTED else 0.0
                        backs[row, start] = length * scale if length > EXHAUSTED else 0.0


@kernel
def project(vector: np.ndarray, away: np.ndarray, squares: np.ndarray) -> None:
    """Remove the rows of `away` from each column, and leave the columns' squared lengths in a block of `squares`."""
    for row in range(len(away)):
        unwanted, dot, square = away[row], load(ZEROS, 0), load(ZEROS, 0)
        for x in range(0, len(vector), 4):
            dot = dot + load(vector, x) * load(unwanted, x)
        for x in range(0, len(vector), 4):
            rest = load(vector, x) - total(dot) * load(unwanted, x)
            store(vector, x, rest)
            square = square + rest * rest
        store(squares, 0, total(square))
