"""One attempt at one task, in a runner's process."""

import ctypes
import math
import time
from collections.abc import Callable

import orjson
from redis import RedisError

from mixbound import engine
from mixbound.core.budget import Budget
from mixbound.core.errors import RequestError
from mixbound.core.problem import problem, problem_of
from mixbound.core.shards import ShardMap
from mixbound.engine import Request, Submission
from mixbound.engine.sweep import read_sweep
from mixbound.jobs import logs
from mixbound.jobs.store import cache_keys, inputs
from mixbound.jobs.store.connection import PREFIX
from mixbound.jobs.store.records import Records, Retention
from mixbound.jobs.store.tasks import Outcome, Tasks
from mixbound.jobs.store.tickets import Lane, Task

_READING_SECONDS = 600
_GRACE_SECONDS = 10
_GRACE_PER_TRANSITION = 2e-6  # Building a chain cannot be cut short.


class Gauge(ctypes.Structure):
    """Memory that an attempt shares with the worker that watches it. Writing here never waits for the store."""

    _fields_ = (("deadline", ctypes.c_double), ("fraction", ctypes.c_double), ("stage", ctypes.c_char * 32))

    def reset(self) -> None:
        self.allow(_READING_SECONDS)
        self.show("chain", 0.0)

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def show(self, stage: str, fraction: float) -> None:
        self.stage, self.fraction = stage.encode()[:32], fraction


class Attempt:
    def __init__(self, tasks: Tasks, task: Task, gauge: Gauge, shard_map: ShardMap) -> None:
        self._tasks, self._task, self._gauge, self._shard_map = tasks, task, gauge, shard_map

    def run(self) -> None:
        submission = inputs.load(self._tasks.store, self._task.computation)
        if submission is None:
            detail = "The store has lost this job's request. Send it again."
            outcome, values = Outcome(error=problem(500, "Request lost", detail)), None
        elif self._task.lane is Lane.SWEEP:
            sweep = read_sweep(submission)
            outcome, values = _guarded(lambda: self._point(sweep.point(self._task.part))), sweep.values(self._task.part)
        else:
            outcome, values = _guarded(lambda: self._compute(engine.read(submission))), None
        self._gauge.allow(math.inf)
        self._tasks.finish(self._task, outcome, values)

    def _compute(self, request: Request) -> Outcome:
        grace = _GRACE_SECONDS + request.time_limit / 4 + _GRACE_PER_TRANSITION * request.size.transitions
        self._gauge.allow(request.time_limit + grace)
        report = engine.run(request, Budget(request.time_limit, listener=self._gauge.show, shard_map=self._shard_map))
        self._gauge.allow(math.inf)
        return Outcome(orjson.dumps(report), repeatable=report["complete"])

    def _point(self, submission: Submission) -> Outcome:
        """A sweep's point shares its owner's cache with plain requests."""
        store, request = self._tasks.store, engine.read(submission)
        owner, keep, budget = store.redis.hmget(f"{PREFIX}record:{self._task.computation}", "owner", "keep", "budget")
        records = Records(store, owner.decode())
        keys = [cache_keys.of_meaning(records.owner, request)]
        if (job := records.join(keys)) and job.status == "done":
            return Outcome(job.document, cached=True, repeatable=True)
        outcome = self._compute(request)
        if outcome.repeatable and len(outcome.report) <= int(budget):
            records.record(keys, outcome.report, Retention(int(keep), int(budget)))
        return outcome


def _guarded(compute: Callable[[], Outcome]) -> Outcome:
    try:
        return compute()
    except RequestError as error:
        return Outcome(error=problem_of(error), repeatable=True)
    except MemoryError:
        detail = (
            "The job needs more memory than one job may have. Use a smaller chain or fewer analyses, "
            "or start the workers with a larger --job-memory-mb."
        )
        return Outcome(error=problem(422, "Out of memory", detail, "/chain"))
    except RedisError:
        raise  # No fault of the request's: the worker queues it again.
    except Exception:
        return Outcome(error=logs.internal_error())
