/* reader.h: a client for each node that fetches the listing once and then only deltas, as Eureka's do. */
#pragma once
#include "muster/wire/listing.h"
#include "world.h"

/* Fails the run unless the client's copy then equals the registry. */
void reader_poll(const struct server *server);

/* Its next poll fetches the listing. */
void reader_forget(const struct server *server);

/* Whether a client would see no difference. No instance means not listed. */
bool served_alike(const struct served *a, const struct served *b);

/* What the node lists, or no instance. Release it. */
struct served served_at(const struct server *server, int number, struct lease *lease);

/* Applies a listing or a delta to a copy, which is indexed by instance number. */
struct wire_listing reader_apply(struct served copy[MAX_INSTANCES], const struct rope *body);
