"""From a submission to a job, by the cheapest way: the cache, the request's own thread, or the queue."""

import threading
from contextlib import nullcontext

import orjson

from mixbound import engine
from mixbound.core.budget import Budget
from mixbound.core.limits import DEFAULT_TIME_LIMIT
from mixbound.engine import Report, Request, Submission
from mixbound.engine.sweep import read_sweep
from mixbound.jobs.admission import Admission
from mixbound.jobs.settings import MIB, Settings
from mixbound.jobs.slots import Slots
from mixbound.jobs.store import cache_keys, ids, inputs
from mixbound.jobs.store.connection import Store
from mixbound.jobs.store.records import JobState, Records
from mixbound.jobs.store.tickets import Lane

_STORE_TIMEOUT = 4
_SMALL_BYTES = MIB
_INLINE_STATES = 128
_INLINE_SECONDS = 1.0
_QUICK_STATES = 2500
_QUICK_TRANSITIONS = 250_000


class Intake:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings.redis_url, timeout=_STORE_TIMEOUT)
        self.admission = Admission(settings)
        self._inline_slots = Slots(4)  # More would only take turns at the interpreter's lock.
        self._large_slots = threading.Semaphore(2)  # Parsing takes several times a body's size in memory.

    def submit(self, owner: str, submission: Submission) -> JobState:
        records, nonce = Records(self.store, owner), ids.new_nonce()
        keys = [cache_keys.of_bytes(owner, b"bounds", submission)]
        if job := records.join(keys, nonce):
            return job

        with self._room_to_parse(submission):
            request = engine.read(submission)
            keys.append(cache_keys.of_meaning(owner, request))
        if request.size.states <= _INLINE_STATES and inputs.size(submission) <= _SMALL_BYTES:
            # Storing the report finds another spelling of the request, if there is one. Asking first would slow every
            # new request to save a rare one a few milliseconds.
            report = self._run_inline(request)
            if report and report["complete"]:
                return records.record(keys, orjson.dumps(report), self.admission.retention(), nonce)
        lane = Lane.QUICK if _is_quick(request) else Lane.LONG
        return records.join(keys, nonce) or self.admission.queue(owner, nonce, keys, submission, lane)

    def submit_sweep(self, owner: str, submission: Submission) -> JobState:
        nonce, keys = ids.new_nonce(), [cache_keys.of_bytes(owner, b"sweep", submission)]
        if job := Records(self.store, owner).join(keys, nonce):
            return job
        with self._room_to_parse(submission):
            points = read_sweep(submission).count
        return self.admission.queue(owner, nonce, keys, submission, Lane.SWEEP, points)

    def _run_inline(self, request: Request) -> Report | None:
        """None if this process is too busy."""
        self.admission.check_disk()
        with self._inline_slots.take(patience=_INLINE_SECONDS) as granted:
            return engine.run(request, Budget(request.time_limit, cutoff=_INLINE_SECONDS)) if granted else None

    def _room_to_parse(self, submission: Submission) -> threading.Semaphore | nullcontext[None]:
        return self._large_slots if inputs.size(submission) > _SMALL_BYTES else nullcontext()


def _is_quick(request: Request) -> bool:
    states, transitions = request.size
    return states <= _QUICK_STATES and transitions <= _QUICK_TRANSITIONS and request.time_limit <= DEFAULT_TIME_LIMIT
