"""The process of a `notify` step: `python -m perdure_worker._kinds.notify SOCKET`.

Nothing that Apprise or the service says is passed on, since either may quote a part of the URL that no mask would know.
"""

from __future__ import annotations

import contextlib
import logging
import os
import ssl
import urllib.parse
from typing import Any

import apprise
import requests
import urllib3
from requests.adapters import HTTPAdapter

from perdure_worker._agent.proxies import Proxies, Proxy
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds import plain_text, rate_limits
from perdure_worker._kinds.credentials import authorities_file, secret
from perdure_worker._kinds.serving import report_acceptance, serve
from perdure_worker._values import as_text


class _Requests:
    """Sees each request that Apprise makes, and each redirect. Apprise itself tells only whether all went well."""

    def __init__(self, *, has_side_effects: bool) -> None:
        self.problem = "Apprise says no more than that"
        self.retry_after: float | None = None
        self._has_side_effects = has_side_effects
        self._failed_places: set[str] = set()
        self._may_have_posted = False
        self._send = HTTPAdapter.send
        self._proxies = Proxies(os.environ)

    @property
    def is_known_not_posted(self) -> bool:
        return bool(self._failed_places) and not self._may_have_posted

    def note_acceptance(self) -> None:
        self._may_have_posted = True
        if self._has_side_effects:
            report_acceptance()

    def send(self, adapter: HTTPAdapter, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        place = urllib.parse.urlsplit(request.url or "")._replace(query="").geturl()
        # Some services send a refused request again, whatever `retry` says.
        if request.method != "GET" and place in self._failed_places:
            raise requests.RequestException("it is not sent twice")
        proxy = self._proxy_for(place)
        options["proxies"] = {"all": proxy.url} if proxy else {}
        try:
            response = self._send(adapter, request, **options)
        except requests.RequestException as error:
            is_untrusted, is_unsent = _is_untrusted(error), _did_not_connect(error)
            problem = "there was no connection" if is_unsent else "there was no answer"
            problem = "its certificate is not trusted" if is_untrusted else problem
            problem += f" through the proxy in ${proxy.variable}" if proxy else ""
            self._fail(place, f"{problem} ({type(error).__name__})", may_have_posted=not (is_unsent or is_untrusted))
            raise
        status = response.status_code
        if not response.ok:
            self._fail(place, f"it answered {status}", may_have_posted=status >= requests.codes.server_error)
            self._note_rate_limit(response)
        elif status == requests.codes.moved and request.method != "GET":
            self._refuse_redirect(place, status)
        elif status == requests.codes.found and request.method != "GET":
            self.note_acceptance()
            self._refuse_redirect(place, status)
        elif status == requests.codes.see_other:
            self.note_acceptance()
        elif not response.is_redirect:
            # This may have been only a login. The service's own code tells when it was a post.
            self._may_have_posted = True
            self._read(response, place)
        return response

    def _proxy_for(self, place: str) -> Proxy | None:
        url = urllib.parse.urlsplit(place)
        try:
            return self._proxies.choose(url.scheme, url.hostname or "", url.port)
        except StepFailedError as error:
            self._fail(place, str(error))
            raise requests.RequestException("it has no route") from None

    def _note_rate_limit(self, response: requests.Response) -> None:
        body = ""
        with contextlib.suppress(requests.RequestException):  # The status has already told what happened.
            body = response.text
        if (pause := rate_limits.retry_after(response.status_code, response.headers, body)) is not None:
            self.retry_after = max(pause, self.retry_after or 0)
        if response.status_code == requests.codes.too_many_requests:
            # Some services would sleep here, perhaps past the step's timeout, which would put the post in doubt.
            raise requests.RequestException("the engine does the waiting")

    def _read(self, response: requests.Response, place: str) -> None:
        try:
            _ = response.content
        except requests.RequestException:
            self.note_acceptance()
            self._fail(place, f"it answered {response.status_code}, and the rest of the answer was lost")
            raise

    def _refuse_redirect(self, place: str, status: int) -> None:
        """It would be followed with a GET, whose success would pass for that of the post."""
        self._fail(place, f"it answered {status}, so the URL in the Secret may be out of date")
        raise requests.RequestException("it is not followed")

    def _fail(self, place: str, problem: str, *, may_have_posted: bool = False) -> None:
        self._failed_places.add(place)
        self._may_have_posted |= may_have_posted
        self.problem = problem


def _cause(error: requests.RequestException) -> object:
    return getattr(next(iter(error.args), None), "reason", None)


def _is_untrusted(error: requests.RequestException) -> bool:
    cause = _cause(error)
    return isinstance(cause, urllib3.exceptions.SSLError) and isinstance(cause.args[0], ssl.SSLCertVerificationError)


def _did_not_connect(error: requests.RequestException) -> bool:
    cause = _cause(error)
    # urllib3 also blames the proxy for a connection that broke after the request was sent.
    if isinstance(cause, urllib3.exceptions.ProxyError):
        cause = cause.original_error
        if str(cause).startswith("Tunnel connection failed"):
            return True
    return isinstance(cause, (urllib3.exceptions.NewConnectionError, urllib3.exceptions.ConnectTimeoutError))


def _watch(service: Any, *, has_side_effects: bool) -> _Requests:
    """The process makes one post, so nothing is put back."""
    watched, mark_delivered = _Requests(has_side_effects=has_side_effects), service.mark_delivered

    def on_delivery(*given: Any, **named: Any) -> None:
        """A service calls this for each channel or recipient that has had the post."""
        watched.note_acceptance()
        mark_delivered(*given, **named)

    service.mark_delivered = on_delivery
    # `watched` chooses the proxy. If requests knew of one, it would send its password along with a redirect.
    os.environ["no_proxy"] = "*"
    if authorities := authorities_file():
        os.environ["REQUESTS_CA_BUNDLE"] = authorities
    HTTPAdapter.send = lambda *given, **options: watched.send(*given, **options)  # type: ignore[method-assign]
    return watched


def _post(step: dict[str, Any]) -> None:
    if not (body := as_text(step["body"])).strip():
        raise StepFailedError("NonRetryable", "the body is empty, so nothing was sent")
    services, name = apprise.Apprise(), step["urlFrom"]["secretKeyRef"]["name"]
    if not services.add(secret("PERDURE_CREDENTIAL", step["urlFrom"]).strip()) or len(services) != 1:
        raise StepFailedError(
            "NonRetryable",
            f'Secret "{name}" must hold one URL that Apprise knows, like json://HOST, so nothing was sent',
        )
    [service] = services
    service.retry, service.optional = 0, False
    watched = _watch(service, has_side_effects=step["sideEffects"])
    title, body = plain_text.prepare(service, "" if step.get("title") is None else as_text(step["title"]), body)
    if not services.notify(body=body, title=title, body_format=apprise.NotifyFormat.TEXT):
        reason = "Error" if watched.is_known_not_posted else "NoAnswer"
        message = f"the post to {service.service_name} failed: {watched.problem}"
        raise StepFailedError(reason, message, retry_after=watched.retry_after)
    print(f"posted to {service.service_name}")


if __name__ == "__main__":
    logging.disable()
    serve(_post, outlives_errors=False)
