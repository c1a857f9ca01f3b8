"""The RQ worker. It hands each task to its runner, and watches it: lease, progress, cancellation and deadline."""

import logging
import math
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable
from multiprocessing.sharedctypes import RawValue
from typing import Any

from rq import Queue, SimpleWorker
from rq.job import Job
from rq.worker import WorkerStatus

from mixbound.core.problem import problem
from mixbound.jobs import logs
from mixbound.jobs.settings import MIB
from mixbound.jobs.store import roster
from mixbound.jobs.store.connection import PREFIX, Store
from mixbound.jobs.store.tasks import Interruption, Outcome, Tasks
from mixbound.jobs.store.tickets import Lane, Task
from mixbound.jobs.workers import sharding
from mixbound.jobs.workers.attempt import Attempt, Gauge
from mixbound.jobs.workers.runner import Runner

_TICK_SECONDS = 1
_BRIEF_SECONDS = 0.02  # The roster is not told of a task that is over by then.
_SHARD_TIMEOUT = 5
_OVERDUE = problem(
    422,
    "Past the deadline",
    'The job ran far past its time limit and was stopped. Raise "time_limit", or use a smaller chain.',
    "/time_limit",
)


class TaskWorker(SimpleWorker):
    max_connection_wait_time = 1.0
    dequeue_timeout = _TICK_SECONDS

    def __init__(self, redis_url: str, job_memory_mb: int, *, quick_only: bool = False) -> None:
        self._store = Store(redis_url, persistent=True)
        self._tasks = Tasks(self._store)
        self._shard_store = Store(redis_url, timeout=_SHARD_TIMEOUT)  # A sum goes on alone rather than wait for it.
        self._gauge = RawValue(Gauge)
        self._runner = Runner(self._perform, job_memory_mb * MIB)
        self._quick_only = quick_only
        self._busy = False
        self._next_tick = 0.0
        queues = self._tasks.tickets.queues
        super().__init__(
            [queues[Lane.QUICK]] if quick_only else list(queues.values()),
            name=f"{socket.gethostname()}.{os.getpid()}.{secrets.token_hex(4)}",
            connection=self._store.redis,
            serializer="json",
        )

    def serve(self) -> None:
        self._store.check_format()
        try:
            self.work(logging_level="ERROR")
        finally:
            self._runner.stop()

    def execute_job(self, job: Job, queue: Queue) -> None:
        task, self._busy = Task.named(job.id), True
        self._gauge.reset()
        if task.lane is Lane.SHARD:
            self._gauge.allow(math.inf)  # It ends with the sum.
            self._run(task, lambda: sharding.is_wanted(self._store, task))
        elif (request_id := self._hold(task, job.id)) is not None:
            logs.request_id.set(request_id)
            logs.event("task started", task=str(task))
            if (exit_code := self._run(task, lambda: self._hold(task, job.id) is not None)) is not None:
                self._settle(task, job.id, exit_code)
            logs.request_id.set(None)
        self._tasks.tickets.discard([job.id])
        self._busy = False

    def get_state(self) -> str:
        """On SIGTERM, RQ stops an idle worker at once and a busy one after its job."""
        return WorkerStatus.BUSY if self._busy else WorkerStatus.IDLE

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        """Each write waits for the store's disk, so beat once a tick however often RQ asks."""
        if time.monotonic() < self._next_tick:
            return
        self._next_tick = time.monotonic() + _TICK_SECONDS * 0.9
        super().heartbeat(timeout)
        self._report(idle=not self._busy)
        if self._store.redis.set(f"{PREFIX}recovering", self.name, nx=True, ex=_TICK_SECONDS):
            self._tasks.recover()

    def subscribe(self) -> None:
        """RQ's commands go unused, and the thread that listens for them would make forking unsafe."""

    def register_death(self) -> None:
        roster.leave(self._store, self.name)
        super().register_death()  # type: ignore[no-untyped-call]

    def _perform(self, task: Task) -> None:
        """This alone runs in the runner's process."""
        if task.lane is Lane.SHARD:
            sharding.assist(self._store, task)
        else:
            Attempt(self._tasks, task, self._gauge, sharding.over_workers(self._shard_store, task.computation)).run()

    def _run(self, task: Task, is_wanted: Callable[[], bool]) -> int | None:
        """The exit code of the task's process, or None if the task ran to its end."""
        self._runner.start(task)
        if not self._runner.has_ended(within=_BRIEF_SECONDS):
            self._report(idle=False)
            while not self._runner.has_ended(within=_TICK_SECONDS):
                if self._gauge.is_overdue() or self._stop_requested or not is_wanted():
                    break
                self.heartbeat()
            self._next_tick = 0.0  # RQ's next heartbeat says at once that this worker is idle.
        return self._runner.end()

    def _hold(self, task: Task, attempt: str) -> str | None:
        return self._tasks.hold(task, attempt, self._gauge.stage.decode(), round(self._gauge.fraction, 4))

    def _report(self, idle: bool) -> None:
        if not self._quick_only:
            roster.report(self._store, self.name, idle=idle)

    def _settle(self, task: Task, attempt: str, exit_code: int) -> None:
        """Deal with a task that its process left unfinished."""
        if self._gauge.is_overdue():
            self._tasks.finish(task, Outcome(error=_OVERDUE))
        elif self._stop_requested:
            self._tasks.release(task, Interruption.SHUTDOWN, attempt)
        elif exit_code in (-signal.SIGKILL, -signal.SIGTERM):
            self._tasks.release(task, Interruption.KILLED, attempt)
        else:
            self._tasks.release(task, Interruption.CRASHED if exit_code else Interruption.OUTAGE, attempt)


def work(redis_url: str, job_memory_mb: int, *, quick_only: bool = False) -> None:
    logging.getLogger("rq").setLevel(logging.ERROR)
    TaskWorker(redis_url, job_memory_mb, quick_only=quick_only).serve()
