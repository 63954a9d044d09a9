"""What a converted workflow has from Argo that only Pods can show."""

from tests.support.argo import as_a_file, call, shell, steps, workflow
from tests.support.cluster import ClusterRun

MOUNTS = {"volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "other", "mountPath": "/other"}]}


def test_steps_run_as_root_with_a_token_and_shared_templates_have_the_workflows_volumes(namespace, perdure):
    check = "test $(id -u) = 0 && test -s /var/run/secrets/kubernetes.io/serviceaccount/token && grep shop /etc/hosts"
    first = {"name": "first", "image": "busybox:1.36", "command": ["touch", "/data/early"], "mirrorVolumeMounts": True}
    write = shell("write", f"{check} >/data/host && touch /at-the-root", container=MOUNTS, initContainers=[first])
    read = shell("read", "echo $(ls /data /other) $(cut -f1 /data/host)", container=MOUNTS)
    main = steps("main", call("a", "write"), call("b", {"name": "library", "template": "read"}))
    main["outputs"] = {"parameters": [{"name": "seen", "valueFrom": {"parameter": "{{steps.b.outputs.result}}"}}]}
    size = {"resources": {"requests": {"storage": "16Mi"}}}
    claims = [{"metadata": {"name": name}, "spec": size} for name in ("data", "other")]
    made = workflow(main, write, volumeClaimTemplates=claims, hostAliases=[{"ip": "127.0.0.9", "hostnames": ["shop"]}])
    converted = perdure(
        "import", "argo", "-", typed=as_a_file(made, workflow(read, kind="WorkflowTemplate", name="library")).decode()
    )
    namespace.kubectl(
        "label", "namespace", namespace.name, "--overwrite", "pod-security.kubernetes.io/enforce=baseline"
    )
    namespace.kubectl("apply", "-f", "-", stdin=converted.stdout)
    assert ClusterRun(namespace, "flow").ends()["output"] == {"seen": "/data: early host /other: 127.0.0.9"}
