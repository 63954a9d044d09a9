"""A server in the cluster that counts what steps tell it, and holds them until the test lets go."""

import textwrap

from tests.support.builders import py
from tests.support.cluster import CONTAINER_SECURITY, POD_SECURITY, POSTGRES, SYSTEM, wait_for

_SERVER = """
import collections, http.server, json
seen = collections.Counter()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(seen).encode())
    def do_POST(self):
        seen[self.path[1:]] += 1
        self.do_GET()
http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()
"""
_CLIENT = """
import json, time, urllib.request
def ask(word="", method="GET"):
    return json.load(urllib.request.urlopen(urllib.request.Request("http://witness:8000/" + word, method=method)))
def tell(word):
    return ask(word, "POST")[word]
def hold(word):
    while word not in ask():
        time.sleep(0.2)
def main(ctx, item=None):
"""


def witnessed(name, body, **fields):
    """A python step that may `tell` the witness a word, and `hold` until the witness has heard one."""
    return py(name, _CLIENT + textwrap.indent(textwrap.dedent(body), "    "), **fields)


class Witness:
    def __init__(self, namespace):
        cluster = namespace.cluster
        self._http = cluster.http
        self._path = f"/api/v1/namespaces/{namespace.name}/services/witness:8000/proxy/"
        container = {"name": "witness", "image": "python:3.12-slim", "command": ["python", "-c", _SERVER]}
        pod = {
            # No test takes down the database's node.
            "nodeName": cluster.pods(SYSTEM, POSTGRES)[0]["spec"]["nodeName"],
            "terminationGracePeriodSeconds": 0,
            "securityContext": POD_SECURITY,
            "containers": [container | {"securityContext": CONTAINER_SECURITY}],
        }
        metadata = {"name": "witness", "labels": {"app": "witness"}}
        service = {"selector": metadata["labels"], "ports": [{"port": 8000}]}
        namespace.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod},
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        )
        wait_for(lambda: self._http.get(self._path).is_success)

    def heard(self):
        return self._http.get(self._path).raise_for_status().json()

    def hears(self, word, times=1):
        wait_for(lambda: self.heard().get(word, 0) >= times)

    def tell(self, word):
        self._http.post(self._path + word).raise_for_status()
