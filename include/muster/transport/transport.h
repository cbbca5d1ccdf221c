/* transport.h: HTTP calls to one server, on a connection that is kept. One thread at a time uses a transport.
 * Call curl_global_init first. No proxy is used, no redirect is followed, and no message holds a password. */
#pragma once
#include "muster/schedule/cancel.h"
#include "muster/tls/credentials.h"
#include "muster/transport/call.h"

/* The certificates that calls present and trust. Thread-safe, and must outlive its transports. */
struct transport_trust;
struct transport_trust *transport_trust_new(void);        /* the system's authorities; NULL means out of memory */
void transport_trust_free(struct transport_trust *trust); /* accepts NULL */

/* Applies from each transport's next call. After a failure the old certificates stay. */
enum err transport_trust_load(struct transport_trust *trust, const struct credential_files *files, struct errmsg *why);

struct transport_options {
    struct transport_trust *trust; /* NULL: the system's authorities */
    mono_ms connect_timeout;       /* from the end of the name look-up, which may take 30 s */
    mono_ms read_timeout;          /* the longest silence, and how far a server may fall behind 1 kB a second */
};

struct transport;

/* `url` ends in a slash, and may hold credentials. "#NAME" may follow: the server at that URL is then asked for, and
 * its certificate checked against, that name. NULL means out of memory. */
struct transport *transport_new(const char *url, const struct transport_options *options);
void transport_free(struct transport *transport); /* accepts NULL */

/* Makes the call as call.h describes. `cancel` may be NULL. */
enum err transport_call(struct transport *transport, struct call *call, struct cancel *cancel, struct errmsg *why);

/* Appends `text` as one path segment or query value. */
void transport_add_escaped(struct buf *out, const char *text);

/* These append the URL's host; and the URL with another host, and without a #NAME. An IPv6 host is in brackets. */
void transport_add_host(struct buf *out, const char *url);
void transport_add_url_with_host(struct buf *out, const char *url, const char *host);

/* The URL's NAME, or "". */
const char *transport_name_of(const char *url);

/* Whether two URLs differ at most in their credentials, their #NAME and the case of letters. */
bool transport_same_server(const char *a, const char *b);

/* `url` without its credentials or #NAME, for people to read. The caller frees it; NULL means out of memory. */
char *transport_shown_url(const char *url);
