"""Argo's manifests, in few words, and what becomes of them."""

import json
import sys
from pathlib import Path

from perdure.argo import conversion
from perdure.spec import yaml_reader

PYTHON = str(Path(sys.executable).with_name("python"))


def workflow(*templates, kind="Workflow", name="flow", params=None, **spec):
    """The first template is its entrypoint."""
    fields = {"entrypoint": templates[0]["name"], "templates": list(templates)} if templates else {}
    fields |= {"arguments": {"parameters": named(params)}} if params else {}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": fields | spec}


def cron(*templates, **spec):
    made = workflow(*templates, kind="CronWorkflow")
    return made | {"spec": {"workflowSpec": made["spec"], **spec}}


def named(values):
    return [{"name": name} | ({} if value is None else {"value": value}) for name, value in values.items()]


def template(name, *inputs, **fields):
    """An input is a name, or a whole parameter."""
    parameters = [{"name": each} if isinstance(each, str) else each for each in inputs]
    return {"name": name, **fields, "inputs": {"parameters": parameters} | fields.get("inputs", {})}


def shell(name, code, *inputs, container=None, **fields):
    own = {"image": "busybox:1.36", "command": ["sh", "-c"], "args": [code]} | (container or {})
    return template(name, *inputs, container=own, **fields)


def script(name, source, *inputs, command=(PYTHON,), **fields):
    return template(
        name, *inputs, script={"image": "python:3.12-slim", "command": list(command), "source": source}, **fields
    )


def steps(name, *groups, inputs=(), **fields):
    return template(name, *inputs, steps=[each if isinstance(each, list) else [each] for each in groups], **fields)


def dag(name, *tasks, inputs=(), outputs=None, **fields):
    return template(name, *inputs, dag={"tasks": list(tasks), **fields}, outputs=outputs)


def call(name, callee, given=None, **fields):
    target = {"template": callee} if isinstance(callee, str) else {"templateRef": callee}
    return {"name": name, **target, "arguments": {"parameters": named(given or {})}} | fields


def from_files(**paths):
    return {"parameters": [{"name": name, "valueFrom": {"path": path}} for name, path in paths.items()]}


def as_a_file(*resources):
    return "\n---\n".join(json.dumps(each, indent=1) for each in resources).encode()


async def convert(*resources):
    [result] = await conversion.convert({"argo.yaml": as_a_file(*resources)})
    return result


def said(result):
    return " ".join(note.message for note in sorted(result.notes))


def resources_in(result):
    assert result.manifests, said(result)
    return [each.data for each in yaml_reader.read(result.manifests.encode())]


async def spec_of(*resources):
    return resources_in(await convert(*resources))[0]["spec"]
