/* fuzz.h: what each target defines, for libFuzzer or for replay.c. A failed check aborts. */
#pragma once
#include "../unit/support/payloads.h"
#include "muster/base/log.h"
#include "muster/base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

/* The input with a NUL after it, as the server hands on a body. The caller frees it. */
static inline char *fuzz_text(const uint8_t *bytes, size_t len)
{
    char *text = calloc(1, len + 1);
    require(text != NULL);
    return len > 0 ? memcpy(text, bytes, len) : text;
}

static inline void fuzz_check_refusal(enum err rc, const struct errmsg *why)
{
    require(rc == ERR_INVALID || rc == ERR_TOO_LARGE);
    require(why->text[0] != '\0' && text_is_utf8(why->text, strlen(why->text)));
}

/* Frees both. */
static inline void fuzz_check_same(struct buf *first, struct buf *second)
{
    assert_string_equal(buf_text(first), buf_text(second));
    buf_free(first);
    buf_free(second);
}

/* Percent-encodes every byte. */
static inline void fuzz_add_escaped(struct buf *out, const char *text)
{
    static const char digits[] = "0123456789ABCDEF";
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++)
        buf_add(out, (char[]){'%', digits[*at >> 4], digits[*at & 15]}, 3);
}
