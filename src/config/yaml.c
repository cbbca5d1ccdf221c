/* Builds a tree from libyaml's events, with bounds that its own loader lacks, and flattens it into dotted keys. */
#include <yaml.h>

#include "scalar.h"
#include "source.h"

#define NODES_MAX 100000 /* in one file, with its aliases expanded */
#define ANCHORS_MAX 1000

struct node {
    yaml_event_type_t type; /* of the event that began it */
    const char *text;
    bool plain;
    unsigned line;
    struct node *children; /* a mapping's are key, value, key... */
    struct node *next;
};

struct anchor {
    const char *name;
    const struct node *node;
    struct anchor *next;
};

struct reader {
    struct load *load;
    const struct buf *text;
    struct source *source;
    yaml_parser_t parser;
    struct scalar_rules rules;
    struct anchor *anchors;
    size_t anchor_count, visits;
};

/* The keys that a mapping has so far. */
struct seen_key {
    UT_hash_handle hh;
};

static bool refuse(struct reader *reader, unsigned line, const char *cause)
{
    load_problem(reader->load, AT_LINE(reader->source, line), "%s", cause);
    return false;
}

static const char *syntax_hint(const struct reader *reader)
{
    if (strstr(reader->parser.problem, "cannot start any token") != NULL)
        return " (indent with spaces, not tabs; drop any ``` line; quote a value that starts with @ or %)";
    return strstr(buf_text(reader->text), NO_BREAK_SPACE) != NULL ? " (the file has a no-break space, U+00A0)" : "";
}

static bool refuse_syntax(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    struct arena *arena = reader->load->arena;
    if (parser->error == YAML_MEMORY_ERROR) {
        arena->failure = ERR_NOMEM;
        return false;
    }
    if (parser->error == YAML_READER_ERROR) {
        unsigned line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < reader->text->len; i++)
            line += reader->text->data[i] == '\n';
        return refuse(reader, line, arena_printf(arena, "%s; save the file as UTF-8 text", parser->problem));
    }
    return refuse(reader, (unsigned)parser->problem_mark.line + 1,
                  arena_printf(arena, "not valid YAML: %s%s", parser->problem, syntax_hint(reader)));
}

static const char *copy_text(struct reader *reader, const yaml_char_t *text)
{
    return text != NULL ? arena_printf(reader->load->arena, "%s", (const char *)text) : NULL;
}

/* Reads one event into `node`. `anchor` is the name that it defines or, for an alias, uses. */
static bool event_read(struct reader *reader, struct node *node, const char **anchor)
{
    yaml_event_t event;
    if (!yaml_parser_parse(&reader->parser, &event))
        return refuse_syntax(reader);
    *node = (struct node){.type = event.type, .line = (unsigned)event.start_mark.line + 1};
    bool whole = true;
    if (event.type == YAML_SCALAR_EVENT) {
        node->text = copy_text(reader, event.data.scalar.value);
        node->plain = event.data.scalar.plain_implicit;
        whole = memchr(event.data.scalar.value, '\0', event.data.scalar.length) == NULL;
    }
    *anchor = copy_text(reader, event.type == YAML_SCALAR_EVENT           ? event.data.scalar.anchor
                                : event.type == YAML_ALIAS_EVENT          ? event.data.alias.anchor
                                : event.type == YAML_MAPPING_START_EVENT  ? event.data.mapping_start.anchor
                                : event.type == YAML_SEQUENCE_START_EVENT ? event.data.sequence_start.anchor
                                                                          : NULL);
    yaml_event_delete(&event);
    return whole || refuse(reader, node->line, "a value holds a NUL character");
}

static bool anchor_define(struct reader *reader, const char *name, const struct node *node)
{
    if (++reader->anchor_count > ANCHORS_MAX)
        return refuse(reader, node->line, "too many anchors");
    struct anchor *anchor = arena_alloc(reader->load->arena, sizeof *anchor);
    if (anchor == NULL)
        return false;
    *anchor = (struct anchor){name, node, reader->anchors};
    reader->anchors = anchor;
    return true;
}

static bool alias_follow(struct reader *reader, const char *name, struct node *node)
{
    for (const struct anchor *anchor = reader->anchors; anchor != NULL; anchor = anchor->next) {
        if (strcmp(anchor->name, name) == 0) {
            *node = *anchor->node;
            node->next = NULL;
            return true;
        }
    }
    return refuse(reader, node->line, "an alias has no anchor (quote a value that starts with *)");
}

static struct node *node_read(struct reader *reader, unsigned depth);

static bool children_read(struct reader *reader, struct node *parent, unsigned depth)
{
    if (depth > NESTING_MAX)
        return refuse(reader, parent->line, "nested too deeply");
    for (struct node **link = &parent->children, *child; (child = node_read(reader, depth)) != NULL;) {
        if (child->type == YAML_MAPPING_END_EVENT || child->type == YAML_SEQUENCE_END_EVENT ||
            child->type == YAML_DOCUMENT_END_EVENT)
            return true;
        *link = child;
        link = &child->next;
    }
    return false;
}

/* An anchor counts only once its node is whole, so no alias can make a loop. */
static struct node *node_read(struct reader *reader, unsigned depth)
{
    const char *anchor = NULL;
    struct node *node = arena_alloc(reader->load->arena, sizeof *node);
    if (node == NULL || !event_read(reader, node, &anchor))
        return NULL;
    if (node->type == YAML_ALIAS_EVENT && anchor != NULL)
        return alias_follow(reader, anchor, node) ? node : NULL;
    bool has_children = node->type == YAML_MAPPING_START_EVENT || node->type == YAML_SEQUENCE_START_EVENT ||
                        node->type == YAML_DOCUMENT_START_EVENT;
    if (has_children && !children_read(reader, node, depth + 1))
        return NULL;
    return anchor == NULL || anchor_define(reader, anchor, node) ? node : NULL;
}

static bool visit(struct reader *reader, const struct node *node, unsigned depth)
{
    if (++reader->visits > NODES_MAX || depth > NESTING_MAX)
        return refuse(reader, node->line, "too many or too deeply nested values, once aliases are expanded");
    return reader->load->arena->failure == ERR_OK;
}

/* False if the mapping has the key already. */
static bool key_is_new(struct reader *reader, struct seen_key **seen, const char *text)
{
    struct seen_key *key;
    HASH_FIND_STR(*seen, text, key);
    if (key != NULL)
        return false;
    if ((key = arena_alloc(reader->load->arena, sizeof *key)) != NULL) {
        HASH_ADD_KEYPTR(hh, *seen, text, strlen(text), key);
        if (!HASH_ADDED(hh, key))
            reader->load->arena->failure = ERR_NOMEM;
    }
    return true;
}

static bool is_merge(const struct node *key)
{
    return key->plain && strcmp(key->text, "<<") == 0;
}

/* A mapping that is being flattened, along with those merged into it. */
struct scope {
    const char *prefix;
    struct seen_key *seen;
};

static bool flatten(struct reader *reader, const struct node *node, const char *name, unsigned line, unsigned depth);

static bool flatten_pair(struct reader *reader, const struct node *key, struct scope *scope, bool merged,
                         unsigned depth)
{
    if (key->type != YAML_SCALAR_EVENT)
        return refuse(reader, key->line, "a key must be plain text (quote a value that starts with {)");
    if (is_merge(key))
        return true;
    const char *name = arena_printf(reader->load->arena, "%s%s%s", scope->prefix, *scope->prefix ? "." : "", key->text);
    if (key_is_new(reader, &scope->seen, key->text))
        return flatten(reader, key->next, name, key->line, depth + 1);
    if (!merged)
        load_problem(reader->load, &(struct property){.source = reader->source, .line = key->line, .name = name},
                     "is given twice in one mapping; join the two");
    return merged;
}

/* A mapping's own keys beat merged ones, and an earlier merge beats a later one. */
static bool flatten_pairs(struct reader *reader, const struct node *node, struct scope *scope, bool merged,
                          unsigned depth)
{
    bool ok = visit(reader, node, depth);
    if (node->type == YAML_SEQUENCE_START_EVENT) {
        for (const struct node *item = node->children; ok && item != NULL; item = item->next)
            ok = flatten_pairs(reader, item, scope, true, depth + 1);
        return ok;
    }
    if (node->type != YAML_MAPPING_START_EVENT)
        return refuse(reader, node->line, "<< takes a mapping or a list of them");
    for (const struct node *key = node->children; ok && key != NULL; key = key->next->next)
        ok = visit(reader, key, depth) && flatten_pair(reader, key, scope, merged, depth);
    for (const struct node *key = node->children; ok && key != NULL; key = key->next->next)
        ok = !is_merge(key) || flatten_pairs(reader, key->next, scope, true, depth + 1);
    return ok;
}

static void flatten_leaf(struct reader *reader, const struct node *node, const char *name, unsigned line)
{
    const char *written = node->text != NULL ? node->text : "";
    const char *value = node->plain ? scalar_resolve(&reader->rules, reader->load->arena, written) : written;
    struct property *property = source_set(reader->load, reader->source, name, value, line);
    if (property != NULL)
        property->respelt = strcmp(value, written) != 0;
}

static bool flatten(struct reader *reader, const struct node *node, const char *name, unsigned line, unsigned depth)
{
    bool ok = visit(reader, node, depth);
    if (node->type == YAML_MAPPING_START_EVENT) {
        struct scope scope = {.prefix = name};
        ok = ok && flatten_pairs(reader, node, &scope, false, depth);
        HASH_CLEAR(hh, scope.seen);
        return ok;
    }
    if (node->children == NULL)
        flatten_leaf(reader, node, name, line);
    unsigned index = 0;
    for (const struct node *item = node->children; ok && item != NULL; item = item->next)
        ok = flatten(reader, item, arena_printf(reader->load->arena, "%s[%u]", name, index++), item->line, depth + 1);
    return ok;
}

static bool flatten_root(struct reader *reader, const struct node *root)
{
    if (root->type == YAML_MAPPING_START_EVENT)
        return flatten(reader, root, "", root->line, 0);
    bool empty = root->plain && *scalar_resolve(&reader->rules, reader->load->arena, root->text) == '\0';
    return empty ||
           refuse(reader, root->line, "expected `key: value` lines; `key=value` belongs in a .properties file");
}

static void documents_read(struct reader *reader, const char *path)
{
    while ((reader->source = source_new(reader->load, SOURCE_FILE, path)) != NULL) {
        const struct node *node = node_read(reader, 0);
        if (node != NULL && node->type == YAML_STREAM_START_EVENT)
            node = node_read(reader, 0);
        if (node == NULL || node->children == NULL || !flatten_root(reader, node->children))
            return;
    }
}

void yaml_read(struct load *load, const char *path, const struct buf *text)
{
    struct reader reader = {.load = load, .text = text};
    if (yaml_parser_initialize(&reader.parser) && scalar_rules_init(&reader.rules)) {
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *)buf_text(text), text->len);
        documents_read(&reader, path);
        scalar_rules_free(&reader.rules);
    } else {
        load->arena->failure = ERR_NOMEM;
    }
    yaml_parser_delete(&reader.parser);
}
