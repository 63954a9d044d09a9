import pytest

from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import flow, job, loop, uses, value

ANY = "${{ params.any }}"


@pytest.mark.parametrize(
    ("spec", "told"),
    [
        (flow(job("a", timeout="${{ params.nay }}")), 'Did you mean "any"?'),
        (flow(job("a", retry={"maxAttempts": "3"})), "Remove the quotes"),
        (flow(loop("a", job("b"), count=1, parallelism="${{ item }}")), '"item" is known only in'),
        (flow(job("a"), timeout="${{ steps.a.output }}"), "params"),
        (flow(job("a", retry={"if": "${{ error.code == 1 }}"})), 'an error has no field "code"'),
        (flow(job("a", retry={"if": "${{ error.reason == 'timeout' }}"})), 'this reason is never "timeout"'),
        (flow(job("a", retry={"if": "error.exitCode == 1"})), "${{"),
        (flow(uses("a", "used", retry={"if": "${{ error.exitCode == 1 }}"})), 'a group has only "message"'),
        (flow(job("a", retry={"factor": ANY})), 'not evaluated in "factor"'),
        (flow(job("a", cache={"ttl": ANY})), 'not evaluated in "ttl"'),
        (flow(loop("a", job("b"), count=1, maxFailures=ANY)), 'not evaluated in "maxFailures"'),
        (flow(value("a", "${{ error.message }}")), '"error" is known only in "retry.if"'),
        (flow(job("a", pod={"serviceAccountName": ANY})), "serviceAccountName"),
        (flow(job("a", pod={"envFrom": [{"secretRef": {"name": ANY}}]})), 'never evaluated in "pod.envFrom"'),
        (flow(job("a", pod={"volumes": [{"name": "v", "secret": {"secretName": ANY}}]})), "never evaluated"),
        (flow(job("a", pod={"labels": {ANY: "x"}})), "never evaluated in a key"),
    ],
)
async def test_a_mistake_with_an_expression_in_a_setting_is_named(spec, told):
    checked = await validate_workflow(spec | {"params": {"any": {}}})
    assert told in str(checked.problems)
