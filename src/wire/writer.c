#include "writer.h"

#include <assert.h>

#include "xml_text.h"

struct writer writer_start(struct buf *out, const struct wire_style *style, unsigned depth)
{
    return (struct writer){.out = out, .style = style, .xml = style->format == WIRE_XML, .depth = depth};
}

static void new_line(struct writer *writer)
{
    static const char indentation[] = "\n            ";
    size_t len = 1 + 2 * writer->depth;
    assert(len < sizeof indentation);
    if (!writer->style->compact)
        buf_add(writer->out, indentation, len);
}

/* What comes before a name: a comma or a new line. */
static void separate(struct writer *writer)
{
    if (writer->xml && writer->depth > 0)
        new_line(writer);
    else if (!writer->xml && writer->follows)
        buf_add_char(writer->out, ',');
    writer->follows = true;
}

static inline void add_between(struct buf *out, const char *before, const char *text, const char *after)
{
    buf_add_text(out, before);
    buf_add_text(out, text);
    buf_add_text(out, after);
}

static void begin_value(struct writer *writer, const char *name)
{
    separate(writer);
    if (writer->xml)
        add_between(writer->out, "<", name, ">");
    else
        add_between(writer->out, "\"", name, "\":");
}

static void end_value(struct writer *writer, const char *name)
{
    if (writer->xml)
        add_between(writer->out, "</", name, ">");
}

/* Leaves the tag open. */
static void begin_with_attribute(struct writer *writer, const char *name, const char *attribute, const char *value)
{
    separate(writer);
    add_between(writer->out, "<", name, " ");
    buf_add_text(writer->out, attribute);
    add_between(writer->out, "=\"", value, "\"");
}

void writer_json_only(struct writer *writer, const char *text)
{
    if (!writer->xml)
        buf_add_text(writer->out, text);
}

static void descend(struct writer *writer)
{
    writer_json_only(writer, "{");
    writer->depth++;
    writer->follows = false;
}

void writer_open(struct writer *writer, const char *name)
{
    begin_value(writer, name);
    descend(writer);
}

void writer_open_item(struct writer *writer, const char *name)
{
    if (writer->xml)
        begin_value(writer, name);
    descend(writer);
}

void writer_open_typed(struct writer *writer, const char *name, const char *class_name)
{
    if (writer->xml) {
        begin_with_attribute(writer, name, "class", class_name);
        buf_add_char(writer->out, '>');
        descend(writer);
    } else {
        writer_open(writer, name);
        writer_text(writer, "@class", class_name);
    }
}

void writer_close(struct writer *writer, const char *name)
{
    writer->depth--;
    writer->follows = true;
    if (writer->xml)
        new_line(writer);
    end_value(writer, name);
    writer_json_only(writer, "}");
}

void writer_empty_typed(struct writer *writer, const char *name, const char *class_name)
{
    if (writer->xml) {
        begin_with_attribute(writer, name, "class", class_name);
        buf_add_text(writer->out, "/>");
    } else {
        writer_open_typed(writer, name, class_name);
        writer_close(writer, name);
    }
}

void writer_open_list(struct writer *writer, const char *name)
{
    if (!writer->xml)
        begin_value(writer, name);
    writer_json_only(writer, "[");
}

void writer_close_list(struct writer *writer)
{
    writer_json_only(writer, "]");
    writer->follows = true;
}

static void add_json_string(struct writer *writer, const char *text, bool is_name)
{
    struct buf fit = {0};
    if (writer->style->for_java && !xml_is_fit_for_java(text, is_name)) {
        xml_add_fit_for_java(&fit, text, is_name);
        writer->out->failed |= fit.failed;
        text = fit.failed ? "" : buf_text(&fit);
    }
    buf_add_json_string(writer->out, text);
    buf_free(&fit);
}

static void add_text(struct writer *writer, const char *text)
{
    if (!writer->xml)
        add_json_string(writer, text, false);
    else if (writer->style->compact)
        xml_add_compact_text(writer->out, text);
    else
        xml_add_text(writer->out, text);
}

void writer_text(struct writer *writer, const char *name, const char *text)
{
    if (text == NULL)
        return;
    begin_value(writer, name);
    add_text(writer, text);
    end_value(writer, name);
}

static void add_escaped_tag(struct buf *out, const char *start, const char *name)
{
    buf_add_text(out, start);
    xml_add_name(out, name);
    buf_add_char(out, '>');
}

void writer_pair(struct writer *writer, const struct pair *pair)
{
    separate(writer);
    if (writer->xml) {
        add_escaped_tag(writer->out, "<", pair->name);
        add_text(writer, pair->value);
        add_escaped_tag(writer->out, "</", pair->name);
    } else {
        add_json_string(writer, pair->name, true);
        buf_add_char(writer->out, ':');
        add_text(writer, pair->value);
    }
}

void writer_number(struct writer *writer, const char *name, int64_t number)
{
    begin_value(writer, name);
    buf_add_int(writer->out, number);
    end_value(writer, name);
}

void writer_quoted_number(struct writer *writer, const char *name, int64_t number)
{
    begin_value(writer, name);
    writer_json_only(writer, "\"");
    buf_add_int(writer->out, number);
    writer_json_only(writer, "\"");
    end_value(writer, name);
}

void writer_boolean(struct writer *writer, const char *name, bool value)
{
    begin_value(writer, name);
    buf_add_text(writer->out, value ? "true" : "false");
    end_value(writer, name);
}

void writer_port(struct writer *writer, const char *name, struct port port)
{
    const char *enabled = port.enabled ? "true" : "false";
    if (writer->xml) {
        begin_with_attribute(writer, name, "enabled", enabled);
        buf_add_char(writer->out, '>');
        buf_add_int(writer->out, port.number);
        end_value(writer, name);
    } else {
        writer_open(writer, name);
        writer_number(writer, "$", port.number);
        writer_text(writer, "@enabled", enabled);
        writer_close(writer, name);
    }
}
