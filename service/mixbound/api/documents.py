"""What the service answers with, and how a job becomes an answer."""

from typing import Literal, TypedDict
from wsgiref.types import WSGIEnvironment

import orjson
from flask import Response
from werkzeug.datastructures import Headers

from mixbound.core.errors import Fault
from mixbound.core.problem import Problem
from mixbound.engine import Report
from mixbound.engine.sweep import SweepReport
from mixbound.jobs.store.records import JobState, Status
from mixbound.render import MEDIA_TYPES, render

JSON = "application/json"
PROBLEM_JSON = "application/problem+json"


class Progress(TypedDict):
    """The stage at work, and the fraction of the whole job that is done."""

    stage: str
    fraction: float


class Job(TypedDict):
    """One submission. It has `progress` while it runs, and a `report` once it is done."""

    id: str
    status: Status
    cached: bool
    progress: Progress | None
    report: Report | SweepReport | None
    error: Problem | None


class FailedJob(TypedDict):
    """A job that failed. It comes with its error's HTTP status, and reads both as a job and as a problem."""

    id: str
    status: Literal["failed"]
    cached: bool
    progress: None
    report: None
    error: Problem
    title: str
    detail: str
    errors: list[Fault]


class _Json(Response):
    def get_wsgi_headers(self, environ: WSGIEnvironment) -> Headers:
        """These are right as they stand, and checking each again is a good part of the cost of a cache hit."""
        return self.headers


def json_response(document: object, status: int = 200, content_type: str = JSON) -> Response:
    return _Json(orjson.dumps(document), status, content_type=content_type)


def job_response(job: JobState, form: str = "json") -> Response:
    if job.status == "done" and form != "json":
        return Response(render(orjson.loads(job.document), form), content_type=MEDIA_TYPES[form])
    document = {
        "id": job.id,
        "status": job.status,
        "cached": job.cached,
        "progress": Progress(stage=job.stage, fraction=job.fraction) if job.status == "running" else None,
        "report": orjson.Fragment(job.document) if job.status == "done" else None,
        "error": None,
    }
    if job.status == "failed":
        error: Problem = orjson.loads(job.document)
        return json_response({**error, **document, "error": error}, error["status"], PROBLEM_JSON)
    response = json_response(document, 202 if job.unfinished else 200)
    if job.unfinished:
        response.headers.update({"Location": f"/v1/jobs/{job.id}", "Retry-After": "1"})
    return response
