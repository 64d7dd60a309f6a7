PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked --extra cluster

unexport PYTHONDONTWRITEBYTECODE

.PHONY: table1 rbf trend test lint bench

table1: $(UV)
	$(RUN) simstudy run configs/table1.yaml --fresh --strict

rbf: $(UV)
	set -e; for study in convergence growing-omega truncation shrinking-cutoff least-squares rivals-tuning rivals; do \
		$(RUN) simstudy run configs/rbf-$$study.yaml --fresh; done

trend: $(UV)
	$(RUN) simstudy run configs/table1-sensitivity.yaml --fresh --replicates 200
	$(RUN) simstudy run configs/consistency.yaml --fresh
	$(RUN) simstudy run configs/trend-estimators.yaml --fresh --replicates 200

test: lint
	$(RUN) pytest --numprocesses 2

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

bench: $(UV)
	$(RUN) --group bench python -m tests.benchmarks $(ONLY)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.9,<1"
