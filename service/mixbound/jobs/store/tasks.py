"""Tasks as workers see them: hold one under a lease, finish it, or put it back."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import orjson

from mixbound.core.limits import MAX_BYTES
from mixbound.core.problem import Problem, problem
from mixbound.engine.sweep import read_sweep
from mixbound.jobs import logs
from mixbound.jobs.store import inputs
from mixbound.jobs.store.connection import PREFIX, Store
from mixbound.jobs.store.tickets import Lane, Task, Tickets

LEASE_SECONDS = 8
_TICKET_GRACE_SECONDS = 3
_MOST_BLAME = 20
_RECENT_SECONDS = 60


class Interruption(Enum):
    """Why an attempt ended without a result: the blame that its task earns, and that while others are dying too."""

    SHUTDOWN = (0, 0)
    OUTAGE = (1, 1)
    KILLED = (4, 1)
    CRASHED = (10, 10)


@dataclass(frozen=True)
class Outcome:
    report: bytes = b""
    error: Problem | None = None
    cached: bool = False
    repeatable: bool = False  # Whether the same request would always end this way.


class Tasks:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.tickets = Tickets(store)

    def hold(self, task: Task, attempt: str, stage: str, fraction: float) -> str | None:
        """Take or renew the lease, and note the progress. Returns the request's id, or None if the task is gone."""
        request = self.store.run(
            "hold", task=str(task), attempt=attempt, lease=LEASE_SECONDS, stage=stage, fraction=fraction
        )
        return None if request is None else request.decode()

    def finish(self, task: Task, outcome: Outcome, values: dict[str, Any] | None = None) -> None:
        """`values` are a sweep point's, and are worked out again if the caller lacks them."""
        document = orjson.dumps(outcome.error) if outcome.error else outcome.report
        if task.lane is Lane.SWEEP:
            result = {"error": outcome.error} if outcome.error else {"report": orjson.Fragment(document)}
            document = orjson.dumps({"values": values or self._values(task), "cached": outcome.cached, **result})
        failed = outcome.error is not None
        arguments = {"failed": failed, "repeatable": outcome.repeatable, "most_bytes": MAX_BYTES}
        if self.store.run("finish", document, task=str(task), **arguments):
            logs.event("task failed" if failed else "task done", task=str(task), error=outcome.error)
        else:
            detail = "The report is too large for this service's store. Ask for less, such as no `vectors`."
            self.finish(task, Outcome(error=problem(422, "Report too large", detail)), values)

    def release(self, task: Task, why: Interruption, attempt: str = "") -> None:
        """Queue an interrupted task again, or fail it if it is the likely cause. A finished task is left alone."""
        alone, in_company = why.value
        blame = self.store.run(
            "release",
            task=str(task),
            attempt=attempt,
            blame=alone,
            blame_in_company=in_company,
            most_blame=_MOST_BLAME,
            recent=_RECENT_SECONDS,
        )
        if blame is None:
            return
        request = self.store.redis.hget(f"{PREFIX}record:{task.computation}", "request_id") or b""
        logs.event("task interrupted", "warning", task=str(task), why=why.name.lower(), request_id=request.decode())
        if blame >= _MOST_BLAME:
            detail = (
                "The process running this job died again and again, so the job was given up. It most likely ran out "
                "of memory: try a smaller chain or fewer analyses, or give the workers more memory."
            )
            self.finish(task, Outcome(error=problem(500, "The job keeps killing its worker", detail)))
        else:
            # A task that has died before goes to the back, where it cannot hold up the rest.
            self.tickets.issue([task], at_front=blame <= Interruption.KILLED.value[0])

    def recover(self) -> None:
        """Find what dead processes dropped.

        RQ's own recovery will not do: it loses a job whose worker dies just after popping it, and a worker that dies
        during its clean-up leaves a lock behind for minutes.
        """
        redis, now = self.store.redis, self.store.now()
        for name, lease_end in redis.zrangebyscore(f"{PREFIX}running", "-inf", now, withscores=True):
            store_died_too = redis.info("server")["uptime_in_seconds"] <= now - (lease_end - LEASE_SECONDS)
            self.release(Task.named(name.decode()), Interruption.OUTAGE if store_died_too else Interruption.KILLED)

        ticketed = self.tickets.outstanding()
        listed = redis.zrange(f"{PREFIX}waiting", 0, -1, withscores=True)
        waiting = {Task.named(name.decode()): now - since for name, since in listed}
        lost = (task for task, age in waiting.items() if age > _TICKET_GRACE_SECONDS and task not in ticketed)
        self.tickets.issue(lost, at_front=True)
        self.tickets.discard(ticket for task, ticket in ticketed.items() if task not in waiting)

    def _values(self, task: Task) -> dict[str, Any]:
        submission = inputs.load(self.store, task.computation)
        return read_sweep(submission).values(task.part) if submission else {}
