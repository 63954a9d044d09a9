"""The step kind `copy`, against a real S3 server, a real git server and a web server."""

import base64
import contextlib
import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import subprocess
import tarfile
import threading
from datetime import datetime
from pathlib import Path

import pytest

from perdure.cli import transfers
from perdure.primitives.files import File
from perdure.spec.validation.resources import validate_workflow
from tests.support import web
from tests.support.buckets import BUCKET, KEYS, s3
from tests.support.builders import flow, from_secret, pool, resource, secret, sh

TOKEN = "a-token-for-a-test"
LOGIN = {"basic": {"username": "ada", "password": from_secret("keys", "token")}}
SECRET = secret("keys", token=TOKEN, **KEYS)
ROWS = os.urandom(9_000_000)


def copy(name, source, to=None, *, step=None, **fields):
    return {"name": name, "copy": {"from": source, "to": to, **fields}, **(step or {})}


async def fetched(laptop, source, *, step=None, **fields):
    """The run, and where its output is once that has been downloaded."""
    once = {"retry": {"maxAttempts": 1}} | (step or {})
    run = await laptop.run(flow(copy("get", source, step=once, **fields), output="${{ steps.get.output }}"), SECRET)
    assert TOKEN not in json.dumps(run.journal) + await run.log()
    if run.output:
        await transfers.download(laptop.api, run.uid, File(**run.output), Path("got", run.uid, run.output["name"]))
    return run, run.output and Path("got", run.uid, run.output["name"])


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def bucket(tmp_path_factory):
    """Its folder, and the variables of a step that uses it."""
    with s3(folder := tmp_path_factory.mktemp("s3")) as endpoint:
        yield folder / BUCKET, {"AWS_ENDPOINT_URL": endpoint} | {name: from_secret("keys", name) for name in KEYS}


async def test_files_and_folders_go_to_a_bucket_and_come_back(laptop, bucket):
    folder, env = bucket
    Path("rows").write_bytes(ROWS)
    make = sh(
        "make",
        "touch rows; mkdir -p site/css; echo a >site/css/a+b%20.css; ln -s css/a+b%20.css site/link",
        save={"site": "site", "rows": "rows"},
    )
    run = await laptop.run(
        flow(
            make,
            copy("named", "${{ steps.make.files.rows }}", f"s3://{BUCKET}/${{{{ params.day }}}}/größe #1.bin"),
            copy("kept", "${{ steps.make.files.rows }}", f"s3://{BUCKET}/all/"),
            copy("folder", "${{ steps.make.files.site }}", f"s3://{BUCKET}/www"),
            copy("list", "${{ [steps.make.files.rows, steps.make.files.rows] }}", f"s3://{BUCKET}/parts/"),
            copy("back", "${{ steps.named.output.url }}"),
            copy("again", "${{ steps.folder.output.url }}", f"s3://{BUCKET}/mirror/"),
            params={"day": {"default": "2030/01"}},
            defaults={"env": env},
            output=["${{ steps.kept.output }}", "${{ steps.back.output }}"],
        ),
        SECRET,
    )
    back = {"name": "größe #1.bin", "sha256": hashlib.sha256(ROWS).hexdigest(), "size": len(ROWS)}
    assert run.output == [{"url": f"s3://{BUCKET}/all/rows"}, back], run.error
    site = {f"{prefix}/{name}": b"a\n" for prefix in ("www", "mirror") for name in ("css/a+b%20.css", "link")}
    assert tree(folder) == site | dict.fromkeys(
        ["2030/01/größe #1.bin", "all/rows", "parts/rows-0", "parts/rows-1"], ROWS
    )


@pytest.mark.parametrize(
    ("key", "change", "told"),
    [
        ("absent", {}, 'there is no object "absent"'),
        ("absent/", {}, "there is nothing under"),
        ("a/../b", {}, '".."'),
        ("rows", {"AWS_SECRET_ACCESS_KEY": "another"}, "403"),
    ],
)
async def test_what_a_bucket_refuses_is_not_retried(laptop, bucket, key, change, told):
    run, _ = await fetched(laptop, f"s3://{BUCKET}/{key}", step={"env": bucket[1] | change, "retry": {"delay": 0}})
    assert (told in run.error, len(run.journal.all("TASK_FAILED"))) == (True, 1), run.error


@pytest.mark.parametrize(("source", "to"), [("/data/", None), ("data/", "releases//")])
async def test_a_key_with_an_empty_part_is_refused(laptop, bucket, source, to):
    (bucket[0] / "data").mkdir()
    (bucket[0] / "data" / "1.csv").write_text("a")
    run, _ = await fetched(laptop, f"s3://{BUCKET}/{source}", to=to and f"s3://{BUCKET}/{to}", step={"env": bucket[1]})
    assert ('has "//" in its key' in run.error, tree(bucket[0])) == (True, {"data/1.csv": b"a"})


async def test_a_link_that_leads_out_of_a_folder_is_not_uploaded(laptop, bucket):
    make = sh("make", "mkdir site; echo a >site/a; ln -s /etc/passwd site/leak", save={"it": "site"})
    run = await laptop.run(
        flow(make, copy("put", "${{ steps.make.files.it }}", f"s3://{BUCKET}/", step={"env": bucket[1]})), SECRET
    )
    assert ('"leak" is a link' in run.error, tree(bucket[0])) == (True, {})


def test_a_copy_whose_worker_is_lost_after_the_write_does_not_write_again(perdure, bucket):
    spec = flow(
        sh("make", "echo a >a", save={"it": "a"}),
        copy("put", "${{ steps.make.files.it }}", f"s3://{BUCKET}/", step={"env": bucket[1]}),
    )
    faults = [{"type": "worker-kill", "step": "put", "at": "before-report"}]
    scenario = resource("Scenario", "s", {"workflowSpec": spec, "faults": faults})
    [verdict] = perdure.json("chaos", perdure.write(scenario, SECRET), "--heartbeat", "1s")
    journal = perdure.journal(verdict["run"], "--local")
    second_start = datetime.fromisoformat(journal.all("TASK_STARTED", "put")[1]["time"])
    assert (verdict["phase"], (bucket[0] / "a").stat().st_ctime < second_start.timestamp()) == ("PASSED", True)


async def test_a_download_follows_a_redirect_without_its_credential_also_in_a_pool(laptop):
    with web.serving() as first, web.serving() as second:
        first.answers((302, {"Location": f"{second.url}/signed"}, b""))
        second.answers((200, {"Content-Length": str(len(ROWS))}, ROWS))
        _, path = await fetched(laptop, f"{first.url}/v1/${{{{ 'a b/c' }}}}.bin?x=1", auth=LOGIN)
        assert (path.name, path.read_bytes(), first.asked[0].path) == ("c.bin", ROWS, "/v1/a%20b%2Fc.bin?x=1")
        assert ["Authorization" in site.asked[0].headers for site in (first, second)] == [True, False]
        steps = (copy(name, f"{second.url}/{name}", step={"pool": "warm"}) for name in "ab")
        run = await laptop.run(flow(*steps, output="${{ [steps.a.output.name, steps.b.output.size] }}"), pool())
        assert run.output == ["a", len(ROWS)]


@pytest.mark.parametrize(
    ("name", "answer", "outcome"),
    [
        ("a.csv", (200, {"Content-Encoding": "gzip"}, gzip.compress(b"rows", mtime=0)), b"rows"),
        ("a.gz", (200, {"Content-Encoding": "gzip"}, gzip.compress(b"rows", mtime=0)), gzip.compress(b"rows", mtime=0)),
        ("a.csv", (200, {"Content-Encoding": "gzip"}, gzip.compress(b"rows", mtime=0)[:-4]), "cut short"),
        ("a.csv", (200, {"Content-Length": "10"}, b"half"), "got no whole answer"),
        ("a.csv", (202, {}, b"come back later"), "not with the whole file"),
        ("a.csv", (404, {}, b"no such file"), "answered 404"),
        ("%2E%2E", (200, {}, b"rows"), b"rows"),
    ],
)
async def test_a_download_is_the_whole_file_or_a_failure(laptop, name, answer, outcome):
    with web.serving() as site:
        site.answers(answer)
        run, path = await fetched(laptop, f"{site.url}/{name}")
    assert path.read_bytes() == outcome if isinstance(outcome, bytes) else outcome in run.error


async def test_an_archive_is_the_same_each_time_and_comes_back_as_what_went_in(laptop, bucket):
    folder, env = bucket
    make = sh(
        "make", "mkdir -p site/css; echo a >site/css/a; echo b >tool; chmod +x tool", save={"a": "site", "b": "tool"}
    )
    run = await laptop.run(
        flow(
            make,
            copy("site", "${{ steps.make.files.a }}", f"s3://{BUCKET}/all/", archive=True),
            copy("tool", "${{ steps.make.files.b }}", f"s3://{BUCKET}/all/x.tgz", archive=True),
            copy("a", "${{ steps.site.output.url }}", archive=True),
            copy("b", "${{ steps.tool.output.url }}", archive=True),
            copy("again", "${{ steps.a.output }}", f"s3://{BUCKET}/again.tgz", archive=True),
            copy("all", f"s3://{BUCKET}/all", f"s3://{BUCKET}/mirror", step={"needs": ["site", "tool"]}),
            defaults={"env": env},
            output=["${{ steps.make.files }}", {"a": "${{ steps.a.output }}", "b": "${{ steps.b.output }}"}],
        ),
        SECRET,
    )
    assert run.output, run.error
    assert run.output[0] == run.output[1]
    assert subprocess.check_output(["tar", "tzf", folder / "again.tgz"]).split() == [
        b"site/",
        b"site/css/",
        b"site/css/a",
    ]
    assert tree(folder / "mirror") == {"site.tar.gz": tree(folder)["again.tgz"], "x.tgz": tree(folder)["all/x.tgz"]}


def tarball(*names, link=None):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for entry in map(tarfile.TarInfo, names):
            entry.type, entry.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
            archive.addfile(entry)
    return gzip.compress(content.getvalue(), mtime=0)


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (tarball("./a", "b/c"), ("data", {"a": b"", "b/c": b""})),
        (tarball("./top/a"), ("top", {"a": b""})),
        (b"rows", None),
        (gzip.compress(b"rows" * 200, mtime=0), None),
        (tarball("../a"), "leads out of it"),
        (tarball("a", link="elsewhere"), "nothing but a link"),
        (tarball("a")[:-4], "is damaged"),
    ],
    ids=["several", "one", "text", "no tar", "outside", "link", "cut short"],
)
async def test_only_a_sound_gzipped_tar_is_unpacked(laptop, content, outcome):
    with web.serving() as site:
        site.answers((200, {}, content))
        run, path = await fetched(laptop, f"{site.url}/data.tar.gz", archive=True)
    if isinstance(outcome, str):
        assert outcome in run.error
    else:
        assert (path.name, tree(path) if outcome else path.read_bytes()) == (outcome or ("data.tar.gz", content))


def git(folder, *arguments):
    options = ("-c", "user.name=Ada", "-c", "user.email=ada@shop.example", "-c", "init.defaultBranch=main")
    return subprocess.check_output(["git", *options, "-C", folder, *arguments], text=True).strip()


def commit(folder, *links, **files):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q")
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", ".")
    for path, target in links:
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{target},{path}")
    git(folder, "commit", "-qm", "Change it")
    return git(folder, "rev-parse", "HEAD")


class _GitHandler(http.server.BaseHTTPRequestHandler):
    """`git http-backend`, for which every repository but `public` needs a login."""

    def handle_any(self):
        path, _, query = self.path.partition("?")
        self.server.logins.append(login := self.headers.get("Authorization"))
        if "public" not in path and login != f"Basic {base64.b64encode(f'ada:{TOKEN}'.encode()).decode()}":
            return self.send_error(401)
        body = b""
        while (
            self.command == "POST" and "Content-Length" not in self.headers and (size := int(self.rfile.readline(), 16))
        ):
            body += self.rfile.read(size + 2)[:-2]
        body += self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        request |= {
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        env = os.environ | request | {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1"}
        answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        self.send_response_only(404 if answer.startswith(b"Status: 404") else 200)
        self.flush_headers()
        return self.wfile.write(answer)

    do_GET = do_POST = handle_any

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def git_server(root, handler=_GitHandler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.root, server.logins, server.url = root, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


async def test_a_branch_a_tag_or_a_commit_is_fetched_and_the_same_commit_is_the_same_file(laptop, tmp_path):
    first = commit(app := tmp_path / "app.git", version="1")
    git(app, "tag", "-a", "v1", "-m", "First")
    git(app, "branch", "old")
    (app / "version").chmod(0o755)
    (app / "link").symlink_to("version")
    second = commit(app, version="2")
    with git_server(tmp_path) as server:
        runs = [
            await fetched(laptop, f"{server.url}/app.git", ref=ref, auth=LOGIN) for ref in ("v1", "old", first, None)
        ]
        whole = (await fetched(laptop, f"git+{server.url}/app.git", history=True, auth=LOGIN))[1]
    assert [run.output["commit"] for run, _ in runs] == [first, first, first, second]
    assert len({run.output["sha256"] for run, _ in runs}) == 2
    latest = runs[3][1]
    assert (latest.name, tree(latest)) == ("app", {"version": b"2", "link": b"2"})
    assert ((latest / "link").is_symlink(), os.access(latest / "version", os.X_OK)) == (True, True)
    assert (git(whole, "describe").startswith("v1-1-g"), git(whole, "status", "--short")) == (True, "")
    assert TOKEN.encode() not in b"".join(tree(whole).values())


async def test_submodules_come_along_and_the_login_goes_to_no_other_server(laptop, tmp_path):
    pinned, public = commit(tmp_path / "lib.git", code="old"), commit(tmp_path / "public", code="open")
    commit(tmp_path / "lib.git", code="new")
    with git_server(tmp_path) as server, git_server(tmp_path) as other:
        places = {"vendor/lib": "../lib.git", "open": f"{other.url}/public"}
        modules = "".join(f'[submodule "{path}"]\npath = {path}\nurl = {url}\n' for path, url in places.items())
        commit(tmp_path / "app.git", ("vendor/lib", pinned), ("open", public), **{".gitmodules": modules})
        run, path = await fetched(laptop, f"{server.url}/app.git", auth=LOGIN)
    assert tree(path) == {".gitmodules": modules.encode(), "vendor/lib/code": b"old", "open/code": b"open"}, run.error
    assert set(other.logins) == {None}


@pytest.mark.parametrize(
    ("name", "fields", "told"),
    [
        ("app.git", {}, "needs auth.basic"),
        ("absent.git", {"auth": LOGIN}, "is no git repository"),
        ("app.git", {"auth": LOGIN, "ref": "mian"}, 'has no branch or tag "mian". Its branches include main'),
        ("app.git", {"auth": LOGIN, "ref": "0" * 39 + "1"}, "cannot fetch"),
    ],
)
async def test_what_a_git_server_does_not_have_is_named(laptop, tmp_path, name, fields, told):
    commit(tmp_path / "app.git", version="1")
    with git_server(tmp_path) as server:
        run, _ = await fetched(laptop, f"{server.url}/{name}", **fields)
    assert told in run.error


async def test_a_repository_that_is_served_as_plain_files_needs_a_ref(laptop, tmp_path):
    commit(tmp_path / "app", version="1")
    git(tmp_path / "app", "update-server-info")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with git_server(tmp_path, handler) as server:
        without, _ = await fetched(laptop, f"git+{server.url}/app/.git")
        run, path = await fetched(laptop, f"git+{server.url}/app/.git", ref="main")
    assert 'dumb HTTP protocol, which lists no default branch. Set "ref"' in without.error
    assert (path and tree(path)) == {"version": b"1"}, run.error


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (copy("a", "./rows.csv"), "comes in as a parameter of type file"),
        (copy("a", "git@code.example:shop/app.git"), "git is reached over HTTPS"),
        (copy("a", "https://ada:pw@code.example/app.git"), "would be stored in the journal"),
        (copy("a", "s3://a/b", "/tmp/b"), '"to" must begin with s3://'),
        (copy("a", "https://code.example/app", ref="main"), '"ref" is for git'),
        (copy("a", "git+https://code.example/app", archive=True), "nothing to unpack"),
        (copy("a", "s3://a/b", auth=LOGIN), 'Give its credentials in "env"'),
        (copy("a", "s3://a/b", step={"cache": {}}), 'depends on what is at "from"'),
    ],
)
async def test_a_mistake_in_a_copy_is_named(step, told):
    assert told in " ".join(problem.message for problem in (await validate_workflow(flow(step))).problems)


async def test_a_url_from_data_cannot_name_a_file_of_the_worker(laptop):
    run, _ = await fetched(laptop, "${{ 'file:///etc/passwd' }}")
    assert '"from" must be a file, or an s3' in run.error


async def test_a_git_url_with_a_bad_port_is_named(laptop):
    run, _ = await fetched(laptop, "git://127.0.0.1:shop/app.git")
    assert '"git://127.0.0.1:shop/app.git" is not a URL' in run.error
