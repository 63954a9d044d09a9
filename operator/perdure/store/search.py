"""Finds the newest runs that match a search, in a time that does not grow with the runs that are stored.

What many runs match is among the newest few, and those are tried first. What few match is looked up in the index of
`run_index`, one block of IDs after the other.
"""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from perdure.core.model.statuses import ENDED, RunPhase
from perdure.core.search import Requirement, Search
from perdure.store.database import Session

_CANDIDATES_PER_ITEM: Final = 8
_TRIGRAM: Final = 3
_BAD_ENDINGS: Final = ENDED - {RunPhase.SUCCEEDED}


@dataclass(frozen=True, slots=True, order=True)
class Found:
    id: int
    uid: str


@dataclass(frozen=True, slots=True)
class Criteria:
    """The arguments of `perdure.matches`."""

    name: str
    terms: list[str]
    labels: str | None


async def criteria_of(db: Session, search: Search) -> Criteria:
    terms = [f"workflow:{search.workflow}"] * bool(search.workflow) + ["attention"] * search.needs_attention
    for each in (each for each in search.labels if not each.is_negated):
        terms.append(f"label:{each.key}={each.values[0]}" if len(each.values) == 1 else f"label:{each.key}")
    if search.params:
        names, values = map(list, zip(*search.params, strict=True))
        terms += await db.column("search.param_terms", names=names, values=values)
    return Criteria(search.name, terms, " && ".join(map(_as_a_json_path, search.labels)) or None)


async def find(db: Session, namespace_uids: Sequence[str], search: Search, *, before: int, limit: int) -> list[Found]:
    """Newest first."""
    criteria, found = await criteria_of(db, search), set()
    phases: Sequence[RunPhase | None] = search.phases or (None,)
    for namespace_uid, phase in itertools.product(namespace_uids, phases):
        found.update(await _find_in(db, namespace_uid, phase, search, criteria, before, limit))
    return sorted(found, reverse=True)[:limit]


async def _find_in(
    db: Session, namespace_uid: str, phase: RunPhase | None, search: Search, criteria: Criteria, before: int, limit: int
) -> list[Found]:
    given: dict[str, object] = {
        "name": criteria.name,
        "terms": criteria.terms,
        "labels": criteria.labels,
        "phase": phase,
        "limit": limit,
    }
    given |= {"namespace_uid": namespace_uid, "workflow": search.workflow, "since": search.since, "until": search.until}
    if search.ids:
        return await db.all(Found, "search.given+matching", uids=list(search.ids), before=before, **given)
    [ids] = await db.execute("search.id_range", **given)
    if ids["after"] is None:
        return []
    given |= {"after": ids["after"], "before": min(before, ids["before"])}
    # The index by keys is of no help if an ordered one has just what is wanted, or only the few that are under way.
    is_ordered = not (criteria.name or criteria.labels or len(criteria.terms) > bool(search.workflow and not phase))
    keys = _keys_of(criteria, phase, search.workflow)
    if is_ordered or (phase and phase not in ENDED) or not keys:
        return await db.all(Found, "search.newest+matching", candidates=None, **given)
    found = await db.all(Found, "search.newest+matching", candidates=_CANDIDATES_PER_ITEM * limit, **given)
    return found if len(found) == limit else await db.all(Found, "search.by_keys", keys=keys, **given)


def _keys_of(criteria: Criteria, phase: RunPhase | None, workflow: str | None) -> list[str]:
    """As few as will do, since one that most runs have takes long to read. So a name's trigrams hardly overlap."""
    name, keys = criteria.name, set(criteria.terms)
    if phase in _BAD_ENDINGS:
        keys = keys - {f"workflow:{workflow}"} | {
            f"phase:{phase} workflow:{workflow}" if workflow else f"phase:{phase}"
        }
    if len(name) >= _TRIGRAM:
        keys.update(
            name[start : start + _TRIGRAM]
            for start in (*range(0, len(name) - _TRIGRAM, _TRIGRAM), len(name) - _TRIGRAM)
        )
    return sorted(keys)


def _as_a_json_path(requirement: Requirement) -> str:
    label = f"$.{json.dumps(requirement.key)}"
    test = " || ".join(f"{label} == {json.dumps(value)}" for value in requirement.values) or f"exists({label})"
    return f"{'!' * requirement.is_negated}({test})"
