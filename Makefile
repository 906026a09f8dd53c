VENV ?= .venv
PYTHON ?= python3
EXTRAS ?= dev
PINS ?= conf/pins-spark4.txt
# Where the public data sets are, laid out as NAME/train.txt, test.txt and trust.txt.
SOCIALREC_DATA ?= $(abspath ../shared/data)
export SOCIALREC_DATA
export PATH := $(abspath $(VENV))/bin:$(PATH)

INSTALLED := $(VENV)/.installed-$(EXTRAS)
PYTEST := $(VENV)/bin/pytest -q
SOCIALREC := $(VENV)/bin/socialrec
BENCH := $(VENV)/bin/python -m benchmarks

.PHONY: setup java demo lint test test-real test-cluster test-s3 test-browser test-install dist bench bench-scale clean

setup: java $(INSTALLED)

java:
	@command -v java >/dev/null || test -x "$$JAVA_HOME/bin/java" || \
		{ echo "Spark needs Java 17 or later, and none was found: install a JDK, or set JAVA_HOME" >&2; exit 1; }

$(INSTALLED): pyproject.toml $(PINS)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --constraint $(PINS) --editable ".[$(EXTRAS)]"
	touch $@

demo: setup
	rm -rf out/demo
	$(SOCIALREC) generate --out out/demo/data
	$(SOCIALREC) train --ratings out/demo/data/ratings --trust out/demo/data/trust --test out/demo/data/test \
		--model out/demo/model
	$(SOCIALREC) recommend --model out/demo/model --top 3 --out out/demo/top
	@$(VENV)/bin/python -c "import pandas; print(pandas.read_parquet('out/demo/top').head(9).to_string(index=False))"

lint: $(INSTALLED)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

test: setup
	$(PYTEST)

test-real: setup
	$(PYTEST) -m real_data

test-cluster test-s3 test-browser test-install: test-%: setup
	$(PYTEST) -m $*

# The wheel to install on every node, and the same as an archive for --py-files.
dist: $(INSTALLED)
	rm -rf build dist
	$(VENV)/bin/python -m build --wheel
	cp dist/*.whl dist/socialrec_spark.zip

bench:
	$(MAKE) setup EXTRAS=bench
	$(BENCH).versus_als
	$(BENCH).versus_als --java-blas --work fit --sets epinions 10m 10m-users 10m-items
	$(BENCH).parts
	$(BENCH).interfaces
	$(BENCH).scaling rounds skew blocks update
	$(BENCH).executors
	$(BENCH).versus_cornac
	$(BENCH).folds --data-dir $(SOCIALREC_DATA)
	$(BENCH).embeddings --trust $(SOCIALREC_DATA)/epinions/trust.txt

# Walks refuse 5 million users in the heap of a 24 GiB machine.
bench-scale: setup
	$(BENCH).scaling size
	$(BENCH).scaling rounds --sets 100m
	$(BENCH).scaling als --heap 14g
	$(BENCH).scaling als --heap 14g --blocks 4 --java-blas
	$(BENCH).parts --sets 100m --without deepwalk node2vec
	$(BENCH).interfaces commands --sets 100m --without deepwalk node2vec
	$(BENCH).embeddings --users 1000000 --edges 24700000 --methods spectral line deepwalk node2vec-bfs node2vec-dfs

clean:
	rm -rf build dist out
