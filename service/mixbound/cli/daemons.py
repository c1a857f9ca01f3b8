"""What `serve` and `worker` have in common. Slow imports wait until the environment has been set."""

import gc
import os
import time
from functools import partial
from typing import TYPE_CHECKING

import click

from mixbound.jobs.settings import DEFAULT_JOB_MEMORY_MB

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from mixbound.jobs.workers.supervisor import Supervisor

_STORE_PATIENCE_SECONDS = 5

job_memory_option = click.option(
    "--job-memory-mb",
    type=click.IntRange(min=16),
    default=DEFAULT_JOB_MEMORY_MB,
    show_default=True,
    help="The memory that one job may use.",
)


def say(message: str) -> None:
    """People read standard output. Standard error is the JSON log."""
    click.echo(message)


def prepare() -> None:
    # A library's own thread pool does not survive a fork.
    os.environ.update(OPENBLAS_NUM_THREADS="1", NUMBA_THREADING_LAYER="workqueue")
    from mixbound.jobs import logs

    logs.configure()


def await_store(url: str, process: "BaseProcess | None" = None) -> bool:
    """Whether the store answered. One that this service runs as `process` is waited for as long as it lives."""
    from redis.exceptions import AuthenticationError, RedisError

    from mixbound.jobs import logs
    from mixbound.jobs.store.connection import NewerFormat, Store

    try:
        store = Store(url, timeout=_STORE_PATIENCE_SECONDS)
    except ValueError:
        raise click.UsageError("--redis-url looks like redis://host:6379/0, rediss://... or unix:///path.") from None
    deadline = time.monotonic() + _STORE_PATIENCE_SECONDS
    while process.is_alive() if process else time.monotonic() < deadline:
        try:
            store.check_format()
            facts = store.redis.info()
        except (NewerFormat, AuthenticationError) as error:
            raise click.ClickException(f"The store cannot be used. {error}") from None
        except RedisError:
            time.sleep(0.02)
            continue
        store.redis.close()
        if not facts.get("aof_enabled") or facts.get("maxmemory_policy") != "noeviction":
            advice = "Set appendonly yes, appendfsync always and maxmemory-policy noeviction."
            logs.event("the store can lose jobs", "warning", advice=advice)
        return True
    logs.event("the store does not answer", "warning")
    return False


def load_kernels() -> None:
    """Do once, before forking, what would otherwise slow the first job of every process."""
    from mixbound import engine
    from mixbound.cli.compiling import on_first_compile
    from mixbound.core.version import code_digest

    with on_first_compile(
        lambda: say("Compiling the numerical kernels. This takes a minute or two, on the first start only.")
    ):
        engine.warm_up()
    code_digest()
    gc.collect()
    gc.freeze()  # Collections in a child would copy every page that it shares.


def start_workers(supervisor: "Supervisor", count: int, redis_url: str, job_memory_mb: int) -> None:
    """One more worker takes only small jobs, so that those never wait for a large one."""
    from mixbound.jobs.workers.worker import work

    for _ in range(count):
        supervisor.start("worker", partial(work, redis_url, job_memory_mb))
    if count:
        supervisor.start("quick worker", partial(work, redis_url, job_memory_mb, quick_only=True))
