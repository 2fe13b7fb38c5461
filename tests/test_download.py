import hashlib
import http.server
import os
import socket
import threading
import time

import pytest

from harness.data.built_in import cache, planetoid
from harness.data.load import load_dataset
from harness.errors import InputError

FILES = ["ind.cora.y", "ind.cora.ty"]
CONTENT = b"the known bytes"


class Flaky(http.server.BaseHTTPRequestHandler):
    """Answers as the server's script says, and properly once that has run out."""

    def do_GET(self):
        self.server.requests += 1
        answer = self.server.script.pop(0) if self.server.script else 200
        if answer == "hang up":
            return
        self.send_response(200 if answer == "cut" else answer)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT[:4] if answer == "cut" else CONTENT)


@pytest.fixture
def server(tmp_path, monkeypatch):
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    for file in FILES:
        monkeypatch.setitem(planetoid.CHECKSUMS, file, hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(cache, "user_cache_path", lambda _: tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), Flaky) as server:
        server.script, server.requests, server.pauses = [], 0, []
        monkeypatch.setattr(time, "sleep", server.pauses.append)
        monkeypatch.setenv("GAT_BENCH_MIRROR", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()[1]


def cached():
    folder = planetoid._cached(FILES)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("script", [[503], [200, 502, 429, 500], ["hang up"], ["cut", "cut"]])
def test_passing_trouble_is_tried_again(script, server):
    server.script = list(script)
    assert cached() == dict.fromkeys(FILES, CONTENT)


def test_a_damaged_cache_is_fetched_again(server):
    (planetoid._cached(FILES) / FILES[1]).write_bytes(b"")
    assert cached() == dict.fromkeys(FILES, CONTENT)
    assert server.requests == 3


@pytest.mark.parametrize(("status", "requests"), [(404, 1), (503, 5)])
def test_lasting_trouble_is_named_with_its_status(status, requests, server):
    server.script = [status] * 9
    with pytest.raises(InputError, match=f"GAT_BENCH_MIRROR answered with HTTP status {status}"):
        load_dataset("cora", "public")
    assert server.requests == requests
    assert sum(server.pauses) < planetoid.PATIENCE_SECONDS


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("GAT_BENCH_MIRROR", "/a/folder", "GAT_BENCH_MIRROR is not a valid"),
        ("GAT_BENCH_MIRROR", "127.0.0.1:{}", "GAT_BENCH_MIRROR is not a valid"),
        ("GAT_BENCH_MIRROR", "http://127.0.0.1:port", "GAT_BENCH_MIRROR is not a valid"),
        ("GAT_BENCH_MIRROR", "http://me:secret@127.0.0.1:{}", "MIRROR cannot be reached"),
        ("http_proxy", "http://", "the proxy address"),
        ("http_proxy", "htp://127.0.0.1:{}", "the proxy address"),
        ("http_proxy", "http://me:secret@127.0.0.1:{}", "the proxy in"),
    ],
)
def test_a_bad_mirror_or_proxy_is_named_at_once(
    variable, value, cause, server, closed_port, monkeypatch
):
    monkeypatch.setenv(variable, value.format(closed_port))
    data, notice = load_dataset("cora")
    assert data.split_name == "random"
    assert cause in notice
    assert "secret" not in notice
    assert not server.pauses
