"""Workflows: their graphs, their history, and the form that starts a run."""

import asyncio
from collections.abc import Mapping

from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

from perdure.core.model.params import bind
from perdure.core.views import ListedRun, Page, WorkflowBrief, WorkflowView
from perdure.primitives.problems import InvalidError
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.web import params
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
    typed = params.as_typed({name: param.default for name, param in workflow.params.items()})
    return await _show(page_request, workflow, typed, {})


@router.post("/{name}")
async def start_a_run(page_request: Requested, name: Named, form: Form) -> Response:
    workflow = await page_request.api.get(WorkflowView, f"workflows/{name}")
    given = params.read(workflow.params, form)
    try:
        bind(workflow.params, given)
        submission = {"workflow": name, "params": given, "name": form.get("name", "").strip() or None}
        run = await page_request.api.post("runs", submission, idempotency_key=idempotency_key(form))
    except InvalidError as error:
        return await _show(page_request, workflow, form, params.errors_by_field(error))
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


async def _history(page_request: PageRequest, workflow: str) -> Page[ListedRun]:
    return await page_request.api.get(Page[ListedRun], "runs", workflow=workflow, limit=10)
