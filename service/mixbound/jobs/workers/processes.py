"""Child processes: starting, capping and killing them. Only Linux can tie one to its parent, or cap it."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from mixbound.jobs import logs

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_PR_SET_PDEATHSIG = 1


def fork(main: Callable[[], None]) -> BaseProcess:
    """The child shares the kernels that this process has loaded, and so starts in milliseconds."""
    parent = os.getpid()

    def run() -> None:
        die_with(parent)
        os.setpgrp()  # Ctrl-C then reaches only the supervisor, which stops its children in order.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        try:
            main()
        except Exception:
            logs.internal_error()
            raise SystemExit(1) from None

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process


def kill(process: BaseProcess, grace: float) -> int | None:
    """Kill a child that has not ended within `grace` seconds, and whatever it has started. Returns its exit code."""
    process.join(max(0.0, grace))
    if process.pid and process.is_alive():
        with suppress(ProcessLookupError):  # It has yet to make its group.
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
    return process.exitcode


def die_with(parent: int) -> None:
    """Be killed when `parent` dies, however it dies."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)


def cap_memory(extra_bytes: int) -> None:
    """Make allocations fail once this process has grown by `extra_bytes`.

    The limit is on data, not address space, of which each thread reserves far more than it uses.
    """
    if sys.platform == "linux":
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = held + extra_bytes
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))
