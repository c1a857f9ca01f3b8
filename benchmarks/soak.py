"""64 clients send mixed requests to a service of its own on loopback: `python -m benchmarks.soak [SECONDS]`.

It passes if no answer is a surprise, 429s aside, and if memory in the last fifth of the run is within a tenth of what
it was in the middle fifth. The store is small, so that it fills and starts dropping reports early on.
"""

import math
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from benchmarks.harness import table
from tests.support.service import Answer, Service, multipart
from tests.support.workloads import queued, routing, tiny

CLIENTS = 64
ROLES = ("store", "api", "worker", "quick worker")


class Client:
    """Each method makes one kind of request, checks the answer and returns it."""

    def __init__(self, service: Service, seed: int) -> None:
        self.service, self.chance = service, random.Random(seed)

    def cached(self) -> Answer:
        return self._checked(self.service.post(tiny(seed=self.chance.randrange(5))), 9)

    def small(self) -> Answer:
        return self._checked(self.service.post(tiny()), 9)

    def polled(self) -> Answer:
        n = self.chance.randrange(150, 400)
        answer = self.service.post(queued(n=n), wait=0)
        return self._checked(self.service.job(answer.json["id"], wait=300) if answer.status == 202 else answer, n)

    def upload(self) -> Answer:
        n = self.chance.randrange(3, 100)
        ring = "".join(f"s{state} s{(state + 1) % n}\n" for state in range(n))
        body, headers = multipart(file=("ring.edges", ring.encode()), type="graph")
        return self._checked(self.service.post(body, headers=headers), n)

    def sweep(self) -> Answer:
        answer = self.service.post({"request": tiny(), "vary": {"/chain/n": [5, 7, -1]}}, 300, "/v1/sweeps")
        if answer.status != 429:
            assert ["report" in point for point in answer.json["report"]["points"]] == [True, True, False]
        return answer

    def cancelled(self) -> Answer:
        answer = self.service.post(routing(3000), wait=0)
        if answer.status != 429:
            answer = self.service.delete(answer.json["id"])
            assert answer.status in (200, 204)
        return answer

    def invalid(self) -> Answer:
        answer = self.service.post({"chain": {"type": "matrix", "matrix": [[1, 2], [3]]}})
        assert answer.status == 422
        return answer

    def text(self) -> Answer:
        answer = self.service.post(tiny(seed=0), headers={"Accept": "text/plain"})
        assert answer.status in (200, 429)
        return answer

    def health(self) -> Answer:
        answer = self.service.get(self.chance.choice(["/healthz", "/readyz", "/metrics"]))
        assert answer.status == 200
        return answer

    def run(self, deadline: float) -> Counter[tuple[str, str]]:
        kinds = [self.cached] * 6 + [self.small] * 3 + [self.polled] * 2
        kinds += [self.upload, self.sweep, self.cancelled, self.invalid, self.text, self.health]
        outcomes: Counter[tuple[str, str]] = Counter()
        while time.monotonic() < deadline:
            kind = self.chance.choice(kinds)
            try:
                outcomes[kind.__name__, str(kind().status)] += 1
            except Exception as error:
                outcomes[kind.__name__, f"ERROR {error!r:.150}"] += 1
        return outcomes

    def _checked(self, answer: Answer, n: int) -> Answer:
        if answer.status != 429:
            assert answer.status == 200, answer.body
            assert math.isclose(answer.json["report"]["gap"]["value"], 1 - math.cos(2 * math.pi / n), rel_tol=1e-6)
        return answer


def megabytes(service: Service, role: str) -> float:
    """Of the lasting processes in a role. A worker's runner is replaced after every few seconds of work."""
    total = 0
    for process in service.children(role):
        for member in [process, *(process.children() if role == "api" else [])]:
            with suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
    return total / 2**20


def main(seconds: float = 300) -> bool:
    limits = ("--workers", 2, "--store-mb", 64, "--max-queue", 48)
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(folder, *limits) as service,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        deadline, samples = time.monotonic() + seconds, []
        clients = [pool.submit(Client(service, seed).run, deadline) for seed in range(CLIENTS)]
        while time.monotonic() < deadline:
            samples.append({role: megabytes(service, role) for role in ROLES})
            time.sleep(seconds / 50)
        outcomes = sum((client.result() for client in clients), Counter())
        trouble = service.logged(level="error") + service.logged("process died")

    fifth = len(samples) // 5
    middle, last = (
        {role: statistics.median(sample[role] for sample in part) for role in ROLES}
        for part in (samples[2 * fifth : 3 * fifth], samples[-fifth:])
    )
    rows = [(*outcome, count) for outcome, count in sorted(outcomes.items())]
    table(f"Soak: {CLIENTS} clients for {seconds:g} s", ["request", "answer", "count"], rows)
    table("Resident MiB", ["processes", "middle fifth", "last fifth"], [(r, middle[r], last[r]) for r in ROLES])
    errors = sum(count for (_, answer), count in outcomes.items() if answer.startswith("ERROR")) + len(trouble)
    flat = all(last[role] <= 1.1 * middle[role] for role in ROLES)
    print(
        f"\n**{errors} errors in {outcomes.total():,} requests; memory is {'flat' if flat else 'GROWING'}**",
        *trouble[:3],
    )
    return flat and not errors


if __name__ == "__main__":
    sys.exit(0 if main(*map(float, sys.argv[1:])) else 1)
