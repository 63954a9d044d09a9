import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure.primitives.files import digests_in, read_load
from perdure.primitives.values import BadValueError


def file(name, size=1):
    return {"sha256": "a" * 64, "size": size, "name": name}


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ([{"model": file("m"), "log": file("l")}, {"model": file("m")}], ["0/model", "0/log", "1/model"]),
        ({"text": file("a")}, ["text"]),
        ([file("b.csv"), file("a.csv")], ["b.csv", "a.csv"]),
        ([[file("x.tar.gz")], [file("X.tar.gz"), file(".env")]], ["x-0.tar.gz", "X-1.tar.gz", ".env-2"]),
        ({"one": file("x"), "more": [file("y")], "sha256": {"deep": file("z")}}, ["one", "more/y", "sha256/deep"]),
    ],
)
def test_a_list_goes_by_the_names_of_its_files_and_a_map_by_its_keys(value, names):
    assert list(read_load(value)) == names


@given(st.lists(st.sampled_from(["a", "A", "a.b", "a-0", "a-1.b", "a-01", ".a", "..a"]), max_size=12))
def test_no_file_of_a_list_is_lost(names):
    folder = read_load([file(name, size) for size, name in enumerate(names)])
    assert [each.size for each in folder.values()] == list(range(len(names)))
    assert len({name.casefold() for name in folder}) == len(names)


def test_files_of_one_name_sort_in_the_order_of_their_list():
    folder = read_load([file("part.csv", size) for size in range(101)])
    assert [folder[name].size for name in sorted(folder)] == list(range(101))


@pytest.mark.parametrize(
    "value",
    ["rows.csv", [file("a"), None], [file("../a")], {"..": file("a")}, {"a/b": file("a")}, file("a") | {"size": -1}],
)
def test_what_is_no_file_or_would_lead_out_of_its_folder_is_refused(value):
    with pytest.raises(BadValueError):
        read_load(value)


@pytest.mark.parametrize("missing", [None, [None], [file("a"), None]])
def test_a_missing_file_under_the_key_text_is_not_taken_for_text(missing):
    with pytest.raises(BadValueError, match="has null in place of a file"):
        read_load({"text": missing})


def test_a_reference_is_found_although_it_travels_as_text():
    assert digests_in(json.dumps({"env": {"DATA": json.dumps(file("a"))}})) == ["a" * 64]
