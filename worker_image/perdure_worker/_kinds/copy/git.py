"""The files of a commit, with those of its submodules."""

from __future__ import annotations

import difflib
import os
import posixpath
import re
import shutil
import socket
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import certifi
import urllib3
from dulwich import client, errors, porcelain
from dulwich.config import read_submodules
from dulwich.index import build_index_from_tree
from dulwich.object_store import iter_tree_contents, peel_sha
from dulwich.objects import S_ISGITLINK, Commit
from dulwich.repo import Repo

from perdure_worker._agent.proxies import Proxies
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds import http
from perdure_worker._kinds.copy.names import name_in
from perdure_worker._kinds.credentials import authorities_file
from perdure_worker._values import as_text

_COMMIT = re.compile(r"[0-9a-f]{40}")
_DEEPEST_SUBMODULE = 8
_MOST_LISTED = 5
_SILENCE_SECONDS = 300


def fetch(step: dict[str, Any], folder: Path) -> tuple[Path, str]:
    url = step["from"].removeprefix("git+")
    path = folder / name_in(unquote(urlsplit(url).path).rstrip("/").removesuffix(".git"))
    return path, _Fetcher(step, url).check_out(url, as_text(step.get("ref") or "HEAD"), path, depth=0)


class _Fetcher:
    def __init__(self, step: dict[str, Any], url: str) -> None:
        self._origin = urlsplit(url)[:2]
        self._has_history = bool(step.get("history"))
        self._login = http.login_of(step["auth"]["basic"]) if "basic" in step.get("auth", {}) else (None, None)
        if step.get("headers") or ("auth" in step and "basic" not in step["auth"]):
            raise StepFailedError("NonRetryable", "git takes only auth.basic, with a token as the password")

    def check_out(self, url: str, ref: str, path: Path, depth: int) -> str:
        """Returns the commit's ID."""
        path.mkdir(parents=True, exist_ok=True)
        with Repo.init(path) as repository:
            commit = self._fetch(repository, url, ref)
            print(f"{url} at {ref} is {commit.id.decode()}")
            store = repository.object_store
            build_index_from_tree(repository.path, repository.index_path(), store, commit.tree)
            links = {each.path: each.sha for each in iter_tree_contents(store, commit.tree) if S_ISGITLINK(each.mode)}
            Path(repository.controldir(), "HEAD").write_bytes(commit.id + b"\n")
            porcelain.remote_add(repository, "origin", url)
        if not self._has_history:
            shutil.rmtree(path / ".git")
        _note_large_files(path, url)
        for inner, address, _ in (
            read_submodules(path / ".gitmodules") if links and _is_a_file(path / ".gitmodules") else ()
        ):
            if inner in links:
                if depth == _DEEPEST_SUBMODULE:
                    raise StepFailedError("NonRetryable", f"submodules are nested deeper than {_DEEPEST_SUBMODULE}")
                if (target := path / os.fsdecode(inner)).resolve() != path.resolve() / os.fsdecode(inner):
                    raise StepFailedError("NonRetryable", f'the submodule "{target.name}" is behind a link')
                self.check_out(_address_of(url, address.decode()), links[inner].decode(), target, depth + 1)
        return str(commit.id.decode())

    def _fetch(self, repository: Repo, url: str, ref: str) -> Commit:
        found: list[Any] = []

        def wanted(refs: Any, depth: int | None = None) -> Any:
            names = (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}")
            known = [refs[name.encode()] for name in names if refs.get(name.encode())]
            found.extend([ref.encode()] if _COMMIT.fullmatch(ref) else known[:1])
            if not found:
                raise _no_such_ref(url, ref, refs, is_dumb=bool(getattr(remote, "dumb", False)))
            return list({*found, *(_kept(refs).values() if self._has_history else ())})

        try:
            remote, place = self._client(url)
            result = remote.fetch(place, repository, wanted, depth=None if self._has_history else 1)
            for name, target in _kept(result.refs).items() if self._has_history else ():
                repository.refs[name.replace(b"refs/heads/", b"refs/remotes/origin/", 1)] = target
            commit = peel_sha(repository.object_store, found[0])[1]
        except (client.HTTPUnauthorized, errors.NotGitRepository):
            fix = "A private one needs auth.basic, with a token as the password"
            raise StepFailedError(
                "NonRetryable", f"{url} is no git repository that this step may read. {fix}"
            ) from None
        except (
            errors.GitProtocolError,
            ConnectionError,
            TimeoutError,
            socket.gaierror,
            KeyError,
            urllib3.exceptions.HTTPError,
        ) as error:
            is_final = isinstance(error, KeyError) or re.search(r"not our ref|resp 40[03]", str(error))
            raise StepFailedError(
                "NonRetryable" if is_final else "Error", f'cannot fetch "{ref}" of {url}: {error}'
            ) from None
        if not isinstance(commit, Commit):
            raise StepFailedError("NonRetryable", f'"{ref}" of {url} is not a commit')
        return commit

    def _client(self, url: str) -> tuple[client.GitClient, str]:
        parts = urlsplit(url)
        if parts.scheme == "git":
            return client.TCPGitClient(parts.hostname or "", parts.port), parts.path
        if parts.scheme not in ("http", "https"):
            raise StepFailedError("NonRetryable", f"a submodule is at {url[:200]}, which is not reached over HTTPS")
        options: dict[str, Any] = {"ca_certs": authorities_file() or certifi.where(), "timeout": _SILENCE_SECONDS}
        if proxy := Proxies(os.environ).choose(parts.scheme, parts.hostname or "", parts.port):
            login = urllib3.make_headers(proxy_basic_auth=unquote(urllib3.util.parse_url(proxy.url).auth or "") or None)
            pool: urllib3.PoolManager = urllib3.ProxyManager(proxy.url, proxy_headers=login, **options)
        else:
            pool = urllib3.PoolManager(**options)
        # The client keeps the login from any redirect to another server, and a submodule elsewhere gets none either.
        user, password = self._login if parts[:2] == self._origin else (None, None)
        return client.Urllib3HttpGitClient(url, pool_manager=pool, username=user, password=password), parts.path


def _no_such_ref(url: str, ref: str, refs: Any, *, is_dumb: bool) -> StepFailedError:
    branches = [os.fsdecode(name.removeprefix(b"refs/heads/")) for name in refs if name.startswith(b"refs/heads/")]
    closest = difflib.get_close_matches(ref, branches, _MOST_LISTED, cutoff=0)
    listed = f"Its branches include {', '.join(closest)}" if closest else "It has no branches"
    if is_dumb and ref == "HEAD":
        why = f'is served by git\'s dumb HTTP protocol, which lists no default branch. Set "ref". {listed}'
    else:
        why = f'has no branch or tag "{ref}". {listed}. A commit needs its whole ID'
    return StepFailedError("NonRetryable", f"{url} {why}")


def _kept(refs: Any) -> dict[Any, Any]:
    is_kept = re.compile(rb"refs/(heads|tags)/.*(?<!\^\{\})$").match
    return {name: target for name, target in refs.items() if target and is_kept(name)}


def _address_of(parent: str, submodule: str) -> str:
    """One that is written for SSH is asked for over HTTPS, as CI systems do."""
    if submodule.startswith(("./", "../")):
        place = urlsplit(parent)
        return place._replace(path=posixpath.normpath(f"{place.path}/{submodule}")).geturl()
    return re.sub(r"^(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/])", r"https://\1/", submodule)


def _is_a_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _note_large_files(path: Path, url: str) -> None:
    if _is_a_file(attributes := path / ".gitattributes") and b"filter=lfs" in attributes.read_bytes():
        print(f"perdure: {url} uses Git LFS, so the files that it keeps there are only pointers")
