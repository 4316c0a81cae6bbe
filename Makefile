# Every target does its own set-up. PYTHON is any Python from 3.11 on.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
GENERATED := service/evidax_service/wire
PROTO := proto/evidax/v1/evidax.proto
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
PROTOC := $(BIN)/python -m grpc_tools.protoc -I proto/evidax/v1 evidax.proto

.PHONY: demo test check lint reference search bench matrix gpu load proto

demo: $(VENV)/has-core
	$(BIN)/python docs/examples/demo.py

test: lint $(VENV)/has-test
	$(PYTEST)

check: lint $(VENV)/has-test
	$(PYTEST) -m "not slow"

lint: $(VENV)/has-lint $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint proto
	$(BIN)/buf breaking proto --against proto/released.binpb
	rm -rf build/proto && mkdir -p build/proto
	$(BIN)/python proto/generate.py build/proto/evidax.proto
	$(PROTOC) --python_out=build/proto
	diff -q build/proto/evidax.proto $(PROTO) && diff -q build/proto/evidax_pb2.py $(GENERATED) \
		|| { echo "Run 'make proto'."; exit 1; }

# The numerical tests alone, on whichever device and JAX the environment has.
reference: $(VENV)/has-test
	$(PYTEST) $(PYTEST_FLAGS) -m "reference and not slow" $(or $(ONLY),tests/analyses)

search: $(VENV)/has-test
	$(BIN)/python -m tests.search $(ONLY)

bench: $(VENV)/has-bench $(VENV)/has-test
	$(BIN)/python -m tests.benchmarks $(ONLY)

matrix: $(VENV)/has-test
	$(BIN)/python -m tests.benchmarks.matrix $(ONLY)

# With the Python at hand, which needs JAX for CUDA, the numeric dependencies and pytest.
gpu:
	$(PYTHON) -c 'import jax; jax.devices("gpu")'
	PYTHONPATH=core XLA_PYTHON_CLIENT_PREALLOCATE=false $(PYTHON) -m pytest -q $(PYTEST_FLAGS) -m reference tests/analyses
	PYTHONPATH=core $(PYTHON) -m tests.benchmarks gpu

load: $(VENV)/has-test
	$(BIN)/python -m tests.load

proto: $(VENV)/has-lint
	$(BIN)/python proto/generate.py $(PROTO)
	$(PROTOC) --python_out=$(GENERATED)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evidax needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q uv

$(VENV)/has-core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -e .
	$(BIN)/python -m compileall -q core service
	@touch $@

$(VENV)/has-%: $(VENV)/has-core
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode --group $*
	@touch $@
