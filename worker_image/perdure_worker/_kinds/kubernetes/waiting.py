"""Follows one object through its changes, for as long as it takes."""

from __future__ import annotations

import time
from collections.abc import Iterator

from perdure_worker._kinds.kubernetes.api import Api, Object, OutageError, RefusedError
from perdure_worker._kinds.kubernetes.objects import Target

_POLL_SECONDS = 2.0


def states(api: Api, target: Target) -> Iterator[Object | None]:
    """The object as it is now, and after each change. None while there is none. It never ends.

    Whenever a watch ends or breaks, the object is read afresh. So an account that may not watch gets by with `get`.
    """
    may_watch, has_expired = True, False
    while True:
        began = time.monotonic()
        try:
            yield (found := api.get(target.path))
            # The server no longer has the changes since the version of an object that has long been at rest.
            version = found["metadata"].get("resourceVersion") if found and not has_expired else None
            has_expired = False
            try:
                for event in api.watch(target.collection, target.name, version) if may_watch else ():
                    if has_expired := event["type"] == "ERROR":
                        break
                    # That of a deletion has the last state, which may be all there is to see of a Job's end.
                    yield event["object"]
                    if event["type"] == "DELETED":
                        yield None
            except RefusedError as error:
                has_expired = error.status == 410
                may_watch = error.status not in (403, 405)
        except OutageError as error:
            print(f"{error}. Still waiting")
        time.sleep(max(0, began + (_POLL_SECONDS / 10 if has_expired else _POLL_SECONDS) - time.monotonic()))


def await_removal(api: Api, target: Target, uid: str) -> None:
    said = None
    for found in states(api, target):
        if found is None or found["metadata"]["uid"] != uid:
            return
        if (finalizers := found["metadata"].get("finalizers")) and finalizers != said:
            print(f"{target} is held by the finalizers {', '.join(said := finalizers)}")
