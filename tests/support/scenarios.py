"""Scenarios that are tested both on a laptop and in a cluster."""

from typing import get_args

from perdure.core.model.chaos import FaultType, Point
from tests.support import ROOT
from tests.support.builders import flow, job, loop, resource

TYPES = get_args(FaultType)
POINTS = [at for at in get_args(Point) if at != "after-checkpoint"]
"""Those that a script has."""
LIBRARY = ROOT / "examples" / "chaos"


def scenario(spec, *faults, name="trial", **fields):
    return resource("Scenario", name, {"workflowSpec": spec, "faults": list(faults), **fields})


def points_of(kind):
    if kind == "http-error":
        return ["after-start"]
    return [point for point in POINTS if (kind, point) != ("duplicate-delivery", "after-report")]


def at_every_point(kind, step_named):
    """A step for each point, which is named after it and is hit there."""
    faults = ({"type": kind, "step": point, "at": point} for point in points_of(kind))
    return scenario(flow(*map(step_named, points_of(kind))), *faults, name=kind)


def performances(kind):
    """How often the effect of each such step is performed. Only a loss before its record repeats it."""
    is_abrupt = kind in ("pod-delete", "worker-kill", "worker-freeze", "network-cut")
    return {point: 2 if is_abrupt and point == "before-effect-record" else 1 for point in points_of(kind)}


def seeded(parallelism):
    spec = flow(loop("each", job("x"), count=6, parallelism=parallelism))
    kill = {"type": "worker-kill", "probability": 0.4, "attempt": [1, 2]}
    return scenario(spec, kill, {"type": "pod-evict", "at": "before-report", "probability": 0.3}, seed=7)


def fired(verdict):
    return {(fault["type"], fault["task"], fault["attempt"]) for fault in verdict["faults"]}


def failed(verdict):
    return {check["name"]: check["evidence"] for check in verdict["checks"] if not check["passed"]}


# Users keep seeds in their own tests, so what a seed fires may never change.
FIRED_BY_SEED_7 = {("pod-evict", "each[4].x", 1), ("worker-kill", "each[5].x", 1), ("worker-kill", "each[5].x", 2)}
