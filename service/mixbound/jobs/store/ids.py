"""Job ids.

A job's id is a random nonce, then its computation's random id masked by that nonce. So every submission has an id of
its own that nobody can guess, and a cache hit has no need to store it.
"""

import hashlib
import re
import secrets

_JOB_ID = re.compile("([0-9a-f]{16})([0-9a-f]{32})")


def new_nonce() -> str:
    return secrets.token_hex(8)


def new_computation() -> str:
    return secrets.token_hex(16)


def job_id(nonce: str, computation: str) -> str:
    return nonce + _masked(nonce, computation)


def split(job: str) -> tuple[str, str] | None:
    """The nonce and the computation, if `job` has the shape of an id."""
    match = _JOB_ID.fullmatch(job)
    return (match[1], _masked(match[1], match[2])) if match else None


def _masked(nonce: str, value: str) -> str:
    mask = hashlib.sha256(nonce.encode()).digest()[:16]
    return f"{int(value, 16) ^ int.from_bytes(mask):032x}"
