"""`python -m perdure_worker._registry REQUEST FILE` writes an image's entrypoint to the file, or why it has not.

It succeeds either way. The agent then fails the task with that reason, where a failed container would be a lost worker.
"""

from __future__ import annotations

import json
import os
import ssl
import sys
from pathlib import Path
from typing import Any

import httpx

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.http_transport import Transport
from perdure_worker._registry import pull_secrets
from perdure_worker._registry.distribution import LookupFailedError, Repository, native_platform
from perdure_worker._registry.references import Reference
from perdure_worker._secrets.masking import Masker


def look_up(request: dict[str, Any]) -> dict[str, Any]:
    """The request has the `image`, the Helm value `registries`, and the folder of the `pullSecrets`."""
    folder = Path(request["pullSecrets"])
    try:
        reference = Reference.parse(request["image"])
        settings = request["registries"].get(reference.registry, {})
        url = settings.get("url", reference.usual_url).rstrip("/")
        trust = _trusting([settings.get("ca", ""), *pull_secrets.authorities(folder)])
    except ValueError as error:
        return {"error": str(error), "mayPass": False}
    mirror = httpx.URL(url)
    at_the_mirror = f"{mirror.netloc.decode()}{mirror.path.rstrip('/')}/{reference.repository}"
    logins = pull_secrets.logins_for(folder, at_the_mirror, f"{reference.registry}/{reference.repository}")
    with httpx.Client(transport=(transport := Transport(trust)), timeout=httpx.Timeout(20, connect=10)) as http:
        try:
            repository = Repository(http, f"{mirror.scheme}://{at_the_mirror}", logins)
            return repository.entrypoint(reference.version, native_platform())
        except (LookupFailedError, StepFailedError) as error:
            own = Masker([text for login in logins for text in (login.password, login.encoded)])
            may_pass = isinstance(error, LookupFailedError) and error.may_pass
            return {"error": transport.masker.text(own.text(str(error))), "mayPass": may_pass}


def _trusting(authorities: list[str]) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    for certificates in filter(None, authorities):
        try:
            context.load_verify_locations(cadata=certificates)
        except (ssl.SSLError, TypeError):
            raise ValueError('a pull secret\'s "ca.crt", or the registry\'s "ca" in Helm, is not PEM') from None
    return context


if __name__ == "__main__":
    os.umask(0o022)
    Path(sys.argv[2]).write_text(json.dumps(look_up(json.loads(sys.argv[1]))), encoding="utf-8")
