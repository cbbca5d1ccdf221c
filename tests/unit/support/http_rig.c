#include "http_rig.h"

#include <time.h>

#include "muster/base/log.h"

struct http_server *http_rig;
uint16_t http_rig_port;

static int clients[1024];
static size_t client_count;

void http_rig_start_with(const struct http_route *rows, size_t count, struct http_options options)
{
    static const char *const segments[] = {"for/NAME", "only/A+B", "live", NULL};
    static const struct http_mount mounts[] = {
        {.prefix = ""}, {.prefix = "/my/context/eureka", .versioned = true, .segments = segments}, {0}};
    static struct http_table table;
    table = (struct http_table){.mounts = mounts, .routes = rows, .route_count = count};
    struct http_listener_options *listener = &options.listeners[HTTP_MAIN];
    listener->table = &table;
    listener->address = listener->address != NULL ? listener->address : "127.0.0.1";
    options.loops = options.loops > 0 ? options.loops : 2;

    struct errmsg why;
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    if (http_server_start(&options, &http_rig, &why) != ERR_OK)
        fail_msg("%s", why.text);
    http_rig_port = http_server_port(http_rig, HTTP_MAIN);
}

int http_rig_stop(void **state)
{
    (void)state;
    http_server_free(http_rig);
    http_rig = NULL;
    while (client_count > 0)
        close(clients[--client_count]);
    return 0;
}

int http_rig_client_from(const char *address)
{
    int fd = client_connect_from(address, http_rig_port);
    require(fd >= 0 && client_count < COUNT_OF(clients));
    return clients[client_count++] = fd;
}

int http_rig_client(void)
{
    return http_rig_client_from("127.0.0.1");
}

void http_rig_hang_up(int fd)
{
    for (size_t i = 0; i < client_count; i++)
        if (clients[i] == fd)
            clients[i] = clients[--client_count];
    close(fd);
}

const struct answer *http_rig_ask(const char *line, const char *headers)
{
    int fd = client_connect(http_rig_port);
    const struct answer *answer = client_ask(fd, line, headers);
    close(fd);
    return answer;
}

const struct answer *http_rig_post(const char *line, const char *headers, const void *body, size_t len)
{
    struct buf all_headers = {0};
    buf_printf(&all_headers, "%sContent-Length: %zu\r\n", headers, len);
    int fd = client_connect(http_rig_port);
    client_request(fd, line, all_headers.data);
    client_send_bytes(fd, body, len);
    const struct answer *answer = client_read(fd);
    close(fd);
    buf_free(&all_headers);
    return answer;
}

void answer_empty(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_empty(request, 200);
}

void answer_with_body(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_text(request, 200, "text/plain", http_body(request, &(size_t){0}));
}

void answer_check(const struct answer *answer, int status, const char *text, const char *file, int line)
{
    const char *body = buf_text(&answer->body);
    if (answer->status != status || (*text == '\0' ? *body != '\0' : strstr(body, text) == NULL))
        fail_msg("%s:%d: wanted %d with '%s', got %d with '%.300s'", file, line, status, text, answer->status, body);
}

double http_rig_busy_share(void)
{
    clock_t before = clock();
    usleep(1000000 / 3);
    return 3.0 * (double)(clock() - before) / CLOCKS_PER_SEC;
}
