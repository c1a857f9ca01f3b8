"""The RQ queues. A ticket only names a task, so losing one or running it twice does no harm."""

import secrets
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from rq import Queue
from rq.job import Job

from mixbound.jobs.store.connection import FORMAT, Store

_TICKET_SECONDS = 24 * 3600


class Lane(StrEnum):
    """In the order that a worker looks at them."""

    QUICK = "quick"
    LONG = "long"
    SWEEP = "sweep"
    SHARD = "shard"


class Task(NamedTuple):
    lane: Lane
    computation: str
    part: int

    def __str__(self) -> str:
        return f"{self.lane}-{self.computation}-{self.part}"

    @classmethod
    def named(cls, name: str) -> "Task":
        """From a task's name, or the id of a ticket for it."""
        lane, computation, part = name.split("-")[:3]
        return cls(Lane(lane), computation, int(part))


class Tickets:
    def __init__(self, store: Store) -> None:
        self._redis = store.redis
        self.queues = {lane: Queue(f"mixbound-{FORMAT}-{lane}", store.redis, serializer="json") for lane in Lane}

    def issue(self, tasks: Iterable[Task], *, at_front: bool = False) -> None:
        with self._redis.pipeline() as pipeline:
            for task in tasks:
                self.queues[task.lane].enqueue_call(
                    "mixbound.task",  # A label. Workers run no code that the store names.
                    job_id=f"{task}-{secrets.token_hex(6)}",
                    ttl=_TICKET_SECONDS,
                    at_front=at_front,
                    pipeline=pipeline,
                )
            pipeline.execute()

    def outstanding(self) -> dict[Task, str]:
        """A ticket for each task that has one."""
        lanes = (queue for lane, queue in self.queues.items() if lane is not Lane.SHARD)
        return {Task.named(ticket): ticket for queue in lanes for ticket in queue.get_job_ids()}

    def discard(self, tickets: Iterable[str]) -> None:
        with self._redis.pipeline() as pipeline:
            for ticket in tickets:
                queue = self.queues[Task.named(ticket).lane]
                # A worker that listens to one queue moves each ticket that it takes to RQ's intermediate list.
                pipeline.lrem(queue.key, 1, ticket).lrem(queue.intermediate_queue_key, 1, ticket)
                pipeline.delete(Job.key_for(ticket))
            pipeline.execute()
