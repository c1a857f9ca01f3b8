"""The figures that only the store knows, since workers on any machine add to them."""

from dataclasses import dataclass

from mixbound.jobs.store import roster
from mixbound.jobs.store.connection import PREFIX, Store


@dataclass(frozen=True)
class Census:
    waiting: int
    running: int
    workers: int
    counts: dict[str, int]  # `scripts/common.lua` lists them.


def census(store: Store) -> Census:
    pipeline = store.redis.pipeline().zcard(f"{PREFIX}waiting").zcard(f"{PREFIX}running").hgetall(f"{PREFIX}counts")
    waiting, running, counts = pipeline.execute()
    return Census(waiting, running, len(roster.alive(store)), {name.decode(): int(n) for name, n in counts.items()})
