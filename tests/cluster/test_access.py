"""Who may do what, and the commands through a real kubeconfig."""

import json

from tests.support.builders import flow, resource, sh, value
from tests.support.cluster import SYSTEM, background_kubectl, kubectl, wait_for


def token_with(namespace, role):
    namespace.kubectl("create", "serviceaccount", role)
    account = f"--serviceaccount={namespace.name}:{role}"
    namespace.kubectl("create", "rolebinding", role, f"--clusterrole=perdure-{role}", account)
    return namespace.kubectl("create", "token", role).strip()


def test_rbac_decides_namespace_by_namespace(cluster, namespace, other_namespace):
    namespace.start(flow(value("a", 1))).ends()
    path = f"/api/v1/namespaces/{namespace.name}/runs/run"
    viewer, stranger = token_with(namespace, "view"), token_with(other_namespace, "edit")
    wait_for(lambda: cluster.api(path, token=viewer).is_success)
    assert [cluster.api(path, token=token).status_code for token in ("", "nonsense", stranger)] == [401, 401, 403]
    assert cluster.api(f"{path}/cancel", method="POST", token=viewer).status_code == 403
    uid = namespace.read("runs/run")["uid"]
    assert cluster.api(f"/api/v1/namespaces/{other_namespace.name}/runs/{uid}", token=stranger).status_code == 404


def test_only_a_token_for_perdure_that_is_bound_to_a_pod_makes_a_worker(cluster, namespace):
    tokens = [namespace.kubectl("create", "token", "default", *flags).strip() for flags in ([], ["--audience=perdure"])]
    with background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":8080") as port:
        for token in tokens:
            reply = cluster.http.post(
                f"http://127.0.0.1:{port}/worker/v1/register",
                headers={"Authorization": f"Bearer {token}"},
                json={"key": "k" * 32},
            )
            assert reply.status_code == 401


def test_the_operator_cannot_read_secrets(cluster):
    for verb in ("get", "list"):
        kubectl("auth", "can-i", verb, "secrets", "-A", f"--as=system:serviceaccount:{SYSTEM}:perdure", check=False)


def test_the_commands_reach_the_cluster_with_nothing_but_a_kubeconfig(namespace, perdure):
    nap = sh("nap", 'echo "napping $FOR"; sleep "$FOR"', env={"FOR": "${{ params.seconds }}"})
    spec = flow(nap, params={"seconds": {"type": "integer"}}, output="${{ params.seconds + 1 }}")
    namespace.apply(resource("Workflow", "nap", spec))
    here = ("-n", namespace.name)

    assert "must be of type integer" in perdure(*here, "submit", "nap", "-p", "seconds=x", status=2).stderr
    waited = perdure(*here, "submit", "nap", "-p", "seconds=0", "--wait")
    assert (json.loads(waited.stdout), "nap | napping 0" in waited.stderr) == (1, True)

    name = perdure(*here, "submit", "nap", "-p", "seconds=600").stdout.strip()
    following = perdure.start(*here, "logs", name, "nap", "-f")
    assert following.stdout.readline() == "napping 600\n"
    worker = perdure.json(*here, "workers")["items"][0]
    assert (worker["status"], worker["leases"]) == ("HEALTHY", [{"run": name, "task": "nap", "attempt": 1}])
    perdure(*here, "cancel", name)
    perdure.finish(following)
    assert [run["phase"] for run in perdure.json(*here, "runs")["items"]] == ["CANCELLED", "SUCCEEDED"]

    with background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":8080") as port:
        assert "CANCELLED" in perdure(*here, "status", name, "--server", f"http://127.0.0.1:{port}").stdout
