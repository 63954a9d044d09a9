"""Holds each run's journal against the file in which its steps wrote what they really did."""

from collections import Counter, defaultdict

from perdure.core.model.names import AHEAD
from perdure.engine.runs.replay import replay
from tests.support.journals import Journal

VIOLATIONS = (
    "runs unfinished",
    "tasks lost",
    "recorded effects repeated",
    "effects performed unannounced",
    "side-effecting steps repeated",
    "journals with a gap or a replay mismatch",
    "failovers that stopped work for too long",
    "failovers taken for a restore",
)


async def audit(db, uids, witness):
    performed, found = defaultdict(list), Counter()
    for run, task, attempt in map(str.split, witness.read_text().splitlines()):
        performed[run, task].append(int(attempt))
    for uid in uids:
        events = await Journal.stored(db, uid)
        found["journals with a gap or a replay mismatch"] += not (await replay(db, uid)).agrees
        found["runs unfinished"] += events[-1]["type"] not in ("RUN_SUCCEEDED", "RUN_FAILED")
        for task in events[0]["data"]["tasks"]:
            found += (_of_a_payment if task == "pay" else _of_an_effect)(events, task, performed[uid, task])
        found["attempts in a pool"] += sum("pool-" in event["data"]["worker"] for event in events.all("TASK_LEASED"))
        found["attempts that started ahead"] += sum(
            event["data"]["worker"].endswith(AHEAD) for event in events.all("TASK_LEASED")
        )
        found["leases expired"] += len(events.all("TASK_LEASE_EXPIRED"))
        found["recorded effects skipped"] += len(events.all("SIDE_EFFECT_SKIPPED"))
    return found


def _of_a_payment(events, task, attempts):
    is_parked = any(event["data"]["outcomeUnknown"] for event in events.all("TASK_DEAD_LETTERED", task))
    return Counter(
        {
            "side-effecting steps parked": is_parked,
            "side-effecting steps repeated": len(attempts) > 1,
            "tasks lost": not (is_parked or (attempts and events.all("TASK_SUCCEEDED", task))),
        }
    )


def _of_an_effect(events, task, attempts):
    if not events.all("TASK_SUCCEEDED", task):
        return Counter({"tasks lost": 1})
    recorded = events.one("SIDE_EFFECT_RECORDED", task)["attempt"]
    announced = Counter(event["attempt"] for event in events.all("SIDE_EFFECT_STARTED", task))
    return Counter(
        {
            "tasks lost": recorded not in attempts or events.output_of(task) != recorded,
            "recorded effects repeated": sum(attempt > recorded for attempt in attempts),
            "effects performed unannounced": (Counter(attempts) - announced).total(),
            "unrecorded effects performed again": len(attempts) - 1,
        }
    )
