/* registration.h: reads an instance from JSON or XML, by one set of rules. Thread-safe.
 *
 * On success the caller releases `*served`. Its `reported` equals its `status`, `dirty` is DIRTY_ABSENT if not given,
 * and the other times are the document's, or 0. On failure it holds nothing, and the result is ERR_NOMEM, ERR_INVALID
 * (400) or ERR_TOO_LARGE (413). */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/base/err.h"
#include "muster/registry/served.h"
#include "muster/wire/format.h"

/* The most bytes in an id or an application's name, so that a heartbeat's URL fits a request head; and in a metadata
 * key, since other parsers bound the length of a name. */
#define WIRE_NAME_MAX 1024

struct wire_registration {
    const char *body;
    size_t len;
    enum wire_format format;
    bool latin1;            /* the request declared ISO-8859-1 */
    const char *app;        /* from the path, valid UTF-8 in any case; NULL accepts any */
    bool require_amazon_id; /* experimental.registration.validation.dataCenterInfoId */
    const struct wire_limits *limits;
};

enum err wire_read_registration(const struct wire_registration *request, struct served *served, struct errmsg *why);

/* The body of the 400 for a message from wire_read_registration, in the format of the request. As from Java, an
 * undecodable request gets an error document, and a failed check gets bare text. Returns true for a document. */
bool wire_render_refusal(struct buf *out, enum wire_format format, const struct errmsg *why);

/* A bare instance, as wire_render_instance writes it in full JSON. */
enum err wire_read_instance(const json_t *object, struct served *served, struct errmsg *why);

/* Whether the pairs of a metadata PUT are ones that a registration could hold. ERR_INVALID if not. */
enum err wire_check_metadata(struct pairs changes, struct errmsg *why);
