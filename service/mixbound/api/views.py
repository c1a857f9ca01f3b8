"""The endpoints under /v1, and the health checks."""

from contextlib import suppress

from flask import Blueprint, Response, request
from redis import RedisError

from mixbound import sources
from mixbound.api import reading
from mixbound.api.documents import job_response, json_response
from mixbound.api.problems import problem_response
from mixbound.api.service import current_service
from mixbound.core.problem import problem
from mixbound.core.theorems import THEOREMS
from mixbound.jobs.store import roster
from mixbound.jobs.store.records import JobState, Records

DEFAULT_WAIT = 10

blueprint = Blueprint("api", __name__)


@blueprint.post("/v1/bounds")
@blueprint.post("/v1/sweeps", defaults={"sweep": True}, endpoint="submit_sweep")
def submit(sweep: bool = False) -> Response:
    service = current_service()
    sent = request._get_current_object()  # type: ignore[attr-defined]  # Each use of the proxy takes time.
    owner, query = service.access.owner(sent.environ), reading.query(sent, DEFAULT_WAIT)
    job = (service.intake.submit_sweep if sweep else service.intake.submit)(owner, reading.submission(sent))
    service.metrics.submitted(job.cached)
    return _answer(owner, job, query)


@blueprint.get("/v1/jobs/<job_id>")
def get_job(job_id: str) -> Response:
    records = _records()
    query = reading.query(request, default_wait=0)
    return _answer(records.owner, records.look(job_id), query)


@blueprint.delete("/v1/jobs/<job_id>")
def delete_job(job_id: str) -> Response:
    cancelled = _records().withdraw(job_id)
    return job_response(cancelled) if cancelled else Response(status=204)


@blueprint.get("/v1/chain-types")
def chain_types() -> Response:
    current_service().access.owner(request.environ)
    listed = [
        {"type": name, "description": kind.description, "example": {"chain": kind.example}}
        for name, kind in sources.CHAIN_TYPES.items()
    ]
    return json_response({"chain_types": listed})


@blueprint.get("/v1/theorems")
def theorems() -> Response:
    current_service().access.owner(request.environ)
    return json_response({"theorems": list(THEOREMS.values())})


@blueprint.get("/healthz")
def alive() -> Response:
    return json_response({"status": "alive"})


@blueprint.get("/readyz")
def ready() -> Response:
    intake = current_service().intake
    intake.admission.check_disk()
    if not roster.alive(intake.store):
        return problem_response(problem(503, "No workers", "No worker is running. Start one with `mixbound worker`."))
    return json_response({"status": "ready"})


@blueprint.get("/metrics")
def metrics() -> Response:
    service = current_service()
    service.access.owner(request.environ)
    return service.metrics.response()


def _records() -> Records:
    service = current_service()
    return Records(service.intake.store, service.access.owner(request.environ))


def _answer(owner: str, job: JobState, query: reading.Query) -> Response:
    request.environ["mixbound.job"] = job.id
    if job.unfinished and query.wait:
        service = current_service()
        # If the store goes away meanwhile, the job is safe, and its caller needs the id more than an error.
        with service.wait_slots.take() as granted, suppress(RedisError):
            if granted:
                job = Records(service.intake.store, owner).wait(job, query.wait, service.closing.is_set)
    return job_response(job, query.form)
