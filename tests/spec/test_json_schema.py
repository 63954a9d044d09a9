import json

import jsonschema
import pytest
import yaml

from perdure.spec.resources.json_schema import json_schema
from tests.docs.test_manual import MANIFESTS
from tests.support import ROOT
from tests.support.builders import flow, job, loop, resource

EDITOR = jsonschema.Draft7Validator(json_schema())


def test_the_published_schema_is_current_and_is_one():
    assert json.loads((ROOT / "perdure.schema.json").read_text()) == json_schema(), "run `make generate`"
    EDITOR.check_schema(json_schema())


def test_every_example_and_every_manifest_in_the_manual_passes():
    texts = [*MANIFESTS.values(), *(path.read_text() for path in (ROOT / "examples").rglob("*.yaml"))]
    documents = [each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader) if each]
    assert len(documents) > 50
    assert [error.message for each in documents for error in EDITOR.iter_errors(each)] == []


@pytest.mark.parametrize(
    "spec",
    [
        flow(job("a"), stepz=[]),
        flow(loop("a", loop("b", job("c", neds=[]), count=1), count=1)),
        flow(job("a", timeout="soon")),
        flow(job("a", retry={"maxAttempts": "three"})),
        {},
    ],
)
def test_a_mistake_does_not(spec):
    def written(spec):
        return json.loads(json.dumps(spec), object_hook=lambda node: {k: v for k, v in node.items() if v is not None})

    assert EDITOR.is_valid(resource("Workflow", "flow", written(flow(loop("a", job("b"), count=1)))))
    assert not EDITOR.is_valid(resource("Workflow", "flow", written(spec)))
