"""A loopback web site."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ARTICLE = """<html><head><title>Keeping bees</title><script>tracker()</script></head><body><article>
<h1>Keeping bees</h1><p>A colony needs <b>water</b>, shade and room to grow through the whole summer.</p>
<p>{more}</p></article></body></html>"""


def page(body, kind="text/html; charset=utf-8", **headers):
    return 200, {"Content-Type": kind, **headers}, body.encode() if isinstance(body, str) else body


def redirect(location):
    return 302, {"Location": location}, b""


@contextmanager
def site(pages, tls=None):
    """`pages` maps paths to (status, headers, body). The server has `url`, and `visits` of (host, path)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.visits.append((self.headers["Host"], self.path))
            status, headers, body = pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                for chunk in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.visits, server.url = [], f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
