from perdure.kube.reconcilers.workflows import Dependencies
from tests.support.builders import flow, job, loop, uses

SHARED = ("", "shared")


def workflow(name, *steps, generation=1, **metadata):
    return {
        "metadata": {"name": name, "uid": f"uid-{name}", "generation": generation, **metadata},
        "spec": flow(*steps),
    }


USER = workflow("user", loop("each", uses("g", "shared", cluster=True), count=1), namespace="shop")


def outdated(seen, now):
    (dependencies := Dependencies()).record(USER, {SHARED: seen})
    return [each["metadata"]["name"] for each in dependencies.outdated_by(SHARED, now)]


def test_a_status_is_outdated_when_what_it_uses_comes_changes_or_goes():
    first = ("uid-shared", 1)
    assert outdated(None, workflow("shared")) == outdated(first, workflow("shared", generation=2)) == ["user"]
    assert outdated(first, None) == ["user"]
    assert outdated(first, workflow("shared")) == outdated(None, None) == []


def test_after_a_restart_only_those_that_use_another_are_checked_again_and_only_once():
    dependencies = Dependencies()
    assert [dependencies.are_unknown(each) for each in (USER, workflow("plain", job("uses")))] == [True, False]
    dependencies.record(USER, {SHARED: None})
    assert not dependencies.are_unknown(USER)


def test_one_that_is_deleted_is_forgotten():
    (dependencies := Dependencies()).record(USER, {SHARED: None})
    assert dependencies.absent_from([("shop", "user")]) == [SHARED]
    dependencies.outdated_by(("shop", "user"), None)
    assert dependencies.absent_from([]) == []
