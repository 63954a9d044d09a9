import pytest

from perdure.core.model import events as e
from tests.support.builders import flow, http, job, switch, value, when
from tests.support.decisions import PureRun


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (when("1 > 2"), 'its "if" is false'),
        ({"needs": ["done", "skipped"]}, '"skipped" was skipped'),
        ({"input": "${{ steps.skipped.output }}"}, '"skipped" was skipped'),
        ({"needs": ["done", "skipped"], "join": "any"}, None),
        ({"needs": ["dead", "skipped"], "join": "any"}, "nothing that it needs succeeded"),
        ({"needs": ["size.small"]}, None),
        ({"needs": ["size.large"]}, '"size" did not take the case "large"'),
        ({"needs": ["size.large"], "join": "any"}, "nothing that it needs succeeded"),
    ],
)
def test_a_step_is_skipped_with_its_reason(fields, reason):
    dead, size = value("dead", "${{ 1 / 0 }}", continueOnFailure=True), switch("size", "small", large=False)
    run = PureRun(flow(value("done", 1), value("skipped", 1, **when("false")), dead, size, job("a", **fields)))
    reasons = {event.task: event.reason for event in run.all(e.TaskSkipped)}
    assert (reasons.get("a"), run.ready()) == (reason, [] if reason else ["a"])


@pytest.mark.parametrize(("n", "taken"), [(100, "large"), (5, "some"), (0, "none")])
def test_a_switch_takes_the_first_case_that_holds_or_else_its_default(n, taken):
    size = switch("size", "none", large="${{ params.n > 10 }}", some="${{ params.n > 0 }}")
    assert PureRun(flow(size), params={"n": n}).output("size") == taken


def test_input_keeps_its_types_while_variables_and_arguments_become_text():
    n = "${{ params.n }}"
    step = {"name": "a", "run": {"script": "true", "args": [n]}, "input": [n], "env": {"N": n}, "image": f"shop:{n}"}
    payload = PureRun(flow(step), params={"n": 7}).last(e.TaskScheduled).payload
    assert (payload.input, payload.env, payload.action, payload.image) == ([7], {"N": "7"}, {"args": ["7"]}, "shop:7")


def test_data_cannot_leave_its_place_in_a_url():
    run = PureRun(flow(http("a", "https://shop.example/orders/${{ params.id }}")), params={"id": "1/refund?all"})
    assert run.last(e.TaskScheduled).payload.action["url"] == "https://shop.example/orders/1%2Frefund%3Fall"


@pytest.mark.parametrize(
    ("fields", "said"), [({"input": "${{ 1 / 0 }}"}, "input: "), (when("'yes'"), "if: must come to true or false")]
)
def test_a_bad_expression_fails_its_task_for_good_before_any_attempt(fields, said):
    run = PureRun(flow(job("a", **fields)))
    error = run.last(e.TaskDeadLettered).error
    assert (error.reason, error.message.startswith(said), run["a"].attempt) == ("BadExpression", True, 0)


FILE = {"sha256": "0" * 64, "size": 1, "name": "rows.csv"}


def loading(load, **fields):
    run = PureRun(
        flow(job("first", save={"rows": "/tmp/rows"}), job("a", needs=["first"], load=load)),
        params={"f": FILE | fields},
    )
    run.start("first")
    run.add(e.TaskSucceeded(task="first", attempt=1, files={"rows": FILE}))
    return run


def test_a_file_goes_into_a_path_that_ends_with_a_slash():
    assert list(loading({"/data/": "${{ params.f }}"}).last(e.TaskScheduled).payload.load) == ["/data/rows.csv"]


@pytest.mark.parametrize(
    ("load", "said"),
    [
        ({"/data": "${{ steps.first.output }}"}, 'What step "first" has saved is in steps.first.files'),
        ({"/data/": {"text": "hello"}}, "its path must end with the file's name"),
    ],
)
def test_a_mistake_in_load_is_explained(load, said):
    assert said in loading(load)["a"].error


def test_a_step_without_needs_runs_whatever_its_join():
    assert PureRun(flow(job("a", join="any"))).ready() == ["a"]
