# Each target makes the virtual environment that it needs.
PYTHON ?= python3
PYTEST_FLAGS ?= -q -n auto
FUZZ_CASES ?= 20000
SOURCES := $(shell find src tools -name '*.py') setup.py pyproject.toml

.PHONY: demo test test-compiled lint fuzz bench clean

demo: .venv/has-cuda
	.venv/bin/python examples/demo.py

test: .venv/has-test
	.venv/bin/pytest $(PYTEST_FLAGS)

test-compiled: .venv-compiled/built
	.venv-compiled/bin/pytest $(PYTEST_FLAGS)

lint: .venv/has-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

fuzz: .venv/has-test
	TREADLE_FUZZ_CASES=$(FUZZ_CASES) .venv/bin/pytest $(PYTEST_FLAGS) -m fuzz

bench: .venv-compiled/built
	.venv-compiled/bin/pip install -q numba-cuda
	.venv-compiled/bin/python bench/run.py $(BENCH)

clean:
	rm -rf .venv .venv-compiled build src/*.egg-info

%/pyvenv.cfg:
	$(PYTHON) -m venv $*

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/pip install -q -e '.[$*]'
	touch $@

.venv-compiled/built: $(SOURCES) | .venv-compiled/pyvenv.cfg
	mkdir -p build && find build -name '*.py' -delete  # setuptools would keep a module that has been removed
	TREADLE_COMPILED=1 .venv-compiled/bin/pip install -q '.[test]'
	touch $@

.PRECIOUS: %/pyvenv.cfg
