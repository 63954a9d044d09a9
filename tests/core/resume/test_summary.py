import pytest

from perdure.core.resume.summary import refusal, summarise
from perdure.core.views import OpenDecision, RunView


def preview(*tasks, kind="doubt"):
    undecided = [OpenDecision(task=task, kind=kind, why=f"why {kind}", choices=["skip", "rerun"]) for task in tasks]
    return summarise(RunView.model_construct(name="r", phase="FAILED"), undecided, [], [], finishes=None)


def test_the_stale_iterations_of_a_step_are_one_question_and_each_doubt_is_its_own():
    tasks = "each[0].a", "each[1].a"
    assert [[each.task for each in preview(*tasks, kind=kind).undecided] for kind in ("stale", "doubt")] == [
        ["each.a"],
        [*tasks],
    ]


@pytest.mark.parametrize(
    ("count", "start", "end"),
    [
        (1, '"t0" is', "rerun it"),
        (2, 'Each of "t0", "t1" is', "rerun it"),
        (12, "Each of", "rerun it"),
        (13, "Each of", ". 1 more need a decision too"),
    ],
)
def test_a_refusal_names_the_first_dozen_and_counts_the_rest(count, start, end):
    said = refusal(preview(*(f"t{number}" for number in range(count)))).partition(". ")[2]
    assert (said.startswith(start), said.endswith(end)) == (True, True)
