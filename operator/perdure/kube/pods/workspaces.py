"""The volume of a run with a `workspace`. It belongs to that Run and to each that resumes it.

That of a run without an object has no owner, and is deleted when a Run object would have been.
"""

import contextlib
from datetime import UTC, datetime, timedelta
from typing import Final

import structlog

from perdure.engine.errors import NotYetError, WorkspaceGoneError
from perdure.engine.ports import Launch
from perdure.kube.client import CLAIMS, MANAGED, ApiError, Client, Object, owned_by
from perdure.spec.fields.base import GROUP
from perdure.store import objectless, runs
from perdure.store.database import Database
from perdure.store.retention import Lifetimes
from perdure.store.runs import RunRef

_FIRST_RUN: Final = f"{GROUP}/workspace-without-object"
_KEEP_SECONDS: Final = f"{GROUP}/keep-seconds"
_log = structlog.get_logger("perdure")


def claim_name(first_run: str) -> str:
    return f"workspace-{first_run}"


class Workspaces:
    def __init__(self, cluster: Client, db: Database, lifetimes: Lifetimes) -> None:
        self._cluster = cluster
        self._db = db
        self._lifetimes = lifetimes

    async def provide(self, launch: Launch) -> None:
        if launch.workspace is None:
            return
        run, name = launch.run, claim_name(launch.first_run)
        owner = owned_by("Run", {"name": run.name, "uid": run.uid}) | {"controller": False}
        # In this order, since the launch of a task beside this one may be making it.
        was_made = await runs.had_a_workspace(self._db, launch.first_run)
        claim = await self._cluster.get(CLAIMS.path(run.namespace, name))
        if claim and "deletionTimestamp" not in claim["metadata"]:
            # An owner would take with it what the runs without objects still need.
            if run.has_object and _FIRST_RUN not in claim["metadata"].get("labels", ()):
                await self._share(claim, owner)
        elif claim or was_made:
            raise WorkspaceGoneError
        else:
            wanted = launch.workspace.model_dump(mode="json", exclude_none=True)
            spec = {"resources": {"requests": {"storage": wanted.pop("size")}}, **wanted}
            ownership = {"ownerReferences": [owner]} if run.has_object else self._in_place_of_an_owner(launch)
            metadata = {"name": name, "labels": MANAGED, **ownership}
            await self._cluster.create_once(CLAIMS, run.namespace, {"metadata": metadata, "spec": spec})
        if not was_made:
            await runs.note_a_workspace(self._db, launch.first_run)

    async def publish(self, run: RunRef) -> None:
        if run.spent_workspace:
            # As in a namespace that is no longer served.
            with contextlib.suppress(ApiError):
                await self._cluster.send("DELETE", CLAIMS.path(run.namespace, claim_name(run.spent_workspace)))

    async def delete_the_ownerless(self, namespace: str | None) -> None:
        """Those whose time is up. One that the database lacks goes by its age, since the database may be wrong."""
        async for claim in self._cluster.items(CLAIMS.path(namespace), labelSelector=_FIRST_RUN):
            about = claim["metadata"]
            if about["name"] != claim_name(first := about["labels"][_FIRST_RUN]):
                continue
            if (is_needed := await objectless.needs_its_workspace(self._db, first, self._lifetimes)) is None:
                age = datetime.now(UTC) - datetime.fromisoformat(about["creationTimestamp"])
                keep = about.get("annotations", {}).get(_KEEP_SECONDS, "")
                is_needed = not keep.isdecimal() or age.total_seconds() < float(keep)
            if not (is_needed or "deletionTimestamp" in about):
                try:
                    await self._cluster.delete(CLAIMS, claim)
                except ApiError as error:
                    _log.warning(f"cannot delete {about['name']}: {error}", namespace=about["namespace"])

    def _in_place_of_an_owner(self, launch: Launch) -> Object:
        assert launch.retention
        both = (launch.retention.run, self._lifetimes.run), (launch.retention.journal, self._lifetimes.journal)
        kept = [default if own is None else timedelta(seconds=own) for own, default in both]
        seconds = [int(each.total_seconds()) for each in kept if each is not None]
        notes = {_KEEP_SECONDS: str(min(seconds))} if seconds else {}
        return {"labels": MANAGED | {_FIRST_RUN: launch.first_run}, "annotations": notes}

    async def _share(self, claim: Object, owner: Object) -> None:
        owners = claim["metadata"].get("ownerReferences", [])
        if all(each["uid"] != owner["uid"] for each in owners):
            patch = {"resourceVersion": claim["metadata"]["resourceVersion"], "ownerReferences": [*owners, owner]}
            if not await self._cluster.change("PATCH", CLAIMS.path_of(claim), {"metadata": patch}):
                raise NotYetError("its workspace has just been changed")
