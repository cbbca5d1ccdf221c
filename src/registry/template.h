/* template.h: what the documents of an application's instances have in common, kept once for all of them.
 * Immutable. Thread-safe: the process has one table of templates, whose lock is taken after all others. */
#pragma once
#include "muster/base/hash.h"
#include "muster/registry/instance.h"

/* Stands for the host name in a URL. UTF-8 has no such byte. */
#define HOST_MARK '\xff'

struct template_fields {
    struct instance_fields common;
    const char *urls[INSTANCE_URLS];
    const char *stated_id; /* unless `id_in_key` */
    bool id_in_key;
};

struct template
{
    struct template_fields fields;

    /* Private. */
    size_t refs;
    uint64_t hash;
    UT_hash_handle hh;
};

/* A reference to a template with these fields, which is copied from them if there is none. NULL means out of memory. */
struct template *template_get(const struct template_fields *fields);
void template_unref(struct template *template); /* accepts NULL */

bool template_equal(const struct template_fields *a, const struct template_fields *b);
