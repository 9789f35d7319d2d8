PYTHON ?= python3
BIN := .venv/bin

.PHONY: repro test test-floors test-gpu bench chromium

# A kill can leave DVC's lock file empty, and DVC then refuses to start.
repro: .venv/installed
	@test -s .dvc/tmp/rwlock || rm -f .dvc/tmp/rwlock
	$(BIN)/dvc repro

test: .venv/installed-dev chromium
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The tests once more, with every dependency at the oldest release that pyproject.toml allows.
test-floors:
	$(PYTHON) -m venv .venv/floors
	sed -En '/^dependencies/,/^]/s/^ +"([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > .venv/floors/pins.txt
	.venv/floors/bin/pip install --quiet --constraint .venv/floors/pins.txt --editable '.[dev]'
	OMP_NUM_THREADS=1 .venv/floors/bin/pytest --numprocesses 2 --dist loadfile

test-gpu: .venv/installed-dev
	$(BIN)/python -m checks.gpu

# qpth runs on NumPy 2, but its metadata asks for NumPy 1.
bench: .venv/installed-bench
	$(BIN)/pip install --quiet --no-deps qpth==0.0.18
	$(BIN)/python -m benchmarks $(ARGS)

# The labelling page's tests skip without it, except where CI is set.
chromium:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
		(apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium >/dev/null)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/installed
