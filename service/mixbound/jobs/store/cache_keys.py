"""A request has two cache keys: one of its bytes, so that a hit parses nothing, and one of its meaning."""

import hashlib

import orjson

from mixbound.core.version import code_digest
from mixbound.engine import Request, Submission


def of_bytes(owner: str, kind: bytes, submission: Submission) -> str:
    names = orjson.dumps((submission.file_name, submission.chain_type))
    return _key(owner, kind, names, submission.body, submission.file)


def of_meaning(owner: str, request: Request) -> str:
    return _key(owner, request.fingerprint().encode())


def _key(owner: str, *parts: bytes) -> str:
    """The owner is in the key, so that no caller learns from the cache what another has asked."""
    digest = hashlib.sha256(f"{code_digest()} {owner} {[len(part) for part in parts]}".encode())
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
