"""The cluster in PERDURE_TEST_KUBECONFIG, with Perdure installed.

Each start of kubectl keeps a core busy for a moment, so what tests do most goes through one `kubectl proxy`.
"""

import collections
import contextlib
import json
import os
import re
import secrets
import subprocess

import httpx

from perdure.spec.fields.base import API_VERSION
from tests.support import ROOT
from tests.support.builders import resource
from tests.support.journals import Journal
from tests.support.waiting import until

SYSTEM = "perdure-system"
OPERATOR = "app.kubernetes.io/component=operator"
POSTGRES = "app.kubernetes.io/component=postgres"
POD_SECURITY = {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}}
CONTAINER_SECURITY = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def kubectl(*arguments, stdin=None, check=True):
    command = ["kubectl", "--kubeconfig", os.environ["PERDURE_TEST_KUBECONFIG"], *map(str, arguments)]
    done = subprocess.run(command, input=stdin, text=True, capture_output=True)
    assert (done.returncode == 0) == check, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout if check else done.stderr


def helm(*arguments, stdin=None):
    command = ["helm", "--kubeconfig", os.environ["PERDURE_TEST_KUBECONFIG"], "-n", SYSTEM, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def control_node(*arguments):
    subprocess.run([os.environ["PERDURE_TEST_CLUSTERCTL"], *arguments], check=True, stdin=subprocess.DEVNULL)


@contextlib.contextmanager
def without_power(node):
    control_node("power-off", node)
    try:
        yield
    finally:
        control_node("power-on", node)


def kill(pod):
    """Every process of its container but the Pod's first, which is the pause container."""
    command = ("sh", "-c", "kill -KILL -1; kill -KILL $$")
    assert "137" in kubectl("exec", "-n", SYSTEM, pod["metadata"]["name"], "--", *command, check=False)


def wait_for(poll, seconds=120):
    return until(poll, seconds, pause=0.25)


@contextlib.contextmanager
def background_kubectl(*arguments):
    """Yields the loopback port that the command says it serves."""
    command = ["kubectl", "--kubeconfig", os.environ["PERDURE_TEST_KUBECONFIG"], *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()


@contextlib.contextmanager
def scheduling_only_on(node):
    others = ("-l", f"kubernetes.io/hostname!={node}")
    kubectl("cordon", *others)
    try:
        yield
    finally:
        kubectl("uncordon", *others)


class Cluster:
    def __init__(self, port):
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
        self._service = self._admin_token = None
        # No test takes down the database's node.
        self.safe_node = self.pods(SYSTEM, POSTGRES)[0]["spec"]["nodeName"]

    def pods(self, namespace, selector):
        listed = self.http.get(f"/api/v1/namespaces/{namespace}/pods", params={"labelSelector": selector})
        return listed.raise_for_status().json()["items"]

    def admission_of_a_pod(self, namespace):
        """The answer to a dry run, which shows whether a new policy or webhook is in force yet."""
        container = {"name": "a", "image": "a", "securityContext": CONTAINER_SECURITY}
        pod = {"metadata": {"name": "a"}, "spec": {"securityContext": POD_SECURITY, "containers": [container]}}
        return self.http.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", json=pod)

    def api(self, path, *, method="GET", token=None, headers=None, **options):
        url = f"/api/v1/namespaces/{SYSTEM}/services/{self._service}/proxy{path}"
        headers = {"X-Perdure-Token": self._admin_token if token is None else token} | (headers or {})
        return self.http.request(method, url, headers=headers, **options)

    def wait_until_healthy(self):
        kubectl("rollout", "status", "statefulset,deployment", "-n", SYSTEM, "--timeout=180s")
        [port, *_] = self.http.get(f"/api/v1/namespaces/{SYSTEM}/services/perdure").json()["spec"]["ports"]
        self._service = "https:perdure:api" if port["appProtocol"] == "https" else "perdure:api"
        self._admin_token = kubectl("create", "token", "perdure-admin", "-n", SYSTEM, "--duration=2h").strip()
        wait_for(lambda: self.api("/worker/v1/ping").is_success)

    def psql(self, statement):
        command = ("psql", "-h", "127.0.0.1", "-U", "perdure", "-At", "-v", "ON_ERROR_STOP=1", "-c", statement)
        with_password = ("sh", "-c", 'PGPASSWORD=$POSTGRES_PASSWORD exec "$@"', "sh")
        return kubectl("exec", "perdure-postgres-0", "-n", SYSTEM, "--", *with_password, *command).strip()

    def database_sessions_have_tls(self):
        remote = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE client_addr <> '127.0.0.1'"
        return self.psql(f"SELECT bool_and(ssl) FROM {remote}") == "t"

    def spare_node(self):
        """A worker node that holds neither the operator nor Postgres."""
        workers = kubectl(
            "get", "nodes", "-l", "!node-role.kubernetes.io/control-plane", "-o", "jsonpath={.items[*].metadata.name}"
        )
        node = next(name for name in workers.split() if name != self.safe_node)
        with scheduling_only_on(self.safe_node):
            kubectl("delete", "pods", "-n", SYSTEM, "-l", OPERATOR, "--field-selector", f"spec.nodeName={node}")
            self.wait_until_healthy()
        return node

    def worker_image(self):
        env = self.pods(SYSTEM, OPERATOR)[0]["spec"]["containers"][0]["env"]
        return next(each["value"] for each in env if each["name"] == "PERDURE_WORKER_IMAGE")

    def metrics_of(self, pod):
        return self.http.get(f"/api/v1/namespaces/{SYSTEM}/pods/{pod['metadata']['name']}:9090/proxy/metrics").text

    def leader(self):
        def poll():
            leading = [pod for pod in self.pods(SYSTEM, OPERATOR) if "\nperdure_leader 1.0" in self.metrics_of(pod)]
            return len(leading) == 1 and leading[0]

        return wait_for(poll)

    def install(self, values):
        helm("upgrade", "--install", "perdure", ROOT / "charts" / "perdure", "--values=-", stdin=json.dumps(values))
        self.wait_until_healthy()
        wait_for(lambda: len(self.pods(SYSTEM, OPERATOR)) == values.get("replicas", 1))

    @contextlib.contextmanager
    def reconfigured(self):
        """Yields the release's values, and installs it with those again whatever has become of it."""
        values = json.loads(helm("get", "values", "perdure", "-o", "json")) or {}
        try:
            yield values
        finally:
            self.install(values)

    @contextlib.contextmanager
    def restricted_namespace(self):
        namespace = Namespace(self, f"test-{secrets.token_hex(4)}")
        metadata = {"name": namespace.name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        self.http.post("/api/v1/namespaces", json={"metadata": metadata}).raise_for_status()
        wait_for(lambda: self.http.get(f"/api/v1/namespaces/{namespace.name}/serviceaccounts/default").is_success)
        try:
            yield namespace
        finally:
            self.http.delete(f"/api/v1/namespaces/{namespace.name}")


@contextlib.contextmanager
def open_cluster():
    # kubectl may have cached the kinds before Perdure was installed, and an unknown short name does not refresh them.
    kubectl("api-resources", "--api-group=perdure.dev")
    with background_kubectl("proxy", "--port=0") as port:
        cluster = Cluster(port)
        cluster.wait_until_healthy()
        yield cluster


class Namespace:
    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name

    def kubectl(self, *arguments, **options):
        return kubectl("-n", self.name, *arguments, **options)

    def apply(self, *resources, check=True):
        return self.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, resources)), check=check)

    def create(self, body):
        path = self._path(body["apiVersion"], f"{body['kind'].lower()}s")
        reply = self.cluster.http.post(path, params={"fieldValidation": "Strict"}, json=body)
        assert reply.is_success, reply.text

    def get(self, *path, api=API_VERSION, **query):
        return self.cluster.http.get(self._path(api, *path), params=query).raise_for_status().json()

    def objects(self, plural, **options):
        return self.get(plural, **options)["items"]

    def _path(self, api, *rest):
        return "/".join(["/apis" if "/" in api else "/api", api, "namespaces", self.name, *rest])

    def read(self, path, **query):
        """From the user API, through any outage."""
        path = f"/api/v1/namespaces/{self.name}/{path}"
        answer = wait_for(lambda: (reply := self.cluster.api(path, params=query)).status_code < 500 and [reply])
        return answer[0].raise_for_status().json()

    def read_all(self, path, **query):
        while True:
            page = self.read(path, **query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def start(self, spec, name="run"):
        self.create(resource("Run", name, {"workflowSpec": spec}))
        return ClusterRun(self, name)

    def post(self, path, body=None):
        return self.cluster.api(f"/api/v1/namespaces/{self.name}/{path}", method="POST", json=body)

    def start_without_an_object(self, spec, name="run"):
        self.apply(resource("Workflow", name, spec | {"runObjects": False}))
        return ObjectlessRun(self, self.post("runs", {"workflow": name, "name": name}).raise_for_status().json()["uid"])

    def serve(self, name, source, port, image="python:3.12-slim", *, is_headless=True):
        """A Python program behind a Service. Once it listens, returns the path by which the test reaches it.

        Steps can reach a headless Service at once, and a cluster IP only when kube-proxy has caught up.
        """
        listens = {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 120}
        container = {"name": name, "image": image, "command": ["python", "-c", source], "startupProbe": listens}
        pod = {
            "nodeName": self.cluster.safe_node,
            "terminationGracePeriodSeconds": 0,
            "securityContext": POD_SECURITY,
            "containers": [container | {"securityContext": CONTAINER_SECURITY}],
        }
        metadata = {"name": name, "labels": {"app": name}}
        address = {"clusterIP": "None"} if is_headless else {}
        service = {"selector": metadata["labels"], "ports": [{"port": port}], **address}
        for kind, spec in (("Pod", pod), ("Service", service)):
            self.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})

        def has_a_ready_endpoint():
            slices = self.objects("endpointslices", api="discovery.k8s.io/v1", labelSelector=f"app={name}")
            return any(endpoint["conditions"]["ready"] for each in slices for endpoint in each["endpoints"] or ())

        wait_for(has_a_ready_endpoint)
        return self._path("v1", "pods", f"{name}:{port}", "proxy/")

    def set_quota(self, hard):
        """Kubernetes enforces a quota from when its status has the limits."""
        self.create(
            {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}}
        )
        wait_for(lambda: "hard" in self.get("resourcequotas", "quota", api="v1")["status"])

    def lift_quota(self):
        self.kubectl("delete", "quota", "quota")

    def token_with(self, role):
        """Of a new ServiceAccount that has this ClusterRole here."""
        self.kubectl("create", "serviceaccount", role)
        self.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--serviceaccount={self.name}:{role}")
        return self.kubectl("create", "token", role).strip()

    def assert_every_run_replays(self):
        for run in self.read_all("runs"):
            assert self.read(f"runs/{run['uid']}/replay")["differences"] == []


class ClusterRun:
    def __init__(self, namespace, name):
        self.namespace = namespace
        self.name = name

    def object(self):
        return self.namespace.get("runs", self.name)

    def status(self):
        return self.object()["status"]

    def conditions(self):
        return {each["type"]: (each["status"], each["reason"]) for each in self.status().get("conditions", ())}

    def ends(self, phase="SUCCEEDED", seconds=180):
        status = wait_for(lambda: "finishedAt" in (found := self.status()) and found, seconds)
        assert status["phase"] == phase, status.get("message")
        return status

    def says(self, words):
        return wait_for(lambda: words in (message := self.status().get("message", "")) and message)

    def journal(self):
        wait_for(lambda: "seq" in self.status())
        return Journal(self.namespace.read_all(f"runs/{self.name}/journal"))

    def reaches(self, kind, task=None, times=1):
        wait_for(lambda: len(self.journal().all(kind, task)) >= times)

    def log(self, task, **query):
        return "".join(chunk["text"] for chunk in self.namespace.read_all(f"runs/{self.name}/logs", task=task, **query))

    def pods(self):
        uid = self.object()["metadata"]["uid"]
        return self.namespace.cluster.pods(self.namespace.name, f"perdure.dev/run-uid={uid}")

    def events(self):
        """How many Kubernetes Events it has with each reason."""
        own = f"involvedObject.uid={self.object()['metadata']['uid']}"
        listed = self.namespace.objects("events", api="v1", fieldSelector=own)
        return collections.Counter(event["reason"] for event in listed)

    def pod_of(self, task):
        """Of the latest attempt."""
        return self.journal().all("TASK_LEASED", task)[-1]["data"]["worker"]

    def patch(self, spec, **options):
        patch = json.dumps({"spec": spec})
        return self.namespace.kubectl("patch", "prun", self.name, "--type=merge", "-p", patch, **options)


class ObjectlessRun:
    def __init__(self, namespace, uid):
        self.namespace = namespace
        self.uid = uid

    def view(self):
        return self.namespace.read(f"runs/{self.uid}")

    def ends(self, phase="SUCCEEDED"):
        view = wait_for(lambda: (found := self.view())["finishedAt"] and found, 180)
        assert view["phase"] == phase, view["message"]
        return view

    def says(self, words):
        return wait_for(lambda: words in (self.view()["message"] or ""))

    def signal(self, name):
        self.namespace.post(f"runs/{self.uid}/signals/{name}").raise_for_status()

    def pods(self):
        return self.namespace.cluster.pods(self.namespace.name, f"perdure.dev/run-uid={self.uid}")
