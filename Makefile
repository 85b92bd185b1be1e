# The front door. CMake does the building; docs/building.md describes each target.
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
export CMAKE_FLAGS JOBS

# A machine that cannot get the portable compiler checks the binaries that were copied to it.
PREBUILT ?= $(if $(shell command -v micromamba || command -v mamba || command -v conda),,$(wildcard build/portable/gpuwhy))

# Several targets share build/, and the tests measure time.
.NOTPARALLEL:
.PHONY: all trace deps demo test test-sanitize test-schedulers test-pages test-cluster portable lint check-abi check-gpu gpu-kit bench accuracy fuzz clean help

all: ## build build/gpuwhy, the simulated driver and the workloads
	@scripts/deps build
	@scripts/build build

trace: ## the same with `run --trace`, where there is no CUDA toolkit: fetches CUPTI's headers
	@scripts/deps build
	@scripts/conda-env cupti >/dev/null
	@scripts/build build

deps: ## install the packages for building and testing
	@scripts/deps build test

demo: all ## diagnose a starved job, on the real GPU or else a simulated one
	@scripts/demo build

test: deps ## run the tests
	@scripts/build build -DGPUWHY_TESTS=ON
	@scripts/test build

test-sanitize: deps ## run the tests under ASan and UBSan, in build-sanitize/
	@scripts/build build-sanitize -DGPUWHY_TESTS=ON -DGPUWHY_SANITIZE=ON
	@scripts/test build-sanitize

test-schedulers: all deps ## test against a real Slurm (as root) and HTCondor's GPU discovery
	@[ "$$(id -u)" -ne 0 ] || scripts/deps slurm
	@htcondor=$$(scripts/conda-env htcondor) && tests/schedulers/check build "$$htcondor"

test-pages: all deps ## test the HTML pages in headless Chromium
	@scripts/deps pages
	@tests/pages/check build

test-cluster: all deps ## test `serve`, `fleet` and the rules and dashboard with a real Prometheus
	@scripts/deps cluster
	@BUILD=$(CURDIR)/build bats --print-output-on-failure tests/cluster

portable: ## build build/portable/gpuwhy, which needs only glibc 2.28
	@scripts/deps build portable
	@scripts/build-portable build/portable
	@scripts/check-portable build/portable/gpuwhy build/portable/workloads/gpuwhy-workload \
		build/portable/*.so* build/portable/sim/with-node build/portable/sim/*.so.*
	@scripts/smoke build/portable

lint: ## check format and lint of the C, shell and Python
	@scripts/deps build test lint
	@scripts/lint

check-abi: all ## hold our NVML declarations and simulator against NVIDIA's header and binding
	@tools=$$(scripts/conda-env checks) && \
		tests/abi/check "$$tools/targets/x86_64-linux/include" && \
		tests/sim/check build "$$tools/bin/python"

check-gpu: $(if $(PREBUILT),,portable) ## check on a real GPU, or rehearse on a simulated one
	@OUT="$${OUT:-build}" tests/gpu/check

gpu-kit: portable ## pack that check as build/gpuwhy-gpu-kit.tar.gz, to copy to a GPU machine
	tar -czf build/gpuwhy-gpu-kit.tar.gz --exclude __pycache__ --transform 's,^,gpuwhy-gpu-kit/,S' \
		build/portable tests/gpu tests/sim/enumerate.py

bench: all ## measure everything in docs/performance.md
	@scripts/deps bench
	@bench/explain-csv build/gpuwhy
	@bench/trace build
	@bench/week build
	@bench/soak build
	@bench/kills build
	@bench/run-true build
	@bench/merge build
	@bench/serve build
	@bench/fleet build/gpuwhy
	@bench/peers/table build

accuracy: all ## record the simulated workloads once, and print how often the first finding is right
	@bench/accuracy/run build

fuzz: ## fuzz each reader for a short time, in build-fuzz/
	@tests/fuzz/run

clean: ## remove what was built; the tools in .tools/ stay
	rm -rf build build-sanitize build-lint build-fuzz

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1 /p' $(MAKEFILE_LIST) | \
		while read -r target text; do printf '  make %-16s %s\n' "$$target" "$$text"; done

-include packaging/packages.mk
