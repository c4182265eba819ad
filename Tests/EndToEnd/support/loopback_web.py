"""Small web servers on loopback, to stand between a device and its authority, or in for a provider."""

import contextlib
import http.client
import http.server
import select
import socket
import threading
from urllib.parse import urlsplit

from EndToEnd.support.harness import PATIENCE


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def do_POST(self):
        self.server.current.headers = self.headers
        response = self.server.respond(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.close_connection = response is None
        if response:
            status, sort, body, *headers = response
            self.send_response(status)
            for header in [("Content-Type", sort), ("Content-Length", len(body)), *headers]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST

    def do_CONNECT(self):
        self.close_connection = True
        self.server.tunnel(self)

    def log_message(self, *_):
        pass


class WebServer(http.server.ThreadingHTTPServer):
    """`respond` gives the status, the content type, the body and any more headers; or None, to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing, self.current = threading.Event(), threading.local()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Relay(WebServer):
    """Passes requests on to an authority, and notes their endpoints. `meddle` stands in for `forward`."""

    def __init__(self, authority):
        self.authority, self.meddle, self.endpoints, self.traffic = authority, self.forward, [], []
        super().__init__()

    def respond(self, path, body):
        # Once a test sees a request noted, what it sets next must not apply to that request.
        meddle, endpoint = self.meddle, path.removeprefix("/v1/")
        self.endpoints.append(endpoint)
        return meddle(endpoint, body)

    def forward(self, endpoint, request):
        place = urlsplit(self.authority.url).netloc
        with contextlib.closing(http.client.HTTPConnection(place, timeout=PATIENCE)) as connection:
            connection.request("POST", f"/v1/{endpoint}", request, {"Content-Type": "application/octet-stream"})
            response = connection.getresponse()
            answer = response.status, response.headers["Content-Type"], response.read()
        self.traffic.append((endpoint, request, answer))
        return answer

    def withhold(self, *_):
        self.closing.wait()

    def connect(self):
        self.meddle = self.forward

    def disconnect(self):
        self.meddle = lambda *_: None

    def hang(self):
        self.meddle = self.withhold

    @contextlib.contextmanager
    def listening(self):
        """Gives a list that holds, afterwards, the endpoints that were asked meanwhile."""
        start, endpoints = len(self.endpoints), []
        yield endpoints
        endpoints += self.endpoints[start:]


class Proxy(WebServer):
    """An HTTPS proxy that notes where it is asked to connect, and connects to one port of loopback whatever that is."""

    def __init__(self, port):
        self.port, self.targets = port, []
        super().__init__()

    def tunnel(self, handler):
        self.targets.append(handler.path)
        with socket.create_connection(("127.0.0.1", self.port)) as far:
            handler.send_response(200)
            handler.end_headers()
            other = {far: handler.connection, handler.connection: far}
            while ready := select.select(list(other), [], [], PATIENCE)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)
