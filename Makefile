# `make` builds the optimised, hardened programs into build/. VARIANT=asan, tsan or coverage builds into build/VARIANT/.
VARIANT ?= release
BUILD := $(if $(filter release,$(VARIANT)),build,build/$(VARIANT))

PACKAGES := libmicrohttpd gnutls jansson libcurl expat zlib yaml-0.1 sqlite3 libsystemd libxxhash libzstd libcrypt
# A newer compiler's or library's warning must not stop a user's build. scripts/test sets this for every variant.
WERROR ?= $(if $(filter release,$(VARIANT)),,-Werror)
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wundef

FLAGS_release := -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -fstack-protector-strong -fstack-clash-protection
FLAGS_asan := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FLAGS_tsan := -O1 -g -fsanitize=thread
FLAGS_coverage := -O0 -g --coverage -fprofile-update=atomic

LANGUAGE := -std=c11 -D_GNU_SOURCE -Iinclude $(shell pkg-config --cflags $(PACKAGES))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(FLAGS_$(VARIANT)) -fPIE -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(FLAGS_$(VARIANT)) -pie -pthread -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)
LIBS := $(shell pkg-config --libs $(PACKAGES)) -lunistring -lresolv -lm

# `make --silent` does not name each file.
ANNOUNCE := $(if $(findstring s,$(firstword -$(MAKEFLAGS))),:,echo)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

PROGRAMS := $(patsubst src/%/main.c,$(BUILD)/%,$(wildcard src/*/main.c))
LIBRARY := $(BUILD)/libmuster.a
LIBRARY_SOURCES := $(filter-out %/main.c,$(wildcard src/*/*.c))

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(PROGRAMS): $(BUILD)/%: $(BUILD)/obj/src/%/main.o $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBS)

# q, not r: areas may have files of the same name.
$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@$(ANNOUNCE) CC $<
	@$(COMPILE) -c -o $@ $<

clean:
	rm -rf build

include $(wildcard scripts/make/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
