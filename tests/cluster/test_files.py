"""Files between Pods, in Postgres and in a bucket."""

import json
import os

import pytest

from tests.support import ROOT, sales
from tests.support.buckets import objects_in, serving_files_from_a_bucket
from tests.support.builders import flow, resource, sh
from tests.support.cluster import ClusterRun, wait_for

EXAMPLES = ROOT / "examples"
GIT_SERVER = """
import os
from dulwich import porcelain, server
os.chdir("/tmp")
repo = porcelain.init("site")
for branch, page in [("good", "<title>Shop</title>"), ("bad", "nothing")]:
    with open("site/build", "w") as script:
        script.write(f"#!/bin/sh\\necho '{page}'")
    os.chmod("site/build", 0o755)
    porcelain.add(repo, "/tmp/site/build")
    repo.refs[b"refs/heads/" + branch.encode()] = porcelain.commit(repo, b"Build", b"a <a@b>", committer=b"a <a@b>")
server.TCPGitServer(server.DictBackend({b"/site": repo}), "0.0.0.0").serve_forever()
"""


def report_of_the_etl(namespace, perdure):
    """As it is downloaded when the Pods and the Run object are gone, and as the database has it."""

    def psql(statement):
        command = 'PGPASSWORD=$POSTGRES_PASSWORD psql -h 127.0.0.1 -U shop -At -c "$0"'
        return namespace.kubectl("exec", "shop-database", "--", "sh", "-c", command, statement).split()

    namespace.kubectl("apply", "-f", EXAMPLES / "shop-database.yaml")
    namespace.kubectl("wait", "pod/shop-database", "--for", "condition=Ready", "--timeout=180s")
    psql(sales.FILL)
    namespace.kubectl("apply", "-f", EXAMPLES / "etl.yaml")
    ClusterRun(namespace, "etl-1").ends(seconds=400)
    namespace.kubectl("delete", "prun", "etl-1")
    wait_for(lambda: not namespace.cluster.pods(namespace.name, "perdure.dev/run"))
    perdure("files", "etl-1", "-n", namespace.name, "--to", "out")
    assert (perdure.folder / "out/extract/sales.csv").stat().st_size > sales.LEAST_BYTES
    return (perdure.folder / "out/merge/report.csv").read_text().split(), psql(sales.REPORT)


def test_the_etl_needs_no_bucket_and_its_files_are_of_no_use_elsewhere(namespace, other_namespace, perdure):
    downloaded, expected = report_of_the_etl(namespace, perdure)
    assert downloaded == expected

    def refusal(name, file):
        said = other_namespace.start(flow(sh("steal", "cat /tmp/it", load={"/tmp/it": file})), name).ends("FAILED")
        return said["message"].replace(file["sha256"][:8], "").replace(file["sha256"][8:12], "")

    report = namespace.read("runs/etl-1")["output"]
    assert refusal("real", report) == refusal("invented", report | {"sha256": report["sha256"][:12] + "0" * 52})


@pytest.mark.disruptive
def test_the_etl_runs_with_a_bucket(cluster, clusterctl, namespace, perdure, tmp_path_factory):
    with serving_files_from_a_bucket(cluster, folder := tmp_path_factory.mktemp("s3")):
        downloaded, expected = report_of_the_etl(namespace, perdure)
        assert downloaded == expected
        assert sum(each.stat().st_size for each in objects_in(folder)) > sales.LEAST_BYTES
        perdure("files", "etl-1", "-n", namespace.name, "--delete", "--yes")
        assert objects_in(folder) == []


def test_the_sweep_runs_an_uploaded_folder_with_the_memory_and_the_labels_that_it_is_given(namespace, perdure):
    namespace.kubectl("apply", "-f", EXAMPLES / "sweep/sweep.yaml")
    namespace.kubectl("label", "pwf/sweep", "team=ml", "app.kubernetes.io/managed-by=Helm")
    code = f"code={EXAMPLES / 'sweep/src'}"
    perdure("submit", "sweep", "--name", "run", "-n", namespace.name, "-p", code, "-p", "memory=1Gi")
    run = ClusterRun(namespace, "run")
    [pod, *_] = wait_for(lambda: namespace.cluster.pods(namespace.name, "perdure.dev/step=fit"))
    assert pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == "1Gi"
    assert run.ends()["output"]["slope"] == 3
    labels = run.object()["metadata"]["labels"]
    assert (labels["team"], "app.kubernetes.io/managed-by" in labels) == ("ml", False)


def test_a_file_and_a_folder_are_loaded_where_the_image_lets_nobody_write(namespace, perdure):
    (perdure.folder / "big").write_bytes(given := os.urandom(20_000_000))
    make = r"mkdir -p /tmp/d/empty; cd /tmp/d; printf '#!/bin/sh\necho ran' >tool; chmod +x tool; ln -s tool link"
    load = {
        "/data/in.bin": "${{ params.data }}",
        "/src": "${{ steps.make.files.d }}",
        "/usr/local/bin/tool": "${{ steps.make.files.tool }}",
    }
    script = "test -d /src/empty; touch /src/new; cp /data/in.bin /tmp/out; echo $(/src/link) $(tool) >$PERDURE_OUTPUT"
    steps = (
        sh("make", make, save={"d": "/tmp/d", "tool": "/tmp/d/tool"}),
        sh("use", script, image="busybox:1.36", load=load, save={"out": "/tmp/out"}),
    )
    spec = flow(*steps, params={"data": {"type": "file"}}, output="${{ steps.use.output }}")
    namespace.apply(resource("Workflow", "anywhere", spec))
    done = perdure("submit", "anywhere", "--name", "run", "-n", namespace.name, "-p", "data=big", "--wait")
    perdure("files", "run", "use", "-n", namespace.name, "--to", ".")
    assert (json.loads(done.stdout), (perdure.folder / "out").read_bytes() == given) == ("ran ran", True)


def test_a_commit_is_built_and_deployed_and_a_bad_one_is_taken_back(cluster, namespace):
    def deploy(ref):
        params = {"repository": "git://git/site", "ref": ref}
        namespace.create(resource("Run", ref, {"workflow": "build-and-deploy", "params": params}))
        return ClusterRun(namespace, ref)

    def fetches(run):
        return [each for each in run.journal().all("TASK_SUCCEEDED") if each["task"].endswith("fetch")]

    def served():
        return namespace.kubectl("exec", "deployment/site", "--", "wget", "-qO-", "http://localhost:8080/index.html")

    namespace.serve("git", GIT_SERVER, 9418, image=cluster.worker_image())
    namespace.kubectl("apply", "-f", EXAMPLES / "build-and-deploy.yaml")
    deploy("good").ends(seconds=300)
    assert served() == "<title>Shop</title>"

    # A Service learns of a rollout late. Here it leads to the good release until the check has asked once.
    namespace.kubectl("label", "pods", "--selector", "app=site", "app=stale", "--overwrite")
    namespace.kubectl("set", "selector", "service/site", "app=stale")
    bad = deploy("bad")
    wait_for(lambda: fetches(bad), 300)
    namespace.kubectl("set", "selector", "service/site", "app=site")
    assert "the new page is not served, or has no title" in bad.ends("FAILED", seconds=300)["message"]
    answers = [each["data"]["output"] for each in fetches(bad)]
    assert (answers[0]["status"], answers[-1]["body"]) == (404, "nothing")
    assert served() == "<title>Shop</title>"
