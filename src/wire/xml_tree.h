/* xml_tree.h: reads XML into the tree that its JSON form would give, so that one set of rules serves both.
 * An element with children is an object, and one without is a string. Of the attributes, only a port's `enabled` is
 * kept. DTDs are refused. Thread-safe. */
#pragma once
#include <jansson.h>

#include "muster/base/err.h"
#include "muster/wire/format.h"

/* `encoding` overrides the document's own, unless it is NULL. `*tree` holds the root element under its name; ownership
 * and errors are as from wire_json_parse. */
enum err xml_tree_parse(const char *text, size_t len, const char *encoding, const struct wire_limits *limits,
                        json_t **tree, struct errmsg *why);
