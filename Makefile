# The front door: `make`, `make run`, `make test`. CMake does the building.

BUILD ?= build
VENV ?= .venv
JOBS ?= $(shell nproc)
# Compiling a layer's files in batches is faster from nothing; UNITY=OFF is faster after a small
# edit.
UNITY ?= ON
# CUDA architectures: "native", "all" (sm_75 to sm_120), a list such as "80;90a", or "off".
CUDA ?= $(shell command -v nvcc >/dev/null && nvidia-smi -L >/dev/null 2>&1 && echo native || echo off)

cuda_options = $(if $(filter off,$(CUDA)),-DMYNA_CUDA=OFF,-DMYNA_CUDA=ON "-DMYNA_CUDA_ARCHITECTURES=$(CUDA)")
configure = cmake -S . -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=$(UNITY) $(CMAKE_FLAGS)
python_ready = $(VENV)/requirements.txt
# Run beside the tests, other checks take only the time that those leave idle.
in_idle_time = nice -n 19

.PHONY: all run test test-programs test-tools lint sanitize clean

all:
	@scripts/install-packages build
	$(configure) -B $(BUILD) $(cuda_options) -DMYNA_TESTS=OFF
	cmake --build $(BUILD) -j $(JOBS)

run: all
	@scripts/first-chat $(BUILD)/myna

test-tools:
	@scripts/install-packages build test

test-programs: test-tools
	$(configure) -B $(BUILD) $(cuda_options) -DMYNA_TESTS=ON
	cmake --build $(BUILD) -j $(JOBS)

$(python_ready): tests/requirements.txt | test-tools
	@echo "Installing the Python packages of $< into $(VENV)"
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	cp $< $@

test: test-programs $(python_ready)
	ctest --test-dir $(BUILD) -j $(JOBS) --verbose
	MYNA=$(abspath $(BUILD))/myna MYNA_PYTHON=$(abspath $(VENV))/bin/python \
	  $(VENV)/bin/pytest -n $(JOBS) --dist loadfile $(PYTEST_FLAGS)

lint: $(python_ready)
	@scripts/install-packages lint
	$(configure) -B $(BUILD)/lint -DMYNA_TESTS=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
	$(in_idle_time) scripts/lint $(VENV)/bin $(BUILD)/lint

# The test that is left out repeats the same kernels, for minutes under the sanitizers.
sanitize: test-tools
	$(configure) -B $(BUILD)/sanitize -DMYNA_TESTS=ON -DMYNA_SANITIZE=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
	$(in_idle_time) cmake --build $(BUILD)/sanitize -j $(JOBS) --target core_tests
	GTEST_FILTER=-Cpu.GivesTheSameBitsForAnyBatchingAndThreads \
	  ctest --test-dir $(BUILD)/sanitize -j $(JOBS) --label-regex core --output-on-failure

clean:
	rm -rf $(BUILD)
