"""A real S3 server, which checks every signature."""

import contextlib
import json
import os
import signal
import socket
import subprocess

from tests.support.builders import secret
from tests.support.cluster import SYSTEM, kubectl
from tests.support.waiting import until

KEYS = {"AWS_ACCESS_KEY_ID": "only-a-test", "AWS_SECRET_ACCESS_KEY": "only-the-secret-of-a-test"}
BUCKET = "bucket"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def s3(folder, *, host="127.0.0.1", port=None, within=(), tls=None):
    """Yields its endpoint. The objects are the files under `folder/bucket`. `tls` is a folder with a certificate."""
    port, log = port or free_port(), folder / "log"
    (folder / BUCKET).mkdir(parents=True, exist_ok=True)
    log.write_text("")
    options = ("--addr", f"{host}:{port}", "--auth-key", ",".join(KEYS.values()), "--log-file", log, "--config=")
    secured = ("--cert", tls / "tls.crt", "--key", tls / "tls.key") if tls else ()
    command = [*within, "rclone", "serve", "s3", *options, *secured, "--etag-hash=", folder]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            until(lambda: "Starting s3 server" in log.read_text())
            yield f"{'https' if tls else 'http'}://{host}:{port}"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def objects_in(folder):
    return [path for path in (folder / BUCKET).rglob("*") if path.is_file()]


@contextlib.contextmanager
def serving_files_from_a_bucket(cluster, folder):
    """The cluster's Perdure keeps its files in a server that runs in the cluster's network. Yields its endpoint."""
    keys = secret("files", **KEYS)
    with (
        s3(folder, host="10.250.0.1", within=[os.environ["PERDURE_TEST_CLUSTERCTL"], "exec"]) as endpoint,
        cluster.reconfigured() as values,
    ):
        kubectl("apply", "-n", SYSTEM, "-f", "-", stdin=json.dumps(keys))
        cluster.install(
            values | {"files": {"url": f"s3://{BUCKET}/p", "endpoint": endpoint, "existingSecret": "files"}}
        )
        yield endpoint
