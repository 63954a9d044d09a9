import contextlib

import pytest

from perdure.cli import follow
from perdure.cli.commands import logs
from perdure.cli.errors import CommandError
from tests.support.builders import flow, job
from tests.support.catalog import SHOP


async def test_following_a_run_that_is_set_aside_ends_with_the_reason(rig, api):
    run = await rig.begin(flow(job("a")), tenant=SHOP)
    await rig.engine.runs.set_aside(run.uid)
    with pytest.raises(CommandError, match="is set aside"):
        await follow.follow(api, await api.run(run.uid), from_the_start=True)


async def test_so_does_following_its_log(rig, api, monkeypatch, capsys):
    run = await rig.begin(flow(job("a")), tenant=SHOP)
    await rig.engine.runs.set_aside(run.uid)
    monkeypatch.setattr(logs, "connect", lambda _: contextlib.nullcontext(api))
    await logs.logs(None, run.uid, task=None, attempt=None, grep="", follow=True, output=None)
    assert "is set aside" in capsys.readouterr().err
