/* Scopes, and matching them against instances. Names are compared in upper case. */
#include "matching.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unicase.h>

#include "muster/base/buf.h"
#include "muster/base/hash.h"
#include "muster/base/text.h"

#define WILDCARDS "*?[\\"
#define MAX_MATCHED_BYTES 1024 /* of an instance's name; no application's is longer */
#define WHOLE_NAME 63          /* in place of the length of a prefix */

struct pattern {
    char *text;
    size_t literal_len; /* before the first wildcard */
    uint64_t bits;      /* 0 for a glob */
    size_t bucket;      /* in `struct waiters` and `struct name_positions` */
};

struct scope {
    atomic_uint refs;
    struct buf text;
    unsigned watermark;
    uint64_t prefix_lengths;
    size_t count;
    struct pattern patterns[];
};

/* ---- An instance's names ---- */

/* A name in upper case, which can take three times the bytes. */
struct upper {
    size_t len;
    char text[3 * MAX_MATCHED_BYTES + 1];
};

static const struct upper *to_upper(struct upper *upper, const char *name, size_t len)
{
    len = MIN(len, MAX_MATCHED_BYTES);
    for (upper->len = 0; upper->len < len && isascii(name[upper->len]); upper->len++)
        upper->text[upper->len] = (char)toupper(name[upper->len]);
    if (upper->len < len) {
        upper->len = sizeof upper->text - 1;
        u8_toupper((const uint8_t *)name, len, NULL, NULL, (uint8_t *)upper->text, &upper->len);
    }
    upper->text[upper->len] = '\0';
    return upper;
}

/* The names in a VIP field are separated by commas and, as in Eureka, not trimmed. */
struct vips {
    const char *rest;
    int taken;
};

static const char *next_vip(struct vips *vips, size_t *len)
{
    while (vips->rest != NULL && vips->taken++ < CATALOG_MAX_VIPS) {
        const char *name = vips->rest;
        *len = strcspn(name, ",");
        vips->rest = name[*len] == ',' ? name + *len + 1 : NULL;
        if (*len > 0)
            return name;
    }
    return NULL;
}

bool vips_contain(const char *vips, const char *name)
{
    struct vips field = {.rest = vips};
    size_t len;
    for (const char *vip; (vip = next_vip(&field, &len)) != NULL;)
        if (strncmp(name, vip, len) == 0 && name[len] == '\0')
            return true;
    return false;
}

struct names {
    const char *app;
    struct vips vips, secure_vips;
    bool past_app;
};

static struct names names_of(const struct instance *instance)
{
    const char *const *text = instance->common->text;
    return (struct names){instance->key->app, {.rest = text[INSTANCE_VIP]}, {.rest = text[INSTANCE_SECURE_VIP]}, false};
}

static bool next_name(struct names *names, struct upper *upper)
{
    const char *name = names->past_app ? NULL : names->app;
    size_t len = names->past_app ? 0 : strlen(name);
    names->past_app = true;
    if (name == NULL && (name = next_vip(&names->vips, &len)) == NULL)
        name = next_vip(&names->secure_vips, &len);
    return name != NULL && to_upper(upper, name, len) != NULL;
}

static uint64_t bits_of(const struct upper *name)
{
    uint64_t hash = hash_seeded(name->text, name->len);
    return UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63) | UINT64_C(1) << (hash >> 12 & 63);
}

uint64_t name_bits(const char *name)
{
    struct upper upper;
    return bits_of(to_upper(&upper, name, strlen(name)));
}

uint64_t instance_name_bits(const struct instance *instance)
{
    uint64_t bits = 0;
    struct upper name;
    for (struct names names = names_of(instance); next_name(&names, &name);)
        bits |= bits_of(&name);
    return bits;
}

/* A whole name is hashed with its NUL, to tell it from a prefix. */
static size_t bucket_of(const char *name, size_t len, size_t prefix_len)
{
    return hash_seeded(name, prefix_len == WHOLE_NAME ? len + 1 : prefix_len) % NAME_BUCKETS;
}

/* ---- Parsing ---- */

static enum err check_name(const char *segment, const char *name, size_t len, struct errmsg *why)
{
    if (len == 0)
        return err_set(why, ERR_INVALID, "%s: a name is empty", segment);
    if (len > SCOPE_MAX_NAME_BYTES)
        return err_set(why, ERR_INVALID, "%s: a name is longer than %d bytes", segment, SCOPE_MAX_NAME_BYTES);
    bool is_text = text_is_utf8(name, len);
    for (size_t i = 0; i < len; i++)
        is_text &= !iscntrl((unsigned char)name[i]);
    return is_text ? ERR_OK : err_set(why, ERR_INVALID, "%s: a name must be UTF-8 with no control characters", segment);
}

static enum err add_pattern(struct scope *scope, const char *segment, const char *name, size_t len, struct errmsg *why)
{
    struct upper upper;
    enum err rc = check_name(segment, name, len, why);
    if (rc != ERR_OK)
        return rc;
    char *text = scope->patterns[scope->count++].text = strdup(to_upper(&upper, name, len)->text);
    return text != NULL ? ERR_OK : err_nomem(why);
}

static enum err add_patterns(struct scope *scope, const char *only, const char *own, struct errmsg *why)
{
    enum err rc = ERR_OK;
    for (const char *name = only, *end; rc == ERR_OK && name != NULL; name = *end != '\0' ? end + 1 : NULL) {
        end = strchrnul(name, '+');
        rc = add_pattern(scope, "only", name, (size_t)(end - name), why);
    }
    if (rc != ERR_OK || own == NULL || (rc = add_pattern(scope, "for", own, strlen(own), why)) != ERR_OK)
        return rc;
    /* Replaces glob characters and separators with `?`, so that the name stays one pattern and still matches. */
    for (char *sign = scope->patterns[scope->count - 1].text; (sign = strpbrk(sign, WILDCARDS "+,")) != NULL;)
        *sign++ = '?';
    return ERR_OK;
}

static int compare_patterns(const void *a, const void *b)
{
    return strcmp(((const struct pattern *)a)->text, ((const struct pattern *)b)->text);
}

static void finish_scope(struct scope *scope)
{
    qsort(scope->patterns, scope->count, sizeof scope->patterns[0], compare_patterns);
    for (size_t i = 0; i < scope->count; i++) {
        struct pattern *pattern = &scope->patterns[i];
        size_t len = pattern->literal_len = strcspn(pattern->text, WILDCARDS);
        size_t prefix_len = pattern->text[len] == '\0' ? WHOLE_NAME : MIN(len, WHOLE_NAME - 1);
        pattern->bits = prefix_len == WHOLE_NAME ? name_bits(pattern->text) : 0;
        pattern->bucket = bucket_of(pattern->text, len, prefix_len);
        scope->prefix_lengths |= UINT64_C(1) << prefix_len;
        if (i > 0 && compare_patterns(pattern - 1, pattern) == 0)
            continue;
        buf_add_text(&scope->text, i > 0 ? "+" : "");
        buf_add_text(&scope->text, pattern->text);
    }
    scope->watermark = (unsigned)(hash_seeded(buf_text(&scope->text), scope->text.len) % SCOPE_WATERMARKS);
}

static void scope_free(struct scope *scope)
{
    for (size_t i = 0; i < scope->count; i++)
        free(scope->patterns[i].text);
    buf_free(&scope->text);
    free(scope);
}

enum err scope_parse(const char *only, const char *own, struct scope **scope, struct errmsg *why)
{
    size_t count = 1;
    for (const char *at = only; *at != '\0'; at++)
        count += *at == '+';
    if (count > SCOPE_MAX_NAMES || strlen(only) > SCOPE_MAX_BYTES)
        return err_set(why, ERR_INVALID,
                       "only: takes at most %d names and %d bytes; a glob such as billing-* is one name",
                       SCOPE_MAX_NAMES, SCOPE_MAX_BYTES);
    if (strchr(only, ',') != NULL)
        return err_set(why, ERR_INVALID, "only: join names with a plus sign, not a comma");
    struct scope *made = calloc(1, sizeof *made + (count + 1) * sizeof made->patterns[0]);
    if (made == NULL)
        return err_nomem(why);
    made->refs = 1;
    enum err rc = add_patterns(made, only, own, why);
    if (rc == ERR_OK)
        finish_scope(made);
    if (made->text.failed)
        rc = err_nomem(why);
    if (rc == ERR_OK)
        *scope = made;
    else
        scope_free(made);
    return rc;
}

struct scope *scope_ref(struct scope *scope)
{
    if (scope != NULL)
        scope->refs++;
    return scope;
}

void scope_unref(struct scope *scope)
{
    if (scope != NULL && --scope->refs == 0)
        scope_free(scope);
}

const char *scope_text(const struct scope *scope)
{
    return scope != NULL ? buf_text(&scope->text) : "";
}

size_t scope_size(const struct scope *scope)
{
    const size_t for_each_name = sizeof(struct pattern) + 32; /* with the allocation of its text */
    return scope != NULL ? sizeof *scope + scope->count * for_each_name + 3 * scope->text.len : 0;
}

/* ---- Matching ---- */

static bool scope_matches(const struct scope *scope, const struct upper *name)
{
    for (const struct pattern *pattern = scope->patterns; pattern < scope->patterns + scope->count; pattern++) {
        if (strncmp(pattern->text, name->text, pattern->literal_len) == 0 &&
            (pattern->bits != 0 ? name->len == pattern->literal_len : fnmatch(pattern->text, name->text, 0) == 0))
            return true;
    }
    return false;
}

bool scope_covers(const struct scope *scope, const struct instance *instance)
{
    bool covered = scope == NULL;
    struct upper name;
    for (struct names names = names_of(instance); !covered && next_name(&names, &name);)
        covered = scope_matches(scope, &name);
    return covered;
}

bool scope_covers_application(const struct scope *scope, const char *app)
{
    struct upper name;
    return scope == NULL || scope_matches(scope, to_upper(&name, app, strlen(app)));
}

bool scope_may_cover(const struct scope *scope, uint64_t bits)
{
    for (size_t i = 0; i < scope->count; i++)
        if ((scope->patterns[i].bits & ~bits) == 0)
            return true;
    return false;
}

size_t scope_cost(const struct scope *scope, const struct instance *instance)
{
    struct names names = names_of(instance);
    size_t bytes = strlen(names.app) + (names.vips.rest != NULL ? strlen(names.vips.rest) : 0) +
                   (names.secure_vips.rest != NULL ? strlen(names.secure_vips.rest) : 0);
    return bytes * (scope != NULL ? scope->count : 1);
}

/* ---- The positions of names ---- */

void name_positions_note(struct name_positions *positions, const struct instance *instance, uint64_t position)
{
    struct upper name;
    for (struct names names = names_of(instance); next_name(&names, &name);) {
        size_t bucket = bucket_of(name.text, name.len, WHOLE_NAME);
        positions->any[bucket] = position;
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a key always has an application */
        if (strcmp(name.text, instance->key->app) != 0)
            positions->as_alias[bucket] = position;
    }
}

bool scope_names_applications(const struct scope *scope, const struct name_positions *positions, uint64_t after)
{
    for (const struct pattern *pattern = scope->patterns; pattern < scope->patterns + scope->count; pattern++)
        if (pattern->bits == 0 || positions->as_alias[pattern->bucket] > after)
            return false;
    return true;
}

const char *scope_next_changed(const struct scope *scope, const struct name_positions *positions, uint64_t after,
                               size_t *cursor)
{
    while (*cursor < scope->count) {
        const struct pattern *pattern = &scope->patterns[(*cursor)++];
        if (positions->any[pattern->bucket] > after)
            return pattern->text;
    }
    return NULL;
}

/* ---- Waiters ---- */

void waiters_init(struct waiters *waiters)
{
    for (size_t i = 0; i < COUNT_OF(waiters->watermarks); i++)
        waiters->watermarks[i] = WATERMARK_INIT;
}

struct catalog_wait waiters_add(struct waiters *waiters, const struct scope *scope)
{
    struct watermark *watermark = &waiters->watermarks[scope != NULL ? scope->watermark : SCOPE_WATERMARKS];
    struct catalog_wait wait = {watermark, watermark_value(watermark)};
    if (scope == NULL)
        return wait;
    waiters->prefix_lengths |= scope->prefix_lengths;
    for (size_t i = 0; i < scope->count; i++)
        waiters->buckets[scope->patterns[i].bucket] |= UINT64_C(1) << scope->watermark;
    return wait;
}

/* Empties the buckets: whoever is woken and goes on waiting adds itself again. */
static uint64_t take_watermarks(struct waiters *waiters, const struct instance *instance)
{
    uint64_t watermarks = 0, prefix_lengths = waiters->prefix_lengths;
    struct upper name;
    for (struct names names = names_of(instance); prefix_lengths != 0 && next_name(&names, &name);) {
        for (uint64_t left = prefix_lengths; left != 0; left &= left - 1) {
            size_t prefix_len = (size_t)__builtin_ctzll(left);
            if (prefix_len > name.len && prefix_len != WHOLE_NAME)
                continue;
            _Atomic uint64_t *bucket = &waiters->buckets[bucket_of(name.text, name.len, prefix_len)];
            if (*bucket != 0)
                watermarks |= atomic_exchange(bucket, 0);
        }
    }
    return watermarks;
}

void waiters_wake(struct waiters *waiters, const struct instance *instance)
{
    watermark_raise(&waiters->watermarks[SCOPE_WATERMARKS], ++waiters->wakings);
    for (uint64_t left = instance != NULL ? take_watermarks(waiters, instance) : UINT64_MAX; left != 0;
         left &= left - 1)
        watermark_raise(&waiters->watermarks[__builtin_ctzll(left)], waiters->wakings);
}
