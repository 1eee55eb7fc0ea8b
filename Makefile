PYTHON ?= python3
BIN := .venv/bin
# Ray is not in requirements.lock, so that a cluster keeps its own.
RAY ?= 2.61.0
OLDEST_RAY := 2.53.0
ON_OLDEST_RAY ?= tests/cluster tests/pipelines/test_train_faults.py tests/tuning
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder
# Unlike pip, it uses every core. Some packages hold files that are not meant to compile.
COMPILE := -$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests?/'
SOURCES := $(shell find bound3d_ray -name '*.py')

.PHONY: setup system demo test test-quick test-oldest-ray lint benchmarks lock

setup: .venv/compiled

demo: setup
	$(BIN)/bound3d demo

test: setup
	$(PYTEST)

test-quick: .venv/compiled
	$(PYTEST) -m 'not services'

test-oldest-ray: setup .venv/oldest-ray/installed
	PATH="$(CURDIR)/.venv/minio/bin:$$PATH" .venv/oldest-ray/bin/python -m pytest -m services $(ON_OLDEST_RAY)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

benchmarks: setup
	$(BIN)/python -m benchmarks.quality
	$(BIN)/python -m benchmarks.ablation
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.one_room
	$(BIN)/python -m benchmarks.growth time
	$(BIN)/python -m benchmarks.growth threads
	$(BIN)/python -m benchmarks.growth memory
	$(BIN)/python -m benchmarks.training cpu
	$(BIN)/python -m benchmarks.commands --run build/training/from-the-clicks-0/train
	$(BIN)/python -m benchmarks.training ablation
	$(BIN)/python -m benchmarks.unseen_rooms
	$(BIN)/python -m benchmarks.next_month
	$(BIN)/python -m benchmarks.training backbones
	$(BIN)/python -m benchmarks.backbones --set training.steps=300
	$(BIN)/python -m benchmarks.backbone_costs
	$(BIN)/python -m benchmarks.parts figures --seeds 3
	$(BIN)/python -m benchmarks.parts ablation
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.million
	$(BIN)/python -m benchmarks.many_captures
	$(BIN)/python -m benchmarks.tuning labels
	$(BIN)/python -m benchmarks.tuning ranking
	$(BIN)/python -m benchmarks.axes
	$(BIN)/python -m benchmarks.habits
	$(BIN)/python -m benchmarks.corrections
	$(BIN)/python -m benchmarks.objects
	$(BIN)/python -m benchmarks.meshes
	$(BIN)/python -m benchmarks.noise
	$(BIN)/python -m benchmarks.cross_validation
	$(BIN)/python -m benchmarks.advice
	$(BIN)/python -m benchmarks.viewer

lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet '.[dev]' ray==$(RAY)
	build/lock/bin/pip freeze --exclude bound3d_ray --exclude open3d-cpu --exclude ray | sed 's/+cpu$$//' > requirements.lock
	build/lock/bin/pip freeze | sed -n 's/^open3d-cpu\(==.*\)/open3d-cpu\1\nopen3d\1/p' >> requirements.lock

system: .venv/installed
	@bash scripts/system-dependencies.sh

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable '.[dev]' ray==$(RAY)
	$(COMPILE) .venv/lib
	touch $@

# Everything but Ray comes from the main environment.
.venv/oldest-ray/installed: .venv/installed
	$(PYTHON) -m venv --without-pip $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --no-deps --no-compile ray==$(OLDEST_RAY)
	echo "import site; site.addsitedir('$$(echo $(CURDIR)/.venv/lib/*/site-packages)')" > "$$(echo $(@D)/lib/*/site-packages)/main.pth"
	$(COMPILE) $(@D)/lib
	touch $@

# Numba does not notice when a cached kernel calls a changed one in another file, so start afresh.
.venv/compiled: .venv/installed $(SOURCES) | system
	find bound3d_ray -name '*.nb[ci]' -delete
	$(BIN)/python -m compileall -q --invalidation-mode checked-hash bound3d_ray
	$(BIN)/python scripts/compile_kernels.py
	touch $@
