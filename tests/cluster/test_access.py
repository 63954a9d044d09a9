"""Who may do what, and the commands through a real kubeconfig."""

import json
import secrets

from tests.support.builders import flow, job, resource, sh, wait
from tests.support.cluster import SYSTEM, ClusterRun, background_kubectl, kubectl, wait_for

LISTING = "/api/v1/namespaces"
OTHER_NAMES = {"name": "gate", "sha256": "a" * 64, "tick": "20200101-0000-abcdef"}


def routes(cluster):
    paths = cluster.api("/api/v1/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods if "{namespace}" in path]


def test_no_route_shows_or_changes_anything_of_another_namespace(cluster, namespace, other_namespace):
    dies = sh("dies", "echo confidential; exit 1", sideEffects=True, continueOnFailure=True)
    namespace.apply(resource("Workflow", "confidential", flow(dies, wait("gate", signal="gate"))))
    namespace.apply(resource("Run", "confidential", {"workflow": "confidential"}))
    (run := ClusterRun(namespace, "confidential")).reaches("TASK_DEAD_LETTERED")
    before, [letter] = run.journal(), namespace.read_all("dead-letters")
    stranger = other_namespace.token_with("admin")
    wait_for(lambda: cluster.api(f"/api/v1/namespaces/{other_namespace.name}/runs", token=stranger).is_success)

    assert len(routes(cluster)) > 15
    for method, path in routes(cluster):
        theirs = {"run": letter["runUid"], "id": letter["id"], "workflow": "confidential", **OTHER_NAMES}
        url = path.format(namespace=namespace.name, **theirs)
        body = {"json": {}} if method == "POST" else {"params": {"from": "1d", "to": "now"}} if "ticks" in path else {}
        refusals = [cluster.api(url, method=method, token=token, **body) for token in ("", "nonsense", stranger)]
        assert [reply.status_code for reply in refusals] == [401, 401, 403], url
        # Nor does it help to name their objects in a namespace of one's own.
        at_home = cluster.api(
            path.format(namespace=other_namespace.name, **theirs), method=method, token=stranger, **body
        )
        if path.count("{") > 1:
            assert at_home.status_code == 404, path
        elif method == "GET":
            assert at_home.json() in ({"items": [], "next": None}, {"count": 0}), path
    for path in (LISTING, "/api/v1/user"):
        assert [cluster.api(path, token=token).status_code for token in ("", "nonsense")] == [401, 401]
    assert (
        cluster.api(LISTING, token=stranger).json()["items"],
        namespace.name in cluster.api(LISTING).json()["items"],
    ) == ([], True)
    assert (run.journal(), list(namespace.read_all("dead-letters"))) == (before, [letter])
    assert len(list(namespace.read_all("workers"))) == 1


def test_view_may_read_and_edit_may_act(cluster, namespace):
    run = namespace.start(flow(wait("gate", signal="gate")))
    run.says("waits")
    here, viewer, editor = f"/api/v1/namespaces/{namespace.name}", *map(namespace.token_with, ("view", "edit"))
    wait_for(lambda: all(cluster.api(f"{here}/runs/run", token=token).is_success for token in (viewer, editor)))
    for method, path in routes(cluster):
        url = path.format(namespace=namespace.name, run="run", id="none", workflow="none", **OTHER_NAMES)
        only_reads = method == "GET" or path.endswith("/resume-preview")
        assert (cluster.api(url, method=method, token=viewer).status_code == 403) != only_reads, url
    assert cluster.api(f"{here}/runs/run/signals/gate", method="POST", token=editor).status_code == 202
    run.ends()
    before, again = run.journal(), {"method": "POST", "token": viewer, "json": {"rerun": ["gate"]}}
    assert [cluster.api(f"{here}/runs/run/{verb}", **again).status_code for verb in ("resume-preview", "resume")] == [
        200,
        403,
    ]
    assert (run.journal(), len(namespace.objects("runs"))) == (before, 1)


def test_a_workers_token_is_good_for_its_own_task_only(cluster, namespace):
    nowhere = {"nodeSelector": {"no": "node"}}
    run = namespace.start(flow(job("mine", pod=nowhere), job("other", pod=nowhere)))
    pods = wait_for(lambda: len(found := run.pods()) == 2 and found)
    [mine] = (pod["metadata"]["name"] for pod in pods if pod["metadata"]["annotations"]["perdure.dev/task"] == "mine")
    bound = ("--audience=perdure", "--bound-object-kind=Pod", f"--bound-object-name={mine}")
    token = namespace.kubectl("create", "token", "default", *bound).strip()
    namespace.kubectl(
        "create", "rolebinding", "all", "--clusterrole=admin", f"--serviceaccount={namespace.name}:default"
    )
    with background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":8080") as port:

        def claims(key):
            url = f"http://127.0.0.1:{port}/worker/v1"
            cluster.http.post(f"{url}/register", headers={"Authorization": f"Bearer {token}"}, json={"key": key})
            reply = cluster.http.post(f"{url}/claim", headers={"Authorization": f"Bearer {key}"}, json={"request": key})
            return [lease["task"] for lease in reply.json()["leases"]]

        assert [claims(secrets.token_hex(16)) for _ in range(2)] == [["mine"], []]
    assert cluster.api(f"/api/v1/namespaces/{namespace.name}/runs", token=token).status_code == 401


def test_the_most_that_a_run_may_ask_for_meets_the_baseline_level(namespace):
    namespace.kubectl(
        "label", "--overwrite", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=baseline"
    )
    run = namespace.start(flow(sh("a", "id -u", image="busybox:1.36", pod={"securityContext": {"runAsUser": 0}})))
    run.ends()
    assert run.log("a") == "0\n"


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
