"""The server that starts and stops by itself."""

import contextlib
import os
import signal
import stat

import psutil
import pytest

from tests.support.builders import flow, resource, sh, value
from tests.support.commands import Perdure
from tests.support.postgres import assert_every_run_replays, embedded
from tests.support.waiting import until

HOLDS = resource(
    "Workflow",
    "holds",
    flow(
        sh("first", "echo first >> witness"),
        sh("second", "echo second >> witness; touch held; until [ -e go ]; do sleep 0.05; done", needs=["first"]),
    ),
)


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "a private folder" / ("a long name " * 9) / "home"
    yield folder
    with embedded(folder) as url:
        assert_every_run_replays(url)


@pytest.fixture
def perdure(tmp_path, home):
    return Perdure(tmp_path, PERDURE_HOME=str(home))


def processes_of(home):
    """Every process that the command started has this variable, but for the server's, which work in the home."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("PERDURE_HOME") == str(home) or process.cwd().startswith(str(home)):
                found.append(process)
    return found


def test_several_first_commands_share_one_server_and_leave_nothing_running(perdure, home):
    home.parents[1].mkdir(mode=0o700)
    file = perdure.write(resource("Workflow", "w", flow(value("a", 1))))
    for process in [perdure.start("run", file) for _ in range(3)]:
        perdure.finish(process)
    assert len(perdure.json("runs", "--local")["items"]) == 3
    assert (processes_of(home), stat.S_IMODE(home.parents[1].stat().st_mode)) == ([], 0o700)


def test_ctrl_c_leaves_no_process_behind(perdure, home, tmp_path):
    running = perdure.start("run", perdure.write(HOLDS))
    until((tmp_path / "held").exists)
    assert len(processes_of(home)) > 5
    os.killpg(running.pid, signal.SIGINT)
    assert "To continue" in perdure.finish(running, 130).stderr
    assert processes_of(home) == []


def test_after_sigkill_everything_ends_by_itself_and_the_run_can_go_on(perdure, home, tmp_path):
    command = ("run", perdure.write(HOLDS), "--name", "n")
    running = perdure.start(*command)
    until((tmp_path / "held").exists)
    running.kill()
    perdure.finish(running, -9)
    until(lambda: not processes_of(home))
    (tmp_path / "go").touch()
    perdure(*command)
    assert (tmp_path / "witness").read_text().split() == ["first", "second", "second"]


def test_killing_postgres_in_mid_run_loses_nothing(perdure, home, tmp_path):
    running = perdure.start("run", perdure.write(HOLDS))
    until((tmp_path / "held").exists)
    os.kill(int((home / "postgres" / "postmaster.pid").read_text().split()[0]), signal.SIGKILL)
    (tmp_path / "go").touch()
    perdure.finish(running)
    assert (tmp_path / "witness").read_text().split() == ["first", "second"]
