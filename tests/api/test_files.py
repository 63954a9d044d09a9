"""The routes for files, on a real socket."""

import asyncio
import os

import httpx
import pytest

from perdure.api.access import Backend
from perdure.api.server import api, listen, serving
from perdure.core.model.records import Caller
from perdure.engine.errors import ForbiddenError
from perdure.engine.ports import Tenant
from perdure_worker import Client
from tests.support.builders import flow, job, value
from tests.support.catalog import JournalCatalog
from tests.support.postgres import sql
from tests.support.rig import file_of
from tests.support.waiting import eventually

ROWS = os.urandom(5_000_000)
FILE = file_of(ROWS, "rows")
MAKE = flow(job("make", save={"rows": "out"}))


class Namespaces(JournalCatalog):
    async def caller(self, token):
        return Caller(name=token)

    async def user(self, token, namespace, access):
        if token == "viewer" and access.verb != "get":
            raise ForbiddenError(f"a viewer may not {access.verb} runs")
        return Tenant(namespace, f"{namespace}-uid")


@pytest.fixture
async def http(rig):
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/namespaces"
    async with (
        serving(api(Backend(rig.engine, *[Namespaces(rig)] * 2)), listener),
        httpx.AsyncClient(base_url=url, headers={"X-Perdure-Token": "ann"}, trust_env=False, timeout=60) as client,
    ):
        yield client


@pytest.fixture
async def run(rig):
    await (await (run := await rig.begin(MAKE)).start("make")).save(rows=ROWS)
    return run


async def test_an_application_uploads_a_folder_and_downloads_it_from_a_runs_output(rig, http, tmp_path):
    await rig.define("echo", flow(value("a", 1), params={"data": {"type": "file"}}, output="${{ params.data }}"))
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "rows").write_bytes(ROWS)

    def work():
        app = Client(str(http.base_url).partition("/api/")[0], namespace="shop", token="ann")
        run = app.wait(app.start("echo", {"data": app.upload(tmp_path / "in")}))
        app.download(run, run.output, tmp_path / "out")

    await asyncio.to_thread(work)
    assert (tmp_path / "out" / "rows").read_bytes() == ROWS


async def test_another_namespace_gets_the_same_answer_whether_a_file_exists_or_not(rig, http, run):
    assert (await http.get(f"/shop/runs/run/files/{FILE.sha256}")).content == ROWS
    absent = file_of(b"absent")
    await rig.begin(flow(value("a", [FILE.model_dump(), absent.model_dump()])), tenant=Tenant("lab", "lab-uid"))
    answers = [await http.get(f"/lab/runs/run/files/{file.sha256}") for file in (FILE, absent)]
    assert [(each.status_code, each.text) for each in answers] == [(404, answers[1].text)] * 2
    assert (await http.get(f"/lab/runs/{run.uid}/files/{FILE.sha256}")).status_code == 404


async def test_a_viewer_reads_files_and_neither_uploads_nor_deletes_them(rig, http, run):
    viewer = {"headers": {"X-Perdure-Token": "viewer"}}
    assert (await http.get(f"/shop/runs/run/files/{FILE.sha256}?offset=4999990&length=20", **viewer)).content == ROWS[
        -10:
    ]
    for path in ("/shop/files?name=a", "/shop/runs/run/files/delete"):
        assert (await http.post(path, **viewer)).status_code == 403
    await rig.begin(MAKE, name="busy")
    assert "has not ended" in (await http.post("/shop/runs/busy/files/delete")).json()["detail"]


async def test_a_download_of_corrupt_content_is_cut_short(rig, http, run):
    sql(rig.url, "UPDATE perdure.file_parts SET content = overlay(content PLACING 'bad' FROM 1) WHERE number = 2")
    with pytest.raises(httpx.RemoteProtocolError):
        await http.get(f"/shop/runs/run/files/{FILE.sha256}")


async def test_an_upload_that_is_broken_off_stores_nothing(rig, http):
    async def half():
        yield ROWS
        await eventually(lambda: sql(rig.url, "SELECT number FROM perdure.file_parts"))
        raise InterruptedError

    with pytest.raises(InterruptedError):
        await http.post("/shop/files?name=rows", content=half())
    await eventually(lambda: sql(rig.url, "SELECT id FROM perdure.uploads WHERE sweep_at IS NOT NULL"))
    await rig.engine.files.collect_all()
    assert sql(rig.url, "SELECT upload FROM perdure.files UNION SELECT upload FROM perdure.file_parts") == []


@pytest.mark.parametrize("query", ["", "name=..", "name=a/b", "name=a&zip=true"])
async def test_an_upload_needs_a_plain_name(http, query):
    assert (await http.post(f"/shop/files?{query}", content=b"rows")).status_code == 422
