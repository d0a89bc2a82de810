GO ?= go
GOLANGCI_LINT ?= golangci-lint

# go-nvml names functions that a driver may lack, so the binary must bind them only when called.
LAZY := -ldflags=-extldflags=-Wl,-z,lazy
ifneq ($(shell $(GO) env GOOS),linux)
LAZY :=
endif
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build test lint demo clean

# Go's own cache knows what is stale.
build:
	$(GO) build $(LAZY) -o bin/clusterctl ./cmd/clusterctl

test:
	$(GO) test $(LAZY) ./...

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

demo: build
	GO='$(GO)' examples/demo/demo.sh bin/clusterctl

clean:
	rm -rf bin
