"""gunicorn, on a socket that the caller has bound."""

import logging
import signal
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from mixbound.api.service import THREADS
from mixbound.jobs.workers import processes


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, make_app: Callable[[], Flask], descriptor: int, process_count: int) -> None:
        self.load = make_app
        self._options = {
            "bind": f"fd://{descriptor}",
            "workers": process_count,
            "worker_class": "gthread",
            "threads": THREADS,
            "keepalive": 75,  # Longer than a load balancer's usual 60 s, so that it is the one to close.
            "timeout": 120,  # Parsing the largest body holds up a whole process for a while.
            "graceful_timeout": 4,
            "control_socket_disable": True,
            "logger_class": _SharedLog,
            "post_fork": lambda _, worker: processes.die_with(worker.ppid),
            "post_worker_init": _end_polls_on_stop,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)


class _SharedLog(Logger):  # type: ignore[misc]
    """Sends gunicorn's warnings to the service's own log."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


def _end_polls_on_stop(worker: Any) -> None:
    def stop(number: int, frame: object) -> None:
        if service := worker.wsgi.extensions.get("mixbound"):
            service.closing.set()
        worker.handle_exit(number, frame)

    signal.signal(signal.SIGTERM, stop)
