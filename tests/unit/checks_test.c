/* The guard on addresses, which no test may try for real, and findings that need more than one message. */
#include "support/check.h"

#include "../../src/checks/findings.h"
#include "muster/base/text.h"
#include "muster/checks/plan.h"

static const char *skip_reason(const char *networks, const char *ip)
{
    json_t *described = json_pack("{so s[{ss s[s] ss sb si si si si}]}", "networks", json_loads(networks, 0, NULL),
                                  "checks", "name", "a", "apps", "*", "kind", "tcp", "anyCertificate", false,
                                  "intervalMs", 1, "timeoutMs", 1, "failures", 1, "passes", 1);
    struct check_plan *plan;
    require(check_plan_new(described, &plan, NULL) == ERR_OK);
    struct key *key = key_new("ORDERS", "1");
    struct instance *instance =
        instance_new(key, &(struct instance_fields){.text = {[INSTANCE_HOST_NAME] = "host", [INSTANCE_IP_ADDRESS] = ip},
                                                    .port = {80, true}});
    require(instance != NULL);
    struct probe_endpoint endpoint;
    const char *reason = plan_endpoint(plan, plan_check_for(plan, "ORDERS"), instance, &endpoint);
    instance_unref(instance);
    key_unref(key);
    check_plan_free(plan);
    json_decref(described);
    return reason != NULL ? reason : "";
}

static void reserved_addresses_are_never_called_whatever_the_networks(void **state)
{
    (void)state;
    static const char *const reserved[] = {"169.254.169.254",
                                           "::ffff:169.254.169.254",
                                           "::ffff:a9fe:a9fe",
                                           "fe80::1",
                                           "fd00:ec2::254",
                                           "fd00:ec2::23",
                                           "fd20:ce::254",
                                           "100.100.100.200",
                                           "168.63.129.16",
                                           "192.0.0.192",
                                           "0.0.0.0",
                                           "0.1.2.3",
                                           "::",
                                           "224.0.0.1",
                                           "255.255.255.255",
                                           "ff02::1"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        assert_non_null(
            strstr(skip_reason("[\"0.0.0.0/0\", \"::/0\", \"169.254.0.0/16\"]", reserved[i]), "never called"));
    assert_string_equal(skip_reason("[\"0.0.0.0/0\"]", "192.0.2.1"), "");
    assert_string_equal(skip_reason("[\"::/0\"]", "2001:db8::1"), "");
}

static void loopback_must_be_named_by_itself(void **state)
{
    (void)state;
    assert_non_null(strstr(skip_reason("[\"0.0.0.0/0\"]", "127.0.0.1"), "loopback"));
    assert_non_null(strstr(skip_reason("[\"::/0\"]", "::1"), "loopback"));
    assert_non_null(strstr(skip_reason("[\"::/0\"]", "::ffff:127.0.0.1"), "loopback"));
    assert_string_equal(skip_reason("[\"0.0.0.0/0\", \"127.0.0.0/8\"]", "127.0.0.1"), "");
    assert_string_equal(skip_reason("[\"::1\"]", "::1"), "");
}

static void only_a_plain_address_within_the_networks_is_called(void **state)
{
    (void)state;
    static const char *const odd[] = {"",          "10.1",       "0x0a000001", "010.0.0.1",
                                      "10.0.0.1 ", "10.0.0.1/8", "fe80::1%lo", "a.test"};
    for (size_t i = 0; i < COUNT_OF(odd); i++)
        assert_non_null(strstr(skip_reason("[\"0.0.0.0/0\"]", odd[i]), "no IP address"));
    assert_non_null(strstr(skip_reason("[\"10.0.0.0/9\"]", "10.128.0.0"), "outside"));
    assert_string_equal(skip_reason("[\"10.0.0.0/9\"]", "10.127.255.255"), "");
}

static void count(void *total, uint64_t id)
{
    (void)id;
    ++*(size_t *)total;
}

/* Tells how many findings came or went. */
static size_t send_once(const struct findings *from, uint64_t after, struct findings *to)
{
    struct buf text = {0};
    buf_add_char(&text, '{');
    findings_write(from, after, &text);
    buf_add_char(&text, '}');
    json_t *message = json_loads(buf_text(&text), 0, NULL);
    size_t changed = 0;
    assert_int_equal(findings_read(to, message, count, &changed, NULL), ERR_OK);
    json_decref(message);
    buf_free(&text);
    return changed;
}

static void many_findings_come_in_parts_and_then_only_what_has_changed(void **state)
{
    (void)state;
    static struct findings own, copy;
    for (uint64_t id = 0; id < 10000; id++)
        findings_put(&own, id, &(struct finding){id, 1, {PROBE_ANSWERED, 503}});
    assert_int_equal(send_once(&own, own.version - 1, &copy), 0); /* it does not follow on */
    size_t messages = 0, total = 0;
    for (; copy.version < own.version; messages++)
        total += send_once(&own, copy.version, &copy);
    assert_int_equal(total, 10000);
    assert_int_equal(messages, 5);

    findings_put(&own, 7, &(struct finding){7, 1, {PROBE_ANSWERED, 503}});
    assert_int_equal(own.version, copy.version);
    findings_put(&own, 7, NULL);
    assert_int_equal(send_once(&own, copy.version, &copy), 1);
    assert_null(findings_get(&copy, 7));
    assert_int_equal(findings_get(&copy, 7 + FINDING_BUCKETS)->result.status, 503);
    findings_free(&own);
    findings_free(&copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reserved_addresses_are_never_called_whatever_the_networks),
        cmocka_unit_test(loopback_must_be_named_by_itself),
        cmocka_unit_test(only_a_plain_address_within_the_networks_is_called),
        cmocka_unit_test(many_findings_come_in_parts_and_then_only_what_has_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
