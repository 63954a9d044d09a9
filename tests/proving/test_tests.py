"""`perdure test`, on the real engine."""

from xml.etree import ElementTree

import pytest

from tests.support import ROOT, web
from tests.support.buckets import KEYS, free_port
from tests.support.builders import call, fail, finally_, flow, loop, resource, sh, undo, uses, value, wait, when
from tests.support.waiting import until


def post(name, url="http://pay.example/x", **fields):
    return {"name": name, "http": {"method": "POST", "url": url}, **fields}


def test_the_example_passes_and_leaves_no_run_behind(perdure):
    done = perdure("test", ROOT / "examples/checkout.yaml", ROOT / "examples/tests", "--junit", "report.xml")
    assert "2 Tests passed" in done.stderr
    assert ElementTree.parse(perdure.folder / "report.xml").find("testsuite").get("tests") == "2"
    assert perdure.json("runs", "--local", "-A")["items"] == []


def test_days_of_waiting_and_backoff_are_skipped_in_order_across_children(check):
    flaky = sh("flaky", '[ "$PERDURE_ATTEMPT" = 3 ]', retry={"maxAttempts": 3, "delay": "1h", "maxDelay": "9h"})
    child = resource("Workflow", "child", flow(wait("nap", "${{ params.nap }}"), params={"nap": {}}))
    spec = flow(
        wait("first", "2d"),
        flaky | {"needs": ["first"]},
        call("kid", "child", {"nap": "${{ params.nap }}"}, needs=["flaky"]),
        params={"nap": {}},
        timeout="3d",
    )
    short = {
        "params": {"nap": "20h"},
        "expect": {"steps": {"flaky": {"attempts": 3}, "kid.nap": {"status": "SUCCEEDED"}}},
    }
    late = {"phase": "FAILED", "error": "timed out after 3d", "steps": {"nap": {"status": "CANCELLED"}}}
    assert check(spec, child, short=short, long={"params": {"nap": "23h"}, "expect": late}) == {"short": [], "long": []}


def test_the_clock_starts_at_the_scheduled_time_and_a_child_has_the_time_that_has_passed(check):
    child = flow(wait("until", until="2030-01-04T00:00:00Z"), output="${{ run.startedAt.substring(0, 10) }}")
    spec = flow(wait("nap", "2d"), call("kid", "child", needs=["nap"]), output="${{ steps.kid.output }}", timeout="73h")
    test = {"scheduledAt": "2030-01-01T00:00:00Z", "expect": {"output": "2030-01-03"}}
    assert check(spec, resource("Workflow", "child", child), it=test) == {"it": []}


def test_each_wrong_expectation_is_named_with_its_place(check):
    spec = flow(
        sh("pay", "false", input={"n": 1}, env={"A": "a"}), output={"items": [{"ok": True}], "text": "a" * 500 + "b"}
    )
    steps = {"pay": {"status": "SKIPPED", "attempts": 2, "input": None, "output": {"id": 2}, "env": {"A": "b"}}}
    mocks = [{"step": "pay", "output": {"id": 1}}]
    problems = check(
        spec,
        status=1,
        steps={"mocks": mocks, "expect": {"steps": steps}},
        output={"mocks": mocks, "expect": {"output": {"items": [{"ok": 1, "n": 2}], "text": "a" * 500 + "c"}}},
        null={"mocks": mocks, "expect": {"output": None}},
        phase={"mocks": mocks, "expect": {"phase": "FAILED"}},
        right={"mocks": mocks, "expect": {"output": {"items": "<any>", "text": "<any>"}}},
    )
    assert problems["steps"] == [
        "pay: it is SUCCEEDED, and SKIPPED was expected",
        "pay: it has had 1 attempt, and not 2",
        'pay: input is {"n":1}, and null was expected',
        'pay: env.A is "a", and "b" was expected',
        "pay: output.id is 1, and 2 was expected",
    ]
    assert problems["output"] == [
        "output.items[0].ok is true, and 1 was expected",
        "output.items[0].n is missing, and 2 was expected",
        f'output.text is "…{"a" * 50}b", and "…{"a" * 50}c" was expected',
    ]
    assert [len(problems[name]) for name in ("null", "phase", "right")] == [1, 1, 0]


def test_no_side_effect_happens_unless_its_step_is_listed_as_real(check, perdure):
    with web.serving() as site:
        effect = sh("effect", "perdure-effect note touch witness", continueOnFailure=True)
        child = resource("Workflow", "child", flow(post("pay", site.url), effect, failFast=False))
        spec = flow(call("kid", "child"))
        problems = check(spec, child, status=1, it={"expect": {"phase": "FAILED"}})["it"]
        assert [each.partition(":")[0] for each in problems] == ["kid.pay was refused", "kid.effect was refused"]
        assert (site.asked, (perdure.folder / "witness").exists()) == ([], False)
        assert check(spec, child, it={"real": ["kid"]}) == {"it": []}
        assert (len(site.asked), (perdure.folder / "witness").exists()) == (1, True)


def test_a_mock_needs_neither_the_secret_nor_the_pool_nor_the_child_nor_the_turns_of_its_step(check):
    secret = {"TOKEN": {"secretKeyRef": {"name": "missing", "key": "token"}}}
    pay = post("pay", env=secret, rateLimit={"limit": 1, "per": "1h"}, concurrency={"limit": 1})
    spec = flow(loop("each", pay, count=3, parallelism=3), sh("pooled", "false", pool="none"), call("kid", "absent"))
    mocks = [{"step": "pay", "output": 0, "takes": "2m"}, {"task": "each[1].pay", "output": 1}]
    mocks += [{"step": "pooled"}, {"step": "kid", "output": "mine"}]
    expect = {"steps": {"each": {"output": [0, 1, 0]}, "kid": {"output": "mine"}}}
    assert check(spec, it={"mocks": mocks, "expect": expect}) == {"it": []}


def test_mocked_attempts_are_retried_time_out_and_are_cancelled_and_undone_as_real_ones_are(check):
    pay = post("pay", timeout="1m", retry={"maxAttempts": 2}, undo={"http": {"method": "DELETE", "url": "http://x/"}})
    spec = flow(pay, wait("nap", "3d", needs=["pay"]), **finally_(value("status", "${{ run.status }}")))
    paid, refund = {"step": "pay"}, {"step": "pay/undo"}
    cancelled = {
        "phase": "CANCELLED",
        "undone": True,
        "steps": {"status": {"output": "CANCELLED"}, "pay/undo": {"attempts": 1}},
    }
    problems = check(
        spec,
        retried={"mocks": [paid | {"attempt": 1, "error": "503"}, paid], "expect": {"steps": {"pay": {"attempts": 2}}}},
        slow={"mocks": [paid | {"takes": "2m"}], "expect": {"phase": "FAILED", "error": "outcome unknown"}},
        cancelled={"mocks": [paid, refund], "cancelAfter": "1d", "expect": cancelled},
    )
    assert problems == {"retried": [], "slow": [], "cancelled": []}


def test_signals_reach_approvals_and_a_wait_that_none_reaches_fails_at_once(check):
    review = wait("review", signal="ok")
    review["wait"]["approvers"] = {"groups": ["finance"]}
    spec = flow(wait("nap", "1d"), review | {"needs": ["nap"]}, output="${{ steps.review.output }}")
    problems = check(spec, status=1, silent={}, sent={"signals": {"ok": 7}, "expect": {"output": 7}})
    assert (problems["sent"], 'review waits for ever for signal "ok"' in problems["silent"][0]) == ([], True)


def test_a_real_step_loads_the_files_of_a_mock_and_of_a_parameter(check, perdure):
    (perdure.folder / "rows").write_text("1\n")
    load = {"a": "${{ steps.extract.files.rows }}", "b": "${{ params.more }}"}
    count = {"name": "count", "load": load, "run": {"script": "cat a b | wc -l", "output": "stdout"}}
    spec = flow(sh("extract", "false", save={"rows": "x"}), count, params={"more": {"type": "file"}})
    test = {"params": {"more": "rows"}, "mocks": [{"step": "extract", "files": {"rows": "rows"}}]}
    assert check(spec, it=test | {"expect": {"steps": {"count": {"output": 2}}}}) == {"it": []}


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ({"mocks": [{"step": "chrage"}]}, 'has no step "chrage". Did you mean "charge"?'),
        ({"mocks": [{"task": "each.charge"}]}, "takes its iteration"),
        ({"mocks": [{"step": "kid.lable"}]}, 'has no step "kid.lable"'),
        ({"mocks": [{"step": "no"}]}, "does no work"),
        ({"mocks": [{"step": "charge"}, {"step": "charge"}]}, "an earlier mock"),
        ({"mocks": [{"step": "charge", "output": 1, "error": "x"}]}, "either fails or has a result"),
        ({"real": ["chrage"]}, 'has no step "chrage"'),
        ({"real": ["label"]}, 'takes its whole name. Write "kid.label"'),
        ({"expect": {"steps": {"chrage": {"attempts": 0}}}}, 'has no step "chrage"'),
        ({"signals": {"go": 1}}, "no step waits"),
    ],
)
def test_a_name_that_means_nothing_is_refused_before_anything_runs(perdure, test, said):
    spec = flow(loop("each", post("charge"), count=1), call("kid", "child"), fail("no", "no", needs=["kid"]))
    written = (resource("Workflow", "flow", spec), resource("Workflow", "child", flow(post("label"))))
    file = perdure.write(*written, resource("Test", "it", {"workflow": "flow"} | test))
    assert said in perdure("test", file, status=2).stderr


@pytest.mark.parametrize("has_failed", [False, True])
def test_a_test_made_from_a_run_passes_with_no_step_run_and_fails_once_the_workflow_does_otherwise(perdure, has_failed):
    script = 'echo >>witness; [ "$N$PERDURE_ATTEMPT" != 11 ] || exit 7; echo "$PERDURE_RUN"'
    work = sh(
        "work", script, env={"N": "${{ index }}"}, retry={"delay": "10ms"}, undo={"run": {"script": "echo >>witness"}}
    )
    work["run"]["output"] = "stdout"
    inner = resource("Workflow", "inner", flow(sh("build", "echo >>witness; echo >out", save={"out": "out"})))

    def write(cents):
        last = sh("last", f"exit {has_failed:d}", needs=["each", "group"], input={"cents": cents}, sideEffects=True)
        spec = flow(
            loop("each", work, count=3), uses("group", "inner"), last, output="${{ [run.name, steps.each.output] }}"
        )
        return perdure.write(resource("Workflow", "flow", spec), inner)

    perdure("run", file := write(100), "--name", "last-night", status=int(has_failed))
    (test := perdure.folder / "test.yaml").write_text(perdure("test", "--from", "last-night", "--local").stdout)
    before = (perdure.folder / "witness").read_text()
    perdure("test", file, test)
    assert "last: input.cents is 200, and 100 was expected" in perdure("test", write(200), test, status=1).stdout
    assert (perdure.folder / "witness").read_text() == before


@pytest.mark.parametrize("beside", ["a turn", "a wait"])
def test_a_test_made_from_a_run_passes_although_a_task_was_waiting_beside_its_end(perdure, beside):
    purges = loop(
        "each", sh("purge", "echo $PERDURE_TASK >>witness; echo", rateLimit={"limit": 1, "per": "1h"}), count=2
    )
    late = (
        wait("nap", "100ms"),
        sh("late", "true", needs=["nap"], **when("false")),
        sh("slow", "echo >>witness; sleep 1; false", sideEffects=True),
    )
    file = perdure.write(resource("Workflow", "flow", flow(purges, timeout=8) if beside == "a turn" else flow(*late)))
    perdure("run", file, "--name", "order", status=1)
    (test := perdure.folder / "test.yaml").write_text(perdure("test", "--from", "order", "--local").stdout)
    before = (perdure.folder / "witness").read_text()
    perdure("test", file, test)
    assert (perdure.folder / "witness").read_text() == before


def test_undone_holds_only_if_nothing_may_stand(check):
    refund = {"undo": {"http": {"method": "DELETE", "url": "http://x/"}}}
    child = resource("Workflow", "child", flow(post("pay", **refund), post("ship", needs=["pay"])))
    half = sh("half", "perdure-effect note true; exit 1", retry={"maxAttempts": 1}, needs=["kid"], **refund)
    lost = {"step": "ship", "error": "lost", "reason": "NonRetryable"}

    def test(*mocks, **fields):
        return {"mocks": [{"step": "pay"}, *mocks], "expect": {"phase": "FAILED", "undone": True}, **fields}

    problems = check(
        flow(call("kid", "child", **refund), half),
        child,
        status=1,
        clean=test(lost, {"step": "pay/undo"}),
        refund=test(lost, {"step": "pay/undo", "error": "no answer", "reason": "InDoubt"}),
        doubt=test(lost | {"reason": "InDoubt"}, {"step": "pay/undo"}),
        half=test({"step": "ship"}, {"step": "kid/undo"}, real=["half"]),
    )
    assert {name: [why.partition(":")[0] for why in whys] for name, whys in problems.items()} == {
        "clean": [],
        "refund": ["the side effect of kid.pay stands, since kid.pay/undo failed"],
        "doubt": ["the side effect of kid.ship may stand, since it has no undo"],
        "half": ["the side effect of half stands, since its undo lacks evenIfFailed"],
    }


def test_a_rate_limit_holds_nothing_up_a_mocked_group_times_out_and_no_bucket_is_written(check):
    each = loop("each", sh("a", "true", rateLimit={"limit": 1, "per": "1h"}), count=2)
    upload = {"name": "upload", "needs": ["group"], "copy": {"from": "s3://one/key", "to": "s3://other/key"}}
    upload["env"] = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    absent = {"upload/undo": {"attempts": 0, "output": 5}}
    problems = check(
        flow(each, uses("group", "inner", timeout="1h", needs=["each"]), upload | undo()),
        resource("Workflow", "inner", flow(sh("b", "true"))),
        status=1,
        slow={"mocks": [{"step": "group", "takes": "2h"}], "expect": {"phase": "FAILED", "error": "takes longer"}},
        upload={"mocks": [{"step": "group"}]},
        absent={"mocks": [{"step": "group"}, {"step": "upload"}], "expect": {"steps": absent}},
    )
    assert (problems["slow"], problems["upload"][0][:18]) == ([], "upload was refused")
    assert problems["absent"] == ["upload/undo: the run has had no such task"]


def test_a_mocked_status_is_retried_as_a_real_one_and_a_mock_whose_error_never_comes_fails(check):
    def answering(status, attempts):
        mocks = [{"step": "pay", "error": "no", "response": {"status": status}}]
        return {"mocks": mocks, "expect": {"phase": "FAILED", "steps": {"pay": {"attempts": attempts}}}}

    pay = post("pay", retry={"maxAttempts": 3}, undo={"http": {"method": "POST", "url": "http://x/"}})
    late = {"mocks": [{"step": "pay"}, {"step": "pay", "attempt": 2, "error": "no"}]}
    problems = check(
        flow(pay, value("then", "${{ 1 / params.n }}", needs=["pay"]), params={"n": {"default": 1}}),
        status=1,
        declined=answering(402, 1),
        busy=answering(429, 3),
        down=answering(503, 3),
        late=late,
        broken={"mocks": [{"step": "pay"}], "params": {"n": 0}},
    )
    assert [problems[name] for name in ("declined", "busy", "down")] == [[], [], []]
    assert problems["late"] == ["pay: the run never got to the mock that has its error"]
    assert problems["broken"][1].startswith('before that, the run had failed: task "then" failed')


def test_a_test_made_from_a_run_has_a_late_signal_come_late_and_no_cookie(perdure):
    with web.serving() as site:
        site.answers((200, {"Set-Cookie": "session=crumb"}, b""))
        first, second = wait("first", "100ms", signal="paid"), wait("second", signal="paid", needs=["remind"])
        spec = flow(first, post("remind", site.url, **when("steps.first.output == null")), second)
        running = perdure.start("run", file := perdure.write(resource("Workflow", "flow", spec)), "--name", "it")
        until(lambda: site.asked)
        perdure("signal", "it", "paid", "--local")
        perdure.finish(running, 0)
    (test := perdure.folder / "test.yaml").write_text(written := perdure("test", "--from", "it", "--local").stdout)
    assert ("passed" in perdure("test", file, test).stderr, "crumb" in written) == (True, False)
