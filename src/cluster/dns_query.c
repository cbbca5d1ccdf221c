#include "dns_query.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <resolv.h>
#include <stdlib.h>

#define ANSWER_SIZE 4096

struct dns_lookup {
    const struct dns_options *options;
    struct __res_state resolver;
    const char *name;
    struct buf *found;
    struct errmsg *why;
};

/* Looks for the name in one search domain, or as it is if `domain` is NULL. */
typedef enum err attempt_fn(struct dns_lookup *lookup, const char *domain);

/* glibc keeps IPv6 servers apart, in memory that res_nclose frees. */
static bool use_server(res_state resolver, const struct sockaddr_storage *server)
{
    struct sockaddr_in6 **apart = resolver->_u._ext.nsaddrs;
    for (int i = 0; i < resolver->nscount; i++) {
        free(apart[i]);
        apart[i] = NULL;
    }
    resolver->nscount = 1;
    resolver->nsaddr_list[0].sin_family = AF_UNSPEC;
    if (server->ss_family == AF_INET)
        memcpy(&resolver->nsaddr_list[0], server, sizeof resolver->nsaddr_list[0]);
    else if ((apart[0] = malloc(sizeof *apart[0])) != NULL)
        memcpy(apart[0], server, sizeof *apart[0]);
    return server->ss_family == AF_INET || apart[0] != NULL;
}

/* A second for each try keeps within DNS_LONGEST_QUERY. libresolv has no time-out over TCP, so it stays with UDP. */
static void limit_waiting(res_state resolver)
{
    resolver->retrans = 1;
    resolver->retry = resolver->nscount > 1 ? 1 : 2;
    resolver->options |= RES_IGNTC | RES_USE_EDNS0;
}

static void add_words(struct buf *found, const unsigned char *text, size_t len)
{
    for (size_t start = 0, end = 0; end <= len; end++) {
        if (end < len && text[end] > ' ' && text[end] != '"')
            continue;
        if (end > start) {
            buf_add(found, text + start, end - start);
            buf_add_char(found, '\0');
        }
        start = end + 1;
    }
}

/* False if the data is malformed. */
static bool add_record(struct buf *found, ns_type type, const unsigned char *data, size_t len)
{
    if (type == ns_t_txt) {
        size_t at = 0;
        for (; at < len && data[at] < len - at; at += 1 + data[at])
            add_words(found, data + at + 1, data[at]);
        return at == len;
    }
    char address[INET6_ADDRSTRLEN];
    if (len != (type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ))
        return false;
    inet_ntop(type == ns_t_a ? AF_INET : AF_INET6, data, address, sizeof address);
    buf_printf(found, type == ns_t_a ? "%s" : "[%s]", address);
    buf_add_char(found, '\0');
    return true;
}

/* Records of another type are the aliases that lead to the name. */
static enum err read_answer(struct dns_lookup *lookup, ns_type type, const unsigned char *answer, int len)
{
    size_t before = lookup->found->len;
    ns_msg message;
    bool sound = len <= ANSWER_SIZE && ns_initparse(answer, len, &message) == 0;
    for (int i = 0; sound && i < ns_msg_count(message, ns_s_an); i++) {
        ns_rr record;
        sound = ns_parserr(&message, ns_s_an, i, &record) == 0 &&
                (ns_rr_type(record) != type || add_record(lookup->found, type, record.rdata, record.rdlength));
    }
    if (lookup->found->failed)
        return err_nomem(lookup->why);
    if (!sound)
        return err_set(lookup->why, ERR_INVALID, "the DNS answer for %s is malformed", lookup->name);
    return lookup->found->len > before ? ERR_OK : ERR_NOT_FOUND;
}

static enum err ask(struct dns_lookup *lookup, const char *domain, ns_type type)
{
    if (cancel_requested(lookup->options->cancel))
        return err_set(lookup->why, ERR_CANCELLED, "the DNS look-up of %s was cancelled", lookup->name);
    if (clock_now().mono + DNS_LONGEST_QUERY > lookup->options->deadline)
        return err_set(lookup->why, ERR_TIMEOUT, "DNS gave no answer for %s in time", lookup->name);
    union {
        HEADER header;
        unsigned char bytes[ANSWER_SIZE];
    } answer = {0};
    int len = res_nquerydomain(&lookup->resolver, lookup->name, domain, ns_c_in, (int)type, answer.bytes, ANSWER_SIZE);
    if (answer.header.tc)
        return err_set(lookup->why, ERR_TOO_LARGE, "the records of %s do not fit into one UDP answer", lookup->name);
    if (len >= 0)
        return read_answer(lookup, type, answer.bytes, len);
    if (lookup->resolver.res_h_errno == HOST_NOT_FOUND || lookup->resolver.res_h_errno == NO_DATA)
        return ERR_NOT_FOUND;
    return err_set(lookup->why, ERR_IO, "the DNS server gave no answer for %s, or refused it", lookup->name);
}

static enum err attempt_words(struct dns_lookup *lookup, const char *domain)
{
    return ask(lookup, domain, ns_t_txt);
}

/* Some servers refuse to be asked for AAAA records of a name that has only A records. */
static enum err attempt_addresses(struct dns_lookup *lookup, const char *domain)
{
    enum err v4 = ask(lookup, domain, ns_t_a);
    if (v4 != ERR_OK && v4 != ERR_NOT_FOUND)
        return v4;
    enum err v6 = ask(lookup, domain, ns_t_aaaa);
    return v6 == ERR_NOT_FOUND || (v6 == ERR_IO && v4 == ERR_OK) ? v4 : v6;
}

/* In the order of resolv.conf(5). Returns how many there are. */
static size_t list_domains(const struct dns_lookup *lookup, const char *domains[MAXDNSRCH + 1])
{
    size_t dots = 0, count = 0;
    for (const char *at = lookup->name; *at != '\0'; at++)
        dots += *at == '.';
    bool absolute = dots > 0 && strrchr(lookup->name, '.')[1] == '\0';
    bool bare_first = absolute || dots >= lookup->resolver.ndots;
    if (bare_first)
        domains[count++] = NULL;
    for (size_t i = 0; !absolute && i < MAXDNSRCH && lookup->resolver.dnsrch[i] != NULL; i++)
        if (strcmp(lookup->resolver.dnsrch[i], ".") != 0)
            domains[count++] = lookup->resolver.dnsrch[i];
    if (!bare_first)
        domains[count++] = NULL;
    return count;
}

/* res_nsearch could neither be stopped between domains, nor take A and AAAA records from the same one. */
static enum err search(struct dns_lookup *lookup, attempt_fn *attempt)
{
    const char *domains[MAXDNSRCH + 1];
    size_t count = list_domains(lookup, domains);
    bool unanswered = false;
    for (size_t i = 0; i < count; i++) {
        enum err rc = attempt(lookup, domains[i]);
        if (rc != ERR_IO && rc != ERR_NOT_FOUND)
            return rc;
        unanswered |= rc == ERR_IO;
    }
    return unanswered ? ERR_IO : err_set(lookup->why, ERR_NOT_FOUND, "DNS has no records for %s", lookup->name);
}

static enum err look_up(struct dns_lookup *lookup, attempt_fn *attempt)
{
    if (res_ninit(&lookup->resolver) != 0)
        return err_errno(lookup->why, "the resolver's configuration cannot be read");
    const struct sockaddr_storage *server = lookup->options->server;
    bool ready = server->ss_family == AF_UNSPEC || use_server(&lookup->resolver, server);
    limit_waiting(&lookup->resolver);
    enum err rc = ready ? search(lookup, attempt) : err_nomem(lookup->why);
    res_nclose(&lookup->resolver);
    return rc;
}

enum err dns_query_words(const struct dns_options *options, const char *name, struct buf *found, struct errmsg *why)
{
    return look_up(&(struct dns_lookup){.options = options, .name = name, .found = found, .why = why}, attempt_words);
}

enum err dns_query_addresses(const struct dns_options *options, const char *name, struct buf *found, struct errmsg *why)
{
    return look_up(&(struct dns_lookup){.options = options, .name = name, .found = found, .why = why},
                   attempt_addresses);
}
