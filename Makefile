PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint check-deploy generated

demo: .venv/demo-installed  ## Watch four learners work through a local Kafka
	@$(BIN)/regretd demo

test: .venv/dev-installed  ## Every test, on a real Kafka and a real Prometheus
	$(BIN)/pytest $(ARGS)

quick: .venv/dev-installed  ## The tests that need no server
	$(BIN)/pytest --ignore tests/integration --ignore tests/deploy --ignore tests/local $(ARGS)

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
