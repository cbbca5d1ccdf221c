#include "muster/wire/render.h"

#include <stdio.h>

#include "write_instance.h"

void wire_hash(char hash[WIRE_HASH_SIZE], const size_t counts[STATUS_COUNT])
{
    size_t len = 0;
    hash[0] = '\0';
    for (enum status status = 0; status < STATUS_COUNT; status++)
        if (counts[status] > 0)
            len += (size_t)snprintf(hash + len, WIRE_HASH_SIZE - len, "%s_%zu_", status_name(status), counts[status]);
}

/* XML escapes an underscore in a name by doubling it. Java's JSON copied the result. */
static void write_summary(struct writer *writer, const struct wire_summary *summary)
{
    writer_quoted_number(writer, "versions__delta", summary->version);
    writer_text(writer, "apps__hashcode", summary->hash);
}

void wire_render_listing_open(struct buf *out, const struct wire_style *style, const struct wire_summary *summary)
{
    struct writer writer = writer_start(out, style, 0);
    writer_json_only(&writer, "{");
    writer_open(&writer, "applications");
    if (!style->compact)
        write_summary(&writer, summary);
    writer_open_list(&writer, "application");
}

void wire_render_listing_close(struct buf *out, const struct wire_style *style, const struct wire_summary *summary)
{
    struct writer writer = writer_start(out, style, 1);
    writer_close_list(&writer);
    if (style->compact) {
        writer_boolean(&writer, "registeredApplicationsEmpty", summary->empty);
        write_summary(&writer, summary);
    }
    writer_close(&writer, "applications");
    writer_json_only(&writer, "}");
}

static unsigned application_depth(enum wire_root root)
{
    return root == WIRE_ROOT_LISTING ? 1 : 0;
}

void wire_render_application_open(struct buf *out, const struct wire_style *style, enum wire_root root,
                                  const char *name)
{
    struct writer writer = writer_start(out, style, application_depth(root));
    if (root == WIRE_ROOT_APPLICATION)
        writer_json_only(&writer, "{\"application\":");
    writer_open_item(&writer, "application");
    writer_text(&writer, "name", name);
    writer_open_list(&writer, "instance");
}

void wire_render_application_close(struct buf *out, const struct wire_style *style, enum wire_root root)
{
    struct writer writer = writer_start(out, style, application_depth(root) + 1);
    writer_close_list(&writer);
    writer_close(&writer, "application");
    if (root == WIRE_ROOT_APPLICATION)
        writer_json_only(&writer, "}");
}

void wire_render_separator(struct buf *out, const struct wire_style *style)
{
    if (style->format == WIRE_JSON)
        buf_add_char(out, ',');
}

void wire_render_instance(struct buf *out, const struct wire_style *style, enum wire_root root,
                          const struct served *served)
{
    struct writer writer = writer_start(out, style, application_depth(root) + 1);
    writer_open_item(&writer, "instance");
    write_instance_members(&writer, served);
    writer_close(&writer, "instance");
}

void wire_blank_renewals(struct buf *text)
{
    static const char name[] = "lastRenewalTimestamp";
    for (char *at = text->data; at != NULL && (at = strstr(at, name)) != NULL;) {
        at += strlen(name);
        at += strspn(at, "\":>");
        size_t digits = strspn(at, "0123456789");
        memset(at, '\0', digits);
        at += digits;
    }
}

void wire_render_instance_document(struct buf *out, const struct wire_style *style, const struct served *served)
{
    struct writer writer = writer_start(out, style, 0);
    writer_json_only(&writer, "{");
    write_instance(&writer, "instance", served);
    writer_json_only(&writer, "}");
}
