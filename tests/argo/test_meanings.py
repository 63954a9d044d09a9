"""Where Argo means something else than Perdure, the converted workflow does what Argo would have done."""

import json

import pytest

from tests.support.argo import call, dag, from_files, script, shell, steps, template, workflow
from tests.support.builders import resource

SAY = shell("say", 'printf "%s\\n" "{{inputs.parameters.it}}" >>said', "it")
GIVE = shell("give", 'printf "%s\\n" "{{inputs.parameters.it}}"', "it")
EXIT = shell("exit", "exit {{inputs.parameters.it}}", "it")


def say(name, text=None, **fields):
    return call(name, "say", {"it": name if text is None else text}, **fields)


def give(name, text, **fields):
    return call(name, "give", {"it": text}, **fields)


def exits(name, code=1, **fields):
    return call(name, "exit", {"it": code}, **fields)


def flow(*templates, **fields):
    return workflow(*templates, SAY, GIVE, EXIT, **fields)


class TestSkips:
    def test_a_false_when_skips_only_its_step_and_bare_words_are_text(self, run):
        side = "{{steps.flip.outputs.result}}"
        branches = [say("heads", when=f"{side} == heads"), say("tails", when=f"{side} == tails")]
        done = run(flow(steps("main", give("flip", "heads"), branches, say("after"))))
        assert (done.said, done.skipped) == (["heads", "after"], {"tails"})

    def test_spaces_around_a_word_mean_nothing_in_a_group_either(self, run):
        inner = steps("inner", say("three", when="{{inputs.parameters.n}} == 3"), inputs=["n"])
        main = steps("main", give("count", " 3"), call("group", "inner", {"n": "{{steps.count.outputs.result}}"}))
        assert run(flow(main, inner)).said == ["three"]

    def test_a_result_that_has_its_own_quotes_is_the_text_within_them(self, run):
        side = "{{steps.flip.outputs.result}}"
        branches = [
            say("known", when=f"{side} == heads"),
            say("other", when=f"{side} != {{{{workflow.parameters.it}}}}"),
        ]
        assert run(flow(steps("main", give("flip", '"heads"'), branches), params={"it": "heads"})).said == ["known"]

    def test_a_task_runs_after_one_that_is_skipped_but_not_after_one_that_is_omitted(self, run):
        tasks = [
            say("skipped", when="false"),
            say("follows", depends="skipped"),
            say("omitted", depends="skipped.Succeeded"),
            say("spreads", depends="omitted"),
            say("notices", depends="spreads.Omitted && follows"),
            say("mistakes", depends="spreads.Skipped"),
        ]
        done = run(flow(dag("main", *tasks)))
        assert (done.said, done.skipped) == (
            ["follows", "notices"],
            {"skipped", "omitted", "spreads", "mistakes", "verdict"},
        )

    def test_the_output_of_a_skipped_step_is_the_producers_default_then_the_consumers_then_a_fallback(self, run):
        plain = shell("make", "true", outputs=from_files(it="it"))
        plain["outputs"]["parameters"].append({"name": "safe", "valueFrom": {"path": "it", "default": "producer's"}})
        lenient = SAY | {"name": "lenient", "inputs": {"parameters": [{"name": "it", "default": "consumer's"}]}}
        read = "steps.make.outputs.parameters"
        main = steps(
            "main",
            call("make", "make", when="false"),
            call("first", "lenient", {"it": f"{{{{{read}.safe}}}}"}),
            call("second", "lenient", {"it": f"{{{{{read}.it}}}}"}),
            say("third", f"{{{{= {read}.it ?? 'fallback'}}}}"),
            say("fourth", f"{{{{{read}.it}}}}"),
        )
        done = run(flow(main, plain, lenient), status=1)
        assert (done.said, 'task "fourth" failed' in done.error) == (["producer's", "consumer's", "fallback"], True)

    def test_a_parameter_called_command_does_not_spread_a_skip(self, run):
        inner = steps("inner", say("told", "{{inputs.parameters.command}}"), inputs=["command"])
        last = call("last", "inner", {"command": "{{steps.first.status}}"})
        assert run(flow(steps("main", say("first", when="false"), say("next"), last), inner)).said == [
            "next",
            "Skipped",
        ]

    def test_the_result_of_a_skipped_step_is_never_the_word_null(self, run):
        main = steps("main", give("make", "it", when="false"), say("use", "is {{steps.make.outputs.result}}"))
        assert run(flow(main), status=1).said == []


class TestFailures:
    @pytest.mark.parametrize(("other", "status"), [("bad.Failed || good", 0), ("bad && good", 1)])
    def test_a_dag_has_the_result_of_its_last_tasks(self, run, other, status):
        tasks = [exits("bad"), exits("good", 0), say("handler", depends="bad.Failed"), say("other", depends=other)]
        assert sorted(run(flow(dag("main", *tasks)), status=status).said) == ["handler", "other"][: 2 - status]

    @pytest.mark.parametrize(("depends", "status"), [("bad", 0), ("bad.Succeeded", 1)])
    def test_a_tolerated_failure_counts_if_no_task_runs_after_it(self, run, depends, status):
        run(flow(dag("main", exits("bad", continueOn={"failed": True}), say("last", depends=depends))), status=status)

    @pytest.mark.parametrize(("first", "culprits"), [(1, ["a"]), (0, ["b", "c"])])
    def test_the_error_of_a_dag_names_the_tasks_that_failed(self, run, first, culprits):
        choices = exits("b", depends="a"), exits("c", "{{item}}", depends="a", withItems=[1])
        done = run(flow(dag("main", exits("a", first), *choices, say("d", depends="b || c"))), status=1)
        assert [name for name in "abcd" if f'task "{name}" failed: ' in done.error] == culprits

    def test_a_shell_reads_the_failures_as_json_unless_they_are_in_single_quotes(self, run):
        code = "printf '%s\\n' @ \"@\" '@' >>said".replace("@", "{{workflow.failures}}")
        handlers = steps("handler", call("a", "inner")), steps("inner", call("a", "tell")), shell("tell", code)
        done = run(workflow(shell("main", "false"), *handlers, onExit="handler"), status=1)
        bare, double, single = map(json.loads, done.said)
        assert (bare[0]["phase"], double, json.loads(single)) == ("Failed", bare, bare)

    def test_without_fail_fast_every_branch_runs(self, run):
        waits = shell("waits", "until [ -e failed ]; do sleep 0.05; done; sleep 0.5")
        tasks = [call("bad", "fails"), say("never", depends="bad"), call("slow", "waits"), say("late", depends="slow")]
        main = dag("main", *tasks, failFast=False)
        assert run(flow(main, waits, shell("fails", "touch failed; false")), status=1).said == ["late"]

    def test_a_step_that_may_fail_has_a_status_and_an_exit_code(self, run):
        told = say("told", "{{steps.bad.status}} {{steps.bad.exitCode}}", when="{{steps.bad.status}} != Succeeded")
        assert run(flow(steps("main", exits("bad", 7, continueOn={"failed": True}), told))).said == ["Failed 7"]

    @pytest.mark.parametrize(
        ("strategy", "attempts"),
        [
            (None, 1),
            ({"limit": "2"}, 3),
            ({}, 6),
            ({"limit": 2, "retryPolicy": "OnError"}, 1),
            ({"limit": 9, "expression": "asInt(lastRetry.exitCode) < 3"}, 3),
            ({"limit": 2, "expression": "lastRetry.status == 'Error'"}, 1),
        ],
    )
    def test_retries_are_as_many_as_argo_makes(self, run, strategy, attempts):
        code = "echo {{retries}} >>said; exit $((($(wc -l <said)) % 6))"
        done = run(workflow(shell("main", code, retryStrategy=strategy)), status=int(attempts < 6))
        assert done.said == [str(number) for number in range(attempts)]

    @pytest.mark.parametrize(
        ("backoff", "pauses"),
        [(None, [0, 0]), ({"duration": "100ms"}, [0.1, 0.1]), ({"duration": "100ms", "factor": 3}, [0.1, 0.3])],
    )
    def test_the_pauses_between_retries(self, run, perdure, backoff, pauses):
        run(workflow(shell("main", "false", retryStrategy={"limit": 2, "backoff": backoff})), status=1)
        scheduled = perdure.journal("flow", "--local").all("TASK_RETRY_SCHEDULED")
        assert [event["data"]["delay"] for event in scheduled] == pytest.approx(pauses)

    def test_a_lost_pod_is_retried_only_by_a_policy_that_says_so(self, perdure, run):
        def verdict(strategy):
            run(
                workflow(shell("main", "true", retryStrategy=strategy)), flags=("--name", str(strategy is None).lower())
            )
            fault = {"type": "worker-kill", "at": "before-report"}
            scenario = perdure.write(
                resource("Scenario", "lost", {"workflow": "flow", "faults": [fault]}), name="s.yaml"
            )
            return perdure.json("chaos", "flow.yaml", scenario, status=int(strategy is None))[0]["phase"]

        assert [verdict(None), verdict({"limit": 1, "retryPolicy": "Always"})] == ["FAILED", "PASSED"]

    @pytest.mark.parametrize(("code", "status", "told"), [("true", 0, "Succeeded"), ("sleep 60", 1, "Failed")])
    def test_the_exit_handler_sees_the_status_and_outlasts_the_deadline(self, run, code, status, told):
        handler = steps(
            "handler", say("told", "{{workflow.status}}"), say("cry", when="{{workflow.status}} != Succeeded")
        )
        made = flow(shell("main", code), handler, onExit="handler", activeDeadlineSeconds=2 if status else 600)
        assert run(made, status=status).said == [told, *["cry"] * status]

    def test_the_hook_of_a_step_runs_after_its_failure_and_before_the_next_step(self, run):
        def hook(name):
            return {
                "exit": {
                    "template": "say",
                    "arguments": {"parameters": [{"name": "it", "value": f"{{{{steps.{name}.status}}}}"}]},
                }
            }

        main = steps(
            "main",
            say("one", hooks=hook("one")),
            say("no", when="false", hooks=hook("no")),
            exits("two", hooks=hook("two")),
            say("never"),
        )
        assert run(flow(main), status=1).said == ["one", "Succeeded", "Failed"]


class TestValues:
    def test_parameters_and_results_are_text_less_one_newline(self, run):
        echo = script("echo", "print(repr('{{inputs.parameters.it}}'), file=open('said', 'a'))", "it")
        shown = [call(f"show-{n}", "echo", {"it": f"{{{{steps.give-{n}.outputs.result}}}}"}) for n in range(4)]
        given = [
            give(f"give-{n}", it) for n, it in enumerate(["{{workflow.parameters.n}}", '{"a":  1.0}', "x\n", True])
        ]
        done = run(flow(steps("main", given, *shown), echo, params={"n": 7}))
        assert done.said == ["'7'", """'{"a":  1.0}'""", r"'x\n'", "'true'"]

    def test_a_script_is_a_file_for_its_command_so_a_shell_goes_on_after_a_failure(self, run):
        source = '#!/usr/bin/env python\nfalse\ntest -f "$0" && echo went on >>said'
        assert run(workflow(script("main", source, command=["sh"]))).said == ["went on"]

    def test_nested_and_shared_templates_see_the_workflows_parameters(self, run):
        inner = steps(
            "inner", say("deep", "{{workflow.parameters.it}} {{inputs.parameters.it}} {{workflow.name}}"), inputs=["it"]
        )
        library = workflow(
            steps("outer", call("a", "inner", {"it": "own"})), inner, SAY, kind="WorkflowTemplate", name="library"
        )
        main = steps("main", call("use", {"name": "library", "template": "outer"}))
        assert run(library, workflow(main, params={"it": "default"}), flags=("-p", "it=given")).said == [
            "given own flow"
        ]

    def test_a_recursive_template_is_still_within_its_workflow(self, run):
        again = call("again", "count", {"n": "{{=asInt(inputs.parameters.n) - 1}}"}, when="{{inputs.parameters.n}} > 1")
        count = steps(
            "count",
            say("say", "{{inputs.parameters.n}} {{workflow.name}} {{workflow.parameters.w}}"),
            again,
            inputs=["n"],
        )
        assert run(flow(count, params={"n": 4, "w": "up"})).said == [f"{n} flow up" for n in (4, 3, 2, 1)]

    def test_a_global_output_is_that_of_the_last_step_that_set_it(self, run):
        setter = shell("set", "echo {{inputs.parameters.it}} >it", "it", outputs=from_files(it="it"))
        setter["outputs"]["parameters"][0]["globalName"] = "shared"
        read = steps("read", say("say", "{{workflow.outputs.parameters.shared}}"))
        nested = steps("nested", call("inner", "set", {"it": "second"}))
        main = steps(
            "main",
            call("a", "set", {"it": "first"}),
            call("b", "read"),
            call("c", "nested"),
            call("d", "set", {"it": "no"}, when="false"),
        )
        assert run(flow(main, setter, read, nested, onExit="read")).said == ["first", "second"]

    def test_an_exit_handler_runs_although_a_global_output_was_never_set(self, run):
        setter = shell("set", "false", outputs=from_files(it="it"))
        setter["outputs"]["parameters"][0]["globalName"] = "shared"
        read = say("read", "{{workflow.outputs.parameters.shared}}", when="{{workflow.status}} == Succeeded")
        handlers = steps("handler", call("a", "inner")), steps("inner", read, say("cry"))
        assert run(flow(steps("main", call("a", "set")), setter, *handlers, onExit="handler"), status=1).said == ["cry"]

    def test_artifacts_pass_through_groups_whole_or_in_part_and_raw_text_is_a_file(self, run):
        make = shell(
            "make",
            "mkdir d; cat raw >d/a",
            inputs={"artifacts": [{"name": "r", "path": "raw", "raw": {"data": "{{workflow.name}}\n"}}]},
        )
        make["outputs"] = {"artifacts": [{"name": "d", "path": "d"}]}
        show = shell("show", "cat in >>said", inputs={"artifacts": [{"name": "f", "path": "in"}]})
        group = steps(
            "group",
            call("m", "make"),
            outputs={"artifacts": [{"name": "d", "from": "{{steps.m.outputs.artifacts.d}}"}]},
        )
        part = {"artifacts": [{"name": "f", "from": "{{steps.g.outputs.artifacts.d}}", "subPath": "a"}]}
        assert run(
            workflow(steps("main", call("g", "group"), call("s", "show", arguments=part)), group, make, show)
        ).said == ["flow"]

    def test_a_parameter_comes_from_a_config_map(self, run):
        settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1.0 $x"}}
        source = {"name": "it", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}
        assert run(settings, workflow(SAY, arguments={"parameters": [source]})).said == ["1.0 $x"]

    def test_a_suspended_step_waits_for_a_signal_of_its_own_in_each_call(self, perdure, run):
        asks = template(
            "asks",
            suspend={"duration": "0.1s"},
            outputs={"parameters": [{"name": "a", "valueFrom": {"supplied": {}, "default": "no"}}]},
        )
        group = steps("group", call("ask", "asks"), say("say", "{{steps.ask.outputs.parameters.a}}"))
        assert run(flow(steps("main", call("each", "group", withItems=[1, 2])), group, asks)).said == ["no", "no"]
        signals = {event["data"]["signal"] for event in perdure.journal("flow", "--local").all("TASK_WAITING")}
        assert signals == {"group-0-ask", "group-1-ask"}


class TestLoops:
    def test_all_items_run_at_once(self, run):
        meets = shell(
            "meet", "echo here >>said; until [ $(wc -l <said) = 3 ]; do sleep 0.05; done", activeDeadlineSeconds=60
        )
        main = steps("main", call("each", "meet", withParam="{{workflow.parameters.items}}"))
        assert run(workflow(main, meets, params={"items": "[1, 2, 3]"})).said == ["here"] * 3

    def test_every_item_runs_although_one_has_failed(self, run):
        work = shell("work", "echo {{inputs.parameters.n}} >>said; exit {{inputs.parameters.n}}", "n")
        main = steps("main", call("each", "work", {"n": "{{item}}"}, withItems=[1, 0, 0]), say("never"), parallelism=1)
        assert run(flow(main, work), status=1).said == ["1", "0", "0"]

    def test_the_aggregate_is_json_text_of_the_items_that_succeeded(self, run):
        code = 'n={{inputs.parameters.n}}; echo $n >n; echo "[$n]" >list; echo "{\\"n\\": $n}"; [ $n != 2 ]'
        work = shell("work", code, "n", outputs=from_files(n="n", list="list"))
        each = call(
            "each", "work", {"n": "{{item}}"}, withItems=[1, 2, 3, 4], when="{{item}} != 3", continueOn={"failed": True}
        )
        shown = [
            say(f"s{n}", f"{{{{steps.each.outputs.{it}}}}}")
            for n, it in enumerate(["result", "parameters.n", "parameters.list", "parameters"])
        ]
        assert [*map(json.loads, run(flow(steps("main", each, *shown), work)).said)] == [
            [{"n": 1}, {"n": 4}],
            ["1", "4"],
            [[1], [4]],
            [{"n": "1", "list": "[1]"}, {"n": "4", "list": "[4]"}],
        ]

    def test_an_item_is_pasted_into_a_condition_whatever_its_type(self, run):
        items = [{"id": "a", "on": "true", "n": "1"}, {"id": "b", "on": True, "n": 1}, {"id": "c", "on": True, "n": 2}]
        each = say("each", "{{item.id}}", withItems=items, when="{{item.on}} == true && {{item.n}} == 1")
        assert sorted(run(flow(steps("main", each))).said) == ["a", "b"]

    @pytest.mark.parametrize("items", [{"withItems": [{"z": 1, "a": "b"}]}, {"withParam": '[{"z": 1, "a": "b"}]'}])
    def test_an_item_that_is_a_map_has_its_keys_sorted(self, run, items):
        assert run(flow(steps("main", say("each", "{{item}}", **items)))).said == ['{"a":"b","z":1}']

    def test_a_loop_whose_items_are_all_skipped_has_succeeded(self, run):
        each = say("each", withItems=[1], when="false")
        tasks = [each, say("follows", depends="each.Succeeded"), say("mistakes", depends="each.Skipped")]
        assert run(flow(dag("main", *tasks))).said == ["follows"]

    def test_a_task_can_depend_on_how_the_items_went(self, run):
        results = ("AnySucceeded", "AllFailed", "Failed", "Succeeded")
        tasks = [exits("each", "{{item}}", withItems=[0, 1]), *(say(it, depends=f"each.{it}") for it in results)]
        assert sorted(run(flow(dag("main", *tasks)), status=1).said) == ["AnySucceeded", "Failed"]

    @pytest.mark.parametrize(
        ("sequence", "items"),
        [
            ({"count": "3"}, ["0", "1", "2"]),
            ({"start": "9", "end": "11", "format": "n%02X"}, ["n09", "n0A", "n0B"]),
            ({"start": "{{workflow.parameters.n}}", "end": "8", "format": "%03d"}, ["010", "009", "008"]),
            ({"start": "1", "count": "{{=asInt(workflow.parameters.n) - 8}}"}, ["1", "2"]),
        ],
    )
    def test_a_sequence_is_of_texts_and_includes_its_end(self, run, sequence, items):
        main = steps("main", say("each", "{{item}}", withSequence=sequence), parallelism=1)
        assert run(flow(main, params={"n": 10})).said == items
