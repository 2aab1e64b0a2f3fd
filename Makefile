# Each target installs what it needs, and says so. System packages need root or sudo.

BIN := .venv/bin
PYTEST := PYTHONHASHSEED=0 DESKFARM_TEST_MINIO="$$(scripts/minio-env)" $(BIN)/pytest

# Tests start hundreds of Pythons, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-vllm test-cluster lint constraints surface test-setup

demo: .venv/installed
	@$(BIN)/deskfarm setup
	@$(BIN)/deskfarm run
	@echo
	@echo "That replayed each task's solution. Look through the episodes:"
	@echo "    $(BIN)/deskfarm view"
	@echo "Try a real model, on any OpenAI-compatible server:"
	@echo "    $(BIN)/deskfarm run policy=openai policy.url=http://127.0.0.1:8000/v1 policy.model=MODEL"

test: test-setup
	$(PYTEST) -n 3 --dist loadfile --durations=10

test-slow: test-setup
	$(BIN)/deskfarm setup --vm base
	$(PYTEST) -m slow -n 3 --dist loadfile --durations=10

test-vllm: test-setup
	vllm="$$(scripts/vllm-env)" && DESKFARM_VLLM="$$vllm" $(BIN)/pytest -m vllm

test-cluster: .venv/installed-dev
	$(BIN)/deskfarm setup
	scripts/cluster/test

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test-setup: .venv/installed-dev
	@$(BIN)/deskfarm setup base osworld
	@$(BIN)/python -m tests.support.packages
	@$(BIN)/python -m tests.support.upstream

# Renews the snapshot that docs/compatibility.md describes, and lists what needs an upgrade step.
surface: .venv/installed-dev
	$(BIN)/python -m tests.compatibility.surface

# Pins the newest versions that pyproject.toml allows.
constraints: .venv/installed
	scripts/pin > constraints.new && mv constraints.new constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@scripts/python-env .
	@touch $@

# Most of torch's and transformers' modules are never imported, so none is compiled ahead.
.venv/installed-dev: pyproject.toml constraints.txt
	@scripts/python-env '.[dev]' --no-compile
	@touch $@ .venv/installed
