import codecs

import pytest

from tests.support.argo import as_a_file, call, shell, steps, workflow

GOOD = as_a_file(workflow(steps("main", call("a", {"name": "library", "template": "work"}))))
LIBRARY = as_a_file(workflow(shell("work", "echo é\necho b"), kind="WorkflowTemplate", name="library"))
BAD = as_a_file(workflow(shell("server", "true", daemon=True), name="server"))


@pytest.fixture
def folder(perdure):
    files = {"a/flow.yml": GOOD, "b/c/library.yaml": LIBRARY, "bad.json": BAD, "values.yaml": b"a: [", "notes.txt": BAD}
    for name, content in files.items():
        (path := perdure.folder / "argo" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return perdure.folder


def test_a_folder_is_converted_file_by_file_and_a_refusal_fails_the_command(perdure, folder):
    report = perdure.json("import", "argo", "argo", "--to", "out", status=1)
    assert [(each["file"], each["converted"], len(each["notes"])) for each in report] == [
        ("argo/a/flow.yml", True, 0),
        ("argo/b/c/library.yaml", True, 0),
        ("argo/bad.json", False, 1),
    ]
    assert sorted(path.name for path in (folder / "out").rglob("*.*")) == ["flow.yml", "library.yaml"]
    assert "2 Workflows, 1 Run" in perdure("validate", "out/a/flow.yml", "out/b/c/library.yaml").stderr
    assert "script: |-\n" in (folder / "out/b/c/library.yaml").read_text()


def test_a_template_that_is_not_given_is_asked_for(perdure, folder):
    done = perdure("import", "argo", "argo/a/flow.yml", status=1)
    assert (done.stdout, 'WorkflowTemplate "library" is not among the inputs' in done.stderr) == ("", True)


def test_it_never_writes_over_what_it_reads(perdure, folder):
    assert "would take the place of" in perdure("import", "argo", "argo", "--to", "argo", status=2).stderr
    assert (folder / "argo/a/flow.yml").read_bytes() == GOOD


def test_it_replaces_its_earlier_output_unless_that_was_edited(perdure, folder):
    (folder / "argo/bad.json").write_bytes(as_a_file(workflow(shell("server", "true"), name="server")))
    perdure("import", "argo", "argo", "--to", "out")
    edited = folder / "out/a/flow.yml"
    edited.write_text(mine := edited.read_text() + "# mine\n")
    (folder / "argo/b/c/library.yaml").write_bytes(LIBRARY.replace(b"echo b", b"echo new"))
    (folder / "argo/bad.json").write_bytes(BAD)
    told = perdure("import", "argo", "argo", "--to", "out", status=1).stderr
    assert (edited.read_text(), "echo new" in (folder / "out/b/c/library.yaml").read_text()) == (mine, True)
    assert ("out/a/flow.yml is kept" in told, "out/bad.json is left as it was" in told) == (True, True)


def test_the_folder_that_it_writes_can_be_validated_and_run(perdure, folder):
    setter = shell(
        "main", "echo a >it", outputs={"parameters": [{"name": "it", "globalName": "it", "valueFrom": {"path": "it"}}]}
    )
    handler = shell("handler", "echo {{workflow.outputs.parameters.it}}")
    (folder / "argo/bad.json").write_bytes(as_a_file(workflow(setter, handler, name="other", onExit="handler")))
    perdure("import", "argo", "argo", "--to", "out")
    assert perdure.json("validate", "out") == {"valid": True, "problems": []}
    perdure("run", "out", "--workflow", "flow")


def test_a_sensor_that_starts_a_workflow_gets_a_note(perdure, folder):
    triggers = [{"template": {"argoWorkflow": {"operation": "submit"}}}]
    (folder / "argo/bad.json").write_bytes(as_a_file(workflow(kind="Sensor", triggers=triggers)))
    told = perdure("import", "argo", "argo", "--to", "out").stderr
    assert ("bad.json:1: note: this Sensor" in told, "converted 2 of 2" in told) == (True, True)


def test_a_file_gives_the_same_however_it_is_saved_or_passed(perdure):
    text, expected = LIBRARY.decode(), perdure("import", "argo", "-", typed=LIBRARY.decode()).stdout
    for content in (codecs.BOM_UTF8 + LIBRARY, text.encode("utf-16"), text.replace("\n", "\r\n").encode()):
        (perdure.folder / "saved.yaml").write_bytes(content)
        assert perdure("import", "argo", "saved.yaml").stdout == expected != ""


@pytest.mark.parametrize(
    ("content", "status", "told"),
    [
        (None, 2, "cannot read"),
        (b"", 2, "there is no Workflow"),
        (b"apiVersion: argoproj.io/v1alpha1\nkind: Workflow\n{{- if .Values.a }}\n", 1, "helm template"),
    ],
)
def test_what_is_no_workflow_is_explained(perdure, content, status, told):
    if content is not None:
        (perdure.folder / "it.yaml").write_bytes(content)
    assert told in perdure("import", "argo", "it.yaml", status=status).stderr
