"""The service against bare Flask views, and two workers against one. Everything stays on loopback."""

import json
import math
import multiprocessing
import selectors
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from flask import Flask, Response
from redis import Redis

from benchmarks.harness import table, target
from mixbound.api.server import Server
from tests.support.service import Service, TcpStore, Worker, eventually
from tests.support.workloads import queued, routing, tiny

CONNECTIONS = 16
ROUNDS = 3
STATES = 24_000
ONE_THREAD = {"MIXBOUND_THREADS": "1"}


class Connection:
    """A keep-alive client that costs far less than the servers that it measures."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self._file = self.socket.makefile("rb")

    def receive(self) -> bytes:
        assert self._file.readline().startswith(b"HTTP/1.1 200")
        length = 0
        while (line := self._file.readline()) != b"\r\n":
            if line.startswith(b"Content-Length"):
                length = int(line[15:])
        return self._file.read(length)

    def close(self) -> None:
        self._file.close()
        self.socket.close()


def message(path: str, document: object = None) -> bytes:
    method, body = ("GET", "") if document is None else ("POST", json.dumps(document))
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def requests_per_second(port: int, request: bytes, expected: bytes, seconds: float = 1.5) -> float:
    with selectors.DefaultSelector() as selector:
        connections = [Connection(port) for _ in range(CONNECTIONS)]
        for connection in connections:
            selector.register(connection.socket, selectors.EVENT_READ, connection)
            connection.socket.sendall(request)
        count, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            for key, _ in selector.select():
                assert expected in key.data.receive()
                key.data.socket.sendall(request)
                count += 1
        for connection in connections:
            connection.receive()
            connection.close()
    return count / elapsed


def latencies(port: int, requests: list[bytes]) -> tuple[list[float], list[bytes]]:
    connection, times, answers = Connection(port), [], []
    for request in requests:
        started = time.perf_counter()
        connection.socket.sendall(request)
        answers.append(connection.receive())
        times.append(time.perf_counter() - started)
    connection.close()
    return times, answers


@contextmanager
def bare_server(redis_url: str, processes: int) -> Iterator[int]:
    """The same gunicorn, with a view that does nothing and one that does a GET."""
    app, redis = Flask("bare"), Redis.from_url(redis_url)
    app.add_url_rule("/bare", "bare", lambda: {"status": "done"})
    app.add_url_rule("/get", "get", lambda: Response(redis.get("answer"), content_type="application/json"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("fork").Process(
            target=Server(lambda: app, listener.fileno(), processes).run
        )
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()
            server.join()


def small_chain(seed: int) -> tuple[dict[str, object], float]:
    """A walk on a ring of 20 states with random chords and weights, and its gap."""
    chance = np.random.default_rng(seed)
    weights = chance.random((20, 20)) * (np.roll(np.eye(20), 1, axis=1) + (chance.random((20, 20)) < 0.1))
    weights += weights.T
    matrix = weights / weights.sum(axis=1, keepdims=True)
    return {"chain": {"type": "matrix", "matrix": matrix.tolist()}}, 1 - np.sort(np.linalg.eigvals(matrix).real)[-2]


def small_requests(api: Service, store: TcpStore) -> None:
    port, (request, _) = urlsplit(api.url).port, small_chain(0)
    api.post(request)
    store.redis.set("answer", api.post(request).body)
    [gunicorn] = api.children("api")
    with bare_server(store.url, len(gunicorn.children())) as bare_port:
        rates, bare_times, times = [], [], []
        for turn in range(ROUNDS):
            sides = ((bare_port, message("/get")), (port, message("/v1/bounds", request)))
            rates.append([requests_per_second(*side, b'"cached":true') for side in sides])
            chains = [small_chain(1 + 100 * turn + index) for index in range(100)]
            bare_times += latencies(bare_port, [message("/bare")] * 300)[0]
            new_times, answers = latencies(port, [message("/v1/bounds", chain) for chain, _ in chains])
            times += new_times
            for job, (_, gap) in zip(map(json.loads, answers), chains, strict=True):
                assert not job["cached"] and math.isclose(job["report"]["gap"]["value"], gap, rel_tol=1e-6)
    bare_rate, rate = np.median(rates, axis=0)
    bare, uncached = statistics.median(bare_times) * 1e3, statistics.median(times) * 1e3
    table(
        "Small requests",
        ["what", "mixbound", "bare Flask view"],
        [
            (f"cache hits a second, {CONNECTIONS} connections (bare: one Redis GET)", round(rate), round(bare_rate)),
            ("uncached 20-state chain, median ms", uncached, bare),
        ],
    )
    target("Cache hits, as a share of the bare view's rate", float(rate / bare_rate), at_least=0.5)
    target("Uncached 20-state chain, in bare latencies", uncached / bare, at_most=20)


def timed_post(api: Service, request: dict[str, object], path: str = "/v1/bounds") -> tuple[float, dict]:
    started = time.perf_counter()
    job = api.post(request, wait=300, path=path).json
    assert (job["status"], job["cached"]) == ("done", False)
    return time.perf_counter() - started, job["report"]


def sweep(api: Service, seed: int) -> tuple[float, list[float]]:
    request = {"chain": {"type": "ising", "grid": [3, 4]}, "analyses": ["spectrum", "bottleneck"], "seed": seed}
    betas = np.linspace(0.05, 1, 40).tolist()
    seconds, report = timed_post(api, {"request": request, "vary": {"/chain/beta": betas}}, "/v1/sweeps")
    return seconds, [point["report"]["gap"]["value"] for point in report["points"]]


def short_jobs(api: Service) -> None:
    """What the queue adds to work that is over in milliseconds."""
    requests = [queued() for _ in range(50)]
    runs = [timed_post(api, request) for request in requests]
    vary = {"/chain/laziness": np.linspace(0, 0.5, 200).tolist()}
    seconds, report = timed_post(api, {"request": tiny(), "vary": vary}, "/v1/sweeps")
    computing = sum(point["report"]["seconds"] for point in report["points"])
    rows = [
        ["a queued request, median", *(1e3 * np.median([(whole, found["seconds"]) for whole, found in runs], axis=0))],
        ["each point of a 200-point sweep", 1e3 * seconds / 200, 1e3 * computing / 200],
    ]
    table("Short jobs on one worker: milliseconds", ["what", "in all", "of which computing"], rows)


def store_cost(store: TcpStore) -> np.ndarray:
    """Seconds that Redis has spent on a processor, and bytes that it has received and sent."""
    facts, cpu = store.redis.info("stats"), psutil.Process(store.process.pid).cpu_times()
    return np.array([cpu.user + cpu.system, facts["total_net_input_bytes"] + facts["total_net_output_bytes"]])


def two_workers(api: Service, store: TcpStore, first: Worker) -> None:
    sweep_alone, gaps = sweep(api, seed=1)
    routing_alone, report = timed_post(api, routing(STATES))
    with Worker(first.folder.with_name("second"), store.url, env=ONE_THREAD) as second:
        eventually(lambda: api.metric("mixbound_workers") == 2)
        sweep_shared, shared_gaps = sweep(api, seed=2)
        before = store_cost(store)
        routing_shared, shared_report = timed_post(api, routing(STATES))
        busy, moved = store_cost(store) - before
        [shared] = first.logged("sum shared") + second.logged("sum shared")
    assert np.allclose(gaps, shared_gaps, rtol=1e-6) and report["paths"] == shared_report["paths"]
    table(
        "Single-thread workers, reaching Redis over TCP",
        ["seconds", "one worker", "two workers"],
        [
            ("40-point Ising sweep", sweep_alone, sweep_shared),
            (f"routing, {STATES:,} states", routing_alone, routing_shared),
        ],
    )
    target("Sweep, two workers against one", sweep_alone / sweep_shared, at_least=1.7)
    target("Sharded routing, two workers against one", routing_alone / routing_shared, at_least=1.8)
    scaling_model(routing_alone / shared["spans"], shared, busy, moved)


def scaling_model(span_seconds: float, shared: dict, busy: float, moved: float) -> None:
    """All that Redis did during the job is charged to the spans that came through it, which errs on the low side."""
    redis_seconds, span_bytes = busy / shared["from_other_workers"], moved / shared["from_other_workers"]
    gigabit = 125e6
    table(
        "How far that routing scales (a model, from the measurements above)",
        ["quantity", "value"],
        [
            ("spans, which cap the useful threads", shared["spans"]),
            ("computing for each span, ms", span_seconds * 1e3),
            ("Redis's processor for each span sent through it, ms", redis_seconds * 1e3),
            ("bytes in and out of Redis for each such span", round(span_bytes)),
            ("threads that fill Redis's one core", round(span_seconds / redis_seconds)),
            ("threads that fill a 1 Gbit/s link to it", round(span_seconds / (span_bytes / gigabit))),
        ],
    )


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        TcpStore(Path(name) / "store") as store,
        Service(Path(name) / "api", "--redis-url", store.url, "--workers", 0) as api,
        Worker(Path(name) / "first", store.url, env=ONE_THREAD) as first,
    ):
        small_requests(api, store)
        short_jobs(api)
        two_workers(api, store, first)


if __name__ == "__main__":
    main()
