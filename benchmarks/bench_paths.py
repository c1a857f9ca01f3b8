"""`shortest` routing against igraph's edge betweenness, which does comparable work: one sum per edge to our two.

Then `comparison` against the least that answers "which is faster?": SciPy's two gaps, with no bounds and no routing.
"""

import math
import os
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh

from benchmarks import graphs
from benchmarks.harness import table, target, timed
from mixbound.engine import run, validate

FAMILIES = ("grid", "geometric", "small-world", "scale-free")
NODES = 4000


def route(edges: list[list[int]], threads: int) -> float:
    """The whole request, from a list of edges to a report. The uniform walk has the demand that igraph assumes."""
    request = {"chain": {"type": "graph", "edges": edges, "walk": "uniform"}, "analyses": []}
    with mock.patch.dict(os.environ, MIXBOUND_THREADS=str(threads)):
        return run(validate(request | {"paths": {"routing": "shortest"}}))["paths"]["rho"]


def measure(family: str) -> tuple[str, int, int, float, float, float, float, float]:
    network = graphs.graph(family, NODES)
    edges = [list(edge) for edge in network.get_edgelist()]
    peer, betweenness = timed(network.edge_betweenness, repeats=2, enough=3)
    times = []
    for threads in (1, 2):
        seconds, rho = timed(partial(route, edges, threads), enough=1.5)
        # Each pair sends 1/n², and each edge has Q = 1/(n·(largest degree + 1)).
        assert math.isclose(rho, max(betweenness) * (network.maxdegree() + 1) / network.vcount(), rel_tol=1e-9)
        times.append(seconds)
    return family, network.vcount(), network.ecount(), peer, *times, peer / times[0], peer / times[1]


def compare(family: str, **solver: Any) -> tuple[str, int, float, float, float]:
    """A walk against the one that may also take two steps at once. `solver` is SciPy's best call for the family."""
    near = graphs.weights(graphs.graph(family, NODES))
    pair = near, csr_array(near + near @ near).sign()
    pair[1].setdiag(0)
    chain, reference = ({"type": "graph", "edges": np.column_stack(triu(each).nonzero())} for each in pair)
    request = {"chain": chain, "analyses": [], "comparison": {"reference": reference}}
    seconds, report = timed(lambda: run(validate(request)))
    peer, gaps = timed(lambda: [eigsh(laplacian(each, normed=True).tocsc(), 2, **solver)[0].max() for each in pair])
    assert math.isclose(report["comparison"]["reference_gap"]["value"], gaps[1], rel_tol=1e-5)
    assert report["comparison"]["gap_lower"] <= gaps[0]
    return family, near.shape[0], seconds, peer, peer / seconds


def main() -> None:
    route([[0, 1], [1, 2]] + [[2, leaf] for leaf in range(3, 600)], 1)  # Loads the kernels.
    rows = [measure(family) for family in FAMILIES]
    columns = ("graph", "nodes", "edges", "igraph, s", "one thread, s", "two threads, s", "speed-up, one", "two")
    table("ρ and ρ̄ over all shortest paths", columns, rows)
    target("Speed-up over igraph on one thread", [row[-2] for row in rows], at_least=2)
    target("Speed-up over igraph on two threads", [row[-1] for row in rows], at_least=4)
    compared = [compare("grid", sigma=-1e-6, tol=1e-6), compare("small-world", which="SA", tol=1e-6)]
    table(
        "Comparing two chains, against a floor",
        ("graph", "states", "mixbound, s", "SciPy's two gaps, s", "floor / mixbound"),
        compared,
    )


if __name__ == "__main__":
    main()
