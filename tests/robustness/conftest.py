import pytest


@pytest.fixture(autouse=True)
def checks_are_importable(root, monkeypatch):
    monkeypatch.syspath_prepend(root)
