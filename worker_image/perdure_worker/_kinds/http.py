"""The process of an `http` step: `python -m perdure_worker._kinds.http SOCKET`.

It needs httpx, which is why such steps always run in the worker image.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
from collections.abc import Callable
from typing import Any

import httpx

from perdure_worker import Context, _values
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds import http_body, rate_limits
from perdure_worker._kinds.credentials import secret
from perdure_worker._kinds.http_transport import Transport
from perdure_worker._kinds.serving import report_acceptance, serve
from perdure_worker._secrets.masking import Masker
from perdure_worker._secrets.parts import confidential_parts
from perdure_worker._values import BadValueError, as_text

Reader = Callable[[httpx.Response, dict[str, Any], Masker], Any]
"""Makes the step's result of a response."""

_CONNECT_SECONDS = 10
_MAX_REDIRECTS = 10
_TRANSIENT_STATUSES = (408, 425, 429)
# The second is OpenAI's and Anthropic's.
_RETRY_HEADERS = ("Stripe-Should-Retry", "X-Should-Retry")
# A 302 is how many servers say 303.
_ACCEPTING_REDIRECTS = (302, 303)
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_QUOTED_CHARACTERS = 4_000
_KEPT_BYTES = 64 * 1024


def _credential(auth: dict[str, Any]) -> tuple[str, str]:
    """A header, and its value."""
    if "bearer" in auth:
        return "Authorization", f"Bearer {secret('PERDURE_CREDENTIAL', auth['bearer']).strip()}"
    if "header" in auth:
        return auth["header"]["name"], secret("PERDURE_CREDENTIAL", auth["header"]["value"])
    return "Authorization", f"Basic {base64.b64encode(':'.join(login_of(auth['basic'])).encode()).decode()}"


def login_of(basic: dict[str, Any]) -> tuple[str, str]:
    user = secret("PERDURE_USERNAME", basic["usernameFrom"]) if "usernameFrom" in basic else as_text(basic["username"])
    return user, secret("PERDURE_CREDENTIAL", basic["password"])


def _masker(auth: dict[str, Any], credential: dict[str, str]) -> Masker:
    """For the step's own credential, which services echo. The agent would fail the task for it."""
    encoded = (value[len("Basic ") :] for value in credential.values() if value.startswith("Basic "))
    source = auth.get("basic", {}).get("usernameFrom")
    # A user's name is usually an ordinary word, but some services take their API key in its place.
    user = confidential_parts(source["secretKeyRef"]["key"], os.environ["PERDURE_USERNAME"]) if source else ()
    return Masker([*encoded, os.environ.get("PERDURE_CREDENTIAL", "")], (part.text for part in user))


def _build(client: httpx.Client, step: dict[str, Any], credential: dict[str, str]) -> httpx.Request:
    headers = httpx.Headers(
        {"User-Agent": "perdure", "Accept-Encoding": http_body.ACCEPTED_ENCODINGS}, encoding="utf-8"
    )
    content = None
    if "json" in step:
        headers["Content-Type"], content = "application/json", json.dumps(step["json"], ensure_ascii=False)
    elif step.get("body") is not None:
        headers["Content-Type"], content = "text/plain; charset=utf-8", as_text(step["body"])
    if step.get("sendsIdempotencyKey", step.get("sideEffects") or step["method"] not in _SAFE_METHODS):
        headers["Idempotency-Key"] = Context().idempotency_key("http")
    for name, value in {**step.get("headers", {}), **credential}.items():
        if value is not None and not (text := as_text(value).strip()).replace("\t", " ").isprintable():
            raise StepFailedError("NonRetryable", f'the header "{name}" holds a line break or a control character')
        if value is not None:
            headers[name] = text
    given = ((name, value if isinstance(value, list) else [value]) for name, value in step.get("query", {}).items())
    added = httpx.QueryParams(
        tuple((name, as_text(each)) for name, several in given for each in several if each is not None)
    )
    url = httpx.URL(step["url"])
    # Appended as bytes, since a signed URL does not survive being encoded again.
    url = url.copy_with(query=b"&".join(filter(None, [url.query, str(added).encode()])) or None)
    if url.scheme not in ("http", "https") or not url.host:
        raise httpx.InvalidURL("it must begin with http:// or https:// and a host")
    return client.build_request(step["method"], url, headers=headers, content=content)


def _may_have_credentials(first: httpx.URL, then: httpx.URL) -> bool:
    is_upgrade = (first.scheme, first.port, then.scheme, then.port) == ("http", None, "https", None)
    return first.host == then.host and (is_upgrade or (first.scheme, first.port) == (then.scheme, then.port))


def _send(
    client: httpx.Client, request: httpx.Request, credential: dict[str, str], expect: list[int]
) -> httpx.Response:
    """Redirects are followed here, because httpx would take a credential in a header of its own to any host."""
    first = request.url
    for hop in range(_MAX_REDIRECTS + 1):
        try:
            response = client.send(request, stream=True)
        except httpx.ConnectError as error:
            # After a redirect, the first request has been answered and may have had its effect.
            raise StepFailedError("NoAnswer" if hop else "Error", f"{_name(request)} cannot connect: {error}") from None
        print(f"{_name(request)} answered {response.status_code}")
        if response.next_request is None or response.status_code in expect:
            return response
        response.close()
        if response.next_request.method != request.method and response.status_code != httpx.codes.SEE_OTHER:
            # Clients turn this into a GET, whose success would pass for that of a request that nobody acted on.
            moved = f"{_name(request)} answered {response.status_code}: it has moved to {_place(response.next_request)}"
            raise StepFailedError("NonRetryable", f'{moved}. Use that URL, or add the status to "expect"')
        request = response.next_request
        if not _may_have_credentials(first, request.url):
            for name in credential:
                request.headers.pop(name, None)
    raise StepFailedError("NonRetryable", f"there were more redirects than the limit of {_MAX_REDIRECTS}")


def _place(request: httpx.Request) -> httpx.URL:
    """Without the query, which may be long or signed."""
    return request.url.copy_with(query=None, fragment=None, userinfo=b"")


def _name(request: httpx.Request) -> str:
    return f"{request.method} {_place(request)}"


def conclude(response: httpx.Response, step: dict[str, Any], masker: Masker) -> Any:
    status, expect = response.status_code, step.get("expect", [])
    answered = f"{_name(response.request)} answered {status} {response.reason_phrase}".rstrip()
    if status not in expect if expect else not response.is_success:
        answered += f', and "expect" is {expect}' if expect else ""
        content = _content_of_a_refusal(response)
        said = masker.text(content.decode(errors="replace"))[:_QUOTED_CHARACTERS]
        pause = rate_limits.retry_after(status, response.headers, said)
        reason = _reason(response, asks_for_a_pause=pause is not None)
        if _may_be_in_progress(response, step, said):
            reason, answered = "NoAnswer", f"{answered}. An earlier request with its Idempotency-Key may be in progress"
        body = _body_of_a_refusal(response, content, step, masker)
        kept = {"status": status, "body": said or None if body is None else body}
        raise StepFailedError(reason, answered, said or None, retry_after=pause, response=kept)
    try:
        body = http_body.decode(response, http_body.read(response), step, masker)
        return _values.as_json({"status": status, "headers": dict(response.headers), **body})
    except BadValueError as error:
        raise StepFailedError("BadOutput", f"{answered}, and the response {error}") from None


def _reason(response: httpx.Response, *, asks_for_a_pause: bool) -> str:
    """Of a status that was not expected. A 5xx does not say how far the server, or the one behind it, had come."""
    if response.status_code >= httpx.codes.INTERNAL_SERVER_ERROR:
        return "NoAnswer"
    asks_for_a_retry = asks_for_a_pause or any(response.headers.get(name) == "true" for name in _RETRY_HEADERS)
    is_final = response.is_client_error and response.status_code not in _TRANSIENT_STATUSES and not asks_for_a_retry
    return "NonRetryable" if is_final else "Error"


def _may_be_in_progress(response: httpx.Response, step: dict[str, Any], said: str) -> bool:
    """To a key that the server has not seen before, a 409 is an ordinary conflict, such as a name that is taken."""
    if response.status_code != httpx.codes.CONFLICT or "Idempotency-Key" not in response.request.headers:
        return False
    context = Context()
    is_chosen_by_the_user = response.request.headers["Idempotency-Key"] != context.idempotency_key("http")
    is_about_the_key = "idempoten" in f"{said} {response.headers.get('Link', '')}".lower()
    return context.attempt > 1 or bool(step["isResumed"]) or is_chosen_by_the_user or is_about_the_key


def _content_of_a_refusal(response: httpx.Response) -> bytes:
    try:
        return http_body.read(response)
    except (httpx.HTTPError, BadValueError):  # The status has already told what happened.
        return b""


def _body_of_a_refusal(response: httpx.Response, content: bytes, step: dict[str, Any], masker: Masker) -> Any:
    """As a success would have it. None if it is too large to be stored with each attempt, or cannot be read."""
    with contextlib.suppress(httpx.HTTPError, BadValueError):
        if len(content) <= _KEPT_BYTES:
            return _values.as_json(http_body.decode(response, content, step, masker)["body"])
    return None


def _watch_for_acceptance(response: httpx.Response) -> None:
    """A hook, since httpx gives no response at all for a redirect to something that is no URL."""
    if response.is_success or response.status_code in _ACCEPTING_REDIRECTS:
        report_acceptance()


def _exchange(
    transport: Transport, step: dict[str, Any], credential: dict[str, str], masker: Masker, read: Reader
) -> Any:
    with httpx.Client(
        transport=transport,
        timeout=httpx.Timeout(step.get("longestSilence"), connect=_CONNECT_SECONDS),
        event_hooks={"response": [_watch_for_acceptance] if step.get("sideEffects") else []},
    ) as client:
        try:
            request = _build(client, step, credential)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise StepFailedError("NonRetryable", f'"{step["url"][:200]}" is not a URL: {error}') from None
        try:
            with contextlib.closing(_send(client, request, credential, step.get("expect", []))) as response:
                return read(response, step, masker)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            message = f"{_name(request)} got no whole answer: {str(error) or type(error).__name__}"
            raise StepFailedError("NoAnswer", message) from None


def perform(step: dict[str, Any], read: Reader = conclude) -> Any:
    credential = dict([_credential(step["auth"])] if "auth" in step else [])
    masker, transport = _masker(step.get("auth", {}), credential), Transport()
    try:
        return masker.value(_exchange(transport, step, credential, masker, read))
    except StepFailedError as error:
        error.failure = transport.masker.value(masker.value(error.failure))
        raise


if __name__ == "__main__":
    serve(perform, outlives_errors=True)
