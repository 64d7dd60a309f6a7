PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
UV := .tools/$(SCRIPTS)/uv$(if $(filter Windows_NT,$(OS)),.exe)
RUN := $(UV) run --locked --extra cluster

unexport PYTHONDONTWRITEBYTECODE
test: export PYTHONUTF8 = 1

.PHONY: table1 giordano rbf trend test lint docs verify libraries lowest windows slurm gallery calibrate soak bench

table1: $(UV)
	$(RUN) simstudy run configs/table1.yaml --out build/table1 --fresh --strict

rbf: $(UV)
	set -e; for study in convergence growing-omega truncation shrinking-cutoff least-squares rivals-tuning rivals; do \
		$(RUN) simstudy run configs/rbf-$$study.yaml --fresh; done

giordano: $(UV)
	$(RUN) simstudy run configs/table1.yaml --fresh --strict
	$(RUN) simstudy run configs/table1-sensitivity.yaml --fresh --replicates 200
	set -e; for study in table1-converged table1-cost consistency basis; do \
		$(RUN) simstudy run configs/$$study.yaml --fresh; done

trend: $(UV)
	$(RUN) simstudy run configs/trend-estimators.yaml --fresh

# Many tests wait for a worker or a timeout, so three processes keep two cores busy.
test: $(UV)
	$(UV) sync --quiet --locked --extra cluster --group docs
	$(MAKE) --jobs 2 lint docs
	$(RUN) pytest --numprocesses 3 --dist worksteal

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	set -e; for system in linux win32 darwin; do $(RUN) mypy --platform $$system --cache-dir .mypy_cache/$$system; done
	$(RUN) lint-imports

docs: $(UV)
	$(RUN) --group docs sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo The manual is build/site/docs/index.html

verify: $(UV)
	set -e; for folder in $$(git ls-files 'results/*/run.json' | cut -d/ -f2); do \
		echo $$folder; $(RUN) simstudy verify configs/$$folder.yaml; done

slurm: $(UV)
	$(RUN) --with dask-jobqueue pytest tests/pool/real_slurm.py

# They are kept out of the lock file, since PyMC holds numba and NumPy back.
libraries: $(UV)
	Rscript -e 'if (!requireNamespace("lme4")) install.packages("lme4", repos = "https://cloud.r-project.org")'
	$(UV) venv --quiet --allow-existing .libraries
	$(UV) pip install --quiet --python .libraries --editable . pymc jax scikit-learn pytest hypothesis
	.libraries/$(SCRIPTS)/pytest tests/worker/real_libraries.py

# The test tools are current, as far as the lowest versions allow.
lowest: $(UV)
	$(UV) venv --quiet --clear .lowest
	$(UV) pip install --quiet --python .lowest --resolution lowest-direct --only-binary :all: --editable ".[cluster]"
	$(UV) pip freeze --quiet --python .lowest --exclude-editable > .lowest/versions.txt
	$(UV) pip install --quiet --python .lowest --constraints .lowest/versions.txt --group dev
	.lowest/$(SCRIPTS)/pytest --numprocesses 2 --dist worksteal $(TESTS)

windows: $(UV)
	$(RUN) python -m tools.windows --numprocesses 2 --dist worksteal $(TESTS)

gallery: $(UV)
	$(RUN) python -m tools.gallery

calibrate: $(UV)
	$(RUN) python -m tools.calibration

soak: $(UV)
	$(RUN) python -m tools.soak $(KILLS)

bench: $(UV)
	$(RUN) --group bench python -m tools.benchmarks $(ONLY)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/$(SCRIPTS)/pip install --quiet "uv>=0.9,<1"
