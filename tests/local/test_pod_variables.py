"""On a laptop, a variable shows what its Pod would have had."""

import os

from tests.support.builders import flow, sh


async def test_a_step_sees_the_fields_and_the_resources_that_it_asks_for(laptop):
    paths = ("metadata.namespace", "metadata.labels['team']", "spec.serviceAccountName", "status.podIP")
    amounts = (("requests.cpu", "1m"), ("requests.cpu", 1), ("limits.cpu", 1), ("requests.memory", "1Mi"))
    sources = [{"fieldRef": {"fieldPath": path}} for path in paths]
    sources += [{"resourceFieldRef": {"resource": name, "divisor": divisor}} for name, divisor in amounts]
    env = {f"V{number}": source for number, source in enumerate(sources)}
    resources = {"requests": {"cpu": "700m"}, "limits": {"memory": "${{ 1 + 1 }}Gi"}}
    pod = {"labels": {"team": "${{ 'b' + 'i' }}"}, "resources": resources}
    step = sh("a", f"echo ${' $'.join(env)} >$PERDURE_OUTPUT", env=env, pod=pod)
    run = await laptop.run(flow(step, output="${{ steps.a.output }}"))
    assert run.output == f"default bi default 127.0.0.1 700 1 {os.cpu_count()} 2048"
