GO ?= go
GOLANGCI_LINT ?= golangci-lint

.PHONY: build test lint demo clean

# Go's own cache knows what is stale.
build:
	$(GO) build -o bin/clusterctl ./cmd/clusterctl

test:
	$(GO) test ./...

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

demo: build
	GO='$(GO)' examples/demo/demo.sh bin/clusterctl

clean:
	rm -rf bin
