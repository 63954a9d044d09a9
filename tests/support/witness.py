"""A server in the cluster that counts what steps tell it, and holds them until the test lets go."""

import textwrap

from tests.support.builders import py
from tests.support.cluster import wait_for

_SERVER = """
import collections, http.server, json, threading
seen, heard = collections.Counter(), collections.defaultdict(threading.Event)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if word := self.path[1:]:
            heard[word].wait()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(seen).encode())
    def do_POST(self):
        seen[self.path[1:]] += 1
        heard[self.path[1:]].set()
        self.do_GET()
http.server.ThreadingHTTPServer.request_queue_size = 128
http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()
"""
_CLIENT = """
import json, time, urllib.request
def ask(word="", method="GET", timeout=None):
    request = urllib.request.Request("http://witness:8000/" + word, method=method)
    return json.load(urllib.request.urlopen(request, timeout=timeout))
def tell(word):
    return ask(word, "POST")[word]
def hold(word):
    ask(word)
def main(ctx, item=None):
"""


def witnessed(name, body, **fields):
    """A python step that may `tell` the witness a word, and `hold` until the witness has heard one."""
    return py(name, _CLIENT + textwrap.indent(textwrap.dedent(body), "    "), **fields)


class Witness:
    def __init__(self, namespace):
        self._http = namespace.cluster.http
        self._path = namespace.serve("witness", _SERVER, 8000)

    def heard(self):
        return self._http.get(self._path).raise_for_status().json()

    def hears(self, word, times=1):
        wait_for(lambda: self.heard().get(word, 0) >= times)

    def tell(self, word):
        self._http.post(self._path + word).raise_for_status()
