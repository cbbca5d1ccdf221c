/* Starts and stops the two listeners, and reads their counters. */
#include "listener.h"

#include <stdlib.h>
#include <unistd.h>

#include "muster/base/listen.h"

struct dns_server {
    struct dns_server_options options;
    struct dns_listener listeners[DNS_TRANSPORTS];
};

static enum err open_listener(struct dns_server *server, enum dns_transport transport, struct errmsg *why)
{
    struct dns_server_options *options = &server->options;
    struct dns_listener *listener = &server->listeners[transport];
    bool udp = transport == DNS_UDP;
    if (!dns_responder_init(&listener->responder, options, transport, random_from_system()))
        return err_set(why, ERR_INVALID, "%s is no domain name", options->domain);
    enum err rc = listen_on(options->address, &options->port, udp ? SOCK_DGRAM : SOCK_STREAM, &listener->fd, why);
    if (rc == ERR_OK && !(udp ? dns_udp_start(listener) : dns_tcp_start(listener)))
        return err_set(why, ERR_NOMEM, "out of memory or threads");
    return rc;
}

enum err dns_server_start(const struct dns_server_options *options, struct dns_server **server, struct errmsg *why)
{
    struct dns_server *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL)
        return err_nomem(why);
    fresh->options = *options;
    fresh->listeners[DNS_UDP].fd = fresh->listeners[DNS_TCP].fd = -1;
    enum err rc = ERR_OK;
    for (enum dns_transport transport = 0; rc == ERR_OK && transport < DNS_TRANSPORTS; transport++)
        rc = open_listener(fresh, transport, why);
    if (rc != ERR_OK) {
        dns_server_free(fresh);
        return err_set(why, rc, "DNS: %s", why->text);
    }
    *server = fresh;
    return ERR_OK;
}

void dns_server_free(struct dns_server *server)
{
    for (size_t i = 0; server != NULL && i < DNS_TRANSPORTS; i++) {
        struct dns_listener *listener = &server->listeners[i];
        if (listener->fd < 0)
            continue;
        listener->stopping = true;
        shutdown(listener->fd, SHUT_RDWR); /* for UDP this fails with ENOTCONN, and wakes the thread all the same */
        threads_join(&listener->thread);
        close(listener->fd);
    }
    free(server);
}

struct dns_stats dns_server_stats(const struct dns_server *server)
{
    struct dns_stats stats = {0};
    for (size_t i = 0; server != NULL && i < DNS_TRANSPORTS; i++) {
        const struct dns_listener *listener = &server->listeners[i];
        for (size_t result = 0; result < DNS_RESULTS; result++)
            stats.queries[i][result] = listener->responder.queries[result];
        stats.truncated[i] = listener->responder.truncated;
        stats.connections += listener->connections;
    }
    return stats;
}
