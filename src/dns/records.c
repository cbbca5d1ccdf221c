#include "records.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "muster/base/hash.h"
#include "muster/catalog/endpoint.h"

uint64_t dns_zone_id(const char *name, size_t len)
{
    char lower[NS_MAXLABEL + 1]; /* a longer name is cut to a length that no label has */
    size_t kept = 0;
    for (; kept < len && kept < sizeof lower; kept++)
        lower[kept] = (char)tolower((unsigned char)name[kept]);
    return hash_seeded(lower, kept) | 1;
}

/* ---- Targets ---- */

static const char digits[] = "0123456789abcdef";

/* Each instance has its own, since HAProxy makes too few servers of instances that share one. */
static void name_target(struct dns_record *record)
{
    char *text = (char *)record->target + 1, *at = text;
    for (size_t i = NS_IN6ADDRSZ - dns_address_size(&record->address); i < NS_IN6ADDRSZ; i++) {
        *at++ = digits[record->address.s6_addr[i] >> 4];
        *at++ = digits[record->address.s6_addr[i] & 15];
    }
    record->target[0] = (uint8_t)(at - text + snprintf(at, sizeof "-65535", "-%u", record->port));
}

bool dns_record_of_target(const uint8_t *label, struct dns_record *record)
{
    char text[NS_MAXLABEL + 1] = "";
    memcpy(text, label + 1, *label);
    size_t size = strspn(text, "0123456789abcdefABCDEF") / 2;
    if (size != NS_INADDRSZ && size != NS_IN6ADDRSZ)
        return false;
    *record = (struct dns_record){.address.s6_addr = {[10] = 0xff, [11] = 0xff},
                                  .port = (uint16_t)strtoul(text + 2 * size + 1, NULL, 10)};
    for (size_t i = 0; i < size; i++)
        record->address.s6_addr[NS_IN6ADDRSZ - size + i] =
            (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    record->type = dns_address_type(&record->address);
    name_target(record);
    return record->target[0] == *label && strcasecmp((const char *)record->target + 1, text) == 0;
}

/* ---- Rendering ---- */

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_names(const struct dns_record *a, uint64_t zone, unsigned type)
{
    return a->zone != zone ? compare_numbers(a->zone, zone) : compare_numbers(a->type, type);
}

/* The weight plays no part: two instances on one address and port are one server. */
static int compare_records(const void *first, const void *second)
{
    const struct dns_record *a = first, *b = second;
    int order = compare_names(a, b->zone, b->type);
    if (order == 0)
        order = memcmp(&a->address, &b->address, sizeof a->address);
    return order != 0 ? order : compare_numbers(a->port, b->port);
}

static void add_record(struct buf *out, struct dns_record record)
{
    buf_add(out, &record, sizeof record);
    record.zone = DNS_EVERY_ZONE;
    buf_add(out, &record, sizeof record);
}

static void add_instance(struct buf *out, const struct served *served)
{
    struct endpoint endpoint = endpoint_of(served);
    uint64_t zone = endpoint.zone != NULL ? dns_zone_id(endpoint.zone, strlen(endpoint.zone)) : DNS_EVERY_ZONE;
    if (served->status != STATUS_UP || !endpoint.has_address) {
        add_record(out, (struct dns_record){zone, .type = DNS_TYPE_LISTED});
        return;
    }
    add_record(out, (struct dns_record){zone, dns_address_type(&endpoint.address), .address = endpoint.address});
    struct dns_record service = {zone, ns_t_srv, endpoint.port, endpoint.weight, .address = endpoint.address};
    name_target(&service);
    if (endpoint.port != 0)
        add_record(out, service);
}

void dns_records_render(struct buf *out, const struct snapshot *instances, const char *variant)
{
    (void)variant;
    struct snapshot_cursor at = {0};
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL;)
        add_instance(out, &item->served);
    if (out->failed || out->len == 0)
        return;

    struct dns_record *records = (void *)out->data;
    size_t count = out->len / sizeof *records, last = 0;
    qsort(records, count, sizeof *records, compare_records);
    for (size_t i = 1; i < count; i++) {
        if (compare_records(&records[last], &records[i]) != 0)
            records[++last] = records[i];
        else
            records[last].weight = MAX(records[last].weight, records[i].weight);
    }
    out->len = (last + 1) * sizeof *records;
}

/* ---- Finding ---- */

/* How many of the records come before those of this zone and type. */
static size_t count_before(struct dns_records records, uint64_t zone, unsigned type)
{
    size_t low = 0, high = records.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(&records.items[middle], zone, type) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct dns_records dns_records_find(const struct blob *rendered, uint64_t zone, ns_type type)
{
    struct dns_records all = {(const void *)rendered->data, rendered->len / sizeof(struct dns_record)};
    size_t first = count_before(all, zone, type == ns_t_any ? 0 : type);
    return (struct dns_records){all.items + first, count_before(all, zone, type + 1u) - first};
}
