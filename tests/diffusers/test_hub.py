"""`hf://` through the real huggingface_hub, and a mirror of our own on localhost."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import schedreg
from tests.support import python

pytest.importorskip("huggingface_hub")

FLOW = {"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0}
FILES = {
    "/org/flow/resolve/main/scheduler/scheduler_config.json": FLOW,
    "/org/flow/resolve/main/model_index.json": {"_class_name": "ZImagePipeline"},
    "/org/flow/resolve/v2/scheduler/scheduler_config.json": FLOW | {"shift": 1.0},
    "/org/flow/resolve/v2/model_index.json": {"_class_name": "ZImagePipeline"},
    "/org/top/resolve/main/scheduler_config.json": {"_class_name": "DDIMScheduler"},
}


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = json.dumps(FILES[self.path]).encode() if self.path in FILES else b""
        headers = {"Content-Length": len(body)}
        status = 200 if body else 404
        if body:
            commit = hashlib.sha1(self.path.split("/")[4].encode()).hexdigest()
            headers |= {"ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": commit}
        elif self.path.startswith("/org/gated/"):
            status = 403
            headers |= {"X-Error-Code": "GatedRepo", "X-Error-Message": "Accept the licence."}
        elif self.server.explains:
            headers |= {"X-Error-Code": "EntryNotFound"}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.explains = False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "10")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def fetch(model):
    """In a new process, since huggingface_hub reads its settings once."""
    return python("-m", "schedreg", "import", f"hf://org/{model}", "--steps", "4")


@pytest.mark.parametrize(("model", "last"), [("flow", 0.5), ("flow@v2", 0.25)])
def test_the_index_of_the_same_revision_names_the_pipeline(mirror, model, last):
    assert schedreg.loads(fetch(model).out)["sample"][-2] == last


@pytest.mark.parametrize("explains", [False, True], ids=["a plain 404", "the Hub's 404"])
def test_a_config_at_the_top_with_no_index_online_and_then_offline(mirror, monkeypatch, explains):
    mirror.explains = explains
    online = fetch("top").out
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    offline = fetch("top").out
    for printed in (online, offline):
        assert schedreg.loads(printed)["sample"].timesteps.tolist() == [750, 500, 250, 0]
    assert ["could not be fetched" in printed for printed in (online, offline)] == [False, True]


@pytest.mark.parametrize(
    ("model", "offline", "reason"),
    [
        ("empty", "0", "has no scheduler/"),
        ("gated", "0", "Accept the licence"),
        ("top", "1", "ffline"),
    ],
)
def test_what_cannot_be_had_is_refused_with_the_reason(mirror, monkeypatch, model, offline, reason):
    monkeypatch.setenv("HF_HUB_OFFLINE", offline)
    status, _, error = fetch(model)
    assert status == 2
    assert reason in error
