"""The commands that read the local store."""

import json
import re

import pytest

from perdure.core.model.records import Resources
from tests.support.builders import fail, flow, loop, resource, sh, value
from tests.support.postgres import sql

FLAKY = sh("flaky", 'echo "try $PERDURE_ATTEMPT"; test $PERDURE_ATTEMPT = 2', retry={"delay": 0})


@pytest.fixture
async def finished(laptop):
    return await laptop.run(flow(FLAKY, output="done"))


async def test_status_says_how_the_undos_went_and_shows_whole_messages(perdure, laptop):
    undo = {"run": {"script": f"echo {'x' * 300} the end >&2; false"}}
    steps = sh("a", "true", undo=undo), sh("b", "true", needs=["a"], undo=undo), fail("c", "no", needs=["b"])
    await laptop.run(flow(*steps))
    shown = perdure("--local", "status", "run").stdout
    assert "Undos:      1 failed, 1 held back. `perdure dead-letters list` shows what to retry" in shown
    assert re.search(r"^b/undo .* the end$", shown, re.MULTILINE)


async def test_status_counts_the_undos_in_a_loop_and_not_the_loop_over_them(perdure, laptop):
    each = loop("each", sh("a", "true", undo={"run": {"script": "true"}}), count=2)
    await laptop.run(flow(each, fail("c", "no", needs=["each"])))
    assert "Undos:      2 done\n" in perdure("--local", "status", "run").stdout


def test_status_and_workers(perdure, finished):
    assert perdure("--local", "status", "run").stdout.splitlines()[-1].split()[:3] == ["flaky", "SUCCEEDED", "2"]
    assert perdure.json("status", finished.uid, "--local")["output"] == "done"
    assert [each["status"] for each in perdure.json("workers", "--local")["items"]] == ["STOPPED"] * 2


def test_status_says_what_the_latest_attempt_used(perdure, finished):
    used = finished.journal.all("TASK_SUCCEEDED", "flaky")[0]["data"]["resources"]
    assert perdure.json("status", "run", "--local")["tasks"][0]["resources"] == used
    assert perdure("--local", "status", "run").stdout.endswith(f"   {Resources.model_validate(used).describe()}\n")


def test_logs_are_shown_by_task_and_attempt(perdure, finished):
    assert perdure("logs", "run", "--local", "-f").stdout == "flaky#1 | try 1\nflaky#2 | try 2\n"
    assert perdure("logs", "run", "flaky", "--attempt", "2", "--local").stdout == "try 2\n"
    assert 'no task "flakey"' in perdure("logs", "run", "flakey", "--local", status=2).stderr


async def test_runs_are_paged_newest_first(perdure, laptop):
    uids = [(await laptop.run(flow(value("a", 1)))).uid for _ in range(3)]
    first = perdure.json("runs", "--local", "--limit", "2", "--phase", "succeeded")
    second = perdure.json("runs", "--local", "--limit", "2", "--cursor", first["next"])
    assert ([run["uid"] for run in first["items"] + second["items"]], second["next"]) == (uids[::-1], None)
    assert "no runs" in perdure("runs", "--local", "-n", "other").stderr


def test_an_exported_journal_replays_and_one_with_a_gap_is_refused(perdure, finished, tmp_path):
    assert "TASK_RETRY_SCHEDULED  flaky#1" in perdure("journal", "run", "--local").stdout
    lines = perdure("journal", "run", "--local", "-o", "json").stdout.splitlines(keepends=True)
    assert list(map(json.loads, lines)) == finished.journal
    (tmp_path / "whole").write_text("".join(lines))
    (tmp_path / "gap").write_text("".join(lines[:3] + lines[4:]))
    (tmp_path / "text").write_text("1 RUN_CREATED")
    assert perdure.json("replay", "--file", "whole")["phase"] == "SUCCEEDED"
    assert "has a gap: expected event 4" in perdure("replay", "--file", "gap", status=1).stderr
    assert "text:1:" in perdure("replay", "--file", "text", status=2).stderr


def test_replay_fails_when_the_database_disagrees(perdure, finished, database):
    assert "the database agrees" in perdure("replay", "run", "--local").stdout
    sql(database, "UPDATE perdure.tasks SET failures = failures + 1")
    assert "failures is 1 in the journal and 2" in perdure("replay", "run", "--local", status=1).stdout
    sql(database, "UPDATE perdure.tasks SET failures = failures - 1")


def test_what_is_not_there_gets_one_line(perdure, unused_tcp_port):
    assert perdure("status", "absent", "--local", status=2).stderr == (
        'error: there is no run "absent" in namespace "default"\n'
    )
    assert "add --local" in perdure("runs", status=1).stderr
    perdure.env |= {"PERDURE_TOKEN": "t", "PERDURE_DATABASE_URL": f"postgresql://127.0.0.1:{unused_tcp_port}"}
    assert "cannot reach" in perdure("runs", "--server", f"http://127.0.0.1:{unused_tcp_port}", status=1).stderr
    file = perdure.write(resource("Workflow", "w", flow(value("a", 1))))
    assert "Postgres is unavailable" in perdure("run", file, status=1).stderr
