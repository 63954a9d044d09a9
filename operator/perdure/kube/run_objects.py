"""Run objects: the ones that Perdure itself creates, and the annotations that it keeps on every one."""

import hashlib
import secrets
from dataclasses import replace
from typing import Final

from pydantic import ValidationError

from perdure.api.ports import RunRequest
from perdure.core.model.records import Caller, Cause
from perdure.core.model.statuses import ENDED
from perdure.engine.ports import NewRun, Tenant
from perdure.kube.client import RUNS, Client, Object
from perdure.primitives import identifiers
from perdure.spec.fields.base import API_VERSION, GROUP
from perdure.spec.labels import own_labels
from perdure.spec.resources.run import RunSpec
from perdure.store.database import Session
from perdure.store.dispatch import submissions

CREATED_BY: Final = f"{GROUP}/created-by"
ACCEPTED: Final = f"{GROUP}/accepted"
"""Holds the Run's own UID, which tells a copy of the object from the original."""
UNFINISHED: Final = ",".join(f"status.phase!={phase}" for phase in sorted(ENDED))
"""A field selector. Nothing that happens to the others matters, so they are neither watched nor listed."""
REFUSED: Final = {"fieldSelector": "status.seq=", "labelSelector": CREATED_BY}
"""The selectors for those of our own making that have no journal."""
IN_OWN_NAMESPACE: Final = "a Run in the operator's own namespace could read its credentials. Use another namespace"

_CAUSE: Final = f"{GROUP}/cause"
_KEY: Final = f"{GROUP}/origin-key"
_SUBMISSION: Final = f"{GROUP}/submission"
_LONGEST_KEY: Final = 64
_RANDOM_BYTES: Final = 5
_API: Final = "api"
_CRON: Final = "cron"


async def fetch(cluster: Client, ref: Object) -> Object | None:
    """The Run as it is now. None if it is being deleted, is gone, or has been replaced by another of its name."""
    body = await cluster.get(RUNS.path_of(ref))
    is_there = (
        body and body["metadata"]["uid"] == ref["metadata"]["uid"] and "deletionTimestamp" not in body["metadata"]
    )
    return body if is_there else None


def is_marked(body: Object) -> bool:
    return bool(body["metadata"].get("annotations", {}).get(ACCEPTED) == body["metadata"]["uid"])


def is_accepted(body: Object) -> bool:
    # The status counts too, because `kubectl replace` drops the annotation until we have put it back.
    return is_marked(body) or "seq" in body.get("status", {})


def manifest(spec: RunSpec, creator: str, metadata: Object) -> Object:
    labelled = metadata | {"labels": metadata.get("labels", {}) | {CREATED_BY: creator}}
    return {"apiVersion": API_VERSION, "kind": "Run", "metadata": labelled, "spec": spec.written()}


def of_a_tick(spec: RunSpec, cause: Cause, key: str) -> Object:
    return manifest(spec, _CRON, {"name": _name(spec, key), "annotations": _notes(cause, key)})


def name_for(request: RunRequest) -> str:
    return request.name or _name(request.spec, request.key or secrets.token_hex(_RANDOM_BYTES))


def of_a_request(request: RunRequest, name: str, submission: str) -> Object:
    """`submission` is the token under which the store knows who has asked."""
    notes = _notes(request.cause, request.key) | {_SUBMISSION: submission}
    metadata = {"name": name, "annotations": notes, "labels": dict(request.labels)}
    return manifest(request.spec, request.trigger_kind or _API, metadata)


def _name(spec: RunSpec, key: str) -> str:
    """With the same key it is the same, so that creating a Run twice creates it once."""
    return identifiers.suffixed(spec.workflow or "run", key)


def _notes(cause: Cause | None, key: str | None) -> dict[str, str]:
    notes = {_CAUSE: cause and cause.model_dump_json(exclude_none=True), _KEY: key}
    return {note: text for note, text in notes.items() if text}


async def caller_of(db: Session, tenant: Tenant, run: Object) -> Caller | None:
    """Who has asked the API for this Run. None if it was created in any other way."""
    about = run["metadata"]
    token = about.get("annotations", {}).get(_SUBMISSION)
    return await submissions.claim(db, token, tenant.uid, about["name"], about["uid"]) if token else None


def is_of_a_tick(run: Object) -> bool:
    return bool(run["metadata"].get("labels", {}).get(CREATED_BY) == _CRON)


def with_annotations(new_run: NewRun, tenant: Tenant, run: Object) -> NewRun:
    """Whoever may create a Run may write these too. That can forestall a trigger, and so can taking its name."""
    notes, creator = run["metadata"].get("annotations", {}), run["metadata"].get("labels", {}).get(CREATED_BY)
    is_ours = creator is not None
    is_disposable = not new_run.chaos and (is_ours or new_run.compiled.plan.retention.all_runs)
    new_run = replace(new_run, is_disposable=is_disposable, labels={**new_run.labels, **own_labels(run)})
    if new_run.resumes or new_run.chaos or _CAUSE not in notes:
        return new_run
    try:
        cause = Cause.model_validate_json(notes[_CAUSE])
    except ValidationError:
        return new_run
    if not (key := notes.get(_KEY)):
        return replace(new_run, cause=cause)
    # Postgres refuses to index a long one, or to store a NUL.
    key = key if len(key) <= _LONGEST_KEY and "\0" not in key else hashlib.sha256(key.encode()).hexdigest()
    origin_key = tenant.request_key(key) if creator == _API else tenant.origin_key(new_run.workflow or "", key)
    return replace(new_run, cause=cause, origin_key=origin_key)
