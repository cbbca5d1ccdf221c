#include "xml_tree.h"

#include <expat.h>
#include <limits.h>
#include <stdlib.h>

#include "muster/base/buf.h"
#include "muster/base/text.h"
#include "xml_text.h"

#define PORT_DEPTH 2

struct builder {
    XML_Parser parser;
    struct wire_limits limits;
    json_t *open; /* the children so far of the document and of each open element; null until the first */
    struct buf text, name;
    size_t values;
    enum err rc;
    struct errmsg why;
};

/* Expat may call a handler or two after it was stopped. */
static bool proceed(struct builder *builder, enum err rc)
{
    if (builder->rc == ERR_OK && rc != ERR_OK) {
        builder->rc = rc;
        XML_StopParser(builder->parser, false);
    }
    return builder->rc == ERR_OK;
}

static const char *find_attribute(const char **attributes, const char *name)
{
    for (; *attributes != NULL; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

static bool is_port(size_t depth, const char *name)
{
    return depth == PORT_DEPTH && (strcmp(name, "port") == 0 || strcmp(name, "securePort") == 0);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct builder *builder = context;
    size_t depth = json_array_size(builder->open);
    if (builder->rc != ERR_OK || !proceed(builder, wire_check_nesting(depth, &builder->limits, &builder->why)) ||
        !proceed(builder, wire_check_size(0, ++builder->values, &builder->limits, &builder->why)))
        return;
    const char *enabled = is_port(depth, name) ? find_attribute(attributes, "enabled") : NULL;
    if (json_array_append_new(builder->open, enabled != NULL ? json_pack("{ss}", "@enabled", enabled) : json_null()))
        proceed(builder, ERR_NOMEM);
    buf_clear(&builder->text);
}

static void on_text(void *context, const char *text, int len)
{
    struct builder *builder = context;
    buf_add(&builder->text, text, (size_t)len);
    proceed(builder, builder->text.failed ? ERR_NOMEM : ERR_OK);
}

/* The value of the element that is ending. NULL means out of memory. */
static json_t *element_value(struct builder *builder, size_t depth, const char *name)
{
    json_t *children = json_array_get(builder->open, depth);
    if (json_is_null(children))
        return json_string_nocheck(buf_text(&builder->text));
    if (is_port(depth, name) && json_object_set_new(children, "$", json_string_nocheck(buf_text(&builder->text))) != 0)
        return NULL;
    return json_incref(children);
}

/* Takes over `value`, also when it fails. */
static bool add_child(struct builder *builder, size_t parent, const char *name, json_t *value)
{
    if (strchr(name, '_') != NULL) {
        buf_clear(&builder->name);
        xml_add_unescaped_name(&builder->name, name);
        name = buf_text(&builder->name);
    }
    if (builder->name.failed || (json_is_null(json_array_get(builder->open, parent)) &&
                                 json_array_set_new(builder->open, parent, json_object()) != 0)) {
        json_decref(value);
        return false;
    }
    return json_object_set_new_nocheck(json_array_get(builder->open, parent), name, value) == 0;
}

static void on_end(void *context, const char *name)
{
    struct builder *builder = context;
    if (builder->rc != ERR_OK)
        return;
    size_t depth = json_array_size(builder->open) - 1;
    if (!add_child(builder, depth - 1, name, element_value(builder, depth, name)))
        proceed(builder, ERR_NOMEM);
    json_array_remove(builder->open, depth);
    buf_clear(&builder->text);
}

static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    struct builder *builder = context;
    proceed(builder, err_set(&builder->why, ERR_INVALID, "a DTD (<!DOCTYPE>) is not accepted"));
}

/* Expat 2.9 deprecates these two for successors that earlier releases lack. */
#if XML_MAJOR_VERSION * 100 + XML_MINOR_VERSION >= 209
#define XML_GetCurrentLineNumber XML_GetCurrentLineNumber64
#define XML_GetCurrentColumnNumber XML_GetCurrentColumnNumber64
#endif

static enum err explain_failure(struct builder *builder, size_t skipped_lines, struct errmsg *why)
{
    enum XML_Error code = XML_GetErrorCode(builder->parser);
    if (builder->rc == ERR_NOMEM || code == XML_ERROR_NO_MEMORY)
        return err_nomem(why);
    bool ours = builder->rc != ERR_OK;
    return err_set(why, ours ? builder->rc : ERR_INVALID, "line %zu, column %zu: %s",
                   (size_t)XML_GetCurrentLineNumber(builder->parser) + skipped_lines,
                   (size_t)XML_GetCurrentColumnNumber(builder->parser) + 1,
                   ours ? builder->why.text : XML_ErrorString(code));
}

static enum err build(struct builder *builder, const char *text, size_t len, struct errmsg *why)
{
    XML_SetUserData(builder->parser, builder);
    XML_SetElementHandler(builder->parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder->parser, on_text);
    XML_SetStartDoctypeDeclHandler(builder->parser, on_doctype);

    /* XML allows nothing before its declaration, but a body pasted into a script often starts with a blank line. */
    const char *end = text + len, *start = wire_skip_space(text + text_bom_len(text, len), end);
    size_t skipped_lines = 0;
    for (; text < start; text++)
        skipped_lines += *text == '\n';
    if (XML_Parse(builder->parser, start, (int)(end - start), true) != XML_STATUS_OK || builder->rc != ERR_OK)
        return explain_failure(builder, skipped_lines, why);
    return ERR_OK;
}

enum err xml_tree_parse(const char *text, size_t len, const char *encoding, const struct wire_limits *limits,
                        json_t **tree, struct errmsg *why)
{
    struct builder builder = {.limits = wire_limits_resolve(limits)};
    if (builder.limits.piece_bytes > INT_MAX)
        builder.limits.piece_bytes = INT_MAX;
    *tree = NULL;
    enum err rc = wire_check_size(len, 0, &builder.limits, why);
    if (rc != ERR_OK)
        return rc;
    builder.parser = XML_ParserCreate(encoding);
    builder.open = json_pack("[n]");
    if (builder.parser == NULL || builder.open == NULL)
        rc = err_nomem(why);
    else if ((rc = build(&builder, len > 0 ? text : "", len, why)) == ERR_OK)
        *tree = json_incref(json_array_get(builder.open, 0));
    json_decref(builder.open);
    buf_free(&builder.name);
    buf_free(&builder.text);
    XML_ParserFree(builder.parser);
    return rc;
}
