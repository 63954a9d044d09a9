"""TLS with no values set. The witnesses are the kernel, Postgres, and handshakes of the test's own."""

import base64
import json

import pytest

from tests.support import certificates
from tests.support.builders import flow, pool, sh
from tests.support.cluster import (
    OPERATOR,
    POSTGRES,
    SYSTEM,
    background_kubectl,
    helm,
    kubectl,
    wait_for,
)
from tests.support.witness import witnessed

# The far port of each connection that the Pod has or has just had, in hexadecimal.
PORTS = "tail -q -n +2 /proc/net/tcp | tr -s ' ' | cut -d ' ' -f 4 | cut -d : -f 2 | grep -v 0000 | sort -u"
NO_CIPHERS = (
    "config_diagnostics = 1\nopenssl_conf = init\n[init]\nproviders = all\n[all]\nfips = fips\n[fips]\nactivate = 1"
)


def secret():
    data = json.loads(kubectl("get", "secret", "perdure-tls", "-n", SYSTEM, "-o", "json"))["data"]
    return {name: base64.b64decode(text).decode() for name, text in data.items()}


def presented(authorities):
    """By the API and by Postgres."""
    with (
        background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":8443") as api,
        background_kubectl("port-forward", "-n", SYSTEM, "service/perdure-postgres", ":5432") as postgres,
    ):
        return [
            certificates.presented(api, certificates.HOST, authorities),
            certificates.presented(postgres, "perdure-postgres", authorities, is_postgres=True),
        ]


def test_workers_of_every_kind_connect_only_to_the_port_that_has_tls(namespace):
    namespace.kubectl("create", "configmap", "openssl", f"--from-literal=cnf={NO_CIPHERS}")
    mounted = {
        "volumes": [{"name": "openssl", "configMap": {"name": "openssl"}}],
        "volumeMounts": [{"name": "openssl", "mountPath": "/openssl"}],
    }
    namespace.apply(pool(image="busybox:1.36", env={"OPENSSL_CONF": "/openssl/cnf"}, pod=mounted))
    steps = sh("own", PORTS), sh("foreign", PORTS, image="busybox:1.36")
    run = namespace.start(flow(*steps, sh("pooled", f"{PORTS}; echo $OPENSSL_CONF", pool="warm")))
    run.ends()
    assert [run.log(task) for task in ("own", "foreign", "pooled")] == ["20FB\n", "20FB\n", "20FB\n/openssl/cnf\n"]
    files = secret()
    assert presented(files["ca.crt"]) == [files["api.crt"], files["postgres.crt"]]


def test_postgres_has_only_tls_sessions_from_the_network_and_refuses_others(cluster):
    assert cluster.database_sessions_have_tls()
    [pod] = cluster.pods(SYSTEM, POSTGRES)
    plain = f"PGPASSWORD=$POSTGRES_PASSWORD PGSSLMODE=disable psql -h {pod['status']['podIP']} -U perdure -c ''"
    assert "no encryption" in kubectl("exec", "perdure-postgres-0", "-n", SYSTEM, "--", "sh", "-c", plain, check=False)


@pytest.fixture
def no_nightly_renewal(cluster):
    def suspend(wanted):
        kubectl("patch", "cronjob/perdure-certificates", "-n", SYSTEM, "-p", json.dumps({"spec": {"suspend": wanted}}))

    suspend(True)
    yield
    suspend(False)


@pytest.mark.disruptive
@pytest.mark.usefixtures("no_nightly_renewal")
def test_renewing_the_authority_and_the_certificates_restarts_nothing_and_cuts_no_step_short(
    cluster, namespace, witness
):
    def containers():
        pods = cluster.pods(SYSTEM, OPERATOR) + cluster.pods(SYSTEM, POSTGRES)
        return [each["containerID"] for pod in pods for each in pod["status"]["containerStatuses"]]

    def serves(files):
        # A change to a Pod has the kubelet refresh its volumes, which it otherwise does once a minute.
        kubectl("annotate", "pods", "--all", "-n", SYSTEM, "--overwrite", f"test={hash(files['api.crt'])}")
        trusted = first["ca.crt"] + old["ca.crt"]
        wait_for(lambda: presented(trusted) == [files["api.crt"], files["postgres.crt"]])

    def authority_of_the_pool():
        deployment = namespace.get("deployments", "pool-warm", api="apps/v1")
        return deployment["spec"]["template"]["metadata"]["annotations"]["perdure.dev/api-authority"]

    def held(name, **fields):
        return witnessed(name, f"tell('{name}'); hold('go'); return ctx.attempt", sideEffects=True, **fields)

    first, old, before = secret(), certificates.overdue(), containers()
    patch = json.dumps({"stringData": old})
    kubectl("patch", "secret", "perdure-tls", "-n", SYSTEM, "--patch-file=/dev/stdin", stdin=patch)
    serves(old)
    namespace.apply(pool(drainTimeout="1s"))
    output = "${{ [steps.own.output, steps.pooled.output] }}"
    run = namespace.start(flow(held("own"), held("pooled", pool="warm"), output=output))
    witness.hears("own")
    witness.hears("pooled")

    kubectl("create", "job", namespace.name, "--from=cronjob/perdure-certificates", "-n", SYSTEM)
    new = wait_for(lambda: (found := secret())["api.crt"] != old["api.crt"] and found)
    kubectl("delete", "job", namespace.name, "-n", SYSTEM)
    assert new["ca.crt"] == old["ca.crt"] + new["authority.crt"]
    serves(new)
    namespace.kubectl("scale", "ppool/warm", "--replicas=2")
    wait_for(lambda: namespace.get("workerpools", "warm")["status"]["readyReplicas"] == 2)
    assert authority_of_the_pool() == old["ca.crt"]
    # So that the operator's sessions have to verify the new certificate.
    cluster.psql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE client_addr <> '127.0.0.1'")
    witness.tell("go")
    assert (run.ends()["output"], witness.heard()) == ([1, 1], {"own": 1, "pooled": 1, "go": 1})

    wait_for(lambda: authority_of_the_pool() == new["ca.crt"])
    assert "Succeeded" in helm("test", "perdure")
    assert containers() == before


@pytest.mark.disruptive
@pytest.mark.parametrize(("name", "address"), [("tls", "https://{}:8443"), ("api", "http://{}:8080")])
def test_the_clock_of_silence_stands_still_while_a_port_that_workers_use_is_failing(cluster, name, address):
    def point_at(target):
        number = int(address.rpartition(":")[2])
        patch = json.dumps({"spec": {"ports": [{"port": number, "targetPort": target}]}})
        kubectl("patch", "service/perdure", "-n", SYSTEM, "--field-manager=helm", "-p", patch)

    def problems():
        log = kubectl("logs", "-n", SYSTEM, "-l", OPERATOR, "--tail=-1")
        return log.count(f"no lease can expire while {address.format(certificates.HOST)}")

    before = problems()
    point_at(1)
    try:
        wait_for(lambda: problems() > before)
        clock, before = cluster.psql("SELECT listened FROM perdure.drivers"), problems()
        wait_for(lambda: problems() > before + 1)
        assert cluster.psql("SELECT listened FROM perdure.drivers") == clock
    finally:
        point_at(name)
        cluster.wait_until_healthy()
