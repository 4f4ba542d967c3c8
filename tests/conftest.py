import os
from pathlib import Path

import pytest
from support.model_server import ModelServer

from mechanician import settings
from mechanician.ambient import Ambient


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    """Every test gets an empty home, an empty working folder and no keys."""
    environment = dict(os.environ)
    for name in environment:
        if name.startswith(settings._OUR_PREFIXES) or name in ("NO_COLOR", "VISUAL", "EDITOR"):
            del os.environ[name]
    os.environ["MECHANICIAN_HOME"] = str(tmp_path / "home")
    if request.node.get_closest_marker("live"):
        os.environ.update({k: v for k, v in environment.items() if k == "MECHANICIAN_CACHE"})
    else:
        os.environ.update(MECHANICIAN_CACHE=str(tmp_path / "cache"), HF_HUB_OFFLINE="1")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    yield tmp_path / "home"
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def shared():
    """The folder of other people's data beside the checkout; tests skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture
def model():
    """A scripted model server that the environment points at. Unscripted, it says "Fine."."""
    with ModelServer(then="Fine.") as server:
        os.environ.update(server.environment())
        yield server


@pytest.fixture
def untrusted_folder():
    """As on the command line, in a folder that the user has not approved."""
    with Ambient(folder_trusted=False).applied():
        yield
