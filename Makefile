# Each target installs what it needs into this folder the first time, and then works offline.
# To run one as if on an older processor: .venv/bin/python -m morgan.publishing.imitate make test
# PYTHON, of any version, only installs uv. Then uv finds or downloads the Python that .python-version names.
PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: book test lint install

book: .venv/.synced
	.venv/bin/morgan reproduce

# Two workers fill two cores, and more threads would only wait for each other.
test: .venv/.synced
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -q -n 2 --dist loadfile

lint: .venv/.synced
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

install: .venv/.synced

.venv/.synced: pyproject.toml uv.lock .python-version | $(UV)
	$(UV) sync --locked
	touch $@

# It starts outside this folder, where pyenv would read .python-version and refuse to run without that version.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.tools"
	.tools/bin/pip install --quiet uv
