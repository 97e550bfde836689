import functools
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """Published annotations, predictions and reference outputs, which may not be redistributed."""
    folder = Path(os.environ.get("PARAGROUND_REFERENCE", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the reference data: set PARAGROUND_REFERENCE")
    return folder


@pytest.fixture(scope="session")
def random_c3d():
    from extractors.backbones.c3d import random_state

    return random_state()


@pytest.fixture
def quick_c3d(random_c3d, monkeypatch):
    """Draws the random weights once for the whole session."""
    monkeypatch.setattr("extractors.backbones.c3d.random_state", lambda layer: random_c3d)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `root` on loopback, and lists the paths asked for in `requests`."""
    root, requests = tmp_path / "served", []
    root.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(root=root, url=f"http://127.0.0.1:{http.server_port}", requests=requests)
        http.shutdown()
