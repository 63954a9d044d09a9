"""Manifests, in few words."""

import textwrap

from perdure.spec.base import API_VERSION


def sh(name, script, **fields):
    return {"name": name, "run": {"script": textwrap.dedent(script)}, **fields}


def py(name, source, **fields):
    return {"name": name, "python": {"source": textwrap.dedent(source)}, **fields}


def value(name, content, **fields):
    return {"name": name, "value": content, **fields}


def job(name, **fields):
    """A worker step whose code never runs, because the test plays the worker."""
    return sh(name, "true", **fields)


def flow(*steps, **fields):
    return {"steps": list(steps), **fields}


def resource(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def from_secret(name, key, **fields):
    return {"secretKeyRef": {"name": name, "key": key, **fields}}
