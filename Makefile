GO ?= go
GOLANGCI_LINT ?= golangci-lint

# go-nvml names functions that a driver may lack, so the binary must bind them only when called.
LAZY := -ldflags=-extldflags=-Wl,-z,lazy
ifneq ($(shell $(GO) env GOOS),linux)
LAZY :=
endif
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build install dist test race fuzz chaos boot interop bench lint demo clean

# Go's own cache knows what is stale.
build:
	$(GO) build $(LAZY) -o bin/clusterctl ./cmd/clusterctl

# The binary goes where `go install` would put it, or with PREFIX=DIR to DIR/bin.
BINDIR ?= $(if $(PREFIX),$(PREFIX)/bin,$(or $(shell $(GO) env GOBIN),$(shell $(GO) env GOPATH | cut -d: -f1)/bin))
install:
	$(GO) build -trimpath $(LAZY) -o '$(DESTDIR)$(subst ~/,$(HOME)/,$(BINDIR))/' ./cmd/clusterctl

# NVML needs cgo, so the archive for Linux is for this machine's processor.
PLATFORMS ?= linux/$(shell $(GO) env GOHOSTARCH) darwin/amd64 darwin/arm64 windows/amd64
dist:
	GO='$(GO)' .ci/dist $(PLATFORMS)

# Some tests build the binary themselves, so Go's cache of results does not know when they are stale.
test:
	$(GO) test $(LAZY) -count 1 ./...

# GOFLAGS also reaches the builds that tests make.
race:
	GOFLAGS=-race $(GO) test $(LAZY) -timeout 40m ./...

# Go fuzzes one target at a time. An input that fails is saved in its package's testdata/fuzz.
FUZZTIME ?= 10s
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sed 's|/[^/]*:func | |' | sort | \
	while read -r package target; do \
		echo "$$package $$target"; \
		$(GO) test $(LAZY) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$$package" || exit; \
	done

SEED ?= 1
FAULTS ?= 200
chaos:
	cd reconcile/internal/chaos && CI=true $(GO) test -v -timeout 0 -seed $(SEED) -faults $(FAULTS)

# Boots each release of Debian under qemu, and follows docs/growing.md there. It needs root.
DEBIAN ?= bookworm trixie
boot:
	cd reconcile/internal/boot && $(GO) test -v -count 1 -timeout 0 -debian '$(DEBIAN)'

# Trains with real PyTorch, which micromamba installs once. torchrun listens on every address, so the
# tests get a network of their own where the user may make one. Those with Debian's Slurm and Snakemake skip without them.
PYTORCH ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clusterctl/pytorch
OWN_NETWORK = $(shell unshare --net ip link set lo up 2>/dev/null && echo "unshare --net sh -c 'ip link set lo up && exec \"\$$@\"' sh")
NOTEBOOK ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clusterctl/notebook
export DASK_AND_MPI ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clusterctl/dask-mpi
export SLURM_CLIENTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clusterctl/slurm-clients
INTEROP ?= Interop
interop: build
	test -x '$(PYTORCH)/bin/torchrun' || micromamba create --yes --prefix '$(PYTORCH)' --override-channels --channel conda-forge pytorch-cpu=2.10 numpy
	test -x '$(DASK_AND_MPI)/bin/mpirun' || micromamba create --yes --prefix '$(DASK_AND_MPI)' --override-channels --channel conda-forge distributed openmpi=5 mpi4py
	test -x '$(NOTEBOOK)/bin/jupyter-server' || micromamba create --yes --prefix '$(NOTEBOOK)' --override-channels --channel conda-forge jupyter_server ipykernel websocket-client
	test -x '$(SLURM_CLIENTS)/bin/fabric' || micromamba create --yes --prefix '$(SLURM_CLIENTS)' --override-channels --channel conda-forge pytorch-cpu=2.10 numpy lightning submitit dask-jobqueue
	NOTEBOOK='$(NOTEBOOK)' PATH='$(PYTORCH)/bin':"$$PATH" $(OWN_NETWORK) $(GO) test $(LAZY) -tags interop -v -count 1 -timeout 0 -run '$(INTEROP)' ./reconcile/internal/e2e

# BENCH chooses benchmarks by name. Slurm and OpenTofu are measured too where they are on PATH.
BENCH ?= .
bench:
	cd reconcile/internal/bench && $(GO) test -timeout 0 -run '^$$' -bench '$(BENCH)' -benchtime 1x

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

demo: build
	GO='$(GO)' examples/demo/demo.sh bin/clusterctl

clean:
	rm -rf bin dist
