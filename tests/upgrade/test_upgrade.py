"""From the last release to this one, with work under way. `make test-upgrade` prepares both.

It removes the installation that it finds, with its data, and leaves one of this release.
"""

import contextlib
import json
import os
from pathlib import Path

import pytest

from perdure import __version__
from tests.support import ROOT
from tests.support.builders import flow, pool, secret, wait
from tests.support.cluster import OPERATOR, SYSTEM, ClusterRun, helm, kubectl, open_cluster, wait_for
from tests.support.commands import Perdure
from tests.support.servers import certificate
from tests.support.witness import Witness, witnessed

CRDS = [f"crd/{kind}.perdure.dev" for kind in ("workflows", "clusterworkflows", "runs", "scenarios", "workerpools")]


@contextlib.contextmanager
def last_release(values, *objects):
    images = {"image": {"registry": os.environ["PERDURE_TEST_REGISTRY"]}}
    helm("uninstall", "perdure", "--ignore-not-found", "--wait")
    kubectl("delete", "--ignore-not-found", f"namespace/{SYSTEM}", *CRDS)
    kubectl("create", "namespace", SYSTEM)
    kubectl("label", "namespace", SYSTEM, "pod-security.kubernetes.io/enforce=restricted")
    for each in objects:
        kubectl("create", "-n", SYSTEM, "-f", "-", stdin=json.dumps(each))
    chart = Path(os.environ["PERDURE_TEST_RELEASE"], "charts", "perdure")
    helm("install", "perdure", chart, "--wait", "--values=-", stdin=json.dumps(images | values))
    with open_cluster() as cluster:
        yield cluster
        cluster.install(images)


def running(name, **fields):
    """A step that is held between two effects, and another after it."""
    body = f"""
        ctx.effect("before", lambda: tell("{name}-before"))
        hold("upgraded")
        ctx.effect("after", lambda: tell("{name}-after"))
        return ctx.attempt
    """
    held = witnessed("held", body, sideEffects=True, **fields)
    then = witnessed("then", f"tell('{name}-then'); hold('looked')", needs=["held"], **fields)
    return flow(held, then, output="${{ steps.held.output }}")


def agent_of(run, task):
    """The release of its image, and the scheme and port in its command line."""
    [container] = run.namespace.get("pods", run.pod_of(task), api="v1")["spec"]["containers"]
    [server] = (each.removeprefix("--server=") for each in container["command"] if each.startswith("--server="))
    return container["image"].rpartition(":")[2], *server.split(":")[::2]


@pytest.mark.parametrize(
    ("values", "flags"),
    [({}, ()), ({"replicas": 2, "api": {"tlsSecret": "own"}}, ("--reuse-values",))],
    ids=["default", "reused"],
)
def test_work_that_was_under_way_goes_on_and_nothing_happens_twice(values, flags, tmp_path):
    own = secret("own", **certificate(tmp_path, f"DNS:perdure.{SYSTEM}.svc"))
    perdure = Perdure(tmp_path, KUBECONFIG=os.environ["PERDURE_TEST_KUBECONFIG"])
    with last_release(values, own) as cluster, cluster.restricted_namespace() as namespace:
        witness = Witness(namespace)
        namespace.apply(pool())
        busy = namespace.start(running("pod"), "pod"), namespace.start(running("pool", pool="warm"), "pool")
        gate = wait("gate", signal="approved", needs=["asked"])
        steps = witnessed("asked", "tell('asked')"), gate, witnessed("paid", "tell('paid')", needs=["gate"])
        waiting = namespace.start(flow(*steps), "waiting")
        flaky = witnessed("ship", "assert tell('shipped') > 1", needs=["pack"], retry={"maxAttempts": 1})
        failed = namespace.start(flow(witnessed("pack", "tell('packed')"), flaky), "failed")
        failed.ends("FAILED")
        waiting.says("approved")
        witness.hears("pod-before")
        witness.hears("pool-before")
        events = stored_events(cluster)

        helm("upgrade", "perdure", ROOT / "charts" / "perdure", *flags)
        cluster.wait_until_healthy()
        wait_for(lambda: len(cluster.pods(SYSTEM, OPERATOR)) == values.get("replicas", 1))
        wait_for(lambda: "deletionTimestamp" in namespace.get("pods", busy[1].pod_of("held"), api="v1")["metadata"])
        assert (stored_events(cluster), "TASK_DEAD_LETTERED" in events) == (events, True)
        beats = set(heartbeats(namespace))
        wait_for(lambda: len(set(heartbeats(namespace)) - beats) == len(busy))
        assert {agent_of(run, "held") for run in busy} == {("0.1.0", "https" if values else "http", "8080")}

        witness.tell("upgraded")
        witness.hears("pod-then")
        witness.hears("pool-then")
        assert {agent_of(run, "then") for run in busy} == {(__version__, "https", "8443")}
        witness.tell("looked")
        assert [run.ends()["output"] for run in busy] == [1, 1]
        perdure("signal", "waiting", "approved", "-n", namespace.name)
        waiting.ends()
        [letter] = namespace.read_all("dead-letters")
        perdure("dead-letters", "retry", letter["id"], "--yes", "-n", namespace.name)
        [retry] = (run["name"] for run in namespace.read_all("runs") if run["name"].startswith("failed-"))
        ClusterRun(namespace, retry).ends()

        once = [f"{name}-{word}" for name in ("pod", "pool") for word in ("before", "after", "then")]
        once += ["upgraded", "looked", "asked", "paid", "packed"]
        assert witness.heard() == dict.fromkeys(once, 1) | {"shipped": 2}
        assert cluster.database_sessions_have_tls()
        namespace.assert_every_run_replays()


def stored_events(cluster):
    """Of the runs that stand still. The API would show them with the defaults of this release's new fields."""
    idle = "SELECT uid FROM perdure.runs WHERE name IN ('failed', 'waiting')"
    return cluster.psql(
        f"SELECT run, seq, time, type, data FROM perdure.events WHERE run IN ({idle}) ORDER BY run, seq"
    )


def heartbeats(namespace):
    return [(each["name"], each["lastHeartbeat"]) for each in namespace.read_all("workers") if each["leases"]]
