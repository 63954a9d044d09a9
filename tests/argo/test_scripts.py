"""A value that Argo pastes into a script reaches the converted script as that text."""

import json
import os
import subprocess

import pytest

from tests.support.argo import PYTHON, call, convert, resources_in, said, script, shell, spec_of, steps, workflow

TAG = "{{workflow.parameters.it}}"
HOSTILE = ['it\'s "quoted"', "two  spaces *", "$(touch pwned) `touch pwned` $HOME", "a\nb\\n\\", "%s {0} é '''"]

IN_A_SHELL = {
    "printf %s @": "@",
    'printf %s "<@>"': "<@>",
    "printf %s '<@>'": "<@>",
    "printf %s '@'": "@",
    "printf %s '@@'": "@@",
    'printf %s "é@x@_"': "é@x@_",
    "printf %s a@b": "a@b",
    'x=@; printf %s "$x"': "@",
    'export x=@; printf %s "$x"': "@",
    "printf %s \"$(printf %s '@.' @.)\"": "@.@.",
    'printf %s "`printf %s @.`"': "@.",
    'printf %s "${none:-@}"': "@",
    "printf %s ${none:-@}": "@",
    "cat <<END\n<@> $((1 + 1))\nEND": "<@> 2\n",
    "cat <<'END'\n<@> $HOME `a` \\n \\\n$@\nEND": "<@> $HOME `a` \\n \\\n$@\n",
    'cat <<-"END" | cat\n\t"@" $x\n\tEND': '"@" $x\n',
    "cat <<END\n\\$a '@'\nEND": "$a '@'\n",
    "cat <<'END'\n  \\c $a @\n\\\\\nEND": "  \\c $a @\n\\\\\n",
    "printf %s \\\n@": "@",
    "# it's @\nprintf ok": "ok",
    "if [ @ = '@' ]; then printf same; fi": "same",
    "case @ in @) printf same;; esac": "same",
    """sh -c 'printf %s "<@>" @'""": "<@>@",
    """/bin/sh -ec "printf %s '@'" name""": "@",
    "trap 'printf %s @' EXIT": "@",
    "sh <<END\nprintf %s '@'\nEND": "@",
    f"""{PYTHON} -c "print('@', end='')\"""": "@",
    f"{PYTHON} - <<END\nprint('@', '@', end='')\nEND": "@ @",
    f"{PYTHON} -u <<-'END' | cat\n\tx = '$x'\n\tprint(x, '@', end='')\n\tEND": "$x @",
    'show() { printf %s "$1"; }; show @': "@",
}
IN_BASH = {"printf %s $'\\t@\\t'": "\t@\t", "[[ @ == @ ]] && printf same": "same", "cat <<<@": "@\n"}
IN_PYTHON = {
    "print('@', end='')": "@",
    'print("<@>" "@", end="")': "<@>@",
    "print(r'''\\d'@'\\d''', end='')": "\\d'@'\\d",
    'print("""{"a": "@"} """, end="")': '{"a": "@"} ',
    "print(f'{1 + 1}@', end='')": "2@",
    "print('%d@' % 1, '{}@'.format(2), end='')": "1@ 2@",
    "print(b'<@>'.decode(), end='')": "<@>",
    "print('a@'[0], end='')  # @": "a",
    '"""Doc."""\nfrom __future__ import annotations\nos = environ = 1\nprint("@", end="")': "@",
}


async def output_of(command, source, value, tmp_path, default="plain"):
    made = workflow(script("main", source.replace("@", TAG), command=[command]), params={"it": default})
    [step] = (await spec_of(made))["steps"]
    (tmp_path / "script").write_text(step["run"]["script"])
    env = os.environ | dict.fromkeys(step.get("env", ()), value)
    done = subprocess.run([command, "script"], env=env, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stderr, (tmp_path / "pwned").exists()) == ("", False), step["run"]["script"]
    return done.stdout


@pytest.mark.parametrize(
    ("command", "source", "expected"),
    [
        (command, *case)
        for command, cases in (("sh", IN_A_SHELL), ("bash", IN_A_SHELL | IN_BASH), (PYTHON, IN_PYTHON))
        for case in cases.items()
    ],
)
async def test_data_stays_text(command, source, expected, tmp_path):
    for value in HOSTILE:
        assert await output_of(command, source, value, tmp_path) == expected.replace("@", value)


@pytest.mark.parametrize(
    ("command", "source", "value", "expected"),
    [
        ("sh", "echo $((@ * 2))", "4", "8"),
        ("bash", "for ((n = 0; n < @; n++)); do echo @; done", "1", "1"),
        ("bash", "echo {1..@}", "3", "1 2 3"),
        ("bash", "[[ abc =~ @ ]] && echo yes", "^a.c$", "yes"),
        ("sh", "for each in @; do echo $each; done", "a b", "a\nb"),
        ("sh", "expr @", "-1 + 3", "2"),
        ("sh", "expr 1 @", "", "1"),
        ("sh", "count() { echo $#; }; count @", "numpy pandas", "2"),
        ("sh", "printf '<%s>\\n' @", "api web", "<api>\n<web>"),
        ("sh", "exec @", "echo one", "one"),
        ("sh", "touch a.log; ls ./@", "*.log", "./a.log"),
        ("sh", "case v1 in @) echo yes;; esac", "v*", "yes"),
        ("sh", "@ two", "echo one", "one two"),
        ("sh", "cd /; @ | tr a b", "echo 'a  a'; pwd", "b  b\n/"),
        (PYTHON, "print(@ * 2)", "[1.5]", "[1.5, 1.5]"),
        (PYTHON, "print([0, @])", "1, 2", "[0, 1, 2]"),
        (PYTHON, "print(@)", "1, 2", "1 2"),
        (PYTHON, "print('@' % 1)", "<%d>", "<1>"),
        (PYTHON, "x = 2\nprint(@)", "x + 1", "3"),
        (PYTHON, "@\nprint(x)", "x = 1", "1"),
    ],
)
async def test_numbers_lists_and_code_keep_their_meaning(command, source, value, expected, tmp_path):
    assert await output_of(command, source, value, tmp_path, default=value) == expected + "\n"


@pytest.mark.parametrize(
    ("command", "source", "default", "told"),
    [
        ("sh", 'sudo sh -c "echo @"', "a", "as code"),
        ("sh", "sh <<END\necho $HOME @\nEND", "a", "as code"),
        ("sh", "cat <<END | sh\necho @\nEND", "a", "as code"),
        ("sh", "ls @", None, "as one word"),
        ("sh", "echo @", "a >b", "expands nothing"),
        ("sh", 'echo "@"', '\\"a\\"', "expands nothing"),
        (PYTHON, "print('@')", "a\\nb", "escapes nothing"),
    ],
)
async def test_a_value_that_is_not_plainly_data_gets_a_note(command, source, default, told):
    made = workflow(script("main", source.replace("@", TAG), command=[command]), params={"it": default})
    assert told in said(await convert(made))


def test_options_that_an_expression_or_an_item_gives_are_as_many_words_as_in_argo(run):
    flags = "{{= workflow.parameters.it == 'x' ? '' : '--dry' }} {{= workflow.parameters.it == 'x' ? '-n 1' : '' }}"
    count = shell("count", f"count() {{ echo $# >>said; }}; count {flags} {{{{inputs.parameters.more}}}}", "more")
    each = call("a", "count", {"more": "{{item.more}}"}, withItems=[{"more": ""}, {"more": "a b"}])
    assert sorted(run(workflow(steps("main", each), count, params={"it": "x"})).said) == ["2", "4"]


async def test_a_variable_of_env_from_is_read_where_kubernetes_would_have_put_it():
    main = shell("main", "echo $(TOKEN) $(date)", container={"envFrom": [{"secretRef": {"name": "s"}}]})
    [step] = (await spec_of(workflow(main)))["steps"]
    assert (step["run"]["script"], step.get("env")) == ('echo "$TOKEN" $(date)', None)


async def test_a_variable_is_named_after_its_tag_and_an_expression_after_its_function_too():
    made = workflow(shell("main", f"echo {{{{= upper(workflow.parameters.it) }}}} {TAG}"), params={"it": "a"})
    assert (await spec_of(made))["steps"][0]["run"]["script"] == 'echo "$ARG_UPPER_IT" "$ARG_IT"'


async def test_code_is_evaluated_openly_and_with_a_note():
    result = await convert(workflow(shell("main", TAG), params={"it": "true"}))
    assert resources_in(result)[0]["spec"]["steps"][0]["run"]["script"] == 'eval "$ARG_IT"'
    assert "is code, which the script now evaluates" in said(result)


async def test_code_that_the_caller_writes_out_becomes_the_script_and_its_tags_stay_data():
    main = steps("main", call("a", "runs", {"code": f"echo '{TAG}'"}))
    [step] = (await spec_of(workflow(main, shell("runs", "{{inputs.parameters.code}}", "code"), params={"it": "x"})))[
        "steps"
    ]
    assert (step["run"]["script"], step["env"]) == ('echo "$ARG_IT"', {"ARG_IT": "${{ params.it }}"})


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("sh", "@=1"),
        ("sh", "echo ${@}"),
        ("sh", 'echo "$URL_@"'),
        ("sh", "echo \"${x:-'@'}\""),
        ("sh", "cat <<END\n`ls @`\nEND"),
        ("sh", "if ((( @"),
        (PYTHON, "x.@()"),
        (PYTHON, "@ = 1"),
        (PYTHON, "f'{1 + 2 * @}'"),
        ("node", "'@'"),
    ],
)
async def test_a_tag_that_no_variable_can_stand_for_is_refused(command, source):
    result = await convert(workflow(script("main", source.replace("@", TAG), command=[command]), params={"it": "a"}))
    assert (result.manifests, "in env" in said(result)) == (None, True)


def test_a_value_arrives_whole_through_the_engine_in_scripts_arguments_and_variables(run):
    record = (
        "import json, os, sys; print(json.dumps([sys.argv[1], os.environ['IT'], '"
        + TAG
        + "']), file=open('said', 'a'))"
    )
    fields = {"command": [PYTHON, "-c", record], "args": ["$(IT)$$"], "env": [{"name": "IT", "value": TAG}]}
    value = " ".join([*HOSTILE, "${{ 1 }}"])
    done = run(workflow(shell("main", "", container=fields), params={"it": "x"}), flags=("-p", f"it={value}"))
    assert [*map(json.loads, done.said)] == [[value + "$", value, value]]
