PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
WITH_SERVERS := tests/deploy tests/integration tests/local
WITH_OWN_BROKERS := tests/integration/test_managed.py tests/integration/test_secured.py

.PHONY: demo test quick with-servers with-own-brokers lint check-deploy generated

demo: .venv/demo-installed  ## Watch four learners work through a local Kafka
	@$(BIN)/regretd demo

# Tests with servers mostly wait, so the others run beside them. The third part evens out the two.
test: .venv/dev-installed  ## Every test, on a real Kafka and a real Prometheus
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/python -m compileall -q worker
	$(BIN)/python -m regretd.compile
	$(MAKE) --jobs 2 --output-sync --keep-going with-servers quick with-own-brokers
endif

quick: .venv/dev-installed  ## The tests that need no server
	nice $(BIN)/pytest $(addprefix --ignore ,$(WITH_SERVERS)) $(ARGS)

with-servers: .venv/dev-installed  ## Most of the others
	$(BIN)/pytest $(WITH_SERVERS) $(addprefix --ignore ,$(WITH_OWN_BROKERS)) $(ARGS)

with-own-brokers: .venv/dev-installed  ## The rest
	$(BIN)/pytest $(WITH_OWN_BROKERS) $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-deploy: .venv/dev-installed  ## Needs what deploy/install-checkers.sh installs
	deploy/check.sh

generated: .venv/dev-installed  ## Rewrite the schemas and references from the code
	$(BIN)/python -m schemas.generate
	$(BIN)/python -m docs.generate

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing regretd into .venv..."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[local,report]'
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[local,report,http,dev]'
	@touch $@
