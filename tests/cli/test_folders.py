"""What the commands that take manifests make of a folder."""

import json

import pytest

from tests.support.builders import flow, resource, sh


def team(name):
    """Its two Workflows fit each other, and not those of another team."""
    library = flow(sh("say", f"echo {name} >witness"), params={name: {"type": "string"}})
    main = flow({"name": "use", "uses": {"name": "library", "params": {name: "given"}}})
    made = resource("Workflow", "library", library), resource("Workflow", "main", main)
    return "\n---\n".join(json.dumps(each | {"metadata": each["metadata"] | {"namespace": name}}) for each in made)


@pytest.fixture
def folder(perdure):
    files = {"a/red.yaml": team("red"), "a/b/blue.yml": team("blue"), "a/values.yaml": "[", ".old/a.yaml": team("red")}
    for name, text in files.items():
        (path := perdure.folder / "all" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return perdure.folder


def test_each_namespace_in_the_subfolders_is_checked_by_itself(perdure, folder):
    assert perdure.json("validate", "all") == {"valid": True, "problems": []}


def test_a_run_takes_its_files_from_the_namespace_that_it_is_given(perdure, folder):
    assert "choose with -n red or -n blue" in perdure("run", "all", "--workflow", "main", status=2).stderr
    perdure("run", "all", "--workflow", "main", "-n", "red")
    assert (folder / "witness").read_text() == "red\n"
