"""Checkpoints and progress, with real workers."""

from tests.support.builders import flow, resource, sh
from tests.support.waiting import until

TRAIN = """
import os, signal
def main(ctx, rate):
    for epoch in range(ctx.last_checkpoint or 0, 4):
        print(epoch, file=open("witness", "a"), flush=True)
        ctx.checkpoint(epoch + 1)
        if (epoch, ctx.attempt) == (0, 1) and "retry" not in ctx.run:
            os.kill(os.getppid(), 9)
            signal.pause()
        if epoch == 2 and not os.path.exists("fixed"):
            raise ValueError("no")
    return ctx.last_checkpoint
"""


def test_a_step_goes_on_from_its_checkpoint_after_a_kill_and_a_resume_unless_its_input_has_changed(perdure):
    train = {"name": "train", "input": {"rate": "${{ params.rate }}"}, "python": {"source": TRAIN}}
    spec = flow(train | {"retry": {"maxAttempts": 1}}, params={"rate": {"default": 1}})
    file, witness = perdure.write(resource("Workflow", "train", spec)), perdure.folder / "witness"
    for name in ("same", "changed"):
        perdure("run", file, "--name", name, status=1)
    (perdure.folder / "fixed").touch()
    perdure("resume", "same", "--local", "--yes")
    perdure("resume", "changed", "--local", "--yes", "-p", "rate=2")
    assert "".join(witness.read_text().split()) == "012" + "012" + "3" + "0123"


def test_a_checkpoint_that_holds_a_secret_fails_its_task_and_reaches_no_journal(perdure):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": {"token": "hunter2hunter2"},
    }
    source = "import os\ndef main(ctx): ctx.checkpoint(os.environ['TOKEN'])"
    step = {
        "name": "a",
        "python": {"source": source},
        "env": {"TOKEN": {"secretKeyRef": {"name": "s", "key": "token"}}},
    }
    done = perdure("run", perdure.write(resource("Workflow", "w", flow(step)), secret), "--name", "it", status=1)
    assert "the checkpoint" in done.stderr
    assert "hunter2" not in perdure("journal", "it", "--local", "-o", "json").stdout


def test_progress_that_is_not_two_numbers_is_refused_by_name_and_not_retried(perdure):
    step = {"name": "a", "python": {"source": "def main(ctx): ctx.progress(3, None)"}}
    done = perdure("run", perdure.write(resource("Workflow", "w", flow(step))), "--name", "it", status=1)
    assert "ctx.progress needs two numbers, not int and NoneType" in done.stderr
    assert perdure("journal", "it", "--local", "-o", "json").stdout.count("TASK_STARTED") == 1


def test_the_progress_of_a_function_and_of_a_script_shows_while_they_run(perdure):
    source = (
        "import os, time\ndef main(ctx):\n ctx.progress(1500, 2000)\n while not os.path.exists('go'): time.sleep(0.05)"
    )
    script = sh("script", 'printf "1/3\\n2/3\\n" >"$PERDURE_PROGRESS"; until [ -e go ]; do sleep 0.05; done')
    file = perdure.write(resource("Workflow", "w", flow({"name": "function", "python": {"source": source}}, script)))
    command = perdure.start("run", file, "--name", "it", "--heartbeat", "1s")
    until(lambda: perdure.json("runs", "--local")["items"])
    shown = ("1,500 of 2,000 done (75%)", "2 of 3 done (66%)")
    until(lambda: all(map(perdure("status", "it", "--local").stdout.__contains__, shown)))
    (perdure.folder / "go").touch()
    perdure.finish(command)
    assert "done (" not in perdure("status", "it", "--local").stdout
