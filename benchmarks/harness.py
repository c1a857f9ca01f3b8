"""What every benchmark shares: timing, and the table that it prints."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result], repeats: int = 5, enough: float = 0.5) -> tuple[float, Result]:
    """The best wall-clock time of up to `repeats` runs, stopping once `enough` seconds are spent, and the result."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < enough):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as they are measured."""
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(map(_written, row))} |", flush=True)


def _written(cell: object) -> str:
    if isinstance(cell, float):
        return f"{float(f'{cell:.3g}'):,.0f}" if 999 < cell < 1e9 else f"{cell:.3g}"
    return f"{cell:,}" if type(cell) is int else str(cell)


def target(what: str, measured: float | Sequence[float], *, at_least: float = 0, at_most: float = float("inf")) -> None:
    """Print a figure, or the geometric mean of several, against its target."""
    figure = measured if isinstance(measured, float | int) else statistics.geometric_mean(measured)
    goal = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(
        f"\n**{what}: {figure:.3g}** (target {goal}: {'met' if at_least <= figure <= at_most else 'MISSED'})",
        flush=True,
    )
