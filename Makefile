TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(CURDIR)/test/node_modules/.bin:$(PATH)

OPA_VERSION := $(shell awk '$$1 == "github.com/open-policy-agent/opa" { print substr($$2, 2) }' go.mod)
REGISTRY_VERSION := 3.1.5
OPA := $(TOOLS)/bin/opa
INSTALLED := node_modules/.package-lock.json
NODE_MODULES := test/$(INSTALLED)

# SQLite is translated C, whose pointers are not Go's. Checking them as Go's would only slow the tests.
RACE := -race -gcflags=modernc.org/...=-d=checkptr=0

.PHONY: build dist test test-policy test-go test-browser test-cluster soak test-paperclip test-agents test-alerts
.PHONY: conformance fuzz lint bench tools codegraph

build:
	CGO_ENABLED=0 go build -o bin/regate ./cmd/regate

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} CGO_ENABLED=0 \
		go build -trimpath -ldflags '-s -w' -o dist/regate-$${platform%/*}-$${platform#*/} ./cmd/regate || exit 1; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) regate-* >SHA256SUMS

test: test-policy test-go

test-policy: $(TOOLS)/opa-$(OPA_VERSION)
	$(OPA) check --strict -s schemas policies
	$(OPA) test policies
	$(OPA) test --coverage --threshold 95 policies >/dev/null

# make lint vets.
test-go: tools
	go test $(RACE) -vet=off -timeout 20m ./...

# The console's part of test-go. Needs Chromium on PATH, or in CHROMIUM.
test-browser: codegraph $(NODE_MODULES)
	go test $(RACE) -count 1 ./test/console/...

# Needs PostgreSQL's programs, haproxy and Chromium. The namespace lets the test mount small disks, to fill them.
FAULTS := 10
SEED := 1
test-cluster: codegraph $(NODE_MODULES)
	unshare --mount $(if $(filter 0,$(shell id -u)),,--map-current-user --keep-caps) \
		go test $(RACE) -vet=off -tags cluster -count 1 -timeout 2h -v ./test/cluster -faults $(FAULTS) -seed $(SEED)
	go test $(RACE) -vet=off -tags cluster -count 1 -run PostgreSQL ./test/upkeep
	go test $(RACE) -vet=off -tags cluster -count 1 -timeout 20m -run TLSProxy ./test/console

soak: codegraph
	go test -tags cluster,soak -timeout 1h -v -run StayFlat ./test/cluster

test-paperclip:
	plugin/test/run

# Drives the real Claude Code, Codex and Gemini CLI against a scripted model. Needs unshare, for the managed settings.
test-agents: codegraph test/agents/$(INSTALLED)
	go test -vet=off -tags agents -count 1 ./test/agents

# Needs Prometheus's promtool on PATH.
test-alerts:
	promtool check rules --lint-fatal deploy/alerts.yaml
	promtool test rules deploy/alerts_test.yaml

conformance: codegraph test/conformance/$(INSTALLED)
	go test $(RACE) -vet=off -tags conformance -count 1 -v ./test/conformance

# Ten minutes for each target, three at a time. Less: make fuzz FUZZ_TIME=30s ONLY=Events
FUZZ_TIME := 10m
fuzz:
	test/fuzz/run $(FUZZ_TIME) 3 '$(ONLY)'

# Needs golangci-lint and regal on PATH. Its cache names files by their whole paths, so each checkout has its own.
lint: $(NODE_MODULES)
	go mod tidy -diff
	CGO_ENABLED=0 GOLANGCI_LINT_CACHE=$(TOOLS)/build/lint golangci-lint run --allow-parallel-runners
	regal lint policies examples
	eslint --config test/eslint.config.js --max-warnings 0 codegraph server test
	tsc --project test
	tsc --project server/console

# One of them: make bench ONLY=repeat. All of their names: make bench ONLY=-list
# VMCP=PATH names ToolHive's vmcp program, to measure beside it. Needs PostgreSQL's programs, and 15 GB of disk.
bench: codegraph $(TOOLS)/opa-$(OPA_VERSION) test/bench/$(INSTALLED)
	CGO_ENABLED=0 go run ./test/bench $(ONLY)

tools: codegraph $(NODE_MODULES) $(TOOLS)/opa-$(OPA_VERSION) $(TOOLS)/bin/registry

codegraph: build
	bin/regate doctor --install --data $(TOOLS)

%/$(INSTALLED): %/package.json %/package-lock.json
	cd $* && npm ci --ignore-scripts --no-audit --no-fund --loglevel error

$(TOOLS)/opa-$(OPA_VERSION):
	mkdir -p $(TOOLS)/bin && rm -f $(OPA) $(TOOLS)/opa-*
	CGO_ENABLED=0 GOBIN=$(TOOLS)/bin go install github.com/open-policy-agent/opa@v$(OPA_VERSION)
	touch $@

# It takes minutes to compile, so USE_REGISTRY can name one that is built already.
$(TOOLS)/bin/registry:
	mkdir -p $(@D)
	if [ -n "$(USE_REGISTRY)" ]; then cp "$(USE_REGISTRY)" $@; \
	else CGO_ENABLED=0 GOBIN=$(@D) go install \
		github.com/distribution/distribution/v3/cmd/registry@v$(REGISTRY_VERSION); fi
