#include "target.h"

#include <ctype.h>

#include "muster/base/text.h"

struct decoder {
    const char *in;
    char *out;
    bool saw_nul;
    unsigned char bits; /* of all bytes written */
};

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* Decodes up to either stop, or the end, and closes the text with a NUL. */
static void decode_until(struct decoder *decoder, char stop, char other_stop, char plus)
{
    const char *in = decoder->in;
    char *out = decoder->out;
    unsigned char bits = 0;
    for (char c; (c = *in) != '\0' && c != stop && c != other_stop; in++) {
        if (c == '+') {
            c = plus;
        } else if (c == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            c = (char)(hex_value(in[1]) * 16 + hex_value(in[2]));
            decoder->saw_nul |= c == '\0';
            in += 2;
        }
        bits |= (unsigned char)c;
        *out++ = c;
    }
    *out++ = '\0';
    decoder->in = in;
    decoder->out = out;
    decoder->bits |= bits;
}

static bool decoder_skip(struct decoder *decoder, char separator)
{
    bool found = *decoder->in == separator;
    decoder->in += found;
    return found;
}

static void decode_query(struct decoder *decoder)
{
    while (*decoder->in != '\0') {
        if (decoder_skip(decoder, '&'))
            continue;
        decode_until(decoder, '&', '=', ' ');
        decoder_skip(decoder, '=');
        decode_until(decoder, '&', '&', ' ');
    }
}

const char *target_path_of(const char *raw)
{
    const char *slash = *raw == '/' ? raw : raw + strcspn(raw, "/?");
    if (slash == raw || slash[-1] != ':' || !text_starts_with(slash, "//"))
        return raw;
    return slash + 2 + strcspn(slash + 2, "/?");
}

const char *target_parse(struct target *target, const char *raw)
{
    buf_clear(&target->text);
    /* The most growth is from "a&", which takes three bytes. */
    if (!buf_reserve(&target->text, strlen(raw) * 3 / 2 + 3))
        return "out of memory";

    struct decoder decoder = {.in = target_path_of(raw), .out = target->text.data};
    target->path = decoder.out;
    do
        decode_until(&decoder, '/', '?', '+');
    while (decoder_skip(&decoder, '/'));
    target->path_end = decoder.out - 1;

    target->query = decoder.out;
    if (decoder_skip(&decoder, '?'))
        decode_query(&decoder);
    target->query_end = decoder.out;

    if (decoder.saw_nul)
        return "the path or query holds a NUL character";
    if (!isascii(decoder.bits) && !text_is_utf8(target->path, (size_t)(decoder.out - target->path)))
        return "the path or query is not valid UTF-8";
    return NULL;
}
