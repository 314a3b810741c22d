# `make help` lists the targets. Each one first builds .venv from the pins, if need be.
PYTHON ?= python3
WORKERS ?= 4
ARGS ?=
MARKS ?=

BIN := $(CURDIR)/.venv/bin
VENV := .venv/.installed
SCENARIOS := $(notdir $(patsubst %/molecule.yml,%,$(wildcard extensions/molecule/*/molecule.yml)))
PYTEST = pytest -n $(WORKERS) --dist loadgroup $(ARGS)
PIN := $(BIN)/uv pip compile --quiet --universal --no-annotate --custom-compile-command "make pins"
pytest_in = bin=$$($(BIN)/python -m tools.environments $(1)) && PATH=$$bin:$$PATH $(2) $$bin/$(PYTEST)

export PATH := $(BIN):$(PATH)
# Ansible's tools would otherwise install the collection into the user's own ~/.ansible.
export ANSIBLE_HOME := $(CURDIR)/.ansible
# Without its bytecode, Ansible takes a second longer for each run.
unexport PYTHONDONTWRITEBYTECODE
# ansible-core's SSH agent imports DSA at every start, which the pinned cryptography warns about.
export PYTHONWARNINGS ?= ignore:DSA is deprecated

.NOTPARALLEL:
.PHONY: help demo check test lint ansible-lint sanity release-lint pytest molecule matrix oldest awx newest kill-test
.PHONY: slow-test helm-test bench sandbox image dist changelog reference format pins clean venv

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  %-14s%s\n", $$1, $$2}'

demo: $(VENV) ## Install an example platform on a sandbox, run it again, and tear it down
	@$(BIN)/python -m tools.demo $(ARGS)

# Without --norc, a ~/.bashrc that sets KUBECONFIG would point this shell at a real cluster.
sandbox: $(VENV) ## Open a shell on a throw-away cluster, with Ansible and this collection
	@ANSIBLE_COLLECTIONS_PATH=$(CURDIR)/collections ANSIBLE_INVENTORY=/dev/null ANSIBLE_LOCALHOST_WARNING=false \
	  ANSIBLE_INVENTORY_UNPARSED_WARNING=false $(BIN)/python -m tools.sandbox -- env PS1='sandbox$$ ' bash --norc

check: lint ## Run lint and the unit tests, in about a minute
	$(BIN)/$(PYTEST) tests/unit

# The slower linters only compute, so they use the moments in which the tests wait for their clusters.
test: lint ## Run every check, and all tests but the slow ones
	@mkdir -p .build; nice -n 19 $(MAKE) -k release-lint sanity ansible-lint >.build/linters.log 2>&1 & linters=$$!; \
	  $(MAKE) molecule pytest MARKS="not slow"; status=$$?; \
	  wait $$linters || { cat .build/linters.log; status=1; }; exit $$status

lint: $(VENV) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=collections $(BIN)/lint-imports --no-logo

# It overrules PYTHONWARNINGS, hence -q. Findings still show, and `strict` makes each one fatal.
ansible-lint: $(VENV) ## Check roles, playbooks and examples
	$(BIN)/ansible-lint -q </dev/null

sanity: $(VENV) ## Run ansible-test sanity on a copy of what ships
	$(BIN)/python -m tools.sanity $(ARGS)

release-lint: $(VENV) ## Check the plugins' documentation, the changelog and the GitHub workflows
	$(BIN)/python -m tools.release lint

pytest: $(VENV) ## Run the Python tests; ARGS picks some
	$(BIN)/$(PYTEST) $(if $(MARKS),-m "$(MARKS)")

slow-test: $(VENV) ## Run the long scenarios: the larger examples, published manifests, and other versions of Ansible
	$(BIN)/$(PYTEST) -m slow

molecule: $(VENV) ## Run the Molecule scenarios on a sandbox; SCENARIOS picks some
	$(if $(SCENARIOS),$(BIN)/python -m tools.sandbox --node-if-possible -- \
		sh -ec 'for name in $(SCENARIOS); do molecule test --scenario-name $$name </dev/null; done')

matrix: oldest awx newest ## Run the Python tests on other versions; `oldest`, `awx` and `newest` run one set

oldest: $(VENV)
	$(call pytest_in,oldest,SLIPWAY_KUBERNETES_VERSION=1.29)

awx: $(VENV)
	$(call pytest_in,awx)

newest: $(VENV)
	$(call pytest_in,newest)

kill-test: $(VENV) ## Play 200 random histories, with kills among their steps; ARGS=--help lists the choices
	$(BIN)/python -m tests.model --seeds 0-199 --workers 2 --keep-going $(ARGS)

helm-test: $(VENV) ## Compare 150 random charts with Helm 3 and Helm 4; ARGS=--help lists the choices
	$(BIN)/python -m tests.differential --seeds 0-149 --keep-going $(ARGS)

bench: $(VENV) ## Time Slipway beside helmfile, kubectl and others; ARGS=--help lists the choices
	@$(BIN)/python -m benchmarks.compare $(ARGS)

image: $(VENV) ## Build the operator's image; IMAGE names it, BASE replaces its base
	$(BIN)/python -m tools.image $(if $(IMAGE),--tag $(IMAGE)) $(if $(BASE),--base $(BASE))

dist: $(VENV) ## Build the collection's tarball in dist/
	$(BIN)/ansible-galaxy collection build --force --output-path dist </dev/null

changelog: $(VENV) ## Turn changelogs/fragments into the notes for galaxy.yml's version
	$(BIN)/python -m tools.release changelog

reference: $(VENV) ## Write the pages of keys and variables from the schema and the argument specs
	PYTHONPATH=collections $(BIN)/python -m tools.reference

format: $(VENV) ## Format and fix the Python code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

pins: $(VENV) ## Pin what pyproject.toml lists; ARGS=--upgrade takes the newest
	$(PIN) --python-version 3.10 --group dev --output-file requirements-dev.txt $(ARGS)
	$(PIN) --python-version 3.10 --group operator --constraint requirements-dev.txt --generate-hashes \
	  --output-file requirements-operator.txt
	$(PIN) --python-version 3.10 --group oldest --output-file tools/pins/oldest.txt $(ARGS)
	$(PIN) --python-version 3.11 --group awx --output-file tools/pins/awx.txt $(ARGS)
	$(PIN) --python-version 3.14 --group newest --output-file tools/pins/newest.txt $(ARGS)
	$(PIN) --python-version 3.10 --group release --output-file tools/pins/release.txt $(ARGS)
	$(PIN) --python-version 3.10 --group comparison --output-file tools/pins/comparison.txt $(ARGS)
	$(PIN) --python-version 3.10 --group mitogen --output-file tools/pins/mitogen.txt $(ARGS)

clean: ## Remove .venv and what the checks left
	rm -rf .venv .ansible .build .*_cache .hypothesis dist

venv: $(VENV) ## Only build .venv

$(VENV): requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10 or newer is needed: set PYTHON")'
	@echo "Installing the packages of requirements-dev.txt into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile -r $<
	@touch $@
