"""A real reverse proxy on loopback that signs a browser in, and then adds a token to each of its requests.

Its provider is the same server under the name `localhost`, which to a browser is another site.
"""

import contextlib
import http.client
import http.server
import threading
from urllib.parse import urlsplit


class _Handler(http.server.BaseHTTPRequestHandler):
    def handle_any(self):
        route, _, wanted = self.path.partition("?to=")
        provider = f"http://localhost:{self.server.server_port}/provider?to="
        if route == "/provider":
            link = f'<a href="{self.server.url}/oauth2/callback?to={wanted}">Log in</a>'
            self._answer(200, [("Content-Type", "text/html")], link.encode())
        elif route == "/oauth2/callback":
            self._answer(302, [("Location", wanted), ("Set-Cookie", "proxy=in; Path=/")])
        elif route == "/oauth2/sign_out":
            self._answer(302, [("Location", f"{provider}/"), ("Set-Cookie", "proxy=; Path=/; Max-Age=0")])
        elif "proxy=in" in self.headers.get("Cookie", ""):
            self._forward()
        else:
            self._answer(302, [("Location", provider + self.path)])

    do_GET = do_POST = handle_any

    def _forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        added = {"Authorization": f"Bearer {self.server.token}", "X-Forwarded-User": "somebody-else"}
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers) | added)
            reply = upstream.getresponse()
            headers = [
                each for each in reply.getheaders() if each[0].lower() not in ("connection", "transfer-encoding")
            ]
            self._answer(reply.status, headers, reply.read())

    def _answer(self, status, headers, content=b""):
        with contextlib.suppress(ConnectionError):
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def authenticating_proxy(upstream):
    """Yields the server, which has a `url` and passes whatever its `token` is."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.upstream = f"http://127.0.0.1:{server.server_port}", urlsplit(upstream).netloc
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
