import os

import pytest


@pytest.fixture
def move(tmp_path):
    """Switches to the home of this name, as if on another machine."""

    def to(name):
        os.environ["MECHANICIAN_HOME"] = str(tmp_path / name)
        return tmp_path / name

    return to
