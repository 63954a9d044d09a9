"""As much of the OCI distribution protocol as leads from a tag to an image's configuration."""

from __future__ import annotations

import contextlib
import hashlib
import json
import platform
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import httpx

from perdure_worker._registry.pull_secrets import Login

_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_BASELINE_VARIANTS = {"amd64": "v1", "arm64": "v8"}
_MAX_BYTES = 8 * 1024 * 1024
_MAX_REDIRECTS = 10
_MAX_INDEXES = 4
_PAUSES = (0.5, 2.0)


class LookupFailedError(Exception):
    def __init__(self, cause: str, *, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


class _Reply(NamedTuple):
    url: httpx.URL
    status: int
    headers: httpx.Headers
    content: bytes


def native_platform() -> str:
    return f"linux/{_ARCHITECTURES.get(platform.machine(), platform.machine())}"


class Repository:
    def __init__(self, http: httpx.Client, url: str, logins: Sequence[Login]) -> None:
        """`url` is the registry's, followed by the repository's name."""
        self._http = http
        self._name = httpx.URL(url).path.strip("/")
        self._root = httpx.URL(url).copy_with(path=f"/v2/{self._name}/")
        self._logins = logins
        self._authorization: str | None = None

    def entrypoint(self, version: str, wanted_platform: str) -> dict[str, list[str]]:
        """The image's ENTRYPOINT as `command`, and its CMD as `args`."""
        try:
            config = self._read("blobs", self._manifest(version, wanted_platform)["config"]["digest"]).get("config")
            return {"command": _words(config, "Entrypoint"), "args": _words(config, "Cmd")}
        except (ValueError, LookupError, TypeError, AttributeError, httpx.InvalidURL):
            raise LookupFailedError(f"{_host(self._root)} answered with something that is no OCI image") from None

    def _manifest(self, version: str, wanted: str) -> Any:
        for _ in range(_MAX_INDEXES):
            if "manifests" not in (manifest := self._read("manifests", version)):
                return manifest
            offered = [(_platform_of(each), each["digest"]) for each in manifest["manifests"]]
            # An entry with no platform is for any, and one with a variant asks more of the processor.
            fitting = [
                (name == "", name, digest) for name, digest in offered if f"{name}/".startswith((f"{wanted}/", "/"))
            ]
            if not fitting:
                names = ", ".join(sorted({name for name, _ in offered} - {"unknown/unknown"}))
                raise LookupFailedError(f"the image is not for {wanted}, only for {names}")
            version = min(fitting, key=lambda each: each[:2])[2]
        raise LookupFailedError(f"its indexes are nested deeper than {_MAX_INDEXES} levels")

    def _read(self, section: str, version: str) -> Any:
        if not re.fullmatch(r"sha(?:256|512):[0-9a-f]+|\w[-.\w]*", version):
            raise ValueError(version)
        url = self._root.join(f"{section}/{version}")
        reply = self._get(url, self._authorization)
        if reply.status == httpx.codes.UNAUTHORIZED and _is_same_origin(reply.url, url):
            for authorization in self._authorizations(reply.headers.get_list("WWW-Authenticate")):
                # That one login finds no such image says more than that another is turned away.
                if (answer := self._get(url, authorization)).status != httpx.codes.UNAUTHORIZED:
                    reply = answer
                if reply.status not in (401, 403, 404):
                    self._authorization = authorization
                    break
        if reply.status != httpx.codes.OK:
            raise self._refusal(reply, version)
        digest = version if ":" in version else reply.headers.get("Docker-Content-Digest")
        algorithm, _, expected = (digest or "").partition(":")
        if digest and hashlib.new(algorithm, reply.content).hexdigest() != expected:
            raise LookupFailedError(f"what {_host(reply.url)} sent does not have the digest {digest}")
        return json.loads(reply.content)

    def _authorizations(self, challenges: list[str]) -> Iterator[str]:
        """One for each login in turn. Last comes none, since a login that has expired must not bar a public image."""
        bearer = next((each for each in challenges if re.match(r"(?i)\s*bearer\b", each)), None)
        if bearer is None:
            yield from (f"Basic {login.encoded}" for login in self._logins)
            return
        found = re.findall(r'(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))', bearer)
        fields = {name.lower(): re.sub(r"\\(.)", r"\1", quoted) or bare for name, quoted, bare in found}
        query = {"scope": f"repository:{self._name}:pull"} | {
            name: fields[name] for name in fields.keys() & {"service"}
        }
        realm = httpx.URL(fields["realm"]).copy_merge_params(query)
        self._require_tls(realm)
        for login in (*self._logins, None):
            reply = self._get(realm, login and f"Basic {login.encoded}")
            if reply.status == httpx.codes.OK:
                granted = json.loads(reply.content)
                if not re.fullmatch(r"[!-~]+", token := granted.get("token") or granted["access_token"]):
                    raise ValueError("no token")
                yield f"Bearer {token}"

    def _get(self, url: httpx.URL, authorization: str | None) -> _Reply:
        for pause in _PAUSES:
            try:
                return self._follow(url, authorization)
            except LookupFailedError as error:
                if not error.may_pass:
                    raise
            time.sleep(pause)
        return self._follow(url, authorization)

    def _follow(self, first: httpx.URL, authorization: str | None) -> _Reply:
        """Blobs are often kept elsewhere, behind a signed URL. The credential never goes along."""
        url = first
        for _ in range(_MAX_REDIRECTS + 1):
            headers = {"User-Agent": "perdure", "Accept": ", ".join((*_MANIFEST_TYPES, "*/*"))}
            headers |= {"Authorization": authorization} if authorization and _is_same_origin(first, url) else {}
            reply = self._exchange(url, headers)
            if httpx.codes.is_server_error(reply.status) or reply.status == httpx.codes.TOO_MANY_REQUESTS:
                raise LookupFailedError(f"{_host(url)} answered {reply.status}{_said(reply)}", may_pass=True)
            if not httpx.codes.is_redirect(reply.status):
                return reply
            self._require_tls(url := url.join(reply.headers["Location"]))
        raise LookupFailedError(f"{_host(first)} redirects more than {_MAX_REDIRECTS} times")

    def _exchange(self, url: httpx.URL, headers: dict[str, str]) -> _Reply:
        try:
            with self._http.stream("GET", url, headers=headers) as response:
                content = bytearray()
                for chunk in response.iter_bytes():
                    if len(content := content + chunk) > _MAX_BYTES:
                        raise LookupFailedError(f"{_host(url)} sent more than {_MAX_BYTES >> 20} MiB")
                return _Reply(url, response.status_code, response.headers, bytes(content))
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = 'Its authority belongs in the Helm value "registries", or under "ca.crt" in a pull secret'
                raise LookupFailedError(f"the certificate of {_host(url)} is not trusted ({error}). {fix}") from None
            cause = str(error) or type(error).__name__
            raise LookupFailedError(f"the Pod cannot reach {_host(url)}: {cause}", may_pass=True) from None

    def _require_tls(self, url: httpx.URL) -> None:
        if url.scheme not in ("https", self._root.scheme):
            raise LookupFailedError(f"{_host(self._root)} refers to {_host(url)}, which has no TLS")

    def _refusal(self, reply: _Reply, version: str) -> LookupFailedError:
        answered = f"{_host(reply.url)} answered {reply.status} for {self._name} at {version}{_said(reply)}"
        if reply.status not in (401, 403):
            return LookupFailedError(answered)
        why = "It accepts none of the Pod's pull secrets" if self._logins else "The Pod has no pull secret for it"
        return LookupFailedError(f"{answered}. {why}")


def _platform_of(entry: dict[str, Any]) -> str:
    """Such as linux/arm/v7, or empty."""
    system, architecture, variant = (entry.get("platform", {}).get(each) for each in ("os", "architecture", "variant"))
    return "/".join(filter(None, (system, architecture, variant != _BASELINE_VARIANTS.get(architecture) and variant)))


def _words(config: dict[str, Any] | None, field: str) -> list[str]:
    words = (config or {}).get(field) or []
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        raise TypeError(field)
    # ENTRYPOINT [""] clears that of the base image.
    return [] if (field, words) == ("Entrypoint", [""]) else words


def _said(reply: _Reply) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        if re.fullmatch(r"[A-Z_]{1,40}", code := json.loads(reply.content)["errors"][0]["code"]):
            return f" ({code})"
    return ""


def _is_same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


def _host(url: httpx.URL) -> str:
    return url.netloc.decode()
