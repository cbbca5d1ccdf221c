/* The HTTP floor: libmicrohttpd answering every request with an empty 200.
 * Each thread drives its own daemon, because the library's internal epoll
 * threads stall when exactly 128 sockets are ready.
 *   floor PORT THREADS [CERTIFICATE KEY]
 * The last two are PEM text, and switch TLS on. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static enum MHD_Result answer(void *response, struct MHD_Connection *conn, const char *url, const char *method,
                              const char *version, const char *body, size_t *body_size, void **state)
{
    (void)url, (void)method, (void)version, (void)body;
    if (*state && *body_size == 0)
        return MHD_queue_response(conn, MHD_HTTP_OK, response);
    *state = conn; /* answering on the first call would end keep-alive */
    *body_size = 0;
    return MHD_YES;
}

static void *serve(void *daemon)
{
    struct pollfd ready = {MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0};
    do {
        MHD_UNSIGNED_LONG_LONG ms;
        if (MHD_get_timeout(daemon, &ms) != MHD_YES || ms > 1000)
            ms = 1000;
        if (ms > 0)
            poll(&ready, 1, (int)ms);
    } while (MHD_run(daemon) == MHD_YES);
    exit(1);
}

int main(int argc, char **argv)
{
    int tls = argc == 5, port = argc == 3 || tls ? atoi(argv[1]) : 0, threads = port != 0 ? atoi(argv[2]) : 0;
    if (port < 1 || port > 65535 || threads < 1) {
        fprintf(stderr, "usage: %s PORT THREADS [CERTIFICATE KEY]\n", argv[0]);
        return 2;
    }
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    struct sockaddr_in addr = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_OptionItem tls_options[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? argv[3] : NULL},
                                           {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? argv[4] : NULL},
                                           {MHD_OPTION_END, 0, NULL}};
    for (int i = 0; i < threads; i++) {
        struct MHD_Response *empty = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
        struct MHD_Daemon *daemon = MHD_start_daemon(
            MHD_USE_EPOLL | MHD_USE_TURBO | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, answer, empty, MHD_OPTION_SOCK_ADDR,
            (struct sockaddr *)&addr, MHD_OPTION_LISTENING_ADDRESS_REUSE, 1u, /* SO_REUSEPORT: one socket per thread */
            MHD_OPTION_CONNECTION_LIMIT, (unsigned)(files.rlim_cur - 64), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
            (size_t)16384, MHD_OPTION_CONNECTION_TIMEOUT, 60u, MHD_OPTION_ARRAY, &tls_options[tls ? 0 : 2],
            MHD_OPTION_END);
        pthread_t thread;
        if (!empty || !daemon || pthread_create(&thread, NULL, serve, daemon) != 0) {
            fprintf(stderr, "cannot serve on 127.0.0.1:%d\n", port);
            return 1;
        }
    }
    pause(); /* until a signal ends the process */
}
