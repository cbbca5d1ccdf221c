/* site.h: one real registry whose time a test moves. Every instance belongs to SITE_APP.
 * A function that returns nothing fails the test if the registry refuses. */
#pragma once
#include "check.h"
#include "muster/base/text.h"
#include "muster/registry/replica.h"

#define SITE_APP "ORDERS"
#define SITE_EPOCH INT64_C(1700000000000)

/* What site_open and site_usual give unless told otherwise. */
#define SITE_INTERVAL SECONDS(30)
#define SITE_LEASE SECONDS(90)
#define SITE_RETENTION MINUTES(20)

struct site {
    struct registry *registry;
    struct moment now;
    enum origin origin; /* of the writes that follow; a client at first */
    struct errmsg why;
};

/* A registration. */
struct offer {
    const char *id, *note;
    int64_t dirty;
    enum status status, override;
    int32_t interval_s, duration_s;
};

struct registry_options site_options(uint64_t node_id); /* the product's defaults, without the guard */
struct site site_open_with(struct registry_options options);
struct site site_open(uint64_t node_id);
void site_close(struct site *site);

void site_skip(struct site *site, mono_ms time); /* as a paused process does */
void site_wait(struct site *site, mono_ms time); /* with a sweep at each whole second */

/* For one call of the registry. Valid until the next. */
struct write *site_write(const struct site *site);

struct offer site_usual(const char *id);
struct instance *site_document(struct offer offer);
enum err site_offer(struct site *site, struct offer offer);
void site_register(struct site *site, const char *id, int64_t dirty, enum status status);

/* The ids are the numbers from `first` up to `end`. Valid until the next call. */
const char *site_id(int number);
void site_register_many(struct site *site, int first, int end);

enum err site_renew(struct site *site, const char *id, int64_t dirty);
enum err site_cancel(struct site *site, const char *id);
void site_override(struct site *site, const char *id, enum status status);
void site_restore(struct site *site, const char *id, enum status value);
void site_edit(struct site *site, const char *id, const char *note);

/* Merges the record of `from` into `to`, whose clocks need not agree. */
void site_send(const struct site *from, struct site *to, const char *id);
/* The same, marked as a restart marks it. */
void site_send_restored(const struct site *from, struct site *to, const char *id);

/* The served status, and "/note" if there is one; or "unlisted" if only a record is left; or "unknown". */
const char *site_shows(const struct site *site, const char *id);
#define assert_shows(site, id, expected) assert_string_equal(site_shows((site), (id)), (expected))

/* Of a listed instance. The result holds no document. */
struct served site_served(const struct site *site, const char *id);
struct lease site_lease(const struct site *site, const char *id);

bool site_agrees(const struct site *a, const struct site *b); /* on the stamps of all records */
