"""`{{= }}` and `when` give in CEL what they give in Argo."""

import pytest

from perdure.expressions.rendering import render
from perdure.primitives.values import as_text
from tests.support.argo import call, convert, said, shell, spec_of, steps, workflow

PARAMS = {
    "n": "7",
    "word": "main",
    "flag": "true",
    "none": "",
    "the-doc": '{"team": [{"name": "Ada", "age": 36}, {"name": "Bo", "age": 4, "pet": "cat"}], "a-b": {"c": 1.5}}',
}
VARIABLES = {"params": PARAMS, "run": dict.fromkeys(("startedAt", "scheduledAt"), "2030-01-31T09:05:00.123Z")}


def spelt_out(source):
    return source.replace("DOC", "workflow.parameters['the-doc']").replace("P.", "workflow.parameters.")


def with_a_variable(text):
    return workflow(shell("main", "true", container={"env": [{"name": "IT", "value": spelt_out(text)}]}), params=PARAMS)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("asInt(P.n) * 2 + 1", "15"),
        ("asInt(P.n) / 2", "3.5"),
        ("asFloat(P.n) - (1 - 2)", "8"),
        ("P.n + P.n", "77"),
        ("P.n == 7", "false"),
        ("P.word == 'main' ? 'prod' : 0", "prod"),
        ("not (P.word in ['dev', 'test']) and P.word matches '^m'", "true"),
        ("P.word[1:] + P.word[:-3] + P.word[:99]", "ainmmain"),
        ("P.word | upper() | replace('A', '-')", "M-IN"),
        ("toJson(map(filter(1..asInt(P.n), {# % 3 == 0}), {# * 2}))", "[6,12]"),
        ("toJson({b: P.word, 'a': [1, nil]})", '{"a":[1,null],"b":"main"}'),
        ("jsonpath(DOC, '$.team[0].name')", "Ada"),
        ("jsonpath(DOC, '$.a-b')", '{"c":1.5}'),
        ("jsonpath(DOC, '$.team[-1].age') + 1", "5"),
        ("jsonpath(DOC, '$.team[*].pet')", '["cat"]'),
        ("jsonpath(DOC, '$.team[?(@.age > 5 && @.name == \"Ada\")].name')", '["Ada"]'),
        ("len(jsonpath(DOC, '$.team[0:1]'))", "1"),
        ("'pet' in fromJSON(DOC).team[1]", "true"),
        ("sprig.default('other', P.none) + sprig.default('other', P.word)", "othermain"),
        ("sprig.trunc(2, P.word) + sprig.trunc(-1, P.word) + sprig.trunc(9, P.word)", "manmain"),
        ("sprig.trimSuffix('in', sprig.trimPrefix('x', P.word))", "ma"),
        ("sprig.join('+', sprig.splitList('a', sprig.b64dec(sprig.b64enc(P.word))))", "m+in"),
        ("sprig.max(sprig.add(P.n, 1, 2), sprig.div(P.n, 2))", "10"),
        ("sprig.date('2006-01-02 15:04', workflow.creationTimestamp)", "2030-01-31 09:05"),
        ("workflow.creationTimestamp + workflow.scheduledTime", "2030-01-31T09:05:00Z" * 2),
        (
            "sprig.date('02', sprig.dateModify('-24h', sprig.toDate('2006-01-02T15:04:05Z', workflow.scheduledTime)))",
            "30",
        ),
        ("sprig.cat(P.word, floor(3.5), ceil(asInt(P.n) / 2), lastIndexOf('aba', 'a'))", "main 3 4 2"),
        ("sprig.date('01-02', sprig.dateModify('-24h', sprig.toDate('2006-01-02', '2030-03-0' + '1')))", "02-28"),
        ("(date(workflow.creationTimestamp) - duration('24h')).Format('2006-01-02')", "2030-01-30"),
        ("date('2030-01-0' + P.n).Add(duration('48h')).Format('02')", "09"),
        ("sprig.regexReplaceAll('(a)i', P.word, '${1}$$')", "ma$n"),
        ("sprig.trunc(8, sprig.sha256sum('hi'))", "8f434346"),
        ("not (P.word contains 'a == b')", "true"),
    ],
)
async def test_an_expression(source, expected):
    [step] = (await spec_of(with_a_variable(f"{{{{= {source} }}}}")))["steps"]
    assert as_text((await render(step["env"], VARIABLES))["IT"]) == expected


async def test_a_label_or_an_account_that_a_parameter_sets_is_read_as_its_value():
    made, tag = with_a_variable("{{workflow.labels.branch}} {{workflow.serviceAccountName}}"), spelt_out("{{P.word}}")
    made["spec"] |= {"workflowMetadata": {"labels": {"branch": tag}}, "serviceAccountName": tag}
    [step] = (await spec_of(made))["steps"]
    assert (await render(step["env"], VARIABLES))["IT"] == "main main"


async def test_tags_that_are_not_argos_stay_text_and_so_does_perdures_own_syntax():
    [step] = (await spec_of(with_a_variable("{{ .Values.x }} ${{ P.n }} ${{ 1 }} {{workflow.creationTimestamp.Y}}")))[
        "steps"
    ]
    assert (await render(step["env"], VARIABLES))["IT"] == "{{ .Values.x }} $7 ${{ 1 }} 2030"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("{{P.word}} == main", True),
        ("'{{P.word}}' != \"main\"", False),
        ("v{{P.n}} == v7", True),
        ("{{P.n}} == 7.0", True),
        ("{{P.n}} < 10", True),
        ("'{{P.n}}' < '10'", False),
        ("'{{P.n}}' == 7", False),
        ("{{P.n}} % 2 == 1 && !({{P.n}} + 1 >= 9)", True),
        ("{{P.flag}}", True),
        ("{{P.flag}} == false || '{{P.none}}' != ''", False),
        ("{{P.flag}} == 'true'", False),
        ("'{{P.flag}}' == 'true'", True),
        ("{{P.n}} != '7'", True),
        ("{{P.word}} =~ ai", True),
        ("{{P.word}} !~ '^m'", False),
        ("{{P.word}} in (dev, main)", True),
        ("{{P.n}} in (6, 7)", True),
        ("{{P.word}} != 0", True),
        ("{{= jsonpath('[\"7\"]', '$[0]') }} == 7", True),
        ("{{= P.word == 'main' }}", True),
    ],
)
async def test_a_condition(condition, expected):
    made = workflow(steps("main", call("a", "a", when=spelt_out(condition))), shell("a", "true"), params=PARAMS)
    [step] = (await spec_of(made))["steps"]
    assert (await render({"if": step["if"]}, VARIABLES))["if"] is expected


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("{{= sprig.uuidv4() }}", 'the call of "sprig.uuidv4" has no translation'),
        ("{{= asInt(retries) + 1 }}", "Every attempt has the same Pod"),
        ("{{steps.a.startedAt}}", "write the time to an output parameter"),
        ("{{= date(P.word).Weekday() }}", 'the call of ".Weekday"'),
        ("{{= 1 + }}", "the syntax"),
        ("{{= jsonpath(DOC, '$..name') }}", 'the JSONPath "$..name"'),
        ("{{inputs.parameters.missing}}", '"inputs.parameters.missing" has no value here'),
        ("{{workflow.parameters.{{P.word}}}}", "a tag within its name"),
    ],
)
async def test_what_has_no_translation_is_named(text, told):
    result = await convert(with_a_variable(text))
    assert (result.manifests, told in said(result)) == (None, True)
