# Each target installs what it lacks and says so first. ARGS goes to `go test` or to the benchmark.
.PHONY: build demo test test-openclaw test-images test-install lint cross bench dist clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/sandbox-browser ./cmd/sandbox-browser-setup

# URL=https://... opens that page instead of Python's documentation.
demo:
	@tests/scripts/demo.sh

test:
	@tests/scripts/test.sh $(ARGS)

bench:
	@tests/scripts/bench.sh $(ARGS)

lint:
	@tests/scripts/lint.sh

cross:
	@tests/scripts/cross.sh

clean:
	@tests/scripts/clean.sh
