"""Files in a real S3 server, with real workers."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path

import httpx
import pytest
from obstore.store import S3Store

from perdure.cli import transfers
from perdure.engine import protocol
from perdure.engine.errors import LeaseGoneError
from perdure.engine.files.storage import FileSettings
from perdure.primitives.files import File
from perdure.store.files.buckets import BucketOptions
from tests.support.buckets import BUCKET, KEYS, objects_in, s3
from tests.support.builders import flow, job, sh, wait
from tests.support.postgres import sql
from tests.support.rig import LEASE, file_of, open_rig
from tests.support.servers import certificate
from tests.support.waiting import eventually

URL = f"s3://{BUCKET}/perdure"
MAKE = sh("make", "seq 3000000 >rows; mkdir site; cp rows site/", save={"rows": "rows", "site": "site"})
USE = sh(
    "use",
    "cmp in/rows in/site/rows && sha256sum <in/rows >sum",
    load={"in": "${{ steps.make.files }}"},
    save={"sum": "sum"},
)


@pytest.fixture
def served(tmp_path_factory, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    return tmp_path_factory.mktemp("s3")


def use_the_bucket(laptop, endpoint, **options):
    """Its workers then start without the keys."""
    files = laptop.engine.files
    files.settings = dataclasses.replace(files.settings, url=URL, bucket=BucketOptions(endpoint, **options))
    files.store(URL)
    for name in KEYS:
        del os.environ[name]


async def test_workers_with_no_credentials_pass_files_through_a_bucket_with_a_private_authority(
    laptop, served, tmp_path
):
    authority = certificate(served, "IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")["ca.crt"]
    Path("early").write_text("from before the bucket")
    early = await transfers.upload(laptop.api, "early", "early")
    with s3(served, tls=served) as endpoint:
        use_the_bucket(laptop, endpoint, authority=authority)
        Path("given").write_bytes(given := os.urandom(9_000_000))
        params = {
            "early": early.model_dump(),
            "given": (await transfers.upload(laptop.api, "given", "given")).model_dump(),
        }
        echo = sh("echo", "true", load={"both": "${{ params }}"}, save={"both": "both"})
        spec = flow(MAKE, USE, echo, params={name: {"type": "file"} for name in params})
        run = await laptop.run(
            spec | {"output": "${{ [steps.make.files.rows, steps.use.files.sum, steps.echo.files.both] }}"}, **params
        )
        assert run.phase == "SUCCEEDED", run.error
        for file in map(File.model_validate, run.output):
            await transfers.download(laptop.api, run.uid, file, tmp_path / "got" / file.name)
        assert Path("got/sum").read_text().split()[0] == hashlib.sha256(Path("got/rows").read_bytes()).hexdigest()
        assert (Path("got/both/given").read_bytes(), Path("got/both/early").read_text()) == (
            given,
            "from before the bucket",
        )
        assert "Signature" not in json.dumps(run.journal) + await run.log()
        await laptop.api.post(f"runs/{run.uid}/files/delete")
        assert objects_in(served) == []


async def test_a_transfer_waits_for_a_server_that_comes_late(laptop, served, database):
    with s3(served) as endpoint:
        use_the_bucket(laptop, endpoint)
    async with laptop.running(flow(MAKE, USE)) as run:
        await eventually(lambda: sql(database, "SELECT id FROM perdure.uploads"))
        with s3(served, port=int(endpoint.rpartition(":")[2])):
            await run.ended()
    assert (run.phase, run.journal.all("TASK_FAILED")) == ("SUCCEEDED", [])


@pytest.mark.parametrize(
    ("fault", "told"),
    [("key", "answered 403 SignatureDoesNotMatch. See files.url"), ("authority", "See files.caSecret")],
)
async def test_a_store_that_is_set_up_wrongly_fails_the_step_and_says_where_to_look(laptop, served, fault, told):
    certificate(served, "IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
    os.environ["AWS_SECRET_ACCESS_KEY"] += "-wrong" * (fault == "key")
    with s3(served, tls=served if fault == "authority" else None) as endpoint:
        use_the_bucket(laptop, endpoint)
        run = await laptop.run(flow(MAKE, defaults={"retry": {"maxAttempts": 1}}))
    assert (told in run.error, "X-Amz" in run.error) == (True, False), run.error


async def test_an_object_that_a_lifecycle_rule_has_removed_fails_the_load(laptop, served):
    with s3(served) as endpoint:
        use_the_bucket(laptop, endpoint)
        async with laptop.running(flow(MAKE, wait("go", signal="go", needs=["make"]), USE | {"needs": ["go"]})) as run:
            await run.reaches("TASK_WAITING")
            key = str(objects_in(served)[0].relative_to(served / BUCKET))
            keys = {name.lower(): value for name, value in KEYS.items()}
            await S3Store(BUCKET, endpoint=endpoint, client_options={"allow_http": True}, **keys).delete_async(key)
            await laptop.api.post(f"runs/{run.uid}/signals/go")
            await run.ended()
    assert "which is corrupt" in run.error


async def test_a_stale_attempt_can_write_only_where_nobody_reads_and_that_is_swept_too(database, served):
    async def put(worker, content):
        transfers, token = rig.engine.transfers, worker.lease.token
        place = await transfers.begin(token, protocol.UploadRequest(call="x" * 16, size=len(content)))
        signed = await transfers.sign(token, protocol.SignRequest(upload=place.upload, number=0, method="PUT"))
        httpx.put(signed.url, content=content, trust_env=False).raise_for_status()
        return signed.url, protocol.Saved(upload=place.upload, file=file_of(content))

    with s3(served) as endpoint:
        async with open_rig(database, files=FileSettings(URL, BucketOptions(endpoint))) as rig:
            run = await rig.begin(flow(job("make", save={"it": "out"})))
            url, saved = await put(stale := await run.start("make"), b"rows")
            await rig.let_pass(LEASE + 1)
            await rig.engine.files.collect_all()
            assert objects_in(served) == []
            fresh = await run.start("make")
            await fresh.succeed(files={"it": (new := await put(fresh, b"rows"))[1]})

            httpx.put(url, content=b"late", trust_env=False).raise_for_status()
            assert (
                httpx.put(url.replace(saved.upload, new[1].upload), content=b"late", trust_env=False).status_code == 403
            )
            with pytest.raises(LeaseGoneError):
                await stale.succeed(files={"it": saved})
            rig.be_down_for(1_800)
            await rig.engine.files.collect_all()
            assert [path.read_bytes() for path in objects_in(served)] == [b"rows"]
