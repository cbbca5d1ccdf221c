#include "peers.h"

#include <stdio.h>
#include <stdlib.h>

#include "muster/cluster/dns.h"
#include "muster/transport/transport.h"

#define LOOKUP_TIME SECONDS(9) /* within the task's time-out */
#define RETRY_WHILE_STARTING SECONDS(1)
#define RETRY_WHILE_SERVING SECONDS(5)

bool peers_are_configured(const struct settings *settings)
{
    return settings_peer_urls(settings).count > 0 || settings->use_dns || settings->dns_url != NULL;
}

/* A lone Java server's file lists its own host and port, often without the login or path that a call would need. */
static bool lists_only_itself(const struct settings *settings, struct text_list listed)
{
    char own[300], *shown = listed.count == 1 ? transport_shown_url(listed.items[0]) : NULL;
    const char *host = settings->instance_hostname != NULL ? settings->instance_hostname : "localhost";
    snprintf(own, sizeof own, "://%.255s:%d/", host, (int)settings->port);
    bool itself = shown != NULL && strcasestr(shown, own) != NULL;
    free(shown);
    return itself;
}

/* Appends every URL, each ended by a NUL. As in Eureka, TXT records take the place of the listed ones. */
static enum err find_urls(const struct settings *settings, struct cancel *cancel, struct buf *urls, struct errmsg *why)
{
    struct dns_options dns = {&settings->dns_server_address, clock_now().mono + LOOKUP_TIME, cancel};
    struct dns_txt_scheme txt = {settings->region, settings->dns_name, (int)settings->dns_port, settings->dns_context};
    struct text_list listed = settings_peer_urls(settings);
    bool use_listed = !settings->use_dns && !lists_only_itself(settings, listed);
    for (size_t i = 0; use_listed && i < listed.count; i++)
        buf_add(urls, listed.items[i], strlen(listed.items[i]) + 1);
    enum err rc = settings->use_dns ? dns_find_by_txt(&dns, &txt, urls, why) : ERR_OK;
    if (rc == ERR_OK && settings->dns_url != NULL)
        rc = dns_find_by_address(&dns, settings->dns_url, urls, why);
    return urls->failed ? err_nomem(why) : rc;
}

static enum err set_peers(struct peer_list *list, const struct buf *urls, const char *my_url, struct errmsg *why)
{
    struct buf others = {0};
    for (size_t at = 0; at < urls->len; at += strlen(urls->data + at) + 1) {
        const char *url = urls->data + at;
        if (my_url == NULL || !transport_same_server(url, my_url))
            buf_add(&others, &url, sizeof url);
    }
    enum err rc = others.failed
                      ? err_nomem(why)
                      : cluster_set_peers(list->cluster, (const char **)others.data, others.len / sizeof(char *), why);
    buf_free(&others);
    return rc;
}

/* The records of a new service appear a moment after its nodes have started. */
static void pace(struct peer_list *list, bool found)
{
    mono_ms interval = list->settings->peer_refresh_interval;
    mono_ms retry = cluster_is_ready(list->cluster) ? RETRY_WHILE_SERVING : RETRY_WHILE_STARTING;
    supervisor_set_interval(list->supervisor, TASK_PEER_REFRESH, found || interval < retry ? interval : retry);
}

static enum err refresh_from(struct peer_list *list, const struct settings *settings, struct cancel *cancel,
                             struct errmsg *why)
{
    struct buf urls = {0};
    enum err rc = find_urls(settings, cancel, &urls, why);
    pace(list, rc == ERR_OK);
    if (rc == ERR_OK)
        rc = set_peers(list, &urls, settings->my_url, why);
    buf_free(&urls);
    return rc;
}

/* A broken file is reported, but must not keep the list from following DNS. */
enum err peers_refresh(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    struct peer_list *list = ctx;
    struct settings *fresh = NULL;
    struct errmsg problem;
    enum err loaded = settings_load(list->input, &fresh, &problem);
    if (loaded == ERR_OK) {
        settings_free(list->latest);
        list->latest = fresh;
    }
    enum err rc = refresh_from(list, list->latest != NULL ? list->latest : list->settings, cancel, why);
    return loaded == ERR_OK ? rc : err_set(why, loaded, "%s", problem.text);
}
