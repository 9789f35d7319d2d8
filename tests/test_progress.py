import itertools
import sys

import pytest
import tqdm.std

from labelwarp.progress import progress_bar


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    monkeypatch.setattr(tqdm.std, "time", itertools.count().__next__)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)


def test_a_log_gets_a_plain_line_a_minute(capsys):
    for _ in progress_bar("Reading", range(150)):
        assert list(progress_bar("Quick", "ab", delay=20)) == ["a", "b"]
        break
    with progress_bar("Scoring", total=150) as bar:
        for _ in range(150):
            bar.update()
    printed = capsys.readouterr().err
    lines = printed[printed.index("Scoring") :].split("\n")[:-1]
    assert "Quick" not in printed and all(line.isprintable() for line in printed.split("\n"))
    assert 3 <= len(lines) <= 5 and lines[-1].startswith("Scoring: 150 of 150 images")


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    list(progress_bar("Scoring", range(150)))
    assert capsys.readouterr().err.count("\r") > 100
