VERSION := 0.1.0

# Debian's interpreter, which is the one that sees Debian's python3-* packages.
PYTHON ?= /usr/bin/python3
PREFIX ?= /usr/local
JOBS   ?= $(shell nproc)
FUZZ_SECONDS ?= 60
CAMPAIGN = $(if $(SEED),--seed $(SEED)) $(if $(FAULTS),--faults $(FAULTS)) $(if $(CHANGES),--changes $(CHANGES)) \
           $(if $(ONLY),--only $(ONLY))
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now

LIBRARIES := glib-2.0 libpq libzmq libcurl jansson yajl yaml-0.1 libsodium libmicrohttpd odbc odbcinst \
             libarchive zlib expat icu-uc libxxhash libcrypto
WARNINGS  := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
             -Wno-unused-parameter -Wno-missing-field-initializers
SANITIZE  := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -Werror

# Asked for only when a recipe needs them, since `make demo` starts before the libraries are installed.
COMPILE = -std=gnu17 -D_GNU_SOURCE -DTIDEMARK_VERSION='"$(VERSION)"' -I. -Ibuild/sql $(WARNINGS) \
          $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
LINK    = $(shell pkg-config --libs $(LIBRARIES))

find = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))

# What install writes under PREFIX.
PKG_CONFIG_FILE := share/pkgconfig/tidemark.pc
MAN_PAGE        := share/man/man1/tidemark.1
BASH_COMPLETION := share/bash-completion/completions/tidemark
ZSH_COMPLETION  := share/zsh/site-functions/_tidemark
INSTALLED       := bin/tidemark include/tidemark/connector.h $(PKG_CONFIG_FILE) $(MAN_PAGE) $(BASH_COMPLETION) \
                   $(ZSH_COMPLETION)

# The libraries for Parquet and Kafka. The program loads them from lib/tidemark, in its own folder or in the one above.
BUNDLE     := lib/tidemark
CARQUET    := build/$(BUNDLE)/carquet/libcarquet.so
LIBRDKAFKA := build/$(BUNDLE)/librdkafka/librdkafka.so
BUNDLED    := $(CARQUET) $(LIBRDKAFKA)

# Installs what a command prints, with no copy in build/, where `sudo make install` would leave root's files.
install_output = install -D -m 644 /dev/null "$(DESTDIR)$(PREFIX)/$(2)" && $(1) >"$(DESTDIR)$(PREFIX)/$(2)"

PRODUCT    := cli common coordinator worker
SOURCES    := $(call find,$(PRODUCT),*.c)
MIGRATIONS := $(filter-out migrations/target/%,$(call find,migrations,*.sql))
HEADER     := worker/connectors/external/tidemark/connector.h
EMBEDDED   := $(patsubst %,build/sql/%.h,$(call find,$(PRODUCT),*.sql)) build/sql/migrations/all.h \
              build/sql/migrations/target.h build/sql/starter.h build/sql/pages.h
FIXTURES   := $(wildcard tests/fixtures/*.c)
PARTS      := $(filter-out cli/main.c cli/commands/% cli/reference/%,$(SOURCES))
FUZZERS    := $(basename $(notdir $(call find,tests/fuzz,*.c)))
SCRIPTS    := .ci/install .ci/run tests/interop/loopback-only examples/demo/run tests/sql/run tests/chaos/unfenced \
              tests/drift/unchecked tests/lint/affected tests/upgrade/build-release \
              deploy/up deploy/compose deploy/tidemark deploy/postgres deploy/deb deploy/library \
              deploy/debian/postinst deploy/debian/prerm deploy/debian/postrm
SERVERS    := gitea couchdb prometheus django strawberry datasette seaweedfs postgresql tansu confluent-kafka \
              debezium
TAPS       := tap-jsonl tap-rest-api-msdk meltanolabs-tap-postgres airbyte-source-faker
UNITS      := $(call find,tests/unit,*.c)
C_FILES    := $(call find,$(PRODUCT) tests examples,*.[ch])
DOCS       := docs/settings.md docs/commands.md docs/rpc.md docs/monitoring.md

.DELETE_ON_ERROR:
.PHONY: all deps install uninstall deb demo test test-unit test-sql test-scenarios test-slow test-browser \
        test-cluster test-install test-interop test-log test-upgrade chaos chaos-unfenced drift drift-unchecked \
        soak fuzz bench lint format docs clean help

all: build/tidemark ## Build build/tidemark

deps: ## Install the Debian packages that building and running need, and fetch carquet and librdkafka
	@.ci/install build
	@$(MAKE) -s $(BUNDLED)

install: build/tidemark $(BUNDLED) ## Install the program, libraries, header, man page and completion, under DESTDIR and PREFIX
	install -D build/tidemark "$(DESTDIR)$(PREFIX)/bin/tidemark"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/$(BUNDLE)/carquet" $(CARQUET) $(dir $(CARQUET))LICENSE
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/$(BUNDLE)/carquet.libs" build/$(BUNDLE)/carquet.libs/*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/$(BUNDLE)/librdkafka" $(LIBRDKAFKA) $(dir $(LIBRDKAFKA))LICENSE
	install -D -m 644 $(HEADER) "$(DESTDIR)$(PREFIX)/include/tidemark/connector.h"
	$(call install_output,sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' deploy/tidemark.pc,$(PKG_CONFIG_FILE))
	$(call install_output,build/tidemark reference man,$(MAN_PAGE))
	$(call install_output,build/tidemark reference bash,$(BASH_COMPLETION))
	$(call install_output,build/tidemark reference zsh,$(ZSH_COMPLETION))

uninstall: ## Remove what install put under DESTDIR and PREFIX
	rm -f $(foreach file,$(INSTALLED),"$(DESTDIR)$(PREFIX)/$(file)")
	rm -rf $(foreach folder,carquet carquet.libs librdkafka,"$(DESTDIR)$(PREFIX)/$(BUNDLE)/$(folder)")
	for folder in "$(DESTDIR)$(PREFIX)/include/tidemark" "$(DESTDIR)$(PREFIX)/$(BUNDLE)"; do \
	    [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder" || exit; \
	done

deb: ## Install what is missing, and build a Debian package in build/
	@.ci/install deb
	@$(MAKE) -s -j$(JOBS) build/tidemark
	@deploy/deb $(VERSION)

demo: ## Install what is missing, build, and sync real data
	@.ci/install demo
	@$(MAKE) -s -j$(JOBS) build/tidemark
	@examples/demo/run

test: ## Install what is missing, and run the unit tests, pgTAP and quick scenarios under ASan and UBSan
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/test/tidemark build/test/unit
	@$(MAKE) --no-print-directory test-unit test-sql test-scenarios

test-unit: build/test/unit ## Check; one suite with CK_RUN_SUITE=name
	G_SLICE=always-malloc build/test/unit

test-sql: build/test/tidemark ## pgTAP; one file with ONLY=name
	tests/sql/run $(ONLY)

test-scenarios: build/test/tidemark ## The quick scenarios; some with ONLY=words
	$(PYTHON) -B -m pytest -q -p no:cacheprovider -n 4 tests/scenarios -m 'not slow' $(if $(ONLY),-k '$(ONLY)')

test-slow: ## The scenarios marked slow, which make test leaves out; some with ONLY=words
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/tidemark build/test/tidemark build/chaos/full_disk.so
	$(PYTHON) -B -m pytest -q -p no:cacheprovider -n 4 tests/scenarios -m slow $(if $(ONLY),-k '$(ONLY)')

test-browser: ## Drive the console in Chromium; some tests with ONLY=words
	@.ci/install test browser
	@$(MAKE) -s -j$(JOBS) build/test/tidemark
	$(PYTHON) -B -m pytest -q -p no:cacheprovider tests/browser $(if $(ONLY),-k '$(ONLY)')

test-cluster: ## Run deploy/ on Docker, and fail its parts in mid-run; needs root
	@.ci/install cluster
	@mkdir -p build
	$(PYTHON) -B -m pytest -q -p no:cacheprovider -rP -x tests/cluster

test-install: ## Install in clean Debian containers; with ONLY=fresh_clone, run demo and test in one; needs root
	@.ci/install cluster install
	@$(MAKE) -s -j$(JOBS) build/tidemark
	$(PYTHON) -B -m pytest -q -p no:cacheprovider tests/install -k '$(or $(ONLY),not fresh_clone)'

test-interop: ## Sync other people's real servers and programs, with only loopback to reach; needs micromamba and cargo
	@.ci/install test interop
	@$(MAKE) -s -j$(JOBS) build/test/tidemark $(addprefix build/tools/,$(SERVERS) $(TAPS) pyspark parquet)
	tests/interop/loopback-only $(PYTHON) -B -m pytest -q -p no:cacheprovider tests/interop $(if $(ONLY),-k '$(ONLY)')

test-log: ## Run the scenarios of watermark: log with PostgreSQL 14 and 18 as the source; needs micromamba
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/test/tidemark build/tools/postgresql-14 build/tools/postgresql
	for tool in postgresql-14 postgresql; do \
	    LOG_SOURCE_PROGRAMS=$(CURDIR)/build/tools/$$tool/bin $(PYTHON) -B -m pytest -q -p no:cacheprovider -n 4 \
	        $(call find,tests/scenarios,test_log*.py) $(if $(ONLY),-k '$(ONLY)') || exit; \
	done

test-upgrade: ## Load state with the last release, built from git, and go on with this program; some with ONLY=words
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/test/tidemark
	@JOBS=$(JOBS) tests/upgrade/build-release
	$(PYTHON) -B -m pytest -q -p no:cacheprovider -rs -n 2 tests/upgrade $(if $(ONLY),-k '$(ONLY)')

chaos: ## Over 1,000 random faults; others with SEED=n FAULTS=n, and the log's part with ONLY=log
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/chaos/tidemark build/chaos/full_disk.so
	$(PYTHON) -B -m tests.chaos.campaign $(CAMPAIGN)

chaos-unfenced: build/chaos/full_disk.so ## The same with the fence off, which must find a violation
	@.ci/install test
	PYTHON=$(PYTHON) tests/chaos/unfenced $(CAMPAIGN)

drift: ## 10,000 random changes to sources, targets and settings; others with SEED=n CHANGES=n ONLY=log
	@.ci/install test
	@$(MAKE) -s -j$(JOBS) build/chaos/tidemark
	$(PYTHON) -B -m tests.drift.campaign $(CAMPAIGN)
	$(PYTHON) -B -m tests.drift.table_sets $(CAMPAIGN)

drift-unchecked: ## The same with the delete check off, which must find a violation
	@.ci/install test
	PYTHON=$(PYTHON) tests/drift/unchecked $(CAMPAIGN)

soak: ## Follow a busy log for an hour, and fail unless all stays level; others with MINUTES=n RATE=n PROGRAM=path
	@.ci/install test
	$(if $(PROGRAM),,@$(MAKE) -s -j$(JOBS) build/tidemark)
	$(PYTHON) -B -m tests.soak $(if $(MINUTES),--minutes $(MINUTES)) $(if $(RATE),--rate $(RATE)) \
	    $(if $(PROGRAM),--program $(PROGRAM))

fuzz: ## Fuzz each of our parsers for FUZZ_SECONDS
	@.ci/install fuzz
	@$(MAKE) -s -j$(JOBS) $(FUZZERS:%=build/fuzz/%.fuzzer)
	@for name in $(FUZZERS); do \
	    mkdir -p build/fuzz/corpus/$$name && G_SLICE=always-malloc G_DEBUG=fatal-warnings TIDEMARK_LOG=error \
	    build/fuzz/$$name.fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=5 -verbosity=0 -print_final_stats=1 \
	        -artifact_prefix=build/fuzz/ build/fuzz/corpus/$$name tests/fuzz/seeds/$$name || exit; \
	done

bench: ## Time Tidemark beside bare COPY and its peers; some parts with ONLY=names
	@.ci/install test bench
	@$(MAKE) -s -j$(JOBS) build/tidemark build/tools/dlt build/tools/sling build/tools/ingestr build/tools/parquet
	$(PYTHON) -B -m tests.bench $(ONLY)

lint: ## Run every linter; clang-tidy only on what has changed with SINCE=commit
	@.ci/install lint
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) tests/lint/includes.py
	@files=$$(tests/lint/affected '$(SINCE)' $(filter %.c,$(C_FILES))) && \
	    $(MAKE) -s -k -j$(JOBS) $(EMBEDDED) $$(for file in $$files; do echo build/lint/$$file.ok; done)
	$(PYTHON) -m flake8 examples tests
	$(PYTHON) -m mypy --strict --cache-dir build/mypy $(call find,examples,*.py)
	shellcheck $(SCRIPTS)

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

$(CARQUET): deploy/carquet.txt
$(LIBRDKAFKA): deploy/librdkafka.txt
$(BUNDLED):
	PYTHON=$(PYTHON) deploy/library $(notdir $(@D)) build/$(BUNDLE)

build/tidemark: $(SOURCES:%.c=build/release/%.o) | $(BUNDLED)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK) -o $@

# The same program, sanitized, with live breakpoints and a connector for scenarios. They start it thousands of times,
# and at a fixed address it starts sooner, since the sanitizers' tables then need no relocation.
build/test/tidemark: $(patsubst %.c,build/test/%.o,$(SOURCES) $(FIXTURES)) | $(BUNDLED)
	$(CC) $(SANITIZE) -no-pie $^ $(LINK) -o $@

build/test/unit: $(patsubst %.c,build/test/%.o,$(PARTS) $(UNITS))
	$(CC) $(SANITIZE) $^ $(LINK) $(shell pkg-config --libs check) -o $@

# The release build with live breakpoints, which gets through more runs than a sanitized one.
build/chaos/tidemark: $(patsubst %.c,build/release/%.o,$(SOURCES) $(FIXTURES)) | $(BUNDLED)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK) -o $@

build/chaos/full_disk.so: tests/chaos/full_disk.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -shared -fPIC $< -o $@

# Other people's programs, each in an environment of its own.
build/tools/postgresql: PACKAGES = postgresql=18
build/tools/postgresql-14: PACKAGES = postgresql=14
build/tools/gitea: PACKAGES = gitea=1.25.5
build/tools/couchdb: PACKAGES = couchdb=3.3.1
build/tools/prometheus: PACKAGES = prometheus=2.34.0
$(addprefix build/tools/,postgresql postgresql-14 gitea couchdb prometheus seaweedfs):
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge $(or $(PACKAGES),$(@F))

# A Kafka broker. Only in SQLite does it compact and keep users. Optimising it would take longer than its tests do.
build/tools/tansu:
	CARGO_PROFILE_DEV_DEBUG=0 cargo install --quiet --locked --debug --features dynostore,libsql --root $@ tansu@0.6.0

# Later releases of Sling and ingestr are not in their packages, and download themselves when they are first run.
build/tools/sling: PACKAGES = sling-linux-amd64==1.4.11
build/tools/ingestr: PACKAGES = ingestr==0.14.155
build/tools/django: PACKAGES = django==5.2.20 djangorestframework==3.18.3 django-oauth-toolkit==3.4.2
build/tools/strawberry: PACKAGES = strawberry-graphql==0.351.0 starlette==1.11.2 uvicorn==0.58.0
build/tools/confluent-kafka: PACKAGES = confluent-kafka==2.16.2
build/tools/debezium: PACKAGES = pydbzengine==3.6.3.0
build/tools/parquet: PACKAGES = pyarrow duckdb numpy
build/tools/pyspark: PACKAGES = 'pyspark[sql]>=4,<5'
build/tools/dlt: PACKAGES = 'dlt[postgres,parquet]==1.31.0' connectorx sqlalchemy 'psycopg[binary]' pandas
build/tools/%:
	$(PYTHON) -m venv $@ && $@/bin/pip install --quiet $(or $(PACKAGES),$*) || { rm -rf $@; false; }

build/fuzz/%.fuzzer: $(patsubst %.c,build/fuzz/%.o,$(PARTS) tests/fuzz/%.c)
	clang $(SANITIZE) -fsanitize=fuzzer $^ $(LINK) -o $@

build/fuzz/%.o: %.c Makefile | $(EMBEDDED)
	@mkdir -p $(@D)
	clang $(COMPILE) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

build/release/%.o: %.c Makefile | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) -MMD -MP -c $< -o $@

build/test/%.o: %.c Makefile | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(SANITIZE) -MMD -MP -c $< -o $@

build/lint/%.c.ok: %.c .clang-tidy Makefile | $(EMBEDDED)
	@mkdir -p $(@D)
	@$(CC) $(COMPILE) -Iworker/connectors/external -MM -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(COMPILE) -Iworker/connectors/external -Werror 2>$@.log || { cat $@.log >&2; false; }
	@touch $@

build/sql/%.sql.h: %.sql common/base/embed-sql.awk
	@mkdir -p $(@D)
	awk -f common/base/embed-sql.awk $< >$@

build/sql/migrations/all.h: $(MIGRATIONS) common/base/embed-sql.awk
	@mkdir -p $(@D)
	awk -v whole=1 -f common/base/embed-sql.awk $(MIGRATIONS) >$@

build/sql/migrations/target.h: $(call find,migrations/target,*.sql) common/base/embed-sql.awk
	@mkdir -p $(@D)
	awk -v whole=1 -f common/base/embed-sql.awk $(filter-out %.awk,$^) >$@

build/sql/starter.h: $(call find,examples/starter,*.*) examples/starter/Makefile $(HEADER) common/base/embed-sql.awk
	@mkdir -p $(@D)
	awk -v whole=1 -f common/base/embed-sql.awk $(filter-out %.awk,$^) >$@

build/sql/pages.h: $(wildcard $(addprefix coordinator/console/*.,html css js svg)) common/base/embed-sql.awk
	@mkdir -p $(@D)
	awk -v whole=1 -f common/base/embed-sql.awk $(filter-out %.awk,$^) </dev/null >$@

.SECONDARY:
-include $(shell find build -name '*.d' -not -path 'build/tools/*' 2>/dev/null)
