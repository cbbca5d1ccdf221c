/* payloads.h: recorded payloads, and checks on rendered ones. Each function fails the running test if it cannot do its
 * job. The caller frees every buffer and releases every instance that it gets. */
#pragma once
#include "check.h"
#include "muster/wire/registration.h"
#include "muster/wire/render.h"

#define PAYLOAD_STYLES 4
extern const struct wire_style payload_styles[PAYLOAD_STYLES]; /* JSON and XML, then their compact forms */

/* A file under tests/data/traffic. */
struct buf payload_load(const char *name);

/* A request for `body`, in XML if it starts with '<'. */
struct wire_registration payload_request(const char *body);
struct served payload_accept(const struct wire_registration *request);
struct served payload_accept_file(const char *name); /* under registrations/ */

/* Every style parses strictly, and full JSON reads back as the same instance. */
void payload_check_renders(const struct served *served);

/* Whether a namespace-aware parser accepts it. */
bool payload_is_xml(const char *text, size_t len);

void assert_contains(const char *text, const char *part);
