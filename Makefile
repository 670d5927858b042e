PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-embed test-usercode test-lowest test-windows test-arm lint bench stress

demo: $(VENV)/with-test
	$(BIN)/python cli.py build audio-mnist --demo --mfcc 40
	$(BIN)/python cli.py knn audio-mnist --k 1,3,5

test: $(VENV)/with-test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4

# The tests that need torch. They download five models, 1 GB in all, once.
test-embed: $(VENV)/with-test $(VENV)/with-embed
	$(BIN)/python -m pytest --numprocesses=2 tests/featurizers/pretrained tests/usercode/test_cases.py \
		tests/test_docs.py::test_network_of_the_recipes_learns \
		"tests/test_docs.py::test_examples_run[embeddings.md]"

# For another Python, as in: make test-usercode PYTHON=python3.15 VENV=/tmp/venv315
test-usercode: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --no-compile --editable . hypothesis ipython pytest
	$(BIN)/python -m pytest --quiet tests/usercode

# With the oldest Python, and version of each library, that pyproject.toml allows.
OLDEST ?= 3.13
LOWEST ?= build/lowest
test-lowest: $(VENV)/with-tools
	$(BIN)/uv venv --quiet --clear --python $(OLDEST) $(LOWEST)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) \
		--resolution lowest-direct --editable ".[test]"
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels \
		$(LOWEST)/bin/python -m pytest --quiet --numprocesses=auto --maxprocesses=4

# By emulation, with the tests that tests/conftest.py marks as depending on the platform.
test-windows test-arm: test-%: $(VENV)/with-tools
	PATH="$(abspath $(BIN)):$$PATH" scripts/emulate.sh $* -m pytest --quiet -m platform $(ARGS)

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/with-bench
	$(BIN)/python -m benchmarks $(ARGS)

stress: $(VENV)/with-test
	$(BIN)/python -m scripts.stress

# Debian's Python has venv but not the module that puts pip in it; an outer pip can stand in.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 13) else \
		"featmill needs Python 3.13 or later, and $(PYTHON) is %d.%d. Name a newer one, as in: " \
		"make demo PYTHON=python3.14" % sys.version_info[:2])'
	$(PYTHON) -m venv $(VENV) || ($(PYTHON) -m venv --without-pip $(VENV) \
		&& $(PYTHON) -m pip --python $(BIN)/python install --quiet pip)

$(VENV)/with-%: pyproject.toml | $(BIN)/pip
	@echo "Installing featmill[$*] in $(VENV); this takes a minute, once."
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
