"""The commands on a pseudo-terminal."""

import contextlib
import os
import pty
import re
import subprocess

from tests.support.builders import flow, loop, resource, sh, uses, value
from tests.support.commands import PERDURE

COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3\d|9\d)m")
DIES_AT_5 = value("x", "${{ 1 / (index - 5) }}")


def on_a_screen(perdure, *arguments, **env):
    near, far = pty.openpty()
    env = perdure.env | {"TERM": "xterm", "COLUMNS": "200", "NO_COLOR": ""} | env
    with subprocess.Popen([PERDURE, *arguments], cwd=perdure.folder, env=env, stdin=far, stdout=far, stderr=far):
        os.close(far)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(near, 65_536):
                shown += chunk
    os.close(near)
    return shown.decode()


def test_progress_is_live_and_what_a_step_printed_is_only_ever_text(perdure):
    step = sh("a", r"sleep 1; printf '\033]0;title\007 [red]x[/]\n'; exit 1", retry={"maxAttempts": 1})
    shown = on_a_screen(perdure, "run", perdure.write(resource("Run", "run", {"workflowSpec": flow(step)})))
    assert "run RUNNING, 0/1 tasks" in shown
    for text in (shown, on_a_screen(perdure, "runs", "--local"), perdure("dead-letters", "list", "--local").stdout):
        assert (r"\x1b]0;title\x07 [red]x[/]" in text, "\x1b]0" in text) == (True, False)
    [letter] = perdure.json("dead-letters", "list", "--local")["items"]
    assert letter["id"] in on_a_screen(perdure, "dead-letters", "list", "--local", COLUMNS="40")


async def test_status_is_a_tree_that_folds_what_went_well_and_is_plain_when_piped(perdure, laptop):
    await laptop.run(flow(loop("each", DIES_AT_5, count=9, maxFailures=1)))
    assert COLOUR.search(on_a_screen(perdure, "status", "run", "--local"))
    shown = on_a_screen(perdure, "status", "run", "--local", NO_COLOR="1")
    assert not COLOUR.search(shown)
    lines = [" ".join(re.sub(r"\x1b\[\d+m", "", line).split()[:5]) for line in shown.splitlines()[-3:]]
    assert lines == ["├─ [5]", "│ └─ x ✗ DEAD", "└─ … 8 more iterations"]
    piped = perdure("status", "run", "--local").stdout
    assert (piped.isascii(), "\x1b" in piped, "each[8].x" in piped) == (True, False, True)


async def test_what_a_task_used_goes_below_it_on_a_narrow_screen(perdure, laptop):
    await laptop.run(flow(sh("a", "true")))
    wide, narrow = (on_a_screen(perdure, "status", "run", "--local", COLUMNS=each) for each in ("120", "55"))
    assert re.search(r"USED.*\n.*SUCCEEDED.* of CPU", wide)
    assert ("USED" in narrow, bool(re.search(r"SUCCEEDED.*\n.* of CPU", narrow))) == (False, True)


def test_status_shows_the_tasks_of_a_group_under_it(perdure):
    run = resource("Run", "run", {"workflowSpec": flow(uses("deploy", "release"))})
    perdure("run", perdure.write(run, resource("Workflow", "release", flow(value("build", 1), value("push", 2)))))
    shown = re.sub(r"\x1b\[\d+m", "", on_a_screen(perdure, "status", "run", "--local", NO_COLOR="1"))
    assert [line.partition("✓")[0].strip() for line in shown.splitlines()[-3:]] == ["deploy", "├─ build", "└─ push"]


def test_the_shell_can_complete_a_command(perdure):
    words = {"_PERDURE_COMPLETE": "complete_bash", "COMP_WORDS": "perdure dead-letters re", "COMP_CWORD": "2"}
    assert on_a_screen(perdure, **words).split() == ["retry"]
