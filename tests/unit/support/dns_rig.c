#include "dns_rig.h"

#include "muster/base/log.h"

static struct {
    struct dns_rig shown;
    struct catalog *catalog;
    struct feed *feed;
    struct network loopback;
    struct dns_server_options options;
    struct dns_responder responders[DNS_TRANSPORTS];
} *rig;

static struct moment read_clock(struct clock *clock)
{
    (void)clock;
    return rig->shown.site.now;
}

struct dns_rig *dns_rig_open(void)
{
    static struct clock clock = {.now = read_clock};
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    require((rig = calloc(1, sizeof *rig)) != NULL);
    struct dns_rig *shown = &rig->shown;
    shown->site = site_open(1);
    struct registry *registry = shown->site.registry;
    rig->catalog = catalog_new(&(struct catalog_options){.registry = registry});
    rig->feed = feed_new(&(struct feed_options){.registry = registry});
    shown->cluster = cluster_new(&(struct cluster_options){
        .registry = registry, .clock = &clock, .node_id = 1, .probe_interval = SECONDS(5), .max_message = 1 << 20});
    shown->callers = callers_new(
        &(struct callers_options){registry, shown->cluster, &clock, 1, .interval = SECONDS(30), .max_callers = 100});
    rig->options =
        (struct dns_server_options){replies_new(&(struct replies_options){rig->catalog, rig->feed, .clock = &clock}),
                                    shown->callers,
                                    shown->cluster,
                                    .domain = "sd.test",
                                    .ttl_s = DNS_RIG_TTL,
                                    .networks = &rig->loopback,
                                    .network_count = 1};
    require(network_parse("127.0.0.0/8", &rig->loopback) && address_parse("127.0.0.1", &shown->from));
    for (enum dns_transport transport = 0; transport < DNS_TRANSPORTS; transport++)
        require(dns_responder_init(&rig->responders[transport], &rig->options, transport, 1));
    return shown;
}

void dns_rig_get_ready(void)
{
    require(cluster_set_peers(rig->shown.cluster, NULL, 0, NULL) == ERR_OK);
    cluster_check_wait(rig->shown.cluster);
}

void dns_rig_close(void)
{
    replies_free(rig->options.replies);
    feed_free(rig->feed);
    callers_free(rig->shown.callers);
    cluster_free(rig->shown.cluster);
    catalog_free(rig->catalog);
    site_close(&rig->shown.site);
    free(rig);
}

void dns_rig_register(struct dns_instance instance)
{
    const char *ip = instance.ip != NULL ? instance.ip : "10.0.0.1";
    const struct pair metadata[] = {{"zone", instance.zone != NULL ? instance.zone : ""},
                                    {"weight", instance.weight != NULL ? instance.weight : ""}};
    struct instance_fields fields = {.text = {[INSTANCE_HOST_NAME] = "host", [INSTANCE_IP_ADDRESS] = ip},
                                     .port = {instance.port, instance.port != 0},
                                     .renewal_interval_s = 30,
                                     .duration_s = 90,
                                     .metadata = {metadata, COUNT_OF(metadata)}};
    struct key *key = key_new(instance.app != NULL ? instance.app : SITE_APP, instance.id != NULL ? instance.id : ip);
    require(key != NULL);
    struct served given = {instance_new(key, &fields), instance.down ? STATUS_DOWN : STATUS_UP, STATUS_UNKNOWN,
                           .dirty = DIRTY_ABSENT};
    struct site *site = &rig->shown.site;
    require(given.instance != NULL && registry_register(site->registry, &given, site_write(site), NULL) == ERR_OK);
    served_release(&given);
    key_unref(key);
}

static void check_reply(const uint8_t *query, size_t query_len, const uint8_t *reply, size_t len)
{
    ns_msg message;
    require(ns_initparse(reply, (int)len, &message) == 0);
    require(ns_msg_id(message) == ns_get16(query) && ns_msg_getflag(message, ns_f_qr) &&
            !ns_msg_getflag(message, ns_f_ra));
    for (ns_sect section = ns_s_qd; section < ns_s_max; section++) {
        ns_rr record;
        for (int i = 0; i < ns_msg_count(message, section); i++)
            require(ns_parserr(&message, section, i, &record) == 0);
    }
    /* Only those who may ask get more bytes back than they sent. */
    bool admitted = network_contains(&rig->loopback, &rig->shown.from);
    require(len <= query_len || (admitted && ns_msg_getflag(message, ns_f_aa)));
}

size_t dns_rig_ask(enum dns_transport transport, const uint8_t *query, size_t len)
{
    /* Of the exact size, so that ASan sees a write past its end. */
    uint8_t *out = malloc(transport == DNS_UDP ? DNS_MAX_UDP_REPLY : DNS_MAX_TCP_REPLY);
    require(out != NULL);
    struct dns_rig *shown = &rig->shown;
    shown->len = dns_respond(&rig->responders[transport],
                             &(struct dns_request){query, len, shown->from, shown->site.now.mono}, out);
    memcpy(shown->reply, out, shown->len);
    free(out);
    if (shown->len > 0)
        check_reply(query, len, shown->reply, shown->len);
    return shown->len;
}
