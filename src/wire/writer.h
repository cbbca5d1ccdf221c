/* writer.h: writes named values and groups as JSON or XML, so that each payload is described once for both.
 * Names are ours, and are written as they are; values are escaped. A writer is a plain value that owns nothing. */
#pragma once
#include "muster/base/buf.h"
#include "muster/registry/served.h"
#include "muster/wire/format.h"

struct writer {
    struct buf *out;
    const struct wire_style *style;
    bool xml;
    unsigned depth; /* of XML elements */
    bool follows;   /* a sibling precedes the next value */
};

struct writer writer_start(struct buf *out, const struct wire_style *style, unsigned depth);

void writer_open(struct writer *writer, const char *name);
/* With a Java class, which is an attribute in XML and a first member in JSON. */
void writer_open_typed(struct writer *writer, const char *name, const char *class_name);
void writer_close(struct writer *writer, const char *name);
void writer_empty_typed(struct writer *writer, const char *name, const char *class_name);

/* A group that has no name in JSON: the root, or an item of a list. */
void writer_open_item(struct writer *writer, const char *name);

/* An array in JSON. XML just repeats the items. */
void writer_open_list(struct writer *writer, const char *name);
void writer_close_list(struct writer *writer);

/* Text that exists in one format only. */
void writer_json_only(struct writer *writer, const char *text);

void writer_text(struct writer *writer, const char *name, const char *text); /* nothing for NULL */
void writer_pair(struct writer *writer, const struct pair *pair);            /* escapes the name too */
void writer_number(struct writer *writer, const char *name, int64_t number);
void writer_quoted_number(struct writer *writer, const char *name, int64_t number);
void writer_boolean(struct writer *writer, const char *name, bool value);
void writer_port(struct writer *writer, const char *name, struct port port);
