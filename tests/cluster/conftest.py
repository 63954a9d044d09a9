import contextlib
import os
import secrets
import subprocess

import pytest

from tests.support.cluster import OPERATOR, POSTGRES, SYSTEM, Cluster, Namespace, background_kubectl, kubectl, wait_for
from tests.support.commands import Perdure
from tests.support.witness import Witness


@pytest.fixture(scope="session")
def cluster():
    if not os.environ.get("PERDURE_TEST_KUBECONFIG"):
        pytest.exit("Set PERDURE_TEST_KUBECONFIG to the kubeconfig of a cluster that may be broken")
    with background_kubectl("proxy", "--port=0") as port:
        found = Cluster(port)
        found.wait_until_healthy()
        yield found


@contextlib.contextmanager
def restricted_namespace(cluster):
    namespace = Namespace(cluster, f"test-{secrets.token_hex(4)}")
    metadata = {"name": namespace.name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.http.post("/api/v1/namespaces", json={"metadata": metadata}).raise_for_status()
    wait_for(lambda: cluster.http.get(f"/api/v1/namespaces/{namespace.name}/serviceaccounts/default").is_success)
    try:
        yield namespace
        namespace.assert_every_run_replays()
    finally:
        cluster.http.delete(f"/api/v1/namespaces/{namespace.name}")


@pytest.fixture
def namespace(cluster):
    with restricted_namespace(cluster) as created:
        yield created


@pytest.fixture
def other_namespace(cluster):
    with restricted_namespace(cluster) as created:
        yield created


@pytest.fixture
def witness(namespace):
    return Witness(namespace)


@pytest.fixture
def perdure(cluster, tmp_path):
    return Perdure(tmp_path, KUBECONFIG=os.environ["PERDURE_TEST_KUBECONFIG"])


@pytest.fixture
def clusterctl():
    if not (command := os.environ.get("PERDURE_TEST_CLUSTERCTL")):
        pytest.skip("this test controls a node, and PERDURE_TEST_CLUSTERCTL is not set")
    return lambda *arguments: subprocess.run([command, *arguments], check=True, stdin=subprocess.DEVNULL)


@pytest.fixture
def spare_node(cluster, clusterctl):
    """A worker node that holds neither the operator nor Postgres."""
    home = cluster.pods(SYSTEM, POSTGRES)[0]["spec"]["nodeName"]
    workers = kubectl("get", "nodes", "-l", "!node-role.kubernetes.io/control-plane", "-o", "name").split()
    node = next(name for name in (each.removeprefix("node/") for each in workers) if name != home)
    kubectl("cordon", node)
    try:
        kubectl("delete", "pods", "-n", SYSTEM, "-l", OPERATOR, "--field-selector", f"spec.nodeName={node}")
        cluster.wait_until_healthy()
    finally:
        kubectl("uncordon", node)
    return node
