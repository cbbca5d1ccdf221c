/* render.h: writes instances, and the pieces of listings, as Eureka's JSON or XML.
 * Everything appends to `out`; check `out->failed` at the end. All text is valid UTF-8. Thread-safe.
 *
 * No piece depends on its neighbours, so each may be rendered into a buffer of its own:
 *
 *     listing     = listing_open [application {separator application}] listing_close
 *     application = application_open instance {separator instance} application_close
 *
 * With WIRE_ROOT_APPLICATION, one `application` is the whole document. */
#pragma once
#include "muster/base/buf.h"
#include "muster/registry/served.h"
#include "muster/wire/format.h"

/* The document that a piece is part of. An instance's bytes depend on it only in full XML, which is indented. */
enum wire_root { WIRE_ROOT_LISTING, WIRE_ROOT_APPLICATION };

/* Room for the hash of any counts, with its NUL. */
#define WIRE_HASH_SIZE 160

/* Eureka's apps__hashcode, such as "DOWN_1_UP_2_". */
void wire_hash(char hash[WIRE_HASH_SIZE], const size_t counts[STATUS_COUNT]);

/* The full form has this at its head and the compact form at its tail: give both ends the same. */
struct wire_summary {
    int64_t version;  /* versions__delta */
    const char *hash; /* apps__hashcode */
    bool empty;       /* no application stands between the two ends */
};

void wire_render_listing_open(struct buf *out, const struct wire_style *style, const struct wire_summary *summary);
void wire_render_listing_close(struct buf *out, const struct wire_style *style, const struct wire_summary *summary);

void wire_render_application_open(struct buf *out, const struct wire_style *style, enum wire_root root,
                                  const char *name);
void wire_render_application_close(struct buf *out, const struct wire_style *style, enum wire_root root);

/* Between two applications or two instances. Nothing in XML. */
void wire_render_separator(struct buf *out, const struct wire_style *style);

/* An item of a list. In JSON this is the bare instance, as replication messages hold it too. */
void wire_render_instance(struct buf *out, const struct wire_style *style, enum wire_root root,
                          const struct served *served);

/* Overwrites with NULs what a heartbeat changes in rendered text. */
void wire_blank_renewals(struct buf *text);

/* A whole document: {"instance":{...}} or <instance>. */
void wire_render_instance_document(struct buf *out, const struct wire_style *style, const struct served *served);
