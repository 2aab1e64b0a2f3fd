# Each target installs what it needs, and says so. System packages need root or sudo.

BIN := .venv/bin
PYTEST := PYTHONHASHSEED=0 DESKFARM_TEST_MINIO="$$(scripts/minio-env)" $(BIN)/pytest
VLLM_PYTEST := vllm="$$(scripts/vllm-env)" && DESKFARM_VLLM="$$vllm" $(BIN)/pytest -m vllm
PARALLEL := -n 3 --dist loadfile
PROJECTS := $(patsubst scripts/envs/%-constraints.txt,%,$(wildcard scripts/envs/*-constraints.txt))

# Each group of tests uses the whole machine.
.NOTPARALLEL:

# Tests start hundreds of Pythons, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-all test-slow test-families test-integrations test-cluster \
	test-vllm test-vllm-episode lint docs reference surface constraints test-setup test-packages

demo: .venv/installed
	@$(BIN)/deskfarm setup
	@$(BIN)/deskfarm run
	@echo
	@echo "That replayed each task's solution. Look through the episodes:"
	@echo "    $(BIN)/deskfarm view"
	@echo "Try a real model, on any OpenAI-compatible server:"
	@echo "    $(BIN)/deskfarm run policy=openai policy.url=http://127.0.0.1:8000/v1 policy.model=MODEL"

# The cache is empty, so a test that starts a desktop without the mark `desktop` fails here.
check: lint test-packages
	DESKFARM_CACHE=$(abspath .venv/no-images) $(PYTEST) -q $(PARALLEL) \
		-m 'not (desktop or slow or families or cluster or vllm or integration)'

test: test-setup
	$(PYTEST) $(PARALLEL) --durations=10

test-all: lint docs test test-slow test-families test-integrations test-cluster test-vllm

test-slow: test-setup
	$(BIN)/deskfarm setup --vm base
	DESKFARM_TEST_SEAWEEDFS="$$(scripts/seaweedfs-env)" $(PYTEST) -m slow $(PARALLEL) --durations=10

test-families: test-setup
	$(PYTEST) -m families -n 3 --durations=10

# The environments are built first, since a test's time limit is too short for that.
test-integrations: test-setup
	for project in $(PROJECTS); do scripts/integration-env $$project >/dev/null || exit; done
	$(PYTEST) -m integration $(PARALLEL) --durations=10

test-cluster: .venv/installed-dev
	$(BIN)/deskfarm setup
	scripts/cluster/test

test-vllm: test-setup
	$(VLLM_PYTEST)

test-vllm-episode: test-setup
	$(VLLM_PYTEST) tests/test_tutorial.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Builds the manual in site/.
docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Writes docs/reference/ from the code.
reference: .venv/installed-dev
	$(BIN)/python -m scripts.reference

test-setup: test-packages
	@$(BIN)/deskfarm setup base osworld

test-packages: .venv/installed-dev
	@$(BIN)/python -m tests.support.packages
	@$(BIN)/python -m tests.support.upstream
	@$(BIN)/python -m tests.support.axe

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
	@scripts/mend-torchvision .venv
	@touch $@ .venv/installed
