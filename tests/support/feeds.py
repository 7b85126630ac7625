"""A shop's web server on loopback, and a network in which every address leads to loopback."""

import csv
import hashlib
import io
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest

from indexer.sources.web import fetcher

PUBLIC = "93.184.216.34"  # only ever a label: see `Network`


def table(*rows, delimiter=","):
    """Dicts as a CSV file's bytes."""
    out = io.StringIO()
    columns = list({column: None for row in rows for column in row})
    writer = csv.DictWriter(out, columns, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def shopify(**pictures):
    """An export with a product for each keyword, whose value lists its pictures."""
    rows = []
    for handle, (first, *others) in pictures.items():
        rows.append({"Handle": handle, "Title": handle.title(), "Variant Price": "10.00"})
        rows[-1]["Image Src"] = first
        rows += [{"Handle": handle, "Image Src": other} for other in others]
    return table(*rows)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.asked.append((self.path, dict(self.headers)))
        content = self.server.files.get(self.path.partition("?")[0])
        with suppress(OSError):  # the client has hung up
            if callable(content):
                content(self)
            elif content is None:
                self.answer(404)
            else:
                etag = f'"{hashlib.sha256(content).hexdigest()}"'
                is_same = self.headers["If-None-Match"] == etag
                self.answer(304 if is_same else 200, b"" if is_same else content, {"ETag": etag})

    def answer(self, status, body=b"", headers=None):
        if status == 200:
            self.server.sent.append(self.path)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    """`files` has bytes for each path, or a function that gets the request and answers it."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.asked = []  # each request's path and headers
        self.sent = []  # the paths that were answered with a body

    def handle_error(self, *_):
        pass


@contextmanager
def web_server():
    with WebServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Network:
    """A resolver that knows only `hosts`. Whatever address is connected to, `server` answers.

    So even a broken guard reaches nothing but that server. `connected` lists the addresses.
    """

    def __init__(self, server):
        self.server = server
        self.hosts = {}  # an address, a list of them, or a function that gives one of those
        self.connected = []

    def resolve(self, host, port, *_, **__):
        try:
            found = str(ip_address(host))
        except ValueError:
            found = self.hosts.get(host)
        if found is None:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        found = found() if callable(found) else found
        addresses = [found] if isinstance(found, str) else found
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in addresses]

    def connect(self, address, timeout=None, *_, **__):
        self.connected.append(self.resolve(*address)[0][4][0])
        connection = socket.socket()
        connection.settimeout(timeout)
        connection.connect(self.server.server_address)
        return connection


@contextmanager
def fake_network():
    with web_server() as server, pytest.MonkeyPatch.context() as patch:
        network = Network(server)
        network.hosts |= {"shop.example": PUBLIC, "cdn.example": PUBLIC, "intranet": "10.0.0.5"}
        patch.setattr(socket, "getaddrinfo", network.resolve)
        patch.setattr(socket, "create_connection", network.connect)
        patch.setattr(fetcher, "FIRST_PAUSE", 0.001)
        yield network
