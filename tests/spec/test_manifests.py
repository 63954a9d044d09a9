"""Manifests as people save and type them."""

import codecs
import json

import pytest

from perdure.primitives import limits

CLEAN = """\
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: greet
spec:
  steps:
    - name: one
      timeout: 30s
      env: {PORT: "8080", DEBUG: "true"}
      run:
        script: |
          echo a
          echo b
    - name: two
      timeout: 30s
      env: {PORT: "8080", DEBUG: "true"}
      run: {command: [date]}
"""
SETTINGS = {"timeout": "30s", "env": {"PORT": "8080", "DEBUG": "true"}}
AS_JSON = {
    "apiVersion": "perdure.dev/v1alpha1",
    "kind": "Workflow",
    "metadata": {"name": "greet"},
    "spec": {
        "steps": [
            {"name": "one", **SETTINGS, "run": {"script": "echo a\necho b\n"}},
            {"name": "two", **SETTINGS, "run": {"command": ["date"]}},
        ]
    },
}
SHARED = '      timeout: 30s\n      env: {PORT: "8080", DEBUG: "true"}\n'
FROM_KUBECTL = {
    "metadata": {"name": "greet", "uid": "1", "generation": 2, "managedFields": [{"fieldsV1": {"f:spec": {".": {}}}}]},
    "status": {"observedGeneration": 2, "conditions": [{"type": "Ready", "status": "True"}]},
}
SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "byte order mark in a later document": b"# first\n---\n" + codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16 from PowerShell": CLEAN.encode("utf-16"),
    "separators": f"---\n{CLEAN}---\n",
    "no last newline": CLEAN.rstrip(),
    "comments": "# a comment\n" + CLEAN.replace("spec:", "spec:  # another\n  # and one more"),
    "merge keys": CLEAN.replace(SHARED, "      <<: &shared\n" + SHARED.replace("      ", "        "), 1).replace(
        "two\n" + SHARED, "two\n      <<: *shared\n"
    ),
    "json": json.dumps(AS_JSON),
    "json with tabs": json.dumps(AS_JSON, indent="\t"),
    "list": json.dumps({"apiVersion": "v1", "kind": "List", "items": [AS_JSON]}),
    "list of any kind": json.dumps({"apiVersion": "v1", "kind": "list", "items": [AS_JSON]}),
    "other resources": f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: x}}\ndata: {{on: 1}}\n---\n{CLEAN}",
    "kubectl get": json.dumps(AS_JSON | FROM_KUBECTL),
    "bare numbers and booleans": CLEAN.replace("30s", "30").replace('"', ""),
}


def with_step(text):
    return CLEAN.partition("    - name: one")[0] + f"    - name: one\n      {text}\n"


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
async def test_it_means_the_same_as_the_clean_file(load, content):
    clean, found = await load(CLEAN), await load(content)
    assert (found.findings, found.workflows) == ([], clean.workflows)
    assert list(found.workflows) == ["greet"]


@pytest.mark.parametrize(
    ("written", "meaning", "is_warned_of"),
    [
        ("on", True, True),
        ("no", False, True),
        ("y", True, True),
        ("'no'", "no", False),
        ("True", True, False),
        ("2024-01-02", "2024-01-02", False),
        ("12:30", "12:30", False),
        ("1.10", 1.1, True),
        ("0o755", 493, True),
        ("1e3", 1000, True),
        ("2.0", 2, False),
        ("1.2.3", "1.2.3", False),
        ("!!str 0755", "0755", False),
        ("null", None, True),
    ],
)
async def test_a_scalar_means_what_it_means_to_kubectl(load, written, meaning, is_warned_of):
    found = await load(with_step(f"value:\n        it: {written}"))
    assert found.workflows["greet"].steps[0].value.get("it") == meaning
    assert [(each.line, each.is_warning) for each in found.findings] == [(9, True)] * is_warned_of


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLEAN.replace("timeout", "timout", 1), 'flow.yaml:8: unknown field "timout". Did you mean "timeout"?'),
        (with_step("value: 1\n      value: 2"), 'flow.yaml:9: the key "value" is repeated from line 8.'),
        (CLEAN + CLEAN, "put a line with --- before it"),
        (
            CLEAN.replace("  name: greet", "\xa0\xa0name: greet\n  labels:\n    a: b\n  namespace: c"),
            "flow.yaml:4: a no-break",
        ),
        (CLEAN.replace("  name: greet", "\tname: greet"), "flow.yaml:4: a tab is used for indentation."),
        (with_step("value: {on: 1}"), 'flow.yaml:8: kubectl reads the key on as true. Quote it: "on".'),
        (with_step("value: [${{ params.x }}]"), "Quote an expression inside [ ] or { }"),
        (with_step("value: {{ params.x }}"), "Was this {{ }} meant as ${{ }}?"),
        (CLEAN.replace("v1alpha1", "v1"), "flow.yaml:1: apiVersion must be perdure.dev/v1alpha1."),
        (CLEAN.replace("kind: Workflow", "kind: workflow"), 'Did you mean "Workflow"?'),
        (CLEAN.replace("greet", "Greet"), 'flow.yaml:4: the name cannot be "Greet"'),
        (CLEAN.replace("spec:\n  steps", "steps"), 'unknown field "steps". Indent it under "spec".'),
        (f"{CLEAN}---\n{CLEAN}", 'flow.yaml:21: Workflow "greet" is also at flow.yaml:1.'),
        (CLEAN.replace("echo a", "echo é").encode("latin-1"), "Save it as UTF-8."),
        ("just words", "flow.yaml:1: this is not a Kubernetes resource."),
        ("#" * (limits.MANIFEST_BYTES + 1), "larger than the limit of 1 MiB"),
        (with_step("value: " + "[" * 70 + "]" * 70), "deeper than the limit of 64 levels"),
        ("[" * 5000, "deeper than the limit of 64 levels"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12)),
            "flow.yaml:7: anchors expand this past the limit of 1 MiB",
        ),
        (f"a: &a {{{'k' * 1000}: 1}}\nb: [{'*a, ' * 1100}]", "flow.yaml:2: anchors expand this past the limit"),
        (f"a: &a {'k' * 1000}\nb: [{'*a, ' * 600}]\n---\n" * 2, "flow.yaml:5: anchors expand this past the limit"),
        ("a: &a {<<: *a}", "anchors expand this past the limit"),
    ],
    ids=lambda each: str(each)[-40:],
)
async def test_a_fault_is_named_with_its_line(load, content, expected):
    found = await load(content)
    assert not found.are_valid
    assert expected in "\n".join(map(str, found.findings))


async def test_every_error_is_reported_in_one_pass(load):
    found = await load(
        with_step("timeout: soon\n      run: {scrip: date}")
        + "    - {name: two, needs: [oen], value: '${{ params.x }}'}\n"
        + "---\n{apiVersion: perdure.dev/v1alpha1, kind: Run, metadata: {name: r}, spec: {}}"
    )
    assert list(map(str, found.findings)) == [
        'flow.yaml:8: "timeout" is not a duration. Write it like 500ms, 90s, 1h30m or 2d, or as a number of seconds.',
        'flow.yaml:9: unknown field "scrip". Did you mean "script"?',
        'flow.yaml:10: ${{ params.x }}: there is no parameter "x".',
        'flow.yaml:10: step "two" needs "oen", which does not exist. Did you mean "one"?',
        'flow.yaml:12: a Run needs exactly one of "workflow", "workflowSpec" and "resume".',
    ]


async def test_a_run_is_checked_against_the_workflow_beside_it(load):
    found = await load(
        CLEAN.replace("spec:", "spec:\n  params: {count: {type: integer}}")
        + "---\napiVersion: perdure.dev/v1alpha1\nkind: Run\nmetadata: {name: r}\nspec:\n"
        + "  workflow: greet\n  params: {count: many}"
    )
    assert list(map(str, found.findings)) == ['flow.yaml:25: parameter "count" must be of type integer, but is "many".']


@pytest.mark.parametrize(
    "content",
    [
        with_step("env: {VERSION: 1.10}\n      run: {script: date}"),
        with_step("env: {COUNTRY: no}\n      run: {script: date}"),
        with_step("env: {COMMIT: 1234e5}\n      run: {script: date}"),
        with_step("http: {url: 'https://a.example', headers: {Version: 2.0}}"),
        with_step("http: {url: 'https://a.example', query: {version: [1.10]}}"),
        with_step("loop: {over: [3.9, 3.10], steps: [{name: a, value: 1}]}"),
        with_step("value: {zip: 01234}"),
        with_step("value: {mode: 0755}"),
        with_step("value: 1\n  params: {version: {default: 1.10}}"),
        with_step("value: 1\n  params: {countries: {type: array, default: [se, no]}}"),
    ],
)
async def test_a_scalar_that_kubectl_would_change_is_refused_where_it_may_be_text(load, content):
    found = await load(content)
    assert ([(each.is_warning, "Quote it" in each.message) for each in found.findings], found.workflows) == (
        [(False, True)],
        {},
    )


@pytest.mark.parametrize(
    "text", ["value: {env: {price: 19.90}}", "value: 1\n  params: {price: {default: 19.90, type: number}}"]
)
async def test_it_is_taken_where_a_number_is_what_is_wanted(load, text):
    assert (await load(with_step(text))).are_valid


async def test_the_data_of_a_secret_or_a_config_map_stays_text(load):
    found = await load("kind: Secret\nstringData: {pin: 0755, version: 1.10, country: no, empty: }")
    assert found.others[0]["stringData"] == {"pin": "0755", "version": "1.10", "country": "no", "empty": ""}


@pytest.mark.parametrize("is_escaped", [True, False])
async def test_text_in_a_json_file_is_what_json_says(load, is_escaped):
    text = "🚀 \x85 a \u2028 b \u2029 \x7f"
    spec = {"params": {"sent": {"default": {"🚀": text}}}, "steps": [{"name": "a", "value": 1}]}
    found = await load(json.dumps(AS_JSON | {"spec": spec}, ensure_ascii=is_escaped))
    assert (found.findings, found.workflows["greet"].params["sent"].default) == ([], {"🚀": text})


@pytest.mark.parametrize("metadata", [{"name": "\ud800"}, {"name": "greet", "labels": {"\udc00": "a"}}])
async def test_half_of_a_surrogate_pair_is_named(load, metadata):
    [finding] = (await load(json.dumps(AS_JSON | {"metadata": metadata}))).findings
    assert "flow.yaml:1: this value holds text that is not valid Unicode" in str(finding)


async def test_a_markdown_fence_is_named(load):
    assert "flow.yaml:1: this is a Markdown fence" in str((await load(f"```yaml\n{CLEAN}```\n")).findings[0])
