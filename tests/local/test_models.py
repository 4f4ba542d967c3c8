import hashlib
import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest
from huggingface_hub import constants
from support import tiny_model

from mechanician.connectors.local import LocalConnector, models
from mechanician.connectors.local.models import DEFAULT_MODEL, model_path, prepare_model
from mechanician.errors import InputError, ModelError
from mechanician.events import Notice

LARGE = bytes(range(256)) * 36_000  # more than two chunks


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.server.damage(self.answer()))

    def answer(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        listing = {"id": "a/b", "siblings": [{"rfilename": name} for name in hub.files]}
        whole = json.dumps(listing).encode() if "/api/" in self.path else hub.files.get(name, b"")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.takes_ranges else 0
        if "Range" in self.headers:
            hub.starts.append(start)
        self.send_response(404 if not whole else 206 if start else 200)
        self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", len(whole) - start)
        self.end_headers()
        return whole[start:]

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.starts, server.takes_ranges = {"m.gguf": LARGE}, [], True
        server.damage = bytes
        server.handle_error = lambda *_: None
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setitem(models.CONVERTED, DEFAULT_MODEL, (200_000, 100_000))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def begun(source):
    progress = prepare_model(source)
    assert isinstance(next(progress), Notice)
    next(progress)
    return progress


def test_the_default_model_is_converted_and_its_source_removed(hub):
    hub.files = tiny_model.source_files()
    connector = LocalConnector()
    connector.warm_up()
    assert DEFAULT_MODEL in connector.pending_download()
    assert not hub.starts
    events = list(prepare_model())
    assert events[-1].text == "Converting the model: 100%"
    assert connector.pending_download() is None
    assert {path.suffix for path in models.folder().iterdir()} <= {".gguf", ".lock"}
    hub.files = {}
    assert list(prepare_model()) == []


def test_conversion_keeps_the_weights_and_interleaves_each_head(tmp_path):
    read = gguf.GGUFReader(tiny_model.write_gguf(tmp_path)).tensors
    stored = {each.name: gguf.dequantize(each.data, each.tensor_type) for each in read}
    source = tiny_model.tensors()
    rows = [head + half + row for head in (0, 32) for row in range(16) for half in (0, 16)]
    for name, order in {"q": rows, "k": rows, "v": range(64)}.items():
        weights = source[f"model.layers.0.self_attn.{name}_proj.weight"][order]
        np.testing.assert_allclose(stored[f"blk.0.attn_{name}.weight"], weights, atol=0.02)
    np.testing.assert_allclose(stored["output_norm.weight"], source["model.norm.weight"], rtol=0.01)


@pytest.mark.parametrize(("takes_ranges", "starts"), [(True, [0, 4_000_000]), (False, [0, 0])])
def test_an_interrupted_download_goes_on(hub, takes_ranges, starts):
    hub.takes_ranges = takes_ranges
    with pytest.raises(KeyboardInterrupt):
        begun("a/b").throw(KeyboardInterrupt)
    assert not model_path("a/b").exists()
    list(prepare_model("a/b"))
    assert (hub.starts, model_path("a/b").read_bytes() == LARGE) == (starts, True)


@pytest.mark.parametrize("damage", [lambda data: data[:5_000_000], bytes.upper])
def test_a_broken_download_is_never_used(hub, damage):
    hub.damage = lambda data: damage(data) if len(data) > 1000 else data
    with pytest.raises(ModelError, match=r"(?i)try again"):
        list(prepare_model("a/b"))
    assert not model_path("a/b").exists()
    hub.damage = bytes
    list(prepare_model("a/b"))
    assert model_path("a/b").read_bytes() == LARGE


def test_a_second_starter_waits_for_the_first(hub):
    first, second = begun("a/b"), prepare_model("a/b")
    assert "Another" in next(second).text
    list(first)
    assert (list(second), hub.starts) == ([], [0])


def test_a_full_disk_is_reported_before_the_download(hub, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ModelError, match="9 MB free"):
        list(prepare_model("a/b"))
    assert not hub.starts


def test_a_file_is_chosen_from_a_repository(hub):
    names = ["m-F16.gguf", "mmproj-Q4_K_M.gguf", "m-big-Q4_K_M.gguf", "m-Q2-00001-of-00002.gguf"]
    hub.files = {name: name.encode() for name in names}
    for source, name in {"a/b": "m-big-Q4_K_M.gguf", "a/b:f16": "m-F16.gguf"}.items():
        list(prepare_model(source))
        assert model_path(source).read_text() == name
    with pytest.raises(ModelError, match=r"It has: m-F16\.gguf, m-big-Q4_K_M\.gguf\."):
        list(prepare_model("a/b:Q2"))


@pytest.mark.parametrize("source", ["gone.gguf", "models/gone.gguf", "../a/b", "~nobody_", "\0"])
def test_a_missing_file_is_not_taken_for_a_repository(source):
    with pytest.raises(InputError, match="no model file"):
        LocalConnector(source)


def test_making_the_connector_imports_nothing_heavy():
    code = (
        "import sys; from mechanician.connectors.local import LocalConnector;"
        "print(LocalConnector().pending_download()); print(*sys.modules)"
    )
    download, modules = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).splitlines()
    assert "3.42 GB" in download
    heavy = {"numpy", "gguf", "openai", "xllamacpp", "huggingface_hub", "httpx2", "filelock"}
    assert not heavy & set(modules.split())
