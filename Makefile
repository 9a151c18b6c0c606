# Each target installs what it lacks and says so first. ARGS goes to `go test` or to the benchmark.
scripts := test test-unit test-images test-install test-openclaw test-windows bench demo fuzz soak lint cross dist clean
.PHONY: build test-engines test-kubernetes $(scripts)

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/sandbox-browser ./cmd/sandbox-browser-setup

# The first lines of each script say what it does.
$(scripts):
	@tests/scripts/$@.sh $(ARGS)

test-engines test-kubernetes:
	@tests/engines/$@.sh $(ARGS)
