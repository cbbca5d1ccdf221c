/* Holds the OpenAPI document against the route table. Each side becomes lines such as "get /metrics read". */
#include "support/check.h"

#include <ctype.h>
#include <jansson.h>

#include "../../src/api/handlers.h"

static const char *const prefixes[MOUNTS] = {
    [MOUNT_EUREKA] = "/eureka",
    [MOUNT_MUSTER] = "/muster/v1",
    [MOUNT_CONSUL] = "/v1",
    [MOUNT_ENVOY] = "/v3",
    [MOUNT_CONTEXT] = "",
    [MOUNT_PROBES] = "",
    [MOUNT_ACTUATOR] = "/actuator",
    [MOUNT_DASHBOARD] = "",
    [MOUNT_HEALTH] = "/actuator/health",
    [MOUNT_INFO] = "/actuator/info",
    [MOUNT_PROMETHEUS] = "/actuator/prometheus",
};

static const char *const rights[] = {
    [HTTP_RIGHT_ADMIN] = "admin", [HTTP_RIGHT_PEER] = "peer", [HTTP_RIGHT_OPERATE] = "operate",
    [HTTP_RIGHT_WRITE] = "write", [HTTP_RIGHT_READ] = "read", [HTTP_RIGHT_OPEN] = "open",
};

/* OpenAPI has no spanning parameters, and the router ignores a slash at the end. */
static void add_pattern(struct buf *line, const char *pattern)
{
    for (const char *at = pattern; *at != '\0'; at++) {
        if (text_starts_with(at, "...}"))
            at += strlen("...");
        if (strcmp(at, "/") != 0)
            buf_add_char(line, *at);
    }
}

static void add_line(json_t *lines, const char *method, const char *path, const char *right)
{
    struct buf line = {0};
    for (; *method != '\0'; method++)
        buf_add_char(&line, (char)tolower(*method));
    buf_printf(&line, " %s %s", path, right != NULL ? right : "(no right)");
    assert_int_equal(json_object_set_new(lines, buf_text(&line), json_true()), 0);
    buf_free(&line);
}

static json_t *served_lines(void)
{
    json_t *lines = json_object();
    for (const struct http_route *route = api_routes; route < api_routes + api_route_count; route++) {
        struct buf path = {0};
        const char *prefix = prefixes[route->mount];
        buf_printf(&path, "%s%s", prefix, *prefix == '\0' || *route->pattern != '\0' ? "/" : "");
        add_pattern(&path, route->pattern);
        add_line(lines, http_method_name(route->method), buf_text(&path), rights[route->right]);
        buf_free(&path);
    }
    return lines;
}

static json_t *documented_lines(void)
{
    json_t *document = json_load_file("src/api/openapi.json", JSON_REJECT_DUPLICATES, NULL), *lines = json_object();
    require(document != NULL);
    const char *path, *method;
    json_t *item, *operation;
    json_object_foreach(json_object_get(document, "paths"), path, item) {
        json_object_foreach(item, method, operation) {
            if (strcmp(method, "parameters") != 0)
                add_line(lines, method, path, json_string_value(json_object_get(operation, "x-muster-right")));
        }
    }
    json_decref(document);
    return lines;
}

/* Takes over both. */
static void expect_all_among(json_t *lines, json_t *others)
{
    size_t missing = 0;
    const char *line;
    json_t *value;
    json_object_foreach(lines, line, value) {
        if (json_object_get(others, line) == NULL) {
            print_error("missing: %s\n", line);
            missing++;
        }
    }
    json_decref(lines);
    json_decref(others);
    assert_int_equal(missing, 0);
}

TEST(every_route_is_documented_with_its_right)
{
    expect_all_among(served_lines(), documented_lines());
}

TEST(every_documented_operation_is_served)
{
    expect_all_among(documented_lines(), served_lines());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_route_is_documented_with_its_right),
        cmocka_unit_test(every_documented_operation_is_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
