"""Hitting times, the stationary law and the non-reversible absolute gap, against deeptime and QuantEcon."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from deeptime.markov.tools.analysis import eigenvalues, mfpt, stationary_distribution
from quantecon.markov import gth_solve
from scipy.sparse import csr_array, diags_array

from benchmarks.graphs import graph, walk, weights
from benchmarks.harness import table, target, timed
from mixbound import sources
from mixbound.analyses import RULES
from mixbound.analyses.spectrum.nonreversible import bound_nonreversible_absolute_gap
from mixbound.analyses.study import Study
from mixbound.core.bounds import Quantity
from mixbound.core.budget import Budget
from mixbound.engine import run, validate


def chain_of(family: str, n: int, currents: bool = False) -> csr_array:
    """A walk with uneven weights; with `currents`, each direction of an edge has a weight of its own."""
    weighted = weights(graph(family, n), decades=1)
    if currents:
        weighted.data = 1 + np.random.default_rng(0).random(weighted.nnz)
        weighted += diags_array(np.ones(weighted.shape[0]))
    return walk(weighted)


def hitting(matrix: csr_array, kemeny: bool) -> dict[str, Any]:
    request = {
        "chain": {"type": "matrix", "matrix": matrix},
        "analyses": [],
        "hitting": {"target": [0], "kemeny": kemeny},
    }
    return run(validate(request))["hitting"]


def study_of(matrix: csr_array | np.ndarray) -> Study:
    chain = sources.build(validate({"chain": {"type": "matrix", "matrix": matrix}}).chain)
    return Study(chain, Budget(), rules=RULES)


def absolute_gap(matrix: csr_array) -> float | None:
    study = study_of(matrix)
    bound_nonreversible_absolute_gap(study)
    return study.bounds.value(Quantity.ABSOLUTE_GAP)


def quickest(call: Callable[[Any], Any], matrix: csr_array, dense_too: bool = True) -> tuple[float, Any]:
    """A peer's time on whichever of a sparse and a dense matrix suits it better."""
    forms = [matrix, matrix.toarray()] if dense_too else [matrix]
    return min((timed(lambda form=form: call(form)) for form in forms), key=lambda result: result[0])


def hitting_rows(alone: list[float], with_kemeny: list[float]) -> Iterator[list[object]]:
    for family in ("path", "grid", "grid-3d", "geometric", "small-world", "scale-free", "regular"):
        matrix = chain_of(family, 4096)
        peer, times = quickest(lambda form: mfpt(form, 0), matrix, dense_too=family in ("scale-free", "regular"))
        (bare, first), (full, second) = (timed(lambda k=k, m=matrix: hitting(m, k)) for k in (False, True))
        assert np.allclose([first["expected_time"], second["expected_time"]], times.max(), rtol=1e-6)
        assert second["kemeny"] >= (matrix.shape[0] - 1) / 2
        alone.append(peer / bare)
        with_kemeny.append(peer / full)
        yield [family, peer, bare, full, alone[-1], with_kemeny[-1]]


def law_rows(ratios: list[float]) -> Iterator[list[object]]:
    chains = {f"{family}, {n:,}": chain_of(family, n, True) for family, n in [("grid", 1000), ("regular", 1000)]}
    chains["dense, 1,000"] = walk(csr_array(np.random.default_rng(0).random((1000, 1000))))
    chains |= {"grid, 40,000": chain_of("grid", 40_000, True), "grid-3d, 8,000": chain_of("grid-3d", 8000, True)}
    for name, matrix in chains.items():
        small = matrix.shape[0] <= 2000
        ours, law = timed(lambda m=matrix: study_of(m).law)
        peer, pi = quickest(stationary_distribution, matrix, dense_too=small)
        gth, exact = timed(lambda m=matrix: gth_solve(m.toarray())) if small else (np.inf, pi)
        assert np.allclose(law.pi, pi, rtol=1e-5, atol=0) and np.allclose(law.pi, exact, rtol=1e-5, atol=0)
        ratios.append(min(peer, gth) / ours)
        yield [name, peer, gth if small else "", ours, law.error, ratios[-1]]


def spectrum_rows(ratios: list[float]) -> Iterator[list[object]]:
    for family, n in [("grid", 100), ("grid", 1000), ("scale-free", 1000), ("grid-3d", 8000), ("small-world", 8000)]:
        matrix = chain_of(family, n, currents=True)
        peer, values = quickest(lambda form: eigenvalues(form, k=2), matrix, dense_too=n <= 1000)
        ours, value = timed(lambda m=matrix: absolute_gap(m))
        assert value is not None and np.isclose(value, 1 - np.abs(values[1]), rtol=1e-5, atol=0)
        ratios.append(peer / ours)
        yield [f"{family}, {n:,}", peer, ours, timed(lambda m=matrix: study_of(m).law)[0], ratios[-1]]


def main() -> None:
    warnings.simplefilter("ignore")  # The peers warn of their own sparse formats.
    for matrix in (chain_of("grid", 200, True), chain_of("regular", 2000, True)):  # Load every kernel.
        hitting(matrix, True), absolute_gap(matrix), gth_solve(np.eye(2))
    alone, with_kemeny, laws, gaps = [], [], [], []
    columns = ["chain", "deeptime mfpt (s)", "time alone (s)", "with Kemeny (s)", "ratio alone", "ratio with Kemeny"]
    table("Hitting times at about 4,096 states", columns, hitting_rows(alone, with_kemeny))
    target("Hitting times, times faster than deeptime", alone, at_least=2)
    target("Hitting times and Kemeny's constant, times faster than deeptime's times alone", with_kemeny, at_least=2)
    columns = ["chain", "deeptime (s)", "QuantEcon (s)", "mixbound (s)", "proven error", "ratio"]
    table("Stationary law of a non-reversible chain", columns, law_rows(laws))
    target("Stationary law, times faster than the quicker peer", laws, at_least=2)
    columns = ["chain", "deeptime, no bounds (s)", "mixbound, both bounds (s)", "of which building and π (s)", "ratio"]
    table("Absolute gap of a non-reversible chain", columns, spectrum_rows(gaps))
    target("Non-reversible absolute gap with its proof, times faster than deeptime's estimate", gaps, at_least=2)


if __name__ == "__main__":
    main()
