"""What can be done from a run's page."""

from fastapi import APIRouter, HTTPException, Response

from perdure.primitives import conversions
from perdure.primitives.values import BadValueError
from perdure.web.pages import IN_A_RUN, Form, Named, Requested, idempotency_key, redirect, typed_json

router = APIRouter(prefix=IN_A_RUN)


@router.post("/cancel")
async def cancel(page_request: Requested, run: Named) -> Response:
    await page_request.api.post(f"runs/{run}/cancel")
    return page_request.go_to_run(run)


@router.post("/pause")
async def pause(page_request: Requested, run: Named) -> Response:
    await page_request.api.post(f"runs/{run}/pause")
    return page_request.go_to_run(run)


@router.post("/unpause")
async def unpause(page_request: Requested, run: Named) -> Response:
    await page_request.api.post(f"runs/{run}/unpause")
    return page_request.go_to_run(run)


@router.post("/dismiss")
async def dismiss(page_request: Requested, run: Named, form: Form) -> Response:
    await page_request.api.post(f"runs/{run}/dismiss")
    return redirect(page_request.home) if "overview" in form else page_request.go_to_run(run)


@router.post("/again")
async def run_again(page_request: Requested, run: Named, form: Form) -> Response:
    return page_request.go_to_run(
        (await page_request.api.post(f"runs/{run}/again", idempotency_key=idempotency_key(form)))["uid"]
    )


@router.post("/signal")
async def signal(page_request: Requested, run: Named, form: Form) -> Response:
    payload = typed_json("the payload", form.get("payload", "").strip() or "{}")
    try:
        name = conversions.read_signal(form.get("name", "").strip())
    except BadValueError as error:
        raise HTTPException(422, f"the name of a signal {error}") from None
    await page_request.api.post(f"runs/{run}/signals/{name}", payload)
    return page_request.go_to_run(run)
