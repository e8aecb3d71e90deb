"""Usage: serve_gauge.py --port PORT VALUE... Serves each value of the gauge `loss` to one scrape, and then ends."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

_, port, *values = sys.argv[1:]


class Gauge(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        page = f'# TYPE loss gauge\nloss{{split="train"}} {values.pop(0)}\nother 0.001\n'.encode()
        self.send_response(200 if self.path == "/stats" else 404)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


server = HTTPServer(("127.0.0.1", int(port)), Gauge)
while values:
    server.handle_request()
