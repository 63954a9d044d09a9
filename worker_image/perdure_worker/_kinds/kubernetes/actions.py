"""What a `kubernetes` step does, such that a lost worker repeats nothing.

Each write is an effect, whose key is the same in attempts that only lost workers separate. So the next worker skips a
write that is on record, and goes on waiting for the same object. A retry or a resume has another key, and writes anew.

If a write was begun and is not on record, the object itself has to tell. An apply or a merge can simply be sent again,
and a deletion names one UID. A created object is found again, since its name derives from the task. A JSON Patch
leaves no trace, and is in doubt.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.kubernetes import objects, waiting
from perdure_worker._kinds.kubernetes.api import Api, Object, RefusedError
from perdure_worker._kinds.kubernetes.objects import Target
from perdure_worker._sdk import AgentEffect, Context, ask_the_engine

_CREATOR = "perdure.dev/creator"
_LONGEST_NAME = 63
_SUFFIX_CHARACTERS = 8
_WRITING = {"fieldManager": "perdure", "fieldValidation": "Strict"}


class AbandonedError(BaseException):
    """The attempt was cancelled or has timed out, so no other worker will take over its object."""


class Step:
    def __init__(self, api: Api, fields: dict[str, Any]) -> None:
        objects.check(fields)
        self._api = api
        self._fields = fields
        self._action: str = fields["action"]
        self._manifest: Object = fields["manifest"]
        self._target = objects.locate(api, self._manifest)
        # A resume may have changed the manifest, and the object of the earlier one must not pass for its result.
        self._task = _digest(Context().idempotency_key("kubernetes"), self._manifest)
        self._try = _digest(fields["retryKey"])
        self._uid: str | None = None
        self._written: Object | None = None
        """The API server's answer, if this attempt has written."""

    def perform(self) -> Object | None:
        if self._action == "get":
            return self._await(uid=None)
        if self._action == "delete":
            self._delete()
            return None
        write = {"apply": self._apply, "create": self._create, "patch": self._patch}[self._action]
        try:
            self._adopt(self._effect(self._action, lambda is_repeat: self._record_of(write(is_repeat))))
            if self._written and not self._has_conditions:
                return objects.as_an_output(self._written)
            return self._await(self._uid)
        except AbandonedError:
            if self._action == "create" and self._uid:
                self._remove(self._uid)
            raise

    @property
    def _has_conditions(self) -> bool:
        return "until" in self._fields or "failIf" in self._fields

    def _effect(self, name: str, perform: Callable[[bool], Any]) -> Any:
        """`perform` is told whether a lost worker had begun this already."""
        with AgentEffect(os.environ["PERDURE_AGENT"], f"{name} {self._try}") as effect:
            return effect.record(perform(effect.was_begun)) if effect.begin("repeat") else effect.result

    def _record_of(self, written: Object) -> Object:
        """It is adopted at once, since a cancel that comes during the write takes effect as soon as it is recorded."""
        self._written, metadata = written, written["metadata"]
        self._adopt(record := {"kind": self._target.kind, "name": metadata.get("name"), "uid": metadata.get("uid")})
        return record

    def _adopt(self, record: Object) -> None:
        self._target, self._uid = dataclasses.replace(self._target, name=record["name"]), record["uid"]

    def _apply(self, _is_repeat: bool) -> Object:
        """With force, or an object that kubectl has made could not be changed."""
        media_type = "application/apply-patch+yaml"
        applied = self._api.send(
            "PATCH", self._target.path, self._manifest, media_type=media_type, query=_WRITING | {"force": "true"}
        )
        print(f"applied {self._target}")
        return applied

    def _patch(self, is_repeat: bool) -> Object:
        def send(patch_type: str, body: Any) -> Object:
            media_type, may_repeat = f"application/{patch_type}-patch+json", patch_type != "json"
            patched = self._api.send(
                "PATCH", self._target.path, body, media_type=media_type, may_repeat=may_repeat, query=_WRITING
            )
            print(f"patched {self._target}")
            return patched

        if "operations" in self._fields:
            if is_repeat:
                raise StepFailedError("InDoubt", f"a worker was lost as it sent the JSON Patch of {self._target}")
            return send("json", self._fields["operations"])
        if self._fields.get("patchType") != "merge":
            try:
                return send("strategic-merge", self._manifest)
            except RefusedError as error:
                # A custom resource has no strategy.
                if error.status != 415 or "patchType" in self._fields:
                    raise
        return send("merge", self._manifest)

    def _create(self, is_repeat: bool) -> Object:
        targets = self._targets()
        if not (is_repeat or self._fields["isResumed"] or Context().attempt > 1):
            return self._post(next(targets))
        for target in targets:
            found = self._api.get(target.path)
            task, _, its_try = _creator_of(found).partition("/")
            if found and (task, its_try) == (self._task, self._try):
                return _taken_over(target, found)
            if found and task == self._task and "deletionTimestamp" in found["metadata"]:
                waiting.await_removal(self._api, target, found["metadata"]["uid"])
            elif found and task == self._task:
                if self._manifest["metadata"].get("name") or self._verdict(found).get("holds") != "failIf":
                    return _taken_over(target, found)
                continue
            if is_repeat and not found:
                doubt = f"a worker was lost as it created {target}, which may since have come and gone"
                raise StepFailedError("InDoubt", doubt)
            return self._post(target)
        raise AssertionError("a fixed name is never passed over")

    def _targets(self) -> Iterator[Target]:
        """The names that the task may use. It goes on to the next when its object has failed, and is kept."""
        if self._target.name:
            yield self._target
            return
        prefix = self._manifest["metadata"]["generateName"][: _LONGEST_NAME - _SUFFIX_CHARACTERS]
        for number in itertools.count():
            yield dataclasses.replace(self._target, name=prefix + _digest(self._task, number)[:_SUFFIX_CHARACTERS])

    def _post(self, target: Target) -> Object:
        metadata, creator = self._manifest["metadata"], f"{self._task}/{self._try}"
        own = {"name": target.name, "annotations": (metadata.get("annotations") or {}) | {_CREATOR: creator}}
        try:
            body = self._manifest | {"metadata": metadata | own}
            created = self._api.send("POST", target.collection, body, query=_WRITING)
        except RefusedError:
            # The request may have been sent twice. Whatever the refusal, since quota is checked before the name.
            with contextlib.suppress(RefusedError):
                if (found := self._api.get(target.path)) and _creator_of(found) == creator:
                    return _taken_over(target, found)
            raise
        print(f"created {target}")
        return created

    def _delete(self) -> None:
        """By its UID, since a controller may at once put another object of that name in its place."""
        uid = self._effect("find", lambda _: (found := self._api.get(self._target.path)) and found["metadata"]["uid"])
        if uid is None:
            print(f"there is no {self._target}")
            return
        self._effect("delete", lambda _: self._remove(uid))
        waiting.await_removal(self._api, self._target, uid)

    def _remove(self, uid: str) -> None:
        """In the foreground, so that it is gone only once its Pods are. By default a Job would leave them running."""
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Foreground"}
        try:
            self._api.send("DELETE", self._target.path, options)
        except RefusedError as error:
            if error.status not in (404, 409):
                print(f"{self._target} was not deleted: {error}")
                raise
        print(f"deleting {self._target}")

    def _await(self, uid: str | None) -> Object:
        """With no UID, it waits for any object of that name."""
        states, said = waiting.states(self._api, self._target), None
        while True:
            found = next(states)
            if uid and (found is None or found["metadata"]["uid"] != uid):
                raise StepFailedError("InDoubt", f"{self._target} was deleted before the step saw how it ended")
            if found is None and "until" not in self._fields:
                raise StepFailedError("NonRetryable", f'there is no {self._target}. To wait for it, set "until"')
            verdict = self._verdict(found) if found else {"missing": "it does not exist"}
            if found and verdict.get("holds") == "failIf":
                message = f'"failIf" is true of {self._target}: {objects.summary(found)}'
                raise StepFailedError("Error" if uid else "NonRetryable", message)
            if found and (verdict.get("holds") or not ("until" in self._fields or verdict.get("isStale"))):
                return objects.as_an_output(found)
            news = "; ".join(filter(None, [objects.summary(found) if found else None, verdict.get("missing")]))
            if news != said:
                print(f"waiting for {self._target}: {(said := news)}")

    def _verdict(self, found: Object) -> dict[str, Any]:
        if not self._has_conditions:
            return {}
        if (seen := objects.for_conditions(found)) is None:
            return {"isStale": True, "missing": "its controller has not seen the latest change"}
        return dict(ask_the_engine("conditions", {"object": seen}))


def _taken_over(target: Target, found: Object) -> Object:
    print(f"found {target}, which this task has created")
    return found


def _creator_of(found: Object | None) -> str:
    return str((found["metadata"].get("annotations") or {}).get(_CREATOR, "")) if found else ""


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()
    return base64.b32encode(digest).decode().lower()[:12]
