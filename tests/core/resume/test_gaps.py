import pytest

from perdure.core.resume.gaps import gaps
from tests.support.builders import flow, job, loop, switch, when
from tests.support.decisions import compiled

ID = "${{ steps.charge.output.body.id }}"


def missed(workflow, **skip):
    return [(each.task, each.field, each.reader) for each in gaps(compiled(workflow).plan, skip)]


@pytest.mark.parametrize(
    ("steps", "fields", "reader"),
    [
        ([job("a", input=ID)], {}, "a"),
        ([job("a", **when("steps.charge.output.body.id == 1"))], {}, "a"),
        ([switch("a", paid=ID)], {}, "a"),
        ([loop("a", job("x"), count=1, output=ID)], {}, "a"),
        ([], {"output": ID}, "the workflow's output"),
    ],
)
def test_a_field_that_anything_reads_is_missed_in_an_output_that_lacks_it(steps, fields, reader):
    workflow = flow(job("charge"), job("other"), *steps, **fields)
    assert missed(workflow, charge={"body": None}) == [("charge", "body.id", reader)]
    assert missed(workflow, charge={"body": {"id": None}}, other=None) == []


def test_a_whole_output_a_file_or_a_parameter_is_never_missed():
    reads = "${{ [steps.charge.output, steps.charge.files.receipt, params.charge.output.id] }}"
    assert missed(flow(job("charge"), job("a", input=reads)), charge=None) == []


def test_in_a_loop_it_is_told_once_for_all_iterations():
    workflow = flow(loop("each", job("charge"), job("a", input=ID), count=2))
    assert missed(workflow, **{"each[0].charge": 1, "each[1].charge": 1}) == [("each[1].charge", "body.id", "each.a")]
