"""The key under which a task's output is cached, and when the cache is read and written."""

import hashlib
import json
from collections.abc import Mapping
from typing import Final

from perdure import __version__
from perdure.core.decisions.queries import Cached, Querying, find_cached
from perdure.core.decisions.run_state import RunState
from perdure.core.model.plan import Worker
from perdure.core.model.projection import Task
from perdure.core.model.statuses import Stage
from perdure.primitives.files import files_in, texts_in
from perdure.primitives.identifiers import is_pinned
from perdure.primitives.values import Json

# How a cache key begins says which outputs it may find. Code can perform an effect that its step's text does not show,
# and only the user's own key allows that to be skipped. A key from format 1 has no prefix, and finds nothing.
ANY_OUTPUT: Final = "any/"
PURE_OUTPUT: Final = "pure/"
UNDOABLE: Final = "/undoable"
"""Ends the key of a step that has an undo. Its output is found only once nothing can undo its work any more."""


def key_of(worker: Worker, fields: Mapping[str, Json], *, is_undoable: bool = False) -> str | None:
    """`fields` are the step's evaluated templates. None for a task that must run, whatever the cache holds."""
    image, own_key = fields.get("image"), fields.get("cache")
    if worker.cache is None or not (own_key or image is None or is_pinned(str(image))):
        return None
    results = {name: value for name, value in fields.items() if name not in ("concurrency", "rateLimit")}
    loaded: list[Json] = [[path, file.model_dump()] for path, file in files_in(results)] if own_key else []
    loaded += (text.model_dump() for text in texts_in(fields.get("load") if own_key else None))
    # The release stands for the worker image. Keys are not sorted, since a script can see their order.
    described = json.dumps([worker.cache.fingerprint, worker.action, image, own_key or [results, __version__], *loaded])
    prefix = PURE_OUTPUT if worker.runs_user_code and not own_key else ANY_OUTPUT
    return prefix + hashlib.sha256(described.encode()).hexdigest() + UNDOABLE * is_undoable


def look_up(state: RunState, task: Task, key: str) -> Querying[Cached | None]:
    """A task that someone has asked to be rerun is not answered from the cache."""
    cache = state.worker_of(task).cache
    is_rerun = state.lineage.is_restarted(task.name) and state.step_of(task).stage is Stage.STEPS
    return None if cache is None or is_rerun else (yield from find_cached(key, cache.ttl))


def may_store(state: RunState, task: Task) -> bool:
    """After a resume, an output may rest on effects that were recorded for other inputs than those in its key."""
    resumes = state.context.resumes
    return not ((resumes and resumes.reevaluates) or state.lineage.was_ever_reopened(task.name))
