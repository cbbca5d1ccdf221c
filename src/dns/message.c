#include "message.h"

#include <sys/param.h>

/* Of the header's second word. */
#define FLAG_QR 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_AA 0x0400
#define FLAG_TC 0x0200
#define FLAG_RD 0x0100
#define FLAG_CD 0x0010

#define OPT_SIZE (1 + NS_RRFIXEDSZ)
#define POINTER (NS_CMPRSFLGS << 8)

static unsigned flags_of(const struct dns_query *query)
{
    return ns_get16(query->bytes + NS_INT16SZ);
}

/* ---- Reading ---- */

/* ns_initparse has seen that the question ends within the message. Its name is the first, so it cannot be compressed.
 */
static bool read_question(struct dns_query *query)
{
    const uint8_t *name = query->bytes + DNS_QUESTION_AT, *at = name;
    for (; *at != 0; at += 1 + *at) {
        if (*at > NS_MAXLABEL || at + 1 + *at - name >= NS_MAXCDNAME)
            return false;
        query->labels[query->label_count++] = at;
    }
    query->type = (uint16_t)ns_get16(at + 1);
    query->class = (uint16_t)ns_get16(at + 1 + NS_INT16SZ);
    query->question_end = (size_t)(at + 1 + NS_QFIXEDSZ - query->bytes);
    return true;
}

/* RFC 6891, 6.1: at most one OPT record, which belongs to the root. Its options are all ones that may be ignored. */
static enum dns_result read_edns(struct dns_query *query, ns_msg *message)
{
    enum dns_result result = DNS_NOERROR;
    for (int i = 0; i < ns_msg_count(*message, ns_s_ar); i++) {
        ns_rr record;
        if (ns_parserr(message, ns_s_ar, i, &record) != 0)
            return DNS_FORMERR;
        if (ns_rr_type(record) != ns_t_opt)
            continue;
        if (query->has_edns || strcmp(ns_rr_name(record), ".") != 0)
            return DNS_FORMERR;
        query->has_edns = true;
        query->dnssec_ok = (ns_rr_ttl(record) & NS_OPT_DNSSEC_OK) != 0;
        query->udp_size = MIN(MAX((size_t)ns_rr_class(record), NS_PACKETSZ), DNS_MAX_UDP_REPLY);
        if ((ns_rr_ttl(record) >> 16 & 0xff) != 0)
            result = DNS_BADVERS;
    }
    return result;
}

enum dns_result dns_query_parse(struct dns_query *query, const uint8_t *bytes, size_t len)
{
    query->bytes = bytes;
    query->question_end = DNS_QUESTION_AT;
    query->label_count = 0;
    query->has_edns = query->dnssec_ok = false;
    query->udp_size = NS_PACKETSZ;
    /* Answering a reply could set two servers talking for ever. */
    if (len < NS_HFIXEDSZ || (flags_of(query) & FLAG_QR) != 0)
        return DNS_IGNORED;

    ns_msg message;
    enum dns_result result = ns_initparse(bytes, (int)len, &message) == 0 ? read_edns(query, &message) : DNS_FORMERR;
    if (result != DNS_FORMERR && (ns_msg_count(message, ns_s_qd) != 1 || !read_question(query)))
        result = DNS_FORMERR;
    return (flags_of(query) & FLAG_OPCODE) != 0 ? DNS_NOTIMP : result;
}

/* ---- Writing ---- */

void dns_reply_begin(struct dns_reply *reply, const struct dns_query *query, uint8_t *out, size_t room)
{
    memcpy(out, query->bytes, query->question_end);
    *reply = (struct dns_reply){.bytes = out,
                                .len = query->question_end,
                                .room = room - (query->has_edns ? OPT_SIZE : 0),
                                .counts[ns_s_qd] = query->question_end > DNS_QUESTION_AT};
}

uint8_t *dns_put_name(uint8_t *at, struct dns_name name)
{
    if (name.label != NULL)
        at = mempcpy(at, name.label, 1u + *name.label);
    return dns_put16(at, POINTER | (unsigned)name.rest);
}

uint8_t *dns_reply_add(struct dns_reply *reply, ns_sect section, struct dns_name owner, ns_type type, uint32_t ttl_s,
                       size_t size)
{
    size_t end = reply->len + dns_name_size(owner) + NS_RRFIXEDSZ + size;
    if (end > reply->room) {
        /* RFC 2181, 9: additional records that do not fit are no reason to ask again. */
        reply->truncated |= section != ns_s_ar;
        return NULL;
    }
    uint8_t *at = dns_put_name(reply->bytes + reply->len, owner);
    reply->len = end;
    reply->counts[section]++;
    return dns_put16(dns_put32(dns_put16(dns_put16(at, type), ns_c_in), ttl_s), (unsigned)size);
}

static void add_opt(struct dns_reply *reply, const struct dns_query *query, unsigned code)
{
    uint8_t *at = reply->bytes + reply->len;
    *at = 0;
    at = dns_put16(dns_put16(at + 1, ns_t_opt), DNS_MAX_QUERY);
    dns_put16(dns_put32(at, code >> 4 << 24 | (query->dnssec_ok ? NS_OPT_DNSSEC_OK : 0)), 0);
    reply->len += OPT_SIZE;
    reply->counts[ns_s_ar]++;
}

size_t dns_reply_end(struct dns_reply *reply, const struct dns_query *query, enum dns_result result)
{
    unsigned code = result == DNS_BADVERS ? ns_r_badvers : (unsigned)result;
    if (query->has_edns)
        add_opt(reply, query, code);
    unsigned flags = FLAG_QR | (flags_of(query) & (FLAG_OPCODE | FLAG_RD | FLAG_CD)) | (code & 0xf) |
                     (result == DNS_NOERROR || result == DNS_NXDOMAIN ? FLAG_AA : 0) | (reply->truncated ? FLAG_TC : 0);
    uint8_t *at = dns_put16(reply->bytes + NS_INT16SZ, flags);
    for (ns_sect section = ns_s_qd; section < ns_s_max; section++)
        at = dns_put16(at, reply->counts[section]);
    return reply->len;
}
