# `make install` and `make uninstall`, with PREFIX and DESTDIR. Neither touches a configuration that exists.
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
ZSH_COMPLETIONS ?= share/zsh/site-functions

# SOURCE:DESTINATION, under PREFIX.
INSTALLED_PROGRAMS = $(BUILD)/musterd:bin/musterd $(BUILD)/musterctl:bin/musterctl
INSTALLED_DATA = \
	$(BUILD)/muster.service:lib/systemd/system/muster.service \
	systemd/muster.sysusers:lib/sysusers.d/muster.conf \
	docs/man/musterd.8:share/man/man8/musterd.8 \
	docs/man/musterctl.1:share/man/man1/musterctl.1 \
	conf/completion/musterctl:share/bash-completion/completions/musterctl \
	conf/completion/musterctl.zsh:$(ZSH_COMPLETIONS)/_musterctl \
	conf/completion/musterctl.fish:share/fish/vendor_completions.d/musterctl.fish \
	conf/prometheus/alerts.yml:share/muster/alerts.yml \
	conf/clients/spring-live.properties:share/muster/spring-live.properties \
	$(foreach page,README.md $(wildcard docs/*.md docs/images/*),$(page):share/doc/muster/$(page))

source_of = $(firstword $(subst :, ,$(1)))
destination_of = "$(DESTDIR)$(PREFIX)/$(lastword $(subst :, ,$(1)))"
install_each = $(foreach pair,$(2),install -D -m $(1) $(call source_of,$(pair)) $(call destination_of,$(pair)) &&) true
CONFIGURATION = "$(DESTDIR)$(SYSCONFDIR)/muster/application.yml"

.PHONY: install uninstall deb check-install $(BUILD)/muster.service
$(BUILD)/muster.service: systemd/muster.service
	@mkdir -p $(@D)
	@sed 's|/usr/bin/|$(PREFIX)/bin/|; s|/etc/muster|$(SYSCONFDIR)/muster|' $< >$@

install: all $(BUILD)/muster.service
	@$(call install_each,755,$(INSTALLED_PROGRAMS))
	@$(call install_each,644,$(INSTALLED_DATA))
	@test -e $(CONFIGURATION) || install -D -m 644 conf/application.yml $(CONFIGURATION)
	@echo "Installed under $(DESTDIR)$(PREFIX); the configuration is" $(CONFIGURATION)

uninstall:
	@rm -f $(foreach pair,$(INSTALLED_PROGRAMS) $(INSTALLED_DATA),$(call destination_of,$(pair)))
	@rm -rf "$(DESTDIR)$(PREFIX)/share/muster" "$(DESTDIR)$(PREFIX)/share/doc/muster"
	@echo "Removed from $(DESTDIR)$(PREFIX); the configuration and the state directory stay"

# Built from a copy, since Debian's tools want a debian/ directory at the top and write beside the sources.
VERSION = $(shell sed -n 's/.*MUSTER_VERSION "\(.*\)"/\1/p' include/muster/base/version.h)
DEB_SOURCE = build/deb/muster

deb:
	@scripts/install-packages build deb
	@rm -rf build/deb && mkdir -p $(DEB_SOURCE)
	@cp -a Makefile README.md conf docs include scripts src systemd $(DEB_SOURCE)
	@cp -a scripts/debian $(DEB_SOURCE)
	@cp systemd/muster.service systemd/muster.sysusers $(DEB_SOURCE)/debian
	@sed -i 's/@VERSION@/$(VERSION)/; s/@DATE@/$(shell date -R)/' $(DEB_SOURCE)/debian/changelog
	cd $(DEB_SOURCE) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error build/deb/muster_*.deb

# Bootstraps clean systems, boots one and builds the image, so it needs root and is no part of scripts/test.
check-install: all deb
	@scripts/install-packages check clients roots
	@PYTHONPATH=tests/blackbox scripts/venv python -m harness.image
	@scripts/venv pytest tests/blackbox/check_install.py tests/blackbox/check_kubernetes.py
