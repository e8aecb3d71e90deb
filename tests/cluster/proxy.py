"""An HTTP proxy that tunnels to one loopback port and nowhere else."""

import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy:
    def __init__(self, port: int):
        self.tunnels: list[dict[str, str]] = []  # The headers of each CONNECT.
        tunnels = self.tunnels

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_CONNECT(self) -> None:
                self.close_connection = True
                if self.path != f"127.0.0.1:{port}":
                    return self.send_error(403)
                tunnels.append({name.lower(): value for name, value in self.headers.items()})
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as upstream:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    splice(self.connection, upstream)

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def splice(one: socket.socket, other: socket.socket) -> None:
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
