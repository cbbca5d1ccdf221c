/* Takes the datagrams that have gathered in one system call, and sends their replies in another. */
#include "listener.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>

#include "muster/base/listen.h"

#define BATCH 32
#define RECEIVE_BUFFER (1 << 20)

struct datagram {
    union socket_address peer;
    struct iovec query_part, reply_part;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    uint8_t query[DNS_MAX_QUERY], reply[DNS_MAX_UDP_REPLY];
};

struct udp_loop {
    struct dns_listener *listener;
    struct mmsghdr queries[BATCH], replies[BATCH];
    struct datagram datagrams[BATCH];
};

static void expect_query(struct mmsghdr *query, struct datagram *datagram)
{
    datagram->query_part = (struct iovec){datagram->query, sizeof datagram->query};
    query->msg_hdr = (struct msghdr){.msg_name = &datagram->peer,
                                     .msg_namelen = sizeof datagram->peer,
                                     .msg_iov = &datagram->query_part,
                                     .msg_iovlen = 1,
                                     .msg_control = datagram->control,
                                     .msg_controllen = sizeof datagram->control};
}

/* A client takes a reply only from the address that it asked. The interface is left to the routing table. */
static void keep_local_address(struct msghdr *header)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(header);
    if (control != NULL && control->cmsg_level == IPPROTO_IP)
        ((struct in_pktinfo *)(void *)CMSG_DATA(control))->ipi_ifindex = 0;
    else if (control != NULL)
        ((struct in6_pktinfo *)(void *)CMSG_DATA(control))->ipi6_ifindex = 0;
}

/* Returns the number of replies. */
static unsigned answer_all(struct udp_loop *loop, unsigned count)
{
    unsigned replies = 0;
    mono_ms now = clock_micros() / 1000;
    for (unsigned i = 0; i < count; i++) {
        struct datagram *datagram = &loop->datagrams[i];
        struct dns_request request = {datagram->query, loop->queries[i].msg_len, address_of_socket(&datagram->peer),
                                      now};
        datagram->reply_part =
            (struct iovec){datagram->reply, dns_respond(&loop->listener->responder, &request, datagram->reply)};
        if (datagram->reply_part.iov_len > 0) {
            struct msghdr *header = &loop->replies[replies++].msg_hdr;
            *header = loop->queries[i].msg_hdr;
            header->msg_iov = &datagram->reply_part;
            keep_local_address(header);
        }
        expect_query(&loop->queries[i], datagram);
    }
    return replies;
}

/* A reply that cannot be sent is lost, as it could be on its way. */
static void send_all(struct udp_loop *loop, unsigned count)
{
    for (unsigned done = 0; done < count;) {
        int sent = sendmmsg(loop->listener->fd, loop->replies + done, count - done, MSG_DONTWAIT);
        done += sent > 0 ? (unsigned)sent : 1;
    }
}

static void *serve(void *ctx)
{
    struct udp_loop *loop = ctx;
    for (size_t i = 0; i < BATCH; i++)
        expect_query(&loop->queries[i], &loop->datagrams[i]);
    while (!loop->listener->stopping) {
        int count = recvmmsg(loop->listener->fd, loop->queries, BATCH, MSG_WAITFORONE, NULL);
        if (count > 0)
            send_all(loop, answer_all(loop, (unsigned)count));
    }
    free(loop);
    return NULL;
}

bool dns_udp_start(struct dns_listener *listener)
{
    union socket_address local = {0};
    getsockname(listener->fd, &local.any, &(socklen_t){sizeof local});
    if (local.any.sa_family == AF_INET6)
        socket_set_option(listener->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
    else if (local.v4.sin_addr.s_addr == INADDR_ANY)
        socket_set_option(listener->fd, IPPROTO_IP, IP_PKTINFO, 1);
    socket_set_option(listener->fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
    fcntl(listener->fd, F_SETFL, 0); /* waiting in recvmmsg saves a poll for each batch */

    struct udp_loop *loop = calloc(1, sizeof *loop);
    if (loop == NULL)
        return false;
    loop->listener = listener;
    if (threads_start(&listener->thread, "dns-udp", 1, serve, loop))
        return true;
    free(loop);
    return false;
}
