import os

import pytest

from tests.support.cluster import open_cluster
from tests.support.commands import Perdure
from tests.support.witness import Witness


@pytest.fixture(scope="session")
def cluster():
    if not os.environ.get("PERDURE_TEST_KUBECONFIG"):
        pytest.exit("Set PERDURE_TEST_KUBECONFIG to the kubeconfig of a cluster that may be broken")
    with open_cluster() as opened:
        yield opened


@pytest.fixture
def namespace(cluster):
    with cluster.restricted_namespace() as created:
        yield created
        created.assert_every_run_replays()


@pytest.fixture
def other_namespace(cluster):
    with cluster.restricted_namespace() as created:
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
    return command


@pytest.fixture
def spare_node(cluster, clusterctl):
    return cluster.spare_node()
