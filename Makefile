GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

# The folder that holds rabbitmq-server. RABBITMQ=4.2 asks for a version.
RABBITMQ_SBIN ?= $$(scripts/rabbitmq $(RABBITMQ))
with_rabbitmq = sbin=$(RABBITMQ_SBIN) && export RABBITMQ_SBIN="$$sbin" &&

.PHONY: build test compat lint run bench chaos fuzz dist

build: ## Build bin/gateway as a release is built, but with its symbols
	CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -ldflags=-funcalign=16 -o bin/gateway ./cmd/gateway

# The end-to-end tests mostly wait, so they start first, and more run at once than there are cores.
test: ## Run every test that needs no Git history, on a private RabbitMQ node and a private Redis
	@scripts/redis >/dev/null
	@scripts/chromium >/dev/null
	@scripts/tool jq >/dev/null
	@scripts/tool openssl >/dev/null
	@scripts/celery >/dev/null
	@scripts/npm-packages >/dev/null
	$(with_rabbitmq) go test -race -count=1 -timeout=30m -parallel=8 ./test/e2e ./...

compat: ## Upgrade from the released commit, and run beside it; needs the Git history
	@scripts/redis >/dev/null
	$(with_rabbitmq) go test -tags compat -race -count=1 -timeout=20m ./test/compat

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run

run: build ## Serve routes.yaml on a private RabbitMQ node, with throwaway keys
	@echo 'Run "bin/gateway listen" in another terminal to see the deliveries.'
	@$(with_rabbitmq) ORDERS_KEY=$$(bin/gateway keygen symmetric) BILLING_SECRET=$$(bin/gateway keygen webhook) \
		go run ./test/rabbittest/withnode bin/gateway serve

bench: RABBITMQ ?= 4.2
bench: build ## Measure both directions beside a bare AMQP client, and beside BENTO=path/to/bento
	$(with_rabbitmq) go run ./test/bench -gateway bin/gateway -bento "$(BENTO)" $(BENCH)

chaos: RABBITMQ ?= 4.2
chaos: build ## Run two gateways through failures, and account for every message
	@scripts/redis >/dev/null
	go build -o bin/chaos ./test/chaos
	$(with_rabbitmq) exec bin/chaos -gateway bin/gateway $(CHAOS)

fuzz: FUZZTIME ?= 30s
fuzz: ## Run each fuzz target
	scripts/fuzz $(FUZZTIME)

dist: ## Build the release archives
	scripts/dist

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
