#include <arpa/inet.h>
#include <resolv.h>
#include <stdio.h>

#include "support/allocation.h"
#include "support/dns_rig.h"

#define ORDERS "orders.service.sd.test"
#define NO_DATA "NOERROR aa |soa"
#define NO_NAME "NXDOMAIN aa |soa"

static struct dns_rig *rig;

struct packet {
    uint8_t bytes[DNS_MAX_QUERY];
    size_t len;
};

static struct packet query_for(const char *name, ns_type type)
{
    struct packet query = {.bytes = {0x12, 0x34, 0x01, 0, 0, 1}};
    int len = dn_comp(name, query.bytes + NS_HFIXEDSZ, NS_MAXCDNAME, NULL, NULL);
    require(len > 0);
    query.len = (size_t)(dns_put16(dns_put16(query.bytes + NS_HFIXEDSZ + len, type), ns_c_in) - query.bytes);
    return query;
}

static struct packet with_edns(struct packet query, unsigned size, uint32_t version_and_flags)
{
    query.bytes[NS_HFIXEDSZ - 1]++;
    dns_put32(dns_put16(dns_put16(query.bytes + query.len + 1, ns_t_opt), size), version_and_flags);
    query.len += 1 + NS_RRFIXEDSZ;
    return query;
}

static ns_msg exchange(enum dns_transport transport, struct packet query)
{
    ns_msg reply;
    require(ns_initparse(rig->reply, (int)dns_rig_ask(transport, query.bytes, query.len), &reply) == 0);
    return reply;
}

static ns_rr record_of(ns_msg *reply, ns_sect section, int index)
{
    ns_rr record;
    require(ns_parserr(reply, section, index, &record) == 0);
    return record;
}

static void record_text(ns_rr record, char out[NS_MAXDNAME])
{
    const uint8_t *data = ns_rr_rdata(record);
    char target[NS_MAXCDNAME];
    if (ns_rr_type(record) == ns_t_opt) {
        snprintf(out, NS_MAXDNAME, "opt/%08x", ns_rr_ttl(record));
        return;
    }
    assert_int_equal(ns_rr_ttl(record), DNS_RIG_TTL);
    if (ns_rr_type(record) == ns_t_soa) {
        assert_string_equal(ns_rr_name(record), "sd.test");
        assert_int_equal(ns_get32(data + ns_rr_rdlen(record) - NS_INT32SZ), DNS_RIG_TTL);
        snprintf(out, NS_MAXDNAME, "soa");
    } else if (ns_rr_type(record) == ns_t_srv) {
        require(ns_name_ntop(data + 6, target, sizeof target) > 0); /* which refuses a compressed name */
        snprintf(out, NS_MAXDNAME, "%u,%u,%u,%s", ns_get16(data), ns_get16(data + 2), ns_get16(data + 4), target);
    } else {
        require(inet_ntop(ns_rr_type(record) == ns_t_a ? AF_INET : AF_INET6, data, out, NS_MAXDNAME) != NULL);
    }
}

/* Such as "NOERROR aa ANSWER ANSWER |AUTHORITY +ADDITIONAL", with each section in order. Valid until the next call. */
static const char *outcome(struct packet query)
{
    static const char *const codes[] = {"NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED"};
    static const char *const marks[] = {[ns_s_an] = "", [ns_s_ns] = "|", [ns_s_ar] = "+"};
    static char text[4096], records[8][NS_MAXDNAME];
    ns_msg reply = exchange(DNS_UDP, query);
    int len = snprintf(text, sizeof text, "%s%s", codes[ns_msg_getflag(reply, ns_f_rcode)],
                       ns_msg_getflag(reply, ns_f_aa) ? " aa" : "");
    for (ns_sect section = ns_s_an; section < ns_s_max; section++) {
        int count = ns_msg_count(reply, section);
        require(count <= (int)COUNT_OF(records));
        for (int i = 0; i < count; i++)
            record_text(record_of(&reply, section, i), records[i]);
        qsort(records, (size_t)count, sizeof records[0], (comparison_fn_t)strcmp);
        for (int i = 0; i < count; i++)
            len += snprintf(text + len, sizeof text - (size_t)len, " %s%.100s", marks[section], records[i]);
    }
    return text;
}

#define assert_answer(name, type, expected) assert_string_equal(outcome(query_for(name, type)), expected)
#define enrol(...) dns_rig_register((struct dns_instance){__VA_ARGS__})

static void enrol_many(int count)
{
    for (int i = 0; i < count; i++) {
        char ip[INET_ADDRSTRLEN];
        snprintf(ip, sizeof ip, "10.0.%d.%d", i / 256 % 256, i % 256);
        enrol(.ip = ip, .port = 8080);
    }
}

static int start(void **state)
{
    *state = rig = dns_rig_open();
    dns_rig_get_ready();
    return 0;
}

static int stop(void **state)
{
    (void)state;
    dns_rig_close();
    return 0;
}

TEST(each_address_and_server_that_is_up_is_answered_once)
{
    enrol(.id = "a", .port = 80, .weight = "5");
    enrol(.id = "a-again", .port = 80, .weight = "9");
    enrol(.id = "b", .port = 81, .weight = "70000");
    enrol(.ip = "fd00::2", .port = 82, .weight = "0");
    enrol(.ip = "10.0.0.3");
    enrol(.ip = "10.0.0.4", .port = 80, .down = true);
    enrol(.ip = "host.test", .port = 80);
    enrol(.ip = "0.0.0.0", .port = 80);
    assert_answer(ORDERS, ns_t_a, "NOERROR aa 10.0.0.1 10.0.0.3");
    assert_answer(ORDERS, ns_t_any, "NOERROR aa 10.0.0.1 10.0.0.3");
    assert_answer(ORDERS, ns_t_aaaa, "NOERROR aa fd00::2");
    const char *services = "NOERROR aa 1,1,82,fd000000000000000000000000000002-82.addr.sd.test "
                           "1,65535,81,0a000001-81.addr.sd.test 1,9,80,0a000001-80.addr.sd.test "
                           "+10.0.0.1 +10.0.0.1 +fd00::2";
    assert_answer(ORDERS, ns_t_srv, services);
    assert_answer("_orders._tcp.service.sd.test", ns_t_srv, services);
    assert_answer("_orders._tcp.service.sd.test", ns_t_a, NO_DATA);
    assert_answer(ORDERS, ns_t_txt, NO_DATA);
}

TEST(each_write_shows_in_the_next_answer)
{
    assert_answer(ORDERS, ns_t_a, NO_NAME);
    enrol(.id = "a");
    assert_answer(ORDERS, ns_t_a, "NOERROR aa 10.0.0.1");
    site_override(&rig->site, "a", STATUS_OUT_OF_SERVICE);
    assert_answer(ORDERS, ns_t_a, NO_DATA);
    assert_int_equal(site_cancel(&rig->site, "a"), ERR_OK);
    assert_answer(ORDERS, ns_t_a, NO_NAME);
}

TEST(a_zone_has_only_its_own_instances)
{
    enrol(.ip = "10.0.0.1", .port = 80, .zone = "East");
    enrol(.ip = "10.0.0.2", .zone = "west", .down = true);
    enrol(.ip = "10.0.0.3");
    assert_answer("eAST." ORDERS, ns_t_a, "NOERROR aa 10.0.0.1");
    assert_answer("east." ORDERS, ns_t_srv, "NOERROR aa 1,1,80,0a000001-80.addr.sd.test +10.0.0.1");
    assert_answer("east." ORDERS, ns_t_aaaa, NO_DATA);
    assert_answer("west." ORDERS, ns_t_a, NO_DATA);
    assert_answer("north." ORDERS, ns_t_a, NO_NAME);
    assert_answer("x.east." ORDERS, ns_t_a, NO_NAME);
}

TEST(an_application_is_one_label_of_any_text)
{
    char longest[NS_MAXLABEL + 2] = "", name[NS_MAXDNAME];
    memset(longest, 'A', NS_MAXLABEL + 1);
    enrol(.app = longest);
    enrol(.app = "A_B C", .ip = "10.0.0.2");
    enrol(.app = "ORDERS.V2", .ip = "10.0.0.3");
    enrol(.app = "ÉCLAIR", .ip = "10.0.0.4");
    enrol(.ip = "10.0.0.5");
    assert_answer("a_b c.service.sd.test", ns_t_a, "NOERROR aa 10.0.0.2");
    assert_answer("orders\\.v2.service.sd.test", ns_t_a, "NOERROR aa 10.0.0.3");
    assert_answer("orders.v2.service.sd.test", ns_t_a, NO_NAME);
    assert_answer("éclair.service.sd.test", ns_t_a, "NOERROR aa 10.0.0.4");
    assert_answer("orders\\000x.service.sd.test", ns_t_a, NO_NAME);
    assert_answer("\\255.service.sd.test", ns_t_a, NO_NAME);
    snprintf(name, sizeof name, "%.63s.service.sd.test", longest);
    assert_answer(name, ns_t_a, NO_NAME);
}

TEST(parents_exist_and_other_domains_are_refused)
{
    static const char *const cases[][2] = {
        {"sd.test", NO_DATA},
        {"service.sd.test", NO_DATA},
        {"_tcp.service.sd.test", NO_DATA},
        {"addr.sd.test", NO_DATA},
        {"other.sd.test", NO_NAME},
        {"_._tcp.service.sd.test", NO_NAME},
        {"xorders._tcp.service.sd.test", NO_NAME},
        {"_orders._udp.service.sd.test", NO_NAME},
        {"0A000009-80.addr.sd.test", "NOERROR aa 10.0.0.9"},
        {"fd000000000000000000000000000002-82.addr.sd.test", NO_DATA},
        {"0a000009.addr.sd.test", NO_NAME},
        {"0a000009-65616.addr.sd.test", NO_NAME},
        {"0a000009-80\\000.addr.sd.test", NO_NAME},
        {"x.0a000009-80.addr.sd.test", NO_NAME},
        {"orders.service.xsd.test", "REFUSED"},
        {"test", "REFUSED"},
        {".", "REFUSED"},
    };
    enrol(.port = 80);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_answer(cases[i][0], ns_t_a, cases[i][1]);
    assert_answer("sd.test", ns_t_soa, "NOERROR aa soa");
    assert_answer("sd.test", ns_t_axfr, "REFUSED");
}

TEST(the_question_comes_back_as_it_was_spelt)
{
    enrol(.port = 80);
    struct packet query = query_for("oRdErS.SeRvIcE.sD.TeSt", ns_t_a);
    assert_string_equal(outcome(query), "NOERROR aa 10.0.0.1");
    assert_memory_equal(rig->reply + NS_HFIXEDSZ, query.bytes + NS_HFIXEDSZ, query.len - NS_HFIXEDSZ);
    assert_true(ns_msg_getflag(exchange(DNS_UDP, query), ns_f_rd));
    query.bytes[2] = 0;
    assert_false(ns_msg_getflag(exchange(DNS_UDP, query), ns_f_rd));
}

static struct packet with_byte(struct packet query, size_t at, uint8_t value)
{
    query.bytes[at] = value;
    return query;
}

TEST(a_bad_query_gets_the_code_for_its_fault)
{
    enrol(.port = 80);
    struct packet good = query_for(ORDERS, ns_t_a), edns = with_edns(good, 512, NS_OPT_DNSSEC_OK | 1), cut = good;
    assert_string_equal(outcome(edns), "NOERROR aa 10.0.0.1 +opt/00008000");
    assert_string_equal(outcome(with_edns(good, 512, 1 << 16)), "NOERROR +opt/01000000"); /* BADVERS */
    assert_string_equal(outcome(with_edns(edns, 512, 0)), "FORMERR +opt/00008000");
    assert_string_equal(outcome(with_byte(good, 2, ns_o_update << 3)), "NOTIMP");
    assert_string_equal(outcome(with_byte(good, 5, 2)), "FORMERR");
    assert_string_equal(outcome(with_byte(good, good.len - 1, ns_c_chaos)), "REFUSED");
    assert_string_equal(outcome((struct packet){{1, 1}, NS_HFIXEDSZ}), "FORMERR");
    assert_string_equal(outcome((struct packet){{[5] = 1, [12] = 0xc0, 12, 0, 1, 0, 1}, 18}), "FORMERR");
    for (cut.len = NS_HFIXEDSZ; cut.len < good.len + 2; cut.len += 1 + (cut.len + 1 == good.len))
        assert_string_equal(outcome(cut), "FORMERR");
    assert_int_equal(dns_rig_ask(DNS_UDP, good.bytes, NS_HFIXEDSZ - 1), 0);
    assert_int_equal(dns_rig_ask(DNS_UDP, with_byte(good, 2, 0x80).bytes, good.len), 0);

    struct packet overlong = {{[5] = 1}, NS_HFIXEDSZ + 2 * 200 + 1 + NS_QFIXEDSZ};
    memset(overlong.bytes + NS_HFIXEDSZ, 1, 2 * (size_t)200);
    assert_string_equal(outcome(overlong), "FORMERR");
}

/* Of 10.0.x.y:8080, in sd.test. */
#define SRV_SIZE 46
#define A_SIZE 16

TEST(a_reply_that_is_too_large_keeps_the_answers_that_fit)
{
    enrol_many(20);
    struct packet query = query_for(ORDERS, ns_t_srv);
    size_t bare = with_edns(query, 0, 0).len, answers = bare + 20 * (size_t)SRV_SIZE;
    for (size_t size = 0; size < answers + 21 * (size_t)A_SIZE; size++) {
        size_t room = size < NS_PACKETSZ ? NS_PACKETSZ : size;
        ns_msg reply = exchange(DNS_UDP, with_edns(query, (unsigned)size, 0));
        assert_true(rig->len <= room);
        assert_int_equal(ns_msg_getflag(reply, ns_f_tc), room < answers);
        assert_int_equal(ns_msg_count(reply, ns_s_an), room < answers ? (room - bare) / SRV_SIZE : 20);
        assert_int_equal(ns_msg_count(reply, ns_s_ar), 1 + (room < answers ? 0 : (room - answers) / A_SIZE));
    }
    exchange(DNS_UDP, query);
    assert_in_range(rig->len, NS_PACKETSZ - SRV_SIZE, NS_PACKETSZ);
    enrol_many(1500);
    assert_true(ns_msg_getflag(exchange(DNS_UDP, with_edns(query, 65535, 0)), ns_f_tc));
    assert_in_range(rig->len, DNS_MAX_UDP_REPLY - SRV_SIZE, DNS_MAX_UDP_REPLY);
    assert_true(ns_msg_getflag(exchange(DNS_TCP, query), ns_f_tc));
    assert_in_range(rig->len, DNS_MAX_TCP_REPLY - SRV_SIZE, DNS_MAX_TCP_REPLY);
}

TEST(each_target_has_its_address_even_past_the_reach_of_a_pointer)
{
    enrol_many(600);
    ns_msg answers = exchange(DNS_TCP, query_for(ORDERS, ns_t_srv)), additional = answers;
    assert_int_equal(ns_msg_count(answers, ns_s_ar), 600);
    for (int i = 0; i < 600; i++) {
        char service[NS_MAXDNAME], expected[NS_MAXDNAME];
        record_text(record_of(&answers, ns_s_an, i), service);
        ns_rr address = record_of(&additional, ns_s_ar, i);
        snprintf(expected, sizeof expected, "%08lx-8080.addr.sd.test", ns_get32(ns_rr_rdata(address)));
        assert_string_equal(ns_rr_name(address), expected);
        assert_string_equal(service + strlen("1,1,8080,"), expected);
    }
}

TEST(every_order_has_each_address_once_and_each_comes_first_as_often)
{
    for (int count = 1; count <= 12; count++) {
        int firsts[12] = {0};
        enrol_many(count);
        for (int round = 0; round < 200 * count; round++) {
            ns_msg reply = exchange(DNS_UDP, query_for(ORDERS, ns_t_a));
            unsigned seen = 0;
            assert_int_equal(ns_msg_count(reply, ns_s_an), count);
            for (int i = 0; i < count; i++)
                seen |= 1u << record_of(&reply, ns_s_an, i).rdata[3];
            assert_int_equal(seen, (1u << count) - 1);
            firsts[record_of(&reply, ns_s_an, 0).rdata[3]]++;
        }
        for (int i = 0; i < count; i++)
            assert_in_range(firsts[i], 140, 260);
    }
}

TEST(nothing_is_answered_to_a_stranger_or_before_the_node_is_ready)
{
    dns_rig_close();
    rig = dns_rig_open();
    enrol(.port = 80);
    assert_answer(ORDERS, ns_t_a, "SERVFAIL");
    assert_answer("x.sd.test", ns_t_a, "SERVFAIL");
    dns_rig_get_ready();
    require(address_parse("128.0.0.1", &rig->from));
    assert_answer(ORDERS, ns_t_a, "REFUSED");
    assert_int_equal(callers_stats(rig->callers).without_cookie, 0);
}

TEST(an_asker_stays_a_caller_while_it_asks_for_an_application_that_exists)
{
    enrol(.port = 80);
    assert_answer("nothing.service.sd.test", ns_t_a, NO_NAME);
    for (int second = 0; second < 200; second++) {
        assert_answer(ORDERS, ns_t_aaaa, NO_DATA);
        site_skip(&rig->site, SECONDS(1));
        callers_maintain(rig->callers);
        assert_int_equal(callers_stats(rig->callers).without_cookie, 1);
    }
    require(address_parse("127.0.0.2", &rig->from));
    assert_answer(ORDERS, ns_t_aaaa, NO_DATA);
    assert_int_equal(callers_stats(rig->callers).without_cookie, 2);
}

TEST(running_out_of_memory_gives_servfail_and_never_a_denial)
{
    enrol_many(3);
    struct packet query = query_for(ORDERS, ns_t_a);
    unsigned failures = 0;
    for (unsigned nth = 2;; nth++) { /* the first is the rig's */
        allocation_fail_at(nth);
        const char *got = outcome(query);
        bool struck = allocation_failed();
        if (struck && strcmp(got, "SERVFAIL") == 0)
            failures++;
        else
            assert_string_equal(got, "NOERROR aa 10.0.0.0 10.0.0.1 10.0.0.2");
        if (!struck)
            break;
    }
    assert_true(failures > 3);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(each_address_and_server_that_is_up_is_answered_once),
        CASE(each_write_shows_in_the_next_answer),
        CASE(a_zone_has_only_its_own_instances),
        CASE(an_application_is_one_label_of_any_text),
        CASE(parents_exist_and_other_domains_are_refused),
        CASE(the_question_comes_back_as_it_was_spelt),
        CASE(a_bad_query_gets_the_code_for_its_fault),
        CASE(a_reply_that_is_too_large_keeps_the_answers_that_fit),
        CASE(each_target_has_its_address_even_past_the_reach_of_a_pointer),
        CASE(every_order_has_each_address_once_and_each_comes_first_as_often),
        CASE(nothing_is_answered_to_a_stranger_or_before_the_node_is_ready),
        CASE(an_asker_stays_a_caller_while_it_asks_for_an_application_that_exists),
        CASE(running_out_of_memory_gives_servfail_and_never_a_denial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
