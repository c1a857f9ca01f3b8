"""A file of each format, with the fastest other reader of it."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import scipy.io
import scipy.sparse


class Sample(NamedTuple):
    name: str
    data: bytes
    kind: str  # The type of chain to read it as.
    total: float  # Of its weights, or of a trajectory's states.
    peer_name: str
    peer: Callable[[bytes], object]


def samples(entries: int) -> Iterator[Sample]:
    for family in (edge_lists, arrays, graphs, workbooks):
        yield from family(entries)


def random_edges(count):
    """Distinct edges with no loops, about ten to a node, and weights that sum to a known total."""
    random = np.random.default_rng(count)
    nodes = max(count // 10, 20)
    pairs = np.unique(np.sort(random.integers(0, nodes, (2 * count, 2))) @ [nodes, 1])
    tails, heads = np.divmod(random.permutation(pairs[pairs % (nodes + 1) > 0])[:count], nodes)
    return pd.DataFrame({"source": tails, "target": heads, "weight": random.random(count)}), nodes


def saved(save, *arguments):
    buffer = io.BytesIO()
    save(buffer, *arguments)
    return buffer.getvalue()


def lines(pattern, *columns):
    return "".join(map(pattern.format, *(column.tolist() for column in columns)))


def sample(name, data, *rest):
    return Sample(name, data.encode() if isinstance(data, str) else data, *rest)


def from_bytes(read, **options):
    return lambda data: read(io.BytesIO(data), **options)


def from_disk(read):
    def peer(data):
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            return read(file.name)

    return peer


def edge_lists(count):
    edges, _ = random_edges(count)
    u, v, w = edges.source, edges.target, edges.weight
    for name, text, expected, options in [
        ("integers.csv", lines("{},{}\n", u, v), count, {"header": None}),
        ("integers.txt", "# From To\n" + lines("{}\t{}\n", u, v), count, {"header": None, "sep": "\t", "skiprows": 1}),
        ("weighted.csv", "from,to,weight\n" + lines("{},{},{}\n", u, v, w), w.sum(), {}),
        ("strings.csv", "from,to\n" + lines("user{},user{}\n", u, v), count, {}),
    ]:
        yield sample(name, text, "graph", expected, "pandas", from_bytes(pd.read_csv, **options))


def arrays(count):
    edges, nodes = random_edges(count)
    sparse = scipy.sparse.csr_array((edges.weight, (edges.source, edges.target)), shape=(nodes, nodes))
    dense = np.random.default_rng(0).random((round(count**0.5),) * 2).round(8)
    walk, weight = edges.source.to_numpy(), sparse.sum()
    tra = "ctmc\n" + lines("{} {} {}\n", edges.source, edges.target, edges.weight)
    read_csv = partial(from_bytes, pd.read_csv, header=None)
    matrix_csv = "\n".join(",".join(map(str, row)) for row in dense.tolist())
    for name, data, expected, peer_name, peer in [
        ("matrix.csv", matrix_csv, dense.sum(), "pandas", read_csv()),
        ("trajectory.txt", lines("{}\n", walk), walk.sum(), "pandas", read_csv()),
        ("model.tra", tra, weight, "pandas", read_csv(sep=" ", skiprows=1)),
        ("matrix.npy", saved(np.save, dense), dense.sum(), "NumPy", from_bytes(np.load)),
        ("sparse.npz", saved(scipy.sparse.save_npz, sparse), weight, "SciPy", from_bytes(scipy.sparse.load_npz)),
        ("sparse.mtx", saved(scipy.io.mmwrite, sparse), weight, "SciPy", from_bytes(scipy.io.mmread)),
    ]:
        yield sample(name, data, "counts", expected, peer_name, peer)


def graphs(count):
    edges, nodes = random_edges(count)
    ends, every = (edges.source + 1, edges.target + 1, edges.weight), np.arange(1, nodes + 1)
    gml = "graph [\n{}{}]".format(
        lines('node [\n id {0}\n label "n{0}"\n]\n', every),
        lines("edge [\n source {}\n target {}\n weight {}\n]\n", *ends),
    )
    graphml = (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="w" for="edge" attr.name="weight" attr.type="double"/><graph edgedefault="undirected">\n'
        + lines('<node id="{}"/>\n', every)
        + lines('<edge source="{}" target="{}"><data key="w">{}</data></edge>\n', *ends)
        + "</graph></graphml>"
    )
    pajek = f"*Vertices {nodes}\n" + lines('{0} "n{0}"\n', every) + "*Edges\n" + lines("{} {} {}\n", *ends)
    for name, text, read in [
        ("network.gml", gml, igraph.Graph.Read_GML),
        ("network.graphml", graphml, igraph.Graph.Read_GraphML),
        ("network.net", pajek, igraph.Graph.Read_Pajek),
    ]:
        yield sample(name, text, "graph", edges.weight.sum(), "igraph", from_disk(read))
    graph = nx.Graph(zip(ends[0], ends[1], strict=True))
    metis = f"{nodes} {count}\n" + "".join(" ".join(map(str, graph.adj.get(node, ()))) + "\n" for node in every)
    yield sample("network.graph", metis, "graph", 2 * count, "bytes.split (a floor)", bytes.split)


def workbooks(count):
    dense = np.random.default_rng(0).random((round(count**0.5),) * 2)
    book = openpyxl.Workbook()
    for row in dense.tolist():
        book.active.append(row)
    peer = from_bytes(pd.read_excel, header=None, engine="calamine")
    yield sample("matrix.xlsx", saved(book.save), "counts", dense.sum(), "pandas with calamine", peer)
