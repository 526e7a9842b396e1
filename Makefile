# The front door. Meson does the building.
PREFIX ?= /usr/local
BUILD ?= build
# It gets -Werror.
LINT_BUILD ?= build-lint
# Debian's own, which sees the packages that scripts/packages installs.
PYTHON ?= /usr/bin/python3
# Any user must be able to read it.
RUNTIMES_FOLDER ?= /opt/sonde-runtimes
PYTEST = SONDE=$(BUILD)/sonde $(PYTHON) -m pytest
# A file's tests stay in one worker, which makes their fixtures once.
IN_PARALLEL = -n 2 --dist loadfile

.PHONY: all install install-compat demo test test-guest test-sanitized test-runtimes test-release \
	fuzz lint format bench deb portable clean

all:
	@scripts/packages --check build
	@test -f $(BUILD)/build.ninja || meson setup $(BUILD) $(MESON_OPTIONS)
	ninja -C $(BUILD)

install: all
	install -D -m 755 $(BUILD)/sonde "$(DESTDIR)$(PREFIX)/bin/sonde"
	ln -sf sonde "$(DESTDIR)$(PREFIX)/bin/sonde-dtrace"
	scripts/install-tracing $(BUILD) "$(PREFIX)" "$(DESTDIR)"
	sed 's|@PREFIX@|$(PREFIX)|' packaging/sonde-watch.service >$(BUILD)/sonde-watch.service
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/systemd/system" $(BUILD)/sonde-watch.service
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/sysusers.d" packaging/sonde-watch.conf
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/sonde" README.md CHANGELOG.md CONTRIBUTING.md LICENSE
	find docs -type f -exec install -D -m 644 {} "$(DESTDIR)$(PREFIX)/share/doc/sonde/{}" \;
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/sonde/examples" examples/*.*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/sonde/examples/d" examples/d/*.d
	umask 022 && scripts/write-manuals $(BUILD)/sonde "$(DESTDIR)$(PREFIX)/share/man/man1"
	install -D -m 644 packaging/completion.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/sonde"
	install -D -m 644 packaging/completion.zsh "$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_sonde"

deb:
	@scripts/packages build deb
	env -u MAKEFLAGS -u BUILD scripts/pack-deb build-deb

portable:
	@scripts/packages build portable
	@$(MAKE) --no-print-directory all
	@scripts/pack-portable $(BUILD)

# For scripts that start with #!/usr/sbin/dtrace. Another program of that name stays.
COMPAT_LINK = $(DESTDIR)/usr/sbin/dtrace
install-compat: install
	@if test -e "$(COMPAT_LINK)" -o -L "$(COMPAT_LINK)"; then \
		echo "$(COMPAT_LINK) is there already, and is left as it is"; \
	else \
		mkdir -p "$(DESTDIR)/usr/sbin" && ln -sv "$(PREFIX)/bin/sonde" "$(COMPAT_LINK)"; \
	fi

demo:
	@scripts/packages build
	@$(MAKE) --no-print-directory all
	$(CC) -O2 -o $(BUILD)/split examples/split.c
	$(BUILD)/sonde flame -o $(BUILD)/demo.svg -- $(BUILD)/split
	@echo "The flame graph is $(abspath $(BUILD))/demo.svg"

# Meson looks for cmocka only while it configures.
test:
	@scripts/packages build test
	@npm ls --prefix tests >/dev/null 2>&1 || npm ci --prefix tests --ignore-scripts --no-audit --no-fund
	@test ! -f $(BUILD)/build.ninja -o -d $(BUILD)/tests/test_base.p || meson setup --reconfigure $(BUILD)
	@$(MAKE) --no-print-directory all
ifeq ($(TESTS),)
	$(PYTEST) -m 'not guest and not alone' $(IN_PARALLEL)
	$(PYTEST) -m 'not guest and alone'
else
	$(PYTEST) $(TESTS)
endif

test-guest:
	$(MAKE) --no-print-directory test TESTS="-m guest $(TESTS)"

test-sanitized:
	ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=halt_on_error=1:abort_on_error=1:print_stacktrace=1 \
		$(MAKE) --no-print-directory test BUILD=build-sanitized \
		MESON_OPTIONS="-Db_sanitize=address,undefined -Dwerror=true"

test-runtimes:
	@scripts/runtimes $(RUNTIMES_FOLDER)
	RUNTIMES=$(RUNTIMES_FOLDER) $(MAKE) --no-print-directory test TESTS="-m runtimes $(IN_PARALLEL) $(TESTS)"

test-release:
	@scripts/packages release
	@$(MAKE) --no-print-directory deb portable
	@$(MAKE) --no-print-directory test TESTS="tests/release $(TESTS)"

fuzz:
	@scripts/packages build test fuzz
	@CC=clang $(MAKE) --no-print-directory all BUILD=build-fuzz \
		MESON_OPTIONS="-Dfuzzers=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1"
	PYTHON=$(PYTHON) tests/fuzz/run build-fuzz $(FUZZERS)

lint:
	@scripts/packages build test lint
	@test ! -f $(LINT_BUILD)/build.ninja || meson configure -Dwerror=true $(LINT_BUILD)
	@$(MAKE) --no-print-directory all BUILD=$(LINT_BUILD) MESON_OPTIONS=-Dwerror=true
	PYTHON=$(PYTHON) scripts/lint $(LINT_BUILD)

format:
	PYTHON=$(PYTHON) scripts/lint --fix

bench:
	@scripts/packages build bench
	@$(MAKE) --no-print-directory all
	@RUNTIMES=$(RUNTIMES_FOLDER) $(PYTHON) bench/run.py $(BUILD)/sonde $(BENCHMARKS)

clean:
	rm -rf build build-sanitized build-lint build-fuzz build-deb
