# SPDX-License-Identifier: GPL-2.0
#
# librio: user/librio/ over the very objects of the transport that riofs links.

LIBDIR ?= $(PREFIX)/lib
LDCONFIG ?= ldconfig

# The first number is the soname's; the second is that of librio.map.
LIBRIO_VERSION := 1.0.0
LIBRIO_SONAME := librio.so.$(firstword $(subst ., ,$(LIBRIO_VERSION)))
LIBRIO_FILE := librio.so.$(LIBRIO_VERSION)

LIBRIO_SOURCES := $(sort $(wildcard user/librio/*.c user/rio/*.c proto/rio/*.c)) \
		  $(addprefix user/util/,addr.c addr_list.c error.c fault.c)
LIBRIO_OBJECTS := $(LIBRIO_SOURCES:%.c=$(BUILD)/obj/%.o)
LIBRIO_LIBS := -pthread -Wl,--as-needed \
	       $(shell $(PKG_CONFIG) --libs librdmacm libibverbs 2>/dev/null)

LIBRIO_LDFLAGS := -shared -Wl,-soname,$(LIBRIO_SONAME) -Wl,--gc-sections \
		  -Wl,--version-script,user/librio/librio.map
# A sanitizer's symbols come with the program.
ifeq ($(findstring -fsanitize,$(CFLAGS)),)
LIBRIO_LDFLAGS += -Wl,-z,defs
endif

.PHONY: librio install-librio uninstall-librio

librio: $(BUILD)/lib/$(LIBRIO_SONAME)
tools: librio

$(LIBRIO_OBJECTS): private USER_CFLAGS += -fPIC -fno-semantic-interposition
$(LIBRIO_OBJECTS): mk/librio.mk

$(BUILD)/lib/$(LIBRIO_SONAME): $(LIBRIO_OBJECTS) user/librio/librio.map \
			       $(BUILD)/sources
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(LIBRIO_LDFLAGS) -o $@ \
		$(LIBRIO_OBJECTS) $(LIBRIO_LIBS)

# It has the objects in it, so that it can be run under the sanitizers.
$(BUILD)/tools/librio-check: $(BUILD)/obj/tests/guest/tools/librio-check.o \
			     $(LIBRIO_OBJECTS)
	$(call link)

LIBRIO_LIB = $(DESTDIR)$(LIBDIR)
LIBRIO_HEADER = $(DESTDIR)$(PREFIX)/include/librio.h
LIBRIO_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man3/librio.3
LIBRIO_EXAMPLE = $(DESTDIR)$(PREFIX)/share/doc/librio/echo.c

refresh_libraries = test -n "$(DESTDIR)" || test "$$(id -u)" != 0 || $(LDCONFIG)

install-librio: librio
	install -D $(BUILD)/lib/$(LIBRIO_SONAME) $(LIBRIO_LIB)/$(LIBRIO_FILE)
	ln -sf $(LIBRIO_FILE) $(LIBRIO_LIB)/$(LIBRIO_SONAME)
	ln -sf $(LIBRIO_SONAME) $(LIBRIO_LIB)/librio.so
	install -Dm 644 user/librio/librio.h $(LIBRIO_HEADER)
	install -Dm 644 user/librio/librio.3 $(LIBRIO_MANUAL)
	install -Dm 644 samples/librio/echo.c $(LIBRIO_EXAMPLE)
	install -Dm 644 user/librio/librio.pc.in $(LIBRIO_LIB)/pkgconfig/librio.pc
	sed -i -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
		-e 's|@VERSION@|$(LIBRIO_VERSION)|' $(LIBRIO_LIB)/pkgconfig/librio.pc
	$(refresh_libraries)

uninstall-librio:
	rm -f $(LIBRIO_HEADER) $(LIBRIO_MANUAL) $(LIBRIO_EXAMPLE) \
		$(addprefix $(LIBRIO_LIB)/,$(LIBRIO_FILE) $(LIBRIO_SONAME) \
			librio.so pkgconfig/librio.pc)
	test ! -d $(dir $(LIBRIO_EXAMPLE)) || \
		rmdir --ignore-fail-on-non-empty $(dir $(LIBRIO_EXAMPLE))
	$(refresh_libraries)
