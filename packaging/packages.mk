# Installing and packaging; docs/install.md describes each target. Packages go to DIST.
PREFIX ?= /usr/local
DIST ?= build/dist
PYTHON ?= python3

.PHONY: install uninstall deb tarball wheel portable-binaries test-install

install: all ## install under PREFIX (/usr/local), within DESTDIR if that is set
	@packaging/install install build "$(DESTDIR)$(PREFIX)"

uninstall: all ## remove what that installed
	@packaging/install uninstall build "$(DESTDIR)$(PREFIX)"

deb: all ## build a package for this release of Debian or Ubuntu, in build/dist/
	@scripts/deps deb
	@packaging/deb build "$(DIST)"

portable-binaries:
	@scripts/deps build portable
	@scripts/build-portable build/portable

tarball: portable-binaries ## build an install for any x86-64 machine with glibc 2.28, in build/dist/
	@packaging/tarball build/portable-work "$(DIST)"

wheel: portable-binaries ## the same as a Python wheel
	@scripts/check-portable build/portable/gpuwhy build/portable/libgpuwhy*
	@mkdir -p "$(DIST)"
	@$(PYTHON) packaging/wheel_backend.py build/portable-work manylinux_2_28_x86_64 "$(DIST)"

test-install: deps ## install in each way outside the checkout, and run a job as an ordinary user
	@scripts/deps deb install
	@tests/install/check
