#include "decode.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "muster/base/text.h"

#define SPACE " \t\r\n"
#define EXACT_DOUBLE_MAX 0x1p53

struct decoder_block {
    struct decoder_block *next;
    alignas(max_align_t) char bytes[];
};

enum err decoder_finish(struct tree_decoder *decoder)
{
    while (decoder->blocks != NULL) {
        struct decoder_block *block = decoder->blocks;
        decoder->blocks = block->next;
        free(block);
    }
    return decoder->rc;
}

void decoder_fail(struct tree_decoder *decoder, enum err rc, const char *format, ...)
{
    if (decoder->rc != ERR_OK)
        return;
    decoder->rc = rc;
    va_list args;
    va_start(args, format);
    err_vwrite(decoder->why, format, args);
    va_end(args);
}

void *decoder_allocate(struct tree_decoder *decoder, size_t size)
{
    struct decoder_block *block = malloc(sizeof *block + size);
    if (block == NULL) {
        decoder_fail(decoder, ERR_NOMEM, "out of memory");
        return NULL;
    }
    block->next = decoder->blocks;
    decoder->blocks = block;
    return block->bytes;
}

static const char *keep_copy(struct tree_decoder *decoder, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = decoder_allocate(decoder, size);
    return copy != NULL ? memcpy(copy, text, size) : NULL;
}

const char *decoder_upper(struct tree_decoder *decoder, const char *text)
{
    if (text == NULL)
        return NULL;
    char *upper = text_upper(text);
    if (upper == NULL) {
        decoder_fail(decoder, ERR_NOMEM, "out of memory");
        return NULL;
    }
    const char *kept = keep_copy(decoder, upper);
    free(upper);
    return kept;
}

static const json_t *member(struct object object, const char *name)
{
    const json_t *value = json_object_get(object.json, name);
    return json_is_null(value) ? NULL : value;
}

const char *scalar_text(const json_t *value, char scratch[WORD_SIZE])
{
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_integer(value))
        return json_string_value(value);
    snprintf(scratch, WORD_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return scratch;
}

/* A scalar without the white space around it. False if it is no scalar, or too long to mean anything. */
static bool scalar_word(const json_t *value, char word[WORD_SIZE])
{
    const char *text = scalar_text(value, word);
    if (text == NULL)
        return false;
    text += strspn(text, SPACE);
    size_t len = strcspn(text, SPACE);
    if (len >= WORD_SIZE || text[len + strspn(text + len, SPACE)] != '\0')
        return false;
    memmove(word, text, len);
    word[len] = '\0';
    return true;
}

static bool is_blank(const json_t *value)
{
    const char *text = json_string_value(value);
    return value == NULL || (text != NULL && text[strspn(text, SPACE)] == '\0');
}

void decode_refuse(struct object object, const char *name, const char *what)
{
    char scratch[WORD_SIZE];
    const json_t *value = member(object, name);
    const char *text = scalar_text(value, scratch), *quote = text != NULL ? "'" : "";
    if (text == NULL)
        text = value == NULL ? "absent" : json_is_array(value) ? "a list" : "an object";
    decoder_fail(object.decoder, ERR_INVALID, "%s%s%.100s must be %s, but is %s%.60s%s", object.path,
                 *object.path != '\0' ? "." : "", name, what, quote, text, quote);
}

struct object decode_root(struct tree_decoder *decoder, const json_t *json, const char *what)
{
    if (!json_is_object(json))
        decoder_fail(decoder, ERR_INVALID, "%s must be an object", what);
    return (struct object){decoder, json, ""};
}

struct object decode_child(struct object parent, const char *path)
{
    const char *dot = strrchr(path, '.'), *name = dot != NULL ? dot + 1 : path;
    const json_t *value = member(parent, name);
    if (!json_is_object(value) && !is_blank(value) && !(json_is_array(value) && json_array_size(value) == 0))
        decode_refuse(parent, name, "an object");
    return (struct object){parent.decoder, value, path};
}

const char *decode_text(struct object object, const char *name)
{
    char scratch[WORD_SIZE];
    const json_t *value = member(object, name);
    const char *text = scalar_text(value, scratch);
    if (value != NULL && text == NULL)
        decode_refuse(object, name, "text");
    return text == scratch ? keep_copy(object.decoder, scratch) : text;
}

struct range {
    int64_t min, max;
    bool drops_fraction;
};

/* A client may compute its milliseconds in floating point. */
static const struct range times = {0, DIRTY_MAX, true};

/* Languages with one type of number write 8080.0, or 1.7E12. */
static bool decimal_to_int(const char *word, bool drops_fraction, int64_t *integer)
{
    char *end;
    double real = strtod(word, &end);
    if (end == word || word[strspn(word, "0123456789+-.eE")] != '\0' || *end != '\0' || real > EXACT_DOUBLE_MAX ||
        real < -EXACT_DOUBLE_MAX)
        return false;
    *integer = (int64_t)real;
    return drops_fraction || (double)*integer == real;
}

static bool integer_within(const json_t *value, struct range range, int64_t *result)
{
    char word[WORD_SIZE];
    int64_t integer = json_integer_value(value);
    bool whole = json_is_integer(value) ||
                 (scalar_word(value, word) &&
                  (text_to_int(word, &integer) || decimal_to_int(word, range.drops_fraction, &integer)));
    if (!whole || integer < range.min || integer > range.max)
        return false;
    *result = integer;
    return true;
}

static bool read_integer(struct object object, const char *name, struct range range, int64_t *value)
{
    const json_t *given = member(object, name);
    if (is_blank(given))
        return false;
    if (integer_within(given, range, value))
        return true;
    char what[100];
    snprintf(what, sizeof what, "a whole number from %" PRId64 " to %" PRId64, range.min, range.max);
    decode_refuse(object, name, what);
    return false;
}

bool decode_int32(struct object object, const char *name, int32_t *value)
{
    int64_t wide;
    if (!read_integer(object, name, (struct range){.min = INT32_MIN, .max = INT32_MAX}, &wide))
        return false;
    *value = (int32_t)wide;
    return true;
}

int64_t decode_dirty(struct object object)
{
    int64_t dirty = DIRTY_ABSENT;
    read_integer(object, "lastDirtyTimestamp", times, &dirty);
    return dirty;
}

wall_ms decode_time(struct object object, const char *name)
{
    wall_ms time = 0;
    integer_within(member(object, name), times, &time);
    return time;
}

static void refuse_choice(struct object object, const char *name, const char *const *names, size_t count)
{
    struct errmsg what = {"one of"};
    for (size_t i = 0; i < count; i++)
        err_write(&what, "%s%s %s", what.text, i > 0 ? "," : "", names[i]);
    decode_refuse(object, name, what.text);
}

bool decode_choice(struct object object, const char *name, const char *const *names, size_t count, size_t *value)
{
    char word[WORD_SIZE];
    const json_t *given = member(object, name);
    if (is_blank(given))
        return false;
    bool is_word = scalar_word(given, word);
    for (size_t i = 0; is_word && i < count; i++) {
        if (strcasecmp(word, names[i]) == 0) {
            *value = i;
            return true;
        }
    }
    refuse_choice(object, name, names, count);
    return false;
}

bool decode_flag(struct object object, const char *name, bool *value)
{
    static const char *const names[] = {"true", "false", "1", "0"};
    size_t index;
    if (!decode_choice(object, name, names, COUNT_OF(names), &index))
        return false;
    *value = index % 2 == 0;
    return true;
}

bool decode_status(struct object object, const char *name, enum status *value)
{
    const char *names[STATUS_COUNT];
    size_t index;
    for (enum status status = 0; status < STATUS_COUNT; status++)
        names[status] = status_name(status);
    if (!decode_choice(object, name, names, STATUS_COUNT, &index))
        return false;
    *value = (enum status)index;
    return true;
}
