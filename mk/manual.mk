# SPDX-License-Identifier: GPL-2.0
#
# The manual, its pages for man(1), and the completion for bash.

MANUAL_DATE := 2026-12-31
MAN_OUT := man

MANUAL_SHARE = $(DESTDIR)$(PREFIX)/share
MANUAL_DOCS := $(wildcard docs/*.md docs/*.svg)
MANUAL_COMPLETION = $(MANUAL_SHARE)/bash-completion/completions/riofs

HELP_MORE += $()  make man        man/ anew, from the reference in docs/$(newline)

.PHONY: man install-manual uninstall-manual

install: install-manual
uninstall: uninstall-manual

# The result is committed, so that it can be read without a build.
man_page = awk -v date=$(MANUAL_DATE) -f man/from-markdown.awk docs/$(1).md \
	   >$(MAN_OUT)/$(2)

man:
	$(Q)$(call man_page,usage,riofs.8)
	$(Q)$(call man_page,mounting,mount.riofs.8)
	$(Q)$(call man_page,configuration,riofs.conf.5)

install-manual:
	install -Dm 644 -t $(MANUAL_SHARE)/man/man5 man/riofs.conf.5
	install -Dm 644 -t $(MANUAL_SHARE)/man/man8 man/riofs.8 man/mount.riofs.8
	install -Dm 644 -t $(MANUAL_SHARE)/doc/riofs $(MANUAL_DOCS)
	install -Dm 644 completion/riofs $(MANUAL_COMPLETION)

uninstall-manual:
	rm -f $(MANUAL_COMPLETION) $(addprefix $(MANUAL_SHARE)/, \
		man/man5/riofs.conf.5 man/man8/riofs.8 man/man8/mount.riofs.8 \
		$(MANUAL_DOCS:docs/%=doc/riofs/%))
	test ! -d $(MANUAL_SHARE)/doc/riofs || \
		rmdir --ignore-fail-on-non-empty $(MANUAL_SHARE)/doc/riofs
