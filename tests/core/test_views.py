import pytest

from perdure.core.views import ListedRun, LogChunk, RunView, ScenarioView

FILE = {"sha256": "0" * 64, "size": 1, "name": "rows.csv"}


def test_a_run_counts_the_tasks_that_have_finished_in_any_way():
    assert RunView.model_construct(counts={"DEAD": 1, "SKIPPED": 2, "READY": 4}).finished_tasks == 3


def test_a_list_shows_a_file_by_its_name_and_only_the_name_of_a_large_parameter():
    listed = ListedRun.model_construct(params={"n": 1, "data": FILE}, large_params=["rows"])
    assert listed.assignments == ["n=1", "data=rows.csv", "rows=…"]


@pytest.mark.parametrize(("dropped", "shown"), [(0, "on"), (1500, "\nperdure: 1,500 bytes were dropped here\non")])
def test_a_log_says_where_something_is_missing(dropped, shown):
    assert LogChunk.model_construct(text="on", dropped=dropped).with_its_gap == shown


@pytest.mark.parametrize(("is_local", "flag"), [(True, ""), (False, " --cluster")])
def test_a_scenario_is_reproduced_where_it_ran(is_local, flag):
    scenario = ScenarioView.model_construct(run="r", namespace="shop", is_local=is_local)
    assert scenario.command == f"perdure chaos --again r -n shop{flag}"
