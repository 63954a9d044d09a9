"""A registry's front that demands a login, as Docker Hub's does, and keeps blobs behind a redirect.

It needs only the standard library, so that it can also run in the cluster's network:
`python registry.py UPSTREAM AUTHORITY_FILE`. There it prints its port, and ends when its standard input closes.
"""

import base64
import contextlib
import http.server
import json
import secrets
import ssl
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request

USER, PASSWORD = "robot", "pull:s3cret-word"


def docker_config(place, password=PASSWORD):
    return json.dumps({"auths": {place: {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}}})


class _Handler(http.server.BaseHTTPRequestHandler):
    def handle_any(self):
        self.server.asked.append((self.path, self.headers.get("Authorization")))
        status, headers, content = self._answer(urllib.parse.urlsplit(self.path))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content if self.command != "HEAD" else b"")

    do_GET = do_HEAD = handle_any

    def do_POST(self):
        """containerd first asks for its token in OAuth's way, which a registry need not offer."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(405)

    def _answer(self, url):
        front, given = self.server, self.headers.get("Authorization")
        has_logged_in = given == f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"
        if url.path == "/token":
            query = urllib.parse.parse_qs(url.query)
            if (given and not has_logged_in) or query.get("service") != ["front"]:
                return 401, {}, b""
            front.scopes[token := secrets.token_hex()] = query["scope"] if has_logged_in or front.is_public else []
            return 200, {}, json.dumps({"token": token}).encode()
        scope = f"repository:{url.path.removeprefix('/v2/').rsplit('/', 2)[0]}:pull"
        if front.scheme == "Basic" and not has_logged_in:
            return 401, {"WWW-Authenticate": 'Basic realm="front"'}, b""
        if front.scheme == "Bearer" and scope not in front.scopes.get((given or "").removeprefix("Bearer "), ()):
            realm = front.realm or f"{front.url.partition(':')[0]}://{self.headers['Host']}/token"
            challenge = f'Bearer realm="{realm}",service="front",scope="{scope}"'
            return 401, {"WWW-Authenticate": challenge}, b'{"errors": [{"code": "UNAUTHORIZED"}]}'
        if front.storage and "/blobs/" in url.path:
            return 307, {"Location": f"{front.storage}{url.path}?signature=1"}, b""
        return front.upstream(url.path, self.headers.get("Accept", ""))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(upstream, scheme="Bearer", *, host="127.0.0.1", tls=None, storage=None, is_public=False, realm=None):
    """`upstream` gives the status, headers and content for a path and an Accept header. With no scheme it is open."""
    with http.server.ThreadingHTTPServer((host, 0), _Handler) as front:
        if tls:
            front.socket = tls.wrap_socket(front.socket, server_side=True)
        front.upstream, front.scheme, front.storage, front.is_public = upstream, scheme, storage, is_public
        front.realm, front.scopes, front.asked = realm, {}, []
        front.url = f"{'https' if tls else 'http'}://{host}:{front.server_port}"
        threading.Thread(target=front.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()


def _relay_to(url, authority):
    secure = urllib.request.HTTPSHandler(context=(context := ssl.create_default_context(cafile=authority)))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)

    def fetch(path, accept):
        try:
            reply = opener.open(urllib.request.Request(url + path, headers={"Accept": accept}))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            kept = {
                name: reply.headers[name] for name in ("Content-Type", "Docker-Content-Digest") if name in reply.headers
            }
            return reply.status, kept, reply.read()

    return fetch


if __name__ == "__main__":
    with serving(_relay_to(*sys.argv[1:]), host="0.0.0.0") as served:
        print(served.server_port, flush=True)
        sys.stdin.read()
