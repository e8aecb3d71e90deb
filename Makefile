PREFIX ?= /usr/local

# With paths relative to the checkout, every clone shares one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

CONFIGURE := cmake -G Ninja -S . -B build --log-level=WARNING $(if $(filter true,$(CI)),-DTRAINLEDGER_WERROR=ON)

.PHONY: build build-tests demo demo-stop test test-peers bench bench-search bench-trainer goodput lint format install deb wheel clean help
# The targets share one build directory; Ninja does the parallel work.
.NOTPARALLEL:

build: ## Build build/bin/trainledger (the default)
	@scripts/packages build
	$(CONFIGURE) -DTRAINLEDGER_TESTS=OFF
	cmake --build build

build-tests: ## Build the unit tests and benchmarks too
	@scripts/packages build test
	$(CONFIGURE) -DTRAINLEDGER_TESTS=ON
	cmake --build build

demo: ## Train a model in two JAX processes, and leave the service running
	@scripts/demo

demo-stop: ## Stop the demo's service
	@scripts/demo stop

test: build-tests ## Run the unit, scenario, end-to-end and cluster tests
	ctest --test-dir build --output-on-failure --no-tests=error
	scripts/end-to-end

# The controllers are built first, so that no test's timeout pays for it.
test-peers: build ## Run the tests beside the real JobSet, Kueue and Kubeflow Trainer
	scripts/peers >/dev/null
	scripts/environment kubernetes >/dev/null
	"$$(scripts/environment test)/python" -m pytest tests/peers

bench: build-tests ## Run the benchmarks
	build/bin/benchmarks

bench-search: build-tests ## Compare the samplers and pruners with Optuna's
	"$$(scripts/environment optuna)/python" tests/bench/search/compare.py build/bin/search_driver

bench-trainer: build ## Compare the cost of 1,000 jobs with Kubeflow Trainer's
	"$$(scripts/environment test)/python" -m tests.bench.beside_trainer

PLACEMENTS ?= 4
goodput: ## Run a recovering job through the faults in TRACE, on virtual time
	@test -n "$(TRACE)" || { echo 'usage: make goodput TRACE=FILE [PLACEMENTS=4]' >&2; exit 2; }
	@scripts/packages build test
	$(CONFIGURE) -DTRAINLEDGER_TESTS=ON
	cmake --build build --target goodput
	@build/bin/goodput trace "$(TRACE)" $(PLACEMENTS)

# clang-tidy needs the tests' compile commands and the generated headers.
lint: build-tests ## Check the format, types and lint of C++, Python and shell
	scripts/style check

format: ## Reformat C++ and Python
	scripts/style format

install: build ## Install under PREFIX (/usr/local)
	cmake --install build --prefix "$(PREFIX)"

deb: build ## Make a Debian package in build/
	@scripts/packages deb
	cd build && cpack -G DEB

wheel: build ## Make a wheel of the command and the Python package in build/
	rm -f build/trainledger-*.whl
	python3 -m venv build/pip
	TRAINLEDGER_WHEEL_BINARY=build/bin/trainledger build/pip/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir build .
	@ls build/trainledger-*.whl

# Stopped first, because the demo's store and process id are in build/.
clean: demo-stop ## Remove build/; the compiler cache and the environments stay
	rm -rf build

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile
