# Each target sets up what it needs. It takes Rust and Python 3.11 or later, and micromamba for R.
PYTHON ?= python3
R_ENV ?= $(HOME)/.cache/latentia/r
R_PACKAGES = r-base=4.5 r-lavaan=0.7_2 r-reticulate r-scatterplot3d r-mass r-survey r-mclust \
	r-boot r-flexmix r-psych r-gparotation r-semtools r-mirt r-lme4 r-generics r-haven r-testthat r-tibble
# Only for the cases marked `full`, and for the benchmarks.
R_PACKAGES_FULL = r-nlme r-glmmtmb r-pscl r-aer r-sandwich r-lmertest r-emmeans r-ordinal r-betareg r-nnet \
	r-depmixs4 r-openmx r-vgam r-survival r-spatialreg r-spdep r-spdata libsqlite=3.5* r-rjags jags r-loo
ifneq ($(filter validate-full bench,$(MAKECMDGOALS)),)
R_PACKAGES += $(R_PACKAGES_FULL)
endif
# Built only for R 4.3, but they load in 4.5.
R_PACKAGES_NO_DEPS = r-polca

VENV = $(CURDIR)/.venv
PYTEST = OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -q -n auto --dist loadfile
EXTENSION = python/latentia/_core.abi3.so
export VIRTUAL_ENV = $(VENV)
export PATH := $(VENV)/bin:$(PATH)

R_PREFIX = $(abspath $(R_ENV))
R_MISSING = $(strip $(foreach package,$(R_PACKAGES) $(R_PACKAGES_NO_DEPS),\
	$(if $(wildcard $(R_PREFIX)/conda-meta/$(subst =,-,$(package))[-.]*.json),,$(package))))
WITH_R = R_HOME="$(R_PREFIX)/lib/R" RPY2_CFFI_MODE=ABI PATH="$(VENV)/bin:$(R_PREFIX)/bin:$$PATH" \
	LD_LIBRARY_PATH="$(R_PREFIX)/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"

.PHONY: build demo test lint validate validate-full bench bench-scaling bench-r wheel r r-package docs
.NOTPARALLEL:

build: $(EXTENSION)

demo: build
	.venv/bin/python examples/demo.py

test: build lint
	cargo test --locked -q -p latentia-core
	$(PYTEST)

lint: build
	cargo fmt --check
	cargo clippy --locked -q --all-targets -- -D warnings
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

validate: build .venv/bridge
	$(WITH_R) $(PYTEST) -m "not full" r_bridge/cases

# FAMILY=sem runs one family.
validate-full: build .venv/bridge
	$(WITH_R) $(PYTEST) r_bridge/cases/test_$(FAMILY)*.py

# CASES="cfa million" runs the cases with either word in their name; CASES=--no-r leaves out R.
bench: build .venv/bridge
	$(WITH_R) python benchmarks/run.py $(CASES)

# Every function and method at a usual size, and at ten times that in each dimension.
bench-scaling: build
	.venv/bin/python benchmarks/scaling.py --markdown $(CASES)

# The time of each function from R, beside its time from Python.
bench-r: build .venv/bridge
	mkdir -p target/r-library
	$(WITH_R) R CMD INSTALL --clean -l target/r-library r_bridge/package
	$(WITH_R) R_LIBS=target/r-library RETICULATE_PYTHON=$(VENV)/bin/python Rscript benchmarks/from_r.R

# Writes the R package's functions and help pages from the Python ones.
r-package: build
	.venv/bin/python r_bridge/generate.py

docs: build
	.venv/bin/pip install -q --disable-pip-version-check furo myst-parser sphinx
	.venv/bin/sphinx-build -q -W --keep-going docs docs/_build

wheel: .venv/tools
	.venv/bin/maturin build --release --locked --out dist

r:
ifneq ($(R_MISSING),)
	@command -v micromamba >/dev/null || { echo "Install micromamba: it builds the R environment."; exit 1; }
	micromamba $(if $(wildcard $(R_PREFIX)/conda-meta),install,create) -q -y -p "$(R_PREFIX)" -c conda-forge $(R_PACKAGES)
	micromamba install -q -y -p "$(R_PREFIX)" -c conda-forge --no-deps $(R_PACKAGES_NO_DEPS)
endif
	@$(WITH_R) "$(R_PREFIX)/bin/Rscript" -e 'invisible(lapply(c("lavaan", "poLCA"), loadNamespace))'

.venv/tools: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install -q --disable-pip-version-check 'maturin>=1.9.4,<2'
	touch $@

$(EXTENSION): .venv/tools Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
	PIP_QUIET=1 .venv/bin/maturin develop --release --locked --extras dev
	touch $@

.venv/bridge: r_bridge/pyproject.toml .venv/tools | r
	$(WITH_R) pip install -q --disable-pip-version-check -e ./r_bridge
	touch $@
