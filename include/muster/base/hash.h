/* hash.h: uthash with a hash that is seeded per process, since users choose the keys. Include this, never <uthash.h>.
 * HASH_ADD survives a failed allocation: check HASH_ADDED afterwards. Tables are not thread-safe. */
#pragma once
#include <stddef.h>
#include <stdint.h>

uint64_t hash_seeded(const void *bytes, size_t len);

/* The same on every node and in every release: for digests, never for tables. */
uint64_t hash_stable(const void *bytes, size_t len);

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, len, hash) ((hash) = (unsigned)hash_seeded((key), (len)))
#include <uthash.h>
#include <utlist.h>

/* A table grows when one chain reaches this. With uthash's 10, a look-up among 100,000 follows several cold pointers.
 */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

#define HASH_ADDED(handle, item) ((item)->handle.tbl != NULL)
