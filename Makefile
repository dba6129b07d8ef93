VERSION := 0.1.0

# Debian's interpreter, which is the one that sees Debian's python3-* packages.
PYTHON ?= /usr/bin/python3
JOBS   ?= $(shell nproc)
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong

LIBRARIES := glib-2.0 libpq libzmq libcurl jansson yajl yaml-0.1 libsodium libmicrohttpd
WARNINGS  := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
             -Wno-unused-parameter -Wno-missing-field-initializers
SANITIZE  := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -Werror

# Asked for only when a recipe needs them, since `make demo` starts before the libraries are installed.
COMPILE = -std=gnu17 -D_GNU_SOURCE -DTIDEMARK_VERSION='"$(VERSION)"' -I. -Ibuild/sql $(WARNINGS) \
          $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
LINK    = $(shell pkg-config --libs $(LIBRARIES))

find = $(sort $(shell find $(1) -name '$(2)'))

PRODUCT    := cli common coordinator worker
SOURCES    := $(call find,$(PRODUCT),*.c)
MIGRATIONS := $(call find,migrations,*.sql)
EMBEDDED   := $(patsubst %,build/sql/%.h,$(call find,$(PRODUCT),*.sql)) build/sql/migrations/all.h
FIXTURES   := $(call find,tests/fixtures,*.c)
UNITS      := $(call find,tests/unit,*.c)
C_FILES    := $(call find,$(PRODUCT) tests,*.[ch])
DOCS       := docs/settings.md docs/commands.md docs/rpc.md

.DELETE_ON_ERROR:
.PHONY: all deps demo test test-unit test-sql test-scenarios bench lint format docs clean help

all: build/tidemark ## Build build/tidemark

deps: ## Install the Debian packages that building and running need
	@.ci/install build

demo: ## Install what is missing, build, and sync real data
	@.ci/install demo
	@$(MAKE) -s -j$(JOBS) build/tidemark
	@examples/demo/run

test: ## Install what is missing, and run every test under ASan and UBSan
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/tidemark build/test/tidemark build/test/unit
	@$(MAKE) --no-print-directory test-unit test-sql test-scenarios

test-unit: build/test/unit ## Check; one suite with CK_RUN_SUITE=name
	G_SLICE=always-malloc build/test/unit

test-sql: build/test/tidemark ## pgTAP; one file with ONLY=name
	tests/sql/run $(ONLY)

test-scenarios: build/tidemark build/test/tidemark ## pytest; some with ONLY=words
	$(PYTHON) -B -m pytest -q -p no:cacheprovider -n 4 tests/scenarios $(if $(ONLY),-k '$(ONLY)')

bench: ## Time a first load of 1,000,000 rows beside a bare COPY pipe
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/tidemark
	$(PYTHON) -B -m tests.bench.first_load

lint: ## clang-format, clang-tidy, flake8, mypy and shellcheck
	@.ci/install lint
	clang-format --dry-run --Werror $(C_FILES)
	@$(MAKE) -s -k -j$(JOBS) $(patsubst %,build/lint/%.ok,$(filter %.c,$(C_FILES)))
	$(PYTHON) -m flake8 examples tests
	$(PYTHON) -m mypy --strict --cache-dir build/mypy examples
	shellcheck .ci/install .ci/run examples/demo/run tests/sql/run

format: ## Lay out the C code
	clang-format -i $(C_FILES)

docs: build/tidemark ## Rewrite the reference sections of docs/ from the program's own tables
	@for page in $(DOCS); do \
	    sed -i '/^<!-- make docs /q' $$page && build/tidemark reference $$(basename $$page .md) >>$$page || exit; \
	done

clean: ## Remove build/
	rm -rf build

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 17

build/tidemark: $(SOURCES:%.c=build/release/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK) -o $@

# The same program, sanitized, with live breakpoints and a connector for scenarios.
build/test/tidemark: $(patsubst %.c,build/test/%.o,$(SOURCES) $(FIXTURES))
	$(CC) $(SANITIZE) $^ $(LINK) -o $@

build/test/unit: $(patsubst %.c,build/test/%.o,$(filter-out cli/main.c cli/commands/%,$(SOURCES)) $(UNITS))
	$(CC) $(SANITIZE) $^ $(LINK) $(shell pkg-config --libs check) -o $@

build/release/%.o: %.c Makefile | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) -MMD -MP -c $< -o $@

build/test/%.o: %.c Makefile | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(SANITIZE) -MMD -MP -c $< -o $@

build/lint/%.c.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | $(EMBEDDED)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(COMPILE) -Werror 2>$@.log || { cat $@.log >&2; false; }
	@touch $@

build/sql/%.sql.h: %.sql common/embed-sql.awk
	@mkdir -p $(@D)
	awk -f common/embed-sql.awk $< >$@

build/sql/migrations/all.h: $(MIGRATIONS) common/embed-sql.awk
	@mkdir -p $(@D)
	awk -v whole=1 -f common/embed-sql.awk $(MIGRATIONS) >$@

.SECONDARY: $(EMBEDDED)
-include $(shell find build -name '*.d' 2>/dev/null)
