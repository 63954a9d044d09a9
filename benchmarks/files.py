"""Large files through an S3 server: how fast beside rclone, and in how much memory.

It needs the cluster of `make test-cluster`, and 20 GB of disk. The times of a step's own work are left out.
"""

import os
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks.figures import Comparison
from benchmarks.memory import mebibytes
from tests.support.buckets import BUCKET, KEYS, serving_files_from_a_bucket
from tests.support.builders import flow, sh
from tests.support.cluster import Cluster, ClusterRun, Namespace, open_cluster, wait_for

ROUNDS = 3
LONGEST_SECONDS = 1800
SMALL = {"pod": {"resources": {"limits": {"memory": "256Mi"}}}, "retry": {"maxAttempts": 1, "maxLosses": 0}}


def random_file(gibibytes: int) -> str:
    """Python, for a step or for this machine."""
    return f"import os\nblock = os.urandom(2**20)\nfor _ in range({gibibytes} * 1024): os.write(1, block)"


def pass_on(namespace: Namespace, name: str, make: str, check: str) -> ClusterRun:
    """One step makes /tmp/it. Another loads that, and must see the same."""
    saving = sh("save", f'{make}\n{check} >/tmp/sum; echo "$(cat /tmp/sum) $(date +%s.%N)" >"$PERDURE_OUTPUT"')
    loading = sh("load", f'test "$({check})" = "${{SAVED% *}}"', env={"SAVED": "${{ steps.save.output }}"})
    steps = saving | {"save": {"it": "/tmp/it"}}, loading | {"load": {"/tmp/it": "${{ steps.save.files.it }}"}}
    return namespace.start(flow(*steps, defaults=SMALL), name)


def seconds_of(run: ClusterRun) -> tuple[float, float]:
    """To save, and to load. Its files are then deleted."""
    run.ends(seconds=LONGEST_SECONDS)
    journal = run.journal()

    def at(kind: str, task: str) -> float:
        return datetime.fromisoformat(journal.one(kind, task)["time"]).timestamp()

    made_at = float(journal.one("TASK_SUCCEEDED", "save")["data"]["output"].split()[-1])
    path = f"/api/v1/namespaces/{run.namespace.name}/runs/{run.name}/files/delete"
    run.namespace.cluster.api(path, method="POST").raise_for_status()
    return at("TASK_SUCCEEDED", "save") - made_at, at("TASK_STARTED", "load") - at("TASK_LEASED", "load")


def seconds_of_rclone(endpoint: str, source: str | Path, target: str | Path) -> float:
    options = ("--config=", "--s3-provider=Rclone", "--s3-env-auth", f"--s3-endpoint={endpoint}", "--ignore-times")
    began = time.perf_counter()
    command = [os.environ["PERDURE_TEST_CLUSTERCTL"], "exec", "rclone", "copy", *options, source, target]
    subprocess.run(command, env=os.environ | KEYS, check=True)
    return time.perf_counter() - began


def beside_rclone(namespace: Namespace, endpoint: str, folder: Path) -> None:
    up, down = Comparison("Saving 1 GiB", "seconds"), Comparison("Loading 1 GiB", "seconds")
    with (folder / "it").open("wb") as file:
        subprocess.run(["python3", "-c", random_file(1)], stdout=file, check=True)
    for number in range(ROUNDS):
        up.add("`rclone copy`", seconds_of_rclone(endpoint, folder / "it", f":s3:{BUCKET}/rclone"))
        down.add("`rclone copy`", seconds_of_rclone(endpoint, f":s3:{BUCKET}/rclone/it", folder / "back"))
        run = pass_on(namespace, f"round-{number}", f"python -c '{random_file(1)}' >/tmp/it", "cksum </tmp/it")
        for comparison, seconds in zip((up, down), seconds_of(run), strict=True):
            comparison.add("Perdure", seconds)
    print(up, down, sep="\n", flush=True)


def with_the_operators_memory(cluster: Cluster, case: str, run: ClusterRun) -> None:
    sizes = []
    while "finishedAt" not in wait_for(lambda: run.object().get("status")):
        sizes.append(mebibytes(cluster))
        time.sleep(2)
    saving, loading = seconds_of(run)
    print(f"| {case} | {saving:.0f} | {loading:.0f} | {sizes[0]:.0f} | {max(sizes):.0f} |", flush=True)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        open_cluster() as cluster,
        serving_files_from_a_bucket(cluster, Path(folder, "s3")) as endpoint,
        cluster.restricted_namespace() as namespace,
    ):
        beside_rclone(namespace, endpoint, Path(folder))
        print("| In 256 MiB | Seconds to save | To load | The operator's MiB before | At most |\n|---|---|---|---|---|")
        large = pass_on(namespace, "large", f"python -c '{random_file(5)}' >/tmp/it", "cksum </tmp/it")
        with_the_operators_memory(cluster, "A file of 5 GiB", large)
        make = "mkdir /tmp/it; head -c 200000000 /dev/urandom | split -a 5 -b 4000 - /tmp/it/"
        many = pass_on(namespace, "many", make, "find /tmp/it -type f | sort | xargs cksum | cksum")
        with_the_operators_memory(cluster, "A folder of 50,000 files", many)


if __name__ == "__main__":
    main()
