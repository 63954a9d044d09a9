"""Searching, acting on many, backfilling and completing names, with real workers."""

import signal
from datetime import date, timedelta

from tests.support.builders import call, flow, resource, sh, wait
from tests.support.waiting import until

PAY = sh(
    "pay", 'test -e up || exit 7; echo "$ORDER" >> witness', env={"ORDER": "${{ params.order }}"}, sideEffects=True
)
ORDER = resource("Workflow", "order", flow(PAY, params={"order": {}}))
BATCH = resource("Workflow", "batch", flow(call("child", "order", {"order": "nested"})))


def test_one_command_retries_an_outage_in_every_namespace_after_showing_it_and_asking_once(perdure):
    file = perdure.write(ORDER, BATCH)
    for name, namespace in (("first", "default"), ("second", "bank")):
        perdure("run", file, "--workflow", "order", "--name", name, "-n", namespace, "-p", f"order={name}", status=1)
    perdure("run", file, "--workflow", "batch", "--name", "parent", status=1)
    listed = perdure(
        "runs", "--local", "-A", "--with-param", "order=second", "--since", "yesterday", "--name", "SEC"
    ).stdout
    assert [line.split()[:2] for line in listed.splitlines()] == [["NAMESPACE", "NAME"], ["bank", "second"]]
    assert "order=second" in listed
    [cause] = perdure.json("dead-letters", "causes", "--local", "-A")["items"]
    retry = ("dead-letters", "retry", "--local", "-A", "--cause", cause["cause"])
    refused = perdure(*retry, status=1).stderr
    assert (
        "bank/second  pay: exit code 7" in refused,
        "Retry 4 dead letters of 3 runs and their children?" in refused,
    ) == (True, True)

    (perdure.folder / "up").touch()
    assert "retried 4 dead letters; 3 of the new runs succeeded" in perdure(*retry, typed="y\n").stderr
    assert "retried 0 dead letters" in perdure(*retry).stderr
    assert sorted((perdure.folder / "witness").read_text().split()) == ["first", "nested", "second"]


def test_many_runs_are_paused_and_cancelled_and_an_empty_filter_is_not_taken_for_all(perdure):
    file = perdure.write(resource("Workflow", "gate", flow(wait("gate", signal="go"))))
    commands = {name: perdure.start("run", file, "--name", name) for name in ("night-1", "night-2", "day")}
    until(lambda: len(perdure.json("runs", "--local", "--phase", "running")["items"]) == 3)
    for name in ("night-2", "day"):
        commands[name].send_signal(signal.SIGINT)
        perdure.finish(commands[name], status=130)
    for mistake in ((), ("--name", ""), ("-l", " "), ("day", "--name", "night")):
        perdure("cancel", "--local", "--yes", *mistake, status=2)
    assert "paused 2 runs" in perdure("pause", "--local", "-y", "night-1", "day").stderr
    assert [each["problem"] for each in perdure.json("cancel", "--local", "--yes", "--name", "night")] == [None, None]
    perdure.finish(commands["night-1"], status=1)
    found = {run["name"]: (run["phase"], run["isPaused"]) for run in perdure.json("runs", "--local")["items"]}
    assert (found["day"], found["night-1"][0], found["night-2"][0]) == (("RUNNING", True), "CANCELLED", "CANCELLED")
    assert "one run at a time" in perdure("resume", "--local", "--name", "night", "--rerun", "gate", status=2).stderr


def test_a_backfill_of_30_days_across_a_clock_change_that_is_interrupted_and_given_again_makes_30_runs(perdure):
    note = sh("note", 'touch "days/$DAY"', env={"DAY": "${{ run.scheduledAt }}"})
    nightly = flow(note, triggers=[{"cron": "30 0 * * *", "timezone": "Europe/Berlin"}])
    (days := perdure.folder / "days").mkdir()
    perdure("run", perdure.write(resource("Workflow", "nightly", nightly)))
    next(days.iterdir()).unlink()
    backfill = ("backfill", "nightly", "--local", "--from", "2025-03-16", "--to", "2025-04-14")
    first = perdure.start(*backfill)
    until(lambda: len([*days.iterdir()]) >= 5)
    first.send_signal(signal.SIGINT)
    assert "give the same command again" in perdure.finish(first, status=130).stderr
    assert "30 ticks: 30 succeeded" in perdure(*backfill).stderr
    expected = [f"{date(2025, 3, 15) + timedelta(n)}T{23 if n < 15 else 22}:30" for n in range(30)]
    assert sorted(each.name[:16] for each in days.iterdir()) == expected
    assert len(perdure.json("runs", "--local", "--name", "nightly-2025")["items"]) == 30


def test_a_shell_is_offered_the_names_of_runs_and_workflows_and_logs_are_searched(perdure):
    file = perdure.write(
        resource("Workflow", "greet", flow(sh("a", "echo Hello; echo bye"), sh("b", "echo hello you")))
    )
    perdure("run", file, "--name", "morning", "-n", "bank")
    found = perdure("logs", "morning", "--local", "-n", "bank", "--grep", "HELLO").stdout
    assert sorted(found.splitlines()) == ["a#1 | Hello", "b#1 | hello you"]

    def completed(typed):
        perdure.env |= {"_PERDURE_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
        return perdure.finish(perdure.start()).stdout.split()

    assert (
        completed("perdure status --local -n bank mo") == completed("perdure -n bank --local cancel m") == ["morning"]
    )
    assert completed("perdure runs --local -n bank --workflow g") == ["greet"]
    assert completed("perdure status m") == []


def test_runs_on_a_laptop_are_found_by_the_labels_of_their_manifests(perdure):
    def labelled(manifest, **labels):
        return manifest | {"metadata": manifest["metadata"] | {"labels": labels}}

    run = labelled(resource("Run", "first", {"workflow": "batch"}), team="billing")
    file = perdure.write(labelled(ORDER, tier="gold"), labelled(BATCH, team="shop", size="small"), run)
    perdure("run", file, status=1)
    for selector, workflow in (("team=billing,size=small", "batch"), ("tier=gold", "order")):
        assert [each["workflow"] for each in perdure.json("runs", "--local", "-l", selector)["items"]] == [workflow]


def test_retrying_many_again_after_an_interruption_finishes_the_runs_that_were_under_way(perdure):
    gate = sh("gate", "test -e up || exit 7; touch begun; until test -e go; do sleep 0.05; done", retry={"failOn": [7]})
    perdure("run", perdure.write(resource("Workflow", "gated", flow(gate))), status=1)
    (perdure.folder / "up").touch()
    first = perdure.start(*(retry := ("dead-letters", "retry", "--local", "--yes", "--workflow", "gated")))
    until((perdure.folder / "begun").exists)
    first.send_signal(signal.SIGINT)
    perdure.finish(first, status=130)
    (perdure.folder / "go").touch()
    assert "1 of the new runs succeeded" in perdure(*retry).stderr
