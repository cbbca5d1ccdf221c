/* The Authorization header. Whatever it holds, only the right name and password log in, and the rest get 401. */
#include <gnutls/gnutls.h>

#include "../../src/http/exchange.h"
#include "../../src/http/login.h"
#include "fuzz.h"

#define LOGIN "ann:pass:word"
#define ENCODED_LOGIN "YW5uOnBhc3M6d29yZ" /* without its last digit, whose spare bits are not checked */

static bool logs_in(const char *header)
{
    static const struct http_route route = {.right = HTTP_RIGHT_READ};
    static const struct http_mount mount = {.prefix = ""};
    static const struct http_table table = {.mounts = &mount};
    static struct listener listener = {.table = &table};
    static struct http_server server;
    if (server.policy == NULL) {
        log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
        server.policy = http_policy_new(HTTP_ROLE_NONE);
        struct http_user_options ann = {.name = "ann", .password = "pass:word", .role = HTTP_ROLE_READ};
        require(server.policy != NULL && http_policy_add_user(server.policy, &ann, NULL) == ERR_OK);
    }
    struct connection connection = {.server = &server, .listener = &listener, .policy = server.policy};
    struct http_request *request = &connection.request;
    *request = (struct http_request){
        .connection = &connection, .path = "/", .match.route = &route, .headers[HEADER_AUTHORIZATION] = header};
    login_check(request);
    bool admitted = request->next == NEXT_NOTHING;
    require(admitted ? http_user_name(request) != NULL : request->reply.status == MHD_HTTP_UNAUTHORIZED);
    exchange_clear(request);
    return admitted;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    char *text = fuzz_text(bytes, len);
    require(!logs_in(text) || strstr(text, ENCODED_LOGIN) != NULL);

    /* The same bytes as a login, in another library's Base64. */
    gnutls_datum_t plain = {(unsigned char *)text, (unsigned)len}, encoded;
    struct buf header = {0};
    require(gnutls_base64_encode2(&plain, &encoded) == 0);
    buf_add_text(&header, "Basic ");
    buf_add(&header, encoded.data, encoded.size);
    require(logs_in(header.data) == (len == strlen(LOGIN) && strcmp(text, LOGIN) == 0));
    gnutls_free(encoded.data);
    buf_free(&header);
    free(text);
    return 0;
}
