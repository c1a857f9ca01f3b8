"""Keep child processes running, and stop them in order."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from types import TracebackType

from mixbound.jobs import logs
from mixbound.jobs.workers import processes

_RESTART_SECONDS = 1.0  # Between two starts of one child.
_STOP_SECONDS = 6.0


@dataclass
class _Child:
    role: str
    main: Callable[[], None]
    last: bool
    process: BaseProcess | None = None
    started: float = 0.0


class Supervisor:
    """Inside the block, SIGTERM and SIGINT raise `SystemExit`. Leaving it stops every child."""

    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._leaving = False

    def __enter__(self) -> "Supervisor":
        for number in processes.STOP_SIGNALS:
            signal.signal(number, self._leave)
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        for number in processes.STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for last in (False, True):
            _stop([child.process for child in self._children if child.process and child.last == last])

    def start(self, role: str, main: Callable[[], None], *, last: bool = False) -> BaseProcess:
        """A child that is `last` is stopped only when the others have gone."""
        self._children.append(_Child(role, main, last))
        return _launch(self._children[-1])

    def watch(self, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            if self._leaving:  # The handler's exception is lost if it interrupts a callback from compiled code.
                self._leave()
            time.sleep(0.05)
            for child in self._children:
                if (
                    child.process
                    and not child.process.is_alive()
                    and time.monotonic() > child.started + _RESTART_SECONDS
                ):
                    logs.event("process died", "warning", role=child.role, exit_code=child.process.exitcode)
                    _launch(child)

    def _leave(self, *_: object) -> None:
        self._leaving = True
        raise SystemExit(0)


def _launch(child: _Child) -> BaseProcess:
    process = processes.fork(child.main)
    child.process, child.started = process, time.monotonic()
    logs.event("process started", role=child.role, child=process.pid)
    return process


def _stop(group: list[BaseProcess]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    for process in group:
        process.terminate()
    for process in group:
        processes.kill(process, grace=deadline - time.monotonic())
