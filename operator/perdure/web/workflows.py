"""Workflows: their graphs, their history, and the form that starts a run."""

import asyncio
import json
from collections.abc import Mapping

from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

from perdure.core.model import params
from perdure.core.model.params import Parameter
from perdure.core.views import Page, RunView, WorkflowBrief, WorkflowView
from perdure.primitives.problems import InvalidError
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.web.graph import Graphs
from perdure.web.pages import IN_A_NAMESPACE, Form, Named, PageRequest, Requested, idempotency_key

router = APIRouter(prefix=f"{IN_A_NAMESPACE}/workflows")


@router.get("")
async def list_workflows(page_request: Requested, cursor: str | None = None) -> Response:
    page = await page_request.api.get(Page[WorkflowBrief], "workflows", cursor=cursor, limit=20)
    histories = await asyncio.gather(*(_history(page_request, each.name) for each in page.items))
    rows = [(workflow, history.items) for workflow, history in zip(page.items, histories, strict=True)]
    return await page_request.show("workflows.html", page=page, cursor=cursor, rows=rows)


@router.get("/{name}")
async def show_workflow(page_request: Requested, name: Named) -> Response:
    try:
        workflow = await page_request.api.get(WorkflowView, f"workflows/{name}")
    except HTTPException as error:
        if error.status_code != 422:
            raise
        return await page_request.show(
            "invalid.html", name=name, problem=error.detail, history=await _history(page_request, name)
        )
    typed = {f"param.{name}": _as_typed(param) for name, param in workflow.params.items()}
    return await _show(page_request, workflow, typed, {})


@router.post("/{name}")
async def start_a_run(page_request: Requested, name: Named, form: Form) -> Response:
    workflow = await page_request.api.get(WorkflowView, f"workflows/{name}")
    typed = {name: form.get(f"param.{name}", "") for name in workflow.params}
    # An empty field is empty text, where text can be empty, and otherwise says nothing.
    given = {
        name: param.read(typed[name])
        for name, param in workflow.params.items()
        if typed[name] or (param.type == "string" and param.default is not None)
    }
    try:
        params.bind(workflow.params, given)
        submission = {"workflow": name, "params": given, "name": form.get("name", "").strip() or None}
        run = await page_request.api.post("runs", submission, idempotency_key=idempotency_key(form))
    except InvalidError as error:
        return await _show(
            page_request, workflow, form, {f"param.{each.path[-1]}": each.message for each in error.problems}
        )
    except HTTPException as error:
        if error.status_code == 401:
            raise
        return await _show(page_request, workflow, form, {"": error.detail})
    return page_request.go_to_run(run["uid"])


async def _show(
    page_request: PageRequest, workflow: WorkflowView, typed: Mapping[str, str], errors: Mapping[str, str]
) -> Response:
    spec = WorkflowSpec.model_validate(workflow.definition)
    return await page_request.show(
        "workflow.html",
        422 if errors else 200,
        workflow=workflow,
        spec=spec,
        graphs=dict(Graphs(workflow.plan).all()),
        history=await _history(page_request, workflow.name),
        typed=typed,
        errors=errors,
    )


async def _history(page_request: PageRequest, workflow: str) -> Page[RunView]:
    return await page_request.api.get(Page[RunView], "runs", workflow=workflow, limit=10)


def _as_typed(param: Parameter) -> str:
    if param.default is None or isinstance(param.default, str):
        return param.default or ""
    return json.dumps(param.default, indent=2, ensure_ascii=False)
