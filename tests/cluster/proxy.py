"""Proxies that tunnel to one loopback port and nowhere else."""

import contextlib
import select
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .certificates import KeyPair


class Proxy:
    """Speaks HTTP, or with `certificate` HTTPS."""

    def __init__(self, port: int, certificate: KeyPair | None = None):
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
        if certificate:
            self._server.socket = certificate.server_context().wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class SocksProxy:
    """SOCKS5, which asks for a password only if the client offers one."""

    def __init__(self, port: int):
        self.logins: list[str] = []  # Of each tunnel, as "user:password" or "".
        logins = self.logins

        class Handler(socketserver.BaseRequestHandler):
            def read(self, count: int) -> bytes:
                data = self.request.recv(count, socket.MSG_WAITALL)
                if len(data) < count:
                    raise ConnectionError
                return data

            def counted(self) -> bytes:
                return self.read(self.read(1)[0])

            def log_in(self) -> str:
                assert self.read(1) == b"\5"
                if 2 not in self.counted():
                    self.request.sendall(b"\5\0")
                    return ""
                self.request.sendall(b"\5\2")
                assert self.read(1) == b"\1"
                login = b"%s:%s" % (self.counted(), self.counted())
                self.request.sendall(b"\1\0")
                return login.decode()

            def handle(self) -> None:
                with contextlib.suppress(OSError):
                    login = self.log_in()
                    assert self.read(3) == b"\5\1\0"
                    host = socket.inet_ntoa(self.read(4)) if self.read(1) == b"\1" else self.counted().decode()
                    assert (host, int.from_bytes(self.read(2))) == ("127.0.0.1", port)
                    logins.append(login)
                    with socket.create_connection(("127.0.0.1", port)) as upstream:
                        self.request.sendall(b"\5\0\0\1" + bytes(6))
                        splice(self.request, upstream)

        class Server(socketserver.ThreadingTCPServer):
            request_queue_size = 128
            daemon_threads = True

        self._server = Server(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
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
