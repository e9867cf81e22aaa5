# A thin front for CMake: make, and make gpu, install, wheel, test, test-installed, test-threads, test-aarch64,
# demo, bench, lint, fuzz, clean.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
VENV := .venv
PYTHON := $(VENV)/bin/python
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cu' '*.cuh' 'tests/*.cpp')

# Expanded late, because the packages may have only just been installed.
configure = cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS) \
	$$([ ! -f $(BUILD)/CMakeCache.txt ] && command -v ninja >/dev/null && echo -GNinja)

.PHONY: all gpu test test-installed test-threads test-aarch64 install wheel demo bench lint fuzz clean everything fuzz-targets
.NOTPARALLEL:

all:
	@scripts/install-packages build --check
	@$(configure)
	@cmake --build $(BUILD) -j $(JOBS) --target beampath_command

gpu: all
	@cmake --build $(BUILD) --target beampath_cuda

everything: packages-test
	@$(configure) -DBEAMPATH_TESTS=ON -DBEAMPATH_PYTHON=ON
	@cmake --build $(BUILD) -j $(JOBS)

test: everything $(VENV)/ready
	cd $(BUILD) && ctest --output-on-failure -j $(JOBS)
	BEAMPATH=$(BUILD)/beampath $(PYTHON) -m pytest -q -n $(JOBS) $(PYTEST_FLAGS)

# The library, the wheel and the MEX function as users install them, and the code that the manual shows.
test-installed: packages-installed everything $(VENV)/ready
	BEAMPATH=$(BUILD)/beampath $(PYTHON) -m pytest -q tests/installed $(PYTEST_FLAGS)

# The tests that start threads, under ThreadSanitizer.
THREAD_TESTS := test_stress_threads test_io_file_run test_io_memory_run test_nn_trainer test_analysis_power_map
test-threads: BUILD = build-threads
test-threads: CMAKE_FLAGS = -DBEAMPATH_TESTS=ON -DBEAMPATH_SANITIZE=thread
test-threads: packages-test
	@$(configure)
	@cmake --build $(BUILD) -j $(JOBS) --target $(THREAD_TESTS)
	@for test in $(THREAD_TESTS); do OPENBLAS_NUM_THREADS=1 $(BUILD)/tests/$$test || exit 1; done

test-aarch64: packages-aarch64
	scripts/test-aarch64 build-aarch64 $(JOBS)

install:
	@scripts/install-packages build --check
	@$(configure)
	@cmake --build $(BUILD) -j $(JOBS)
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

# A self-contained wheel in dist/: auditwheel copies in the libraries that it needs.
wheel: packages-build $(VENV)/ready
	rm -rf $(BUILD)/wheel
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(BUILD)/wheel .
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair --wheel-dir dist $(BUILD)/wheel/*.whl

demo: packages-build all
	@for demo in examples/demo-*.sh; do bash $$demo || exit 1; done

bench: export OPENBLAS_NUM_THREADS = 1
bench: everything $(VENV)/ready
	@for source in $(wildcard bench/*.c); do $(BUILD)/bench/bench_$$(basename $$source .c) || exit 1; done
	@for script in bench/sweep $(wildcard bench/*.py); do PYTHONPATH=$(BUILD)/python $(PYTHON) $$script || exit 1; done

lint: packages-lint $(VENV)/ready
	@$(configure) -DBEAMPATH_TESTS=ON -DBEAMPATH_PYTHON=ON
	@echo clang-format; clang-format-22 --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m ruff check .
	$(PYTHON) -m mypy $$(git ls-files '*.py' ':!tests/')
	scripts/tidy $(BUILD) $(JOBS)

# Runs each fuzz target for FUZZ_SECONDS. What it learns, and any input that crashes, stays in build-fuzz.
FUZZ_SECONDS ?= 120
fuzz: packages-lint
	@$(MAKE) --no-print-directory BUILD=build-fuzz fuzz-targets \
		CMAKE_FLAGS="-DCMAKE_C_COMPILER=clang-22 -DBEAMPATH_TESTS=ON -DBEAMPATH_SANITIZE=address,undefined,fuzzer-no-link"
	@for seeds in tests/fuzz/seeds/*; do name=$$(basename $$seeds); mkdir -p build-fuzz/corpus/$$name; \
		build-fuzz/tests/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build-fuzz/ \
			-verbosity=0 -print_final_stats=1 build-fuzz/corpus/$$name $$seeds || exit 1; done

fuzz-targets:
	@$(configure)
	@cmake --build $(BUILD) -j $(JOBS) --target fuzz_targets

clean:
	rm -rf $(BUILD)

packages-%:
	@scripts/install-packages $*

$(VENV)/ready: requirements-dev.txt
	@echo "Installing Python packages into $(VENV)"
	@[ -x $(PYTHON) ] || python3 -m venv $(VENV)
	@$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
