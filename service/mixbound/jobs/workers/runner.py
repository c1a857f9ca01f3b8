"""The process in which a worker's tasks run, because only killing its process can stop a compiled kernel.

It is kept from one short task to the next: forking, and then touching the copied pages, takes longer than many a task.
"""

import gc
import multiprocessing
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from redis import RedisError

from mixbound.jobs import logs
from mixbound.jobs.store.tickets import Task
from mixbound.jobs.workers import processes

_WORKING_LIFE_SECONDS = 2.0  # After this much work a fork is cheap beside it, and gives back all the memory.


class Runner:
    def __init__(self, perform: Callable[[Task], None], memory_bytes: int) -> None:
        self._perform, self._memory_bytes = perform, memory_bytes
        self._process: BaseProcess | None = None
        self._worked = self._started = 0.0

    def start(self, task: Task) -> None:
        if self._process is None or not self._process.is_alive():
            self._pipe, theirs = multiprocessing.Pipe()
            with theirs:
                self._process, self._worked = processes.fork(lambda: self._serve(theirs)), 0.0
        self._started = time.monotonic()
        with suppress(OSError):  # It has just died, which `end` will say.
            self._pipe.send((task, logs.request_id.get()))

    def has_ended(self, within: float) -> bool:
        return self._pipe.poll(within)

    def end(self) -> int | None:
        """Stop the task if it is still running. Returns the process's exit code, or None if the task ran to its end."""
        try:
            finished = self._pipe.poll() and self._pipe.recv()
        except (EOFError, OSError):
            return self.stop(grace=1)
        self._worked += time.monotonic() - self._started
        code = self.stop() if not finished or self._worked > _WORKING_LIFE_SECONDS else None
        return None if finished else code

    def stop(self, grace: float = 0) -> int | None:
        process, self._process = self._process, None
        return processes.kill(process, grace) if process else None

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()
        with suppress(EOFError):
            while True:
                task, request_id = pipe.recv()
                logs.request_id.set(request_id)
                processes.cap_memory(self._memory_bytes)
                try:
                    self._perform(task)
                except RedisError as error:
                    return logs.event("store error", "warning", error=str(error)[:300])
                pipe.send(True)
                gc.collect()
