#include "responder.h"

#include <ctype.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/hash.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "records.h"

#define LABEL(text) ((const uint8_t *)(text))
#define LABEL_ADDR LABEL("\004addr")
#define LABEL_SERVICE LABEL("\007service")
#define LABEL_TCP LABEL("\004_tcp")

#define SRV_PRIORITY 1
#define SRV_FIXED_SIZE (3 * (size_t)NS_INT16SZ)

/* A caller that keeps getting the same answer is noted this often. */
#define NOTE_INTERVAL 250

static const struct dns_name asked_name = {.rest = DNS_QUESTION_AT};

struct dns_exchange {
    struct dns_responder *responder;
    const struct dns_request *request;
    struct dns_query query;
    struct dns_reply reply;
    size_t depth; /* how many labels the name has before the domain */
};

bool dns_responder_init(struct dns_responder *responder, const struct dns_server_options *options,
                        enum dns_transport transport, uint64_t seed)
{
    responder->options = options;
    responder->transport = transport;
    responder->random.state = seed;
    char name[NS_MAXDNAME];
    snprintf(name, sizeof name, "addr.%s", options->domain);
    int size = dn_comp(name, responder->target_suffix, sizeof responder->target_suffix, NULL, NULL);
    if (size < 0)
        return false;
    responder->target_suffix_size = (size_t)size;
    for (const uint8_t *at = responder->target_suffix + 1 + *LABEL_ADDR; *at != 0; at += 1 + *at)
        responder->domain_labels++;
    return responder->domain_labels > 0;
}

/* ---- Who asks ---- */

bool dns_responder_admits(const struct dns_responder *responder, const struct in6_addr *address)
{
    static struct log_limit limit;
    for (size_t i = 0; i < responder->options->network_count; i++)
        if (network_contains(&responder->options->networks[i], address))
            return true;
    if (log_limit_admits(&limit, 1, LOG_LEVEL_WARN)) {
        char text[INET6_ADDRSTRLEN];
        address_format(address, text);
        log_warn("refused DNS to %s, which is not in muster.dns.networks", text);
    }
    return false;
}

/* An application that does not exist gets no new callers, since a resolver's search list makes up many names. */
static void note_caller(const struct dns_exchange *exchange, const char *app, const struct rendered_reply *rendered,
                        uint64_t head)
{
    uint64_t sequence = rendered->sequence;
    bool exists = rendered->body->len > 0;
    const struct dns_request *request = exchange->request;
    uint64_t id = hash_seeded(&request->from, sizeof request->from) ^ hash_seeded(app, strlen(app));
    struct recent_caller *recent = &exchange->responder->recent[id % DNS_RECENT_CALLERS];
    if (recent->id == id ? recent->sequence == sequence && request->now - recent->noted_at < NOTE_INTERVAL : !exists)
        return;
    *recent = (struct recent_caller){id, sequence, request->now};
    char address[INET6_ADDRSTRLEN];
    address_format(&request->from, address);
    callers_note(exchange->responder->options->callers,
                 &(struct fetch_request){
                     .protocol = PROTOCOL_DNS, .kind = FETCH_NAMED, .address = address, .agent = "DNS", .named = app},
                 head);
}

/* ---- Records ---- */

static uint8_t *add_record(struct dns_exchange *exchange, ns_sect section, struct dns_name owner, ns_type type,
                           size_t size)
{
    return dns_reply_add(&exchange->reply, section, owner, type, exchange->responder->options->ttl_s, size);
}

/* Its minimum is how long a denial may be cached (RFC 2308). The other numbers are for secondaries, and there are none.
 */
static void add_soa(struct dns_exchange *exchange, ns_sect section)
{
    const uint32_t numbers[] = {1, 3600, 600, 86400, exchange->responder->options->ttl_s};
    size_t domain = (size_t)(exchange->query.labels[exchange->depth] - exchange->query.bytes);
    struct dns_name apex = {NULL, domain}, mailbox = {LABEL("\012hostmaster"), domain};
    uint8_t *at =
        add_record(exchange, section, apex, ns_t_soa, dns_name_size(apex) + dns_name_size(mailbox) + sizeof numbers);
    at = dns_put_name(dns_put_name(at, apex), mailbox);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        at = dns_put32(at, numbers[i]);
}

static bool add_address(struct dns_exchange *exchange, ns_sect section, struct dns_name owner,
                        const struct in6_addr *address)
{
    size_t size = dns_address_size(address);
    uint8_t *at = add_record(exchange, section, owner, dns_address_type(address), size);
    if (at != NULL)
        memcpy(at, address->s6_addr + NS_IN6ADDRSZ - size, size);
    return at != NULL;
}

static size_t service_size(const struct dns_responder *responder, const struct dns_record *record)
{
    return SRV_FIXED_SIZE + 1 + record->target[0] + responder->target_suffix_size;
}

/* RFC 2782 forbids compressing the target. */
static bool add_service(struct dns_exchange *exchange, const struct dns_record *record)
{
    const struct dns_responder *responder = exchange->responder;
    uint8_t *at = add_record(exchange, ns_s_an, asked_name, ns_t_srv, service_size(responder, record));
    if (at == NULL)
        return false;
    at = dns_put16(dns_put16(dns_put16(at, SRV_PRIORITY), record->weight), record->port);
    memcpy(mempcpy(at, record->target, 1u + record->target[0]), responder->target_suffix,
           responder->target_suffix_size);
    return true;
}

/* ---- Answers ---- */

/* A random start, and a random step that has no factor in common with the count, give each record once. So each comes
 * first equally often, and has the same chance of being in an answer that is cut short. */
struct shuffle {
    struct dns_records records;
    size_t at, step;
};

static size_t greatest_common_divisor(size_t a, size_t b)
{
    while (b != 0) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static struct shuffle shuffle_of(struct dns_records records, struct random *random)
{
    uint64_t bits = random_next(random);
    struct shuffle shuffle = {records, (uint32_t)bits % records.count, (bits >> 32) % records.count};
    while (greatest_common_divisor(records.count, shuffle.step) != 1)
        shuffle.step++;
    return shuffle;
}

static const struct dns_record *shuffle_next(struct shuffle *shuffle)
{
    shuffle->at += shuffle->step;
    if (shuffle->at >= shuffle->records.count)
        shuffle->at -= shuffle->records.count;
    return &shuffle->records.items[shuffle->at];
}

/* Each points back to its target in the answers. Past a pointer's reach, it shares only the first target's suffix. */
static void add_target_addresses(struct dns_exchange *exchange, struct shuffle shuffle)
{
    size_t at = exchange->query.question_end, suffix = 0;
    for (size_t i = 0; i < shuffle.records.count; i++) {
        const struct dns_record *record = shuffle_next(&shuffle);
        at += dns_name_size(asked_name) + NS_RRFIXEDSZ;
        struct dns_name owner = {NULL, at + SRV_FIXED_SIZE};
        if (i == 0)
            suffix = owner.rest + 1 + record->target[0];
        if (owner.rest >= DNS_POINTER_LIMIT)
            owner = (struct dns_name){record->target, suffix};
        if (!add_address(exchange, ns_s_ar, owner, &record->address))
            return;
        at += service_size(exchange->responder, record);
    }
}

/* The answers that fit stay in a reply that is too large, since HAProxy uses it as it is. */
static void add_answers(struct dns_exchange *exchange, struct dns_records records)
{
    if (records.count == 0)
        return;
    struct shuffle start = shuffle_of(records, &exchange->responder->random), shuffle = start;
    bool services = records.items->type == ns_t_srv;
    for (size_t i = 0; i < records.count; i++) {
        const struct dns_record *record = shuffle_next(&shuffle);
        if (!(services ? add_service(exchange, record) : add_address(exchange, ns_s_an, asked_name, &record->address)))
            return;
    }
    if (services)
        add_target_addresses(exchange, start);
}

/* RFC 8482 lets ANY be answered with one of the name's types. */
static bool asks_for(const struct dns_exchange *exchange, ns_type type)
{
    return exchange->query.type == type || (exchange->query.type == ns_t_any && exchange->reply.counts[ns_s_an] == 0);
}

/* What a name below service.DOMAIN stands for. */
struct service_name {
    const uint8_t *app;
    size_t app_len;
    uint64_t zone;
    bool has_addresses;
};

static enum dns_result answer_records(struct dns_exchange *exchange, const struct service_name *name,
                                      const struct blob *records)
{
    static const ns_type types[] = {ns_t_a, ns_t_aaaa, ns_t_srv};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (asks_for(exchange, types[i]) && (name->has_addresses || types[i] == ns_t_srv))
            add_answers(exchange, dns_records_find(records, name->zone, types[i]));
    bool exists = exchange->reply.counts[ns_s_an] > 0 || dns_records_find(records, name->zone, ns_t_any).count > 0;
    return exists ? DNS_NOERROR : DNS_NXDOMAIN;
}

static enum dns_result answer_application(struct dns_exchange *exchange, const struct service_name *name)
{
    char text[NS_MAXLABEL + 1] = "";
    memcpy(text, name->app, name->app_len);
    if (strlen(text) != name->app_len || !text_is_utf8(text, name->app_len))
        return DNS_NXDOMAIN;
    char *app = text_upper(text);
    uint64_t head = callers_head(exchange->responder->options->callers);
    struct rendered_reply rendered;
    enum dns_result result = DNS_SERVFAIL;
    if (app != NULL && replies_get(exchange->responder->options->replies,
                                   &(struct reply_query){app, dns_records_render, ""}, false, &rendered) == ERR_OK) {
        result = answer_records(exchange, name, rendered.body->parts[0]);
        note_caller(exchange, app, &rendered, head);
        rope_unref(rendered.body);
    }
    free(app);
    return result;
}

/* ---- Names ---- */

static bool labels_match(const uint8_t *a, const uint8_t *b)
{
    for (size_t i = 0; i <= *a; i++)
        if (i == 0 ? *a != *b : tolower(a[i]) != tolower(b[i]))
            return false;
    return true;
}

/* APP, ZONE.APP or _APP._tcp. A parent has no records, but NXDOMAIN would deny all names below it (RFC 8020). */
static enum dns_result answer_service(struct dns_exchange *exchange, size_t count)
{
    if (count == 0 || count > 2)
        return count == 0 ? DNS_NOERROR : DNS_NXDOMAIN;
    const uint8_t *first = exchange->query.labels[0], *last = exchange->query.labels[count - 1];
    if (!labels_match(last, LABEL_TCP)) {
        uint64_t zone = count == 2 ? dns_zone_id((const char *)first + 1, *first) : DNS_EVERY_ZONE;
        return answer_application(exchange, &(struct service_name){last + 1, *last, zone, true});
    }
    if (count == 1)
        return DNS_NOERROR;
    if (first[1] != '_')
        return DNS_NXDOMAIN;
    return answer_application(exchange, &(struct service_name){first + 2, *first - 1u, DNS_EVERY_ZONE, false});
}

static enum dns_result answer_target(struct dns_exchange *exchange, size_t count)
{
    struct dns_record record;
    if (count == 0)
        return DNS_NOERROR;
    if (count > 1 || !dns_record_of_target(exchange->query.labels[0], &record))
        return DNS_NXDOMAIN;
    if (asks_for(exchange, record.type))
        add_address(exchange, ns_s_an, asked_name, &record.address);
    return DNS_NOERROR;
}

static enum dns_result answer_name(struct dns_exchange *exchange)
{
    if (exchange->depth == 0) {
        if (asks_for(exchange, ns_t_soa))
            add_soa(exchange, ns_s_an);
        return DNS_NOERROR;
    }
    const uint8_t *branch = exchange->query.labels[exchange->depth - 1];
    if (labels_match(branch, LABEL_SERVICE))
        return answer_service(exchange, exchange->depth - 1);
    return labels_match(branch, LABEL_ADDR) ? answer_target(exchange, exchange->depth - 1) : DNS_NXDOMAIN;
}

/* Sets the depth, unless the name is in another domain. */
static bool find_domain(struct dns_exchange *exchange)
{
    const struct dns_query *query = &exchange->query;
    if (query->label_count < exchange->responder->domain_labels)
        return false;
    exchange->depth = query->label_count - exchange->responder->domain_labels;
    const uint8_t *ours = exchange->responder->target_suffix;
    for (size_t i = exchange->depth; i < query->label_count; i++)
        if (!labels_match(query->labels[i], ours += 1 + *ours))
            return false;
    return true;
}

static enum dns_result answer(struct dns_exchange *exchange)
{
    const struct dns_query *query = &exchange->query;
    if (!dns_responder_admits(exchange->responder, &exchange->request->from) || query->class != ns_c_in ||
        query->type == ns_t_axfr || query->type == ns_t_ixfr || !find_domain(exchange))
        return DNS_REFUSED;
    if (!cluster_is_ready(exchange->responder->options->cluster))
        return DNS_SERVFAIL;
    enum dns_result result = answer_name(exchange);
    if (result != DNS_SERVFAIL && exchange->reply.counts[ns_s_an] == 0 && !exchange->reply.truncated)
        add_soa(exchange, ns_s_ns);
    return result;
}

size_t dns_respond(struct dns_responder *responder, const struct dns_request *request, uint8_t *out)
{
    struct dns_exchange exchange;
    exchange.responder = responder;
    exchange.request = request;
    enum dns_result result = dns_query_parse(&exchange.query, request->bytes, request->len);
    size_t len = 0;
    if (result != DNS_IGNORED) {
        dns_reply_begin(&exchange.reply, &exchange.query, out,
                        responder->transport == DNS_UDP ? exchange.query.udp_size : DNS_MAX_TCP_REPLY);
        if (result == DNS_NOERROR)
            result = answer(&exchange);
        if (exchange.reply.truncated)
            responder->truncated++;
        len = dns_reply_end(&exchange.reply, &exchange.query, result);
    }
    responder->queries[result]++;
    return len;
}
