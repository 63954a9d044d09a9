"""Manifests, in few words."""

import textwrap

from perdure.spec.fields.base import API_VERSION


def sh(name, script, **fields):
    return {"name": name, "run": {"script": textwrap.dedent(script)}, **fields}


def py(name, source, **fields):
    return {"name": name, "python": {"source": textwrap.dedent(source)}, **fields}


def value(name, content, **fields):
    return {"name": name, "value": content, **fields}


def job(name, **fields):
    """A worker step whose code never runs, because the test plays the worker."""
    return sh(name, "true", **fields)


def loop(name, *steps, over=None, count=None, **fields):
    own = {
        key: fields.pop(key) for key in ("parallelism", "until", "maxFailures", "failFast", "output") if key in fields
    }
    return {"name": name, "loop": {"over": over, "count": count, "steps": list(steps), **own}, **fields}


def switch(name, default=None, **cases):
    return {"name": name, "switch": {"cases": [{"name": k, "if": v} for k, v in cases.items()], "default": default}}


def wait(name, duration=None, *, until=None, signal=None, **fields):
    return {"name": name, "wait": {"for": duration, "until": until, "signal": signal}, **fields}


def handler(name, reference, **fields):
    return {"name": name, "python": {"handler": reference}, **fields}


def http(name, url, *, step=None, **request):
    return {"name": name, "http": {"url": url, **request}, **(step or {})}


def kubernetes(name, action, manifest, *, step=None, **fields):
    return {"name": name, "kubernetes": {"action": action, "manifest": manifest, **fields}, **(step or {})}


def call(name, workflow, params=None, **fields):
    return {"name": name, "workflow": {"name": workflow, "params": params}, **fields}


def uses(name, workflow, params=None, *, cluster=False, **fields):
    return {"name": name, "uses": {"name": workflow, "params": params or {}, "cluster": cluster}, **fields}


def undo(**fields):
    """For `job(…, **undo())`."""
    return {"undo": {"run": {"script": "true"}, **fields}}


def fail(name, reason, **fields):
    return {"name": name, "fail": reason, **fields}


def approval(name, duration=None, *, signal="approve", users=(), groups=("finance",), **fields):
    approvers = {"users": list(users), "groups": list(groups)}
    return {"name": name, "wait": {"for": duration, "signal": signal, "approvers": approvers}, **fields}


def finally_(*steps):
    """For `flow(…, **finally_(…))`."""
    return {"finally": list(steps)}


def when(condition):
    return {"if": f"${{{{ {condition} }}}}"}


def flow(*steps, **fields):
    return {"steps": list(steps), **fields}


def resource(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def pool(name="warm", **spec):
    return resource("WorkerPool", name, spec)


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def from_secret(name, key, **fields):
    return {"secretKeyRef": {"name": name, "key": key, **fields}}
