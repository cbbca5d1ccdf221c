#include "muster/base/text.h"
#include "support/allocation.h"
#include "support/payloads.h"

#define HOST "'hostName':'h','ipAddr':'192.0.2.1'"
#define CENTER "'dataCenterInfo':{'name':'MyOwn'}"
/* A valid body with more members, which replace those of the same name. Single quotes stand for double ones. */
#define JSON(members) "{'instance':{'app':'a'," HOST "," CENTER "," members "}}"
#define XML(elements)                                                                                                  \
    "<instance><app>a</app><hostName>h</hostName><ipAddr>192.0.2.1</ipAddr>"                                           \
    "<dataCenterInfo><name>MyOwn</name></dataCenterInfo>" elements "</instance>"

struct example {
    const char *body, *expected;
};

static struct wire_registration request_for(const char *body)
{
    static char text[4096];
    for (size_t i = 0; i == 0 || body[i - 1] != '\0'; i++)
        text[i] = (char)(body[i] == '\'' ? '"' : body[i]);
    struct wire_registration request = payload_request(text);
    request.app = "a";
    return request;
}

static void assert_reads_as(struct wire_registration request, const char *expected)
{
    struct served served = payload_accept(&request);
    payload_check_renders(&served);
    struct buf out = {0};
    wire_render_instance_document(&out, &payload_styles[0], &served);
    assert_contains(out.data, request_for(expected).body);
    buf_free(&out);
    served_release(&served);
}

static void assert_refused(struct wire_registration request, enum err code, const char *expected)
{
    struct served served;
    struct errmsg why = {"accepted"};
    enum err rc = wire_read_registration(&request, &served, &why);
    assert_contains(why.text, expected);
    assert_int_equal(rc, code);
    assert_null(served.instance);
}

TEST(every_real_clients_registration_is_accepted)
{
    static const struct {
        const char *file, *app, *id;
        int port;
        int64_t dirty;
    } clients[] = {
        {"spring.json", "ORDERS", "127.0.0.1:orders:21050", 21050, 1798230813081},
        {"jersey.json", "REGISTRY", "127.0.0.1:registry:21012", 21012, 1798231917028},
        {"python.json", "PYSVC", "127.0.0.1:pysvc:21051", 21051, 1798231918317},
        {"node.json", "JSSVC", "127.0.0.1", 21052, DIRTY_ABSENT},
        {"fargo.json", "GOSVC", "127.0.0.1", 21053, DIRTY_ABSENT},
        {"fargo.xml", "GOSVC", "127.0.0.1", 21053, DIRTY_ABSENT},
        {"python-sample.json", "ORDERS", "192.0.2.11:orders:8080", 8080, 1700000000000},
        {"node-sample.json", "ORDERS", "orders-1.example.test", 8080, DIRTY_ABSENT},
        {"node-old-sample.json", "ORDERS", "orders-2.example.test", 8080, DIRTY_ABSENT},
        {"fargo-sample.xml", "ORDERS", "orders-1.example.test", 8080, DIRTY_ABSENT},
        {"fargo-sample.json", "ORDERS", "orders-1.example.test", 8080, DIRTY_ABSENT},
        {"steeltoe-sample.json", "ORDERS", "orders-1.example.test:orders:8080", 8080, 1700000000000},
        {"php-sample.json", "ORDERS", "orders-1", 8080, DIRTY_ABSENT},
    };
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        struct served served = payload_accept_file(clients[i].file);
        struct instance_unpacked unpacked;
        const struct instance_fields *fields = instance_unpack(served.instance, &unpacked);
        assert_string_equal(served.instance->key->app, clients[i].app);
        assert_string_equal(served.instance->key->id, clients[i].id);
        assert_int_equal(fields->port.number, clients[i].port);
        assert_true(fields->port.enabled && !fields->secure_port.enabled);
        assert_int_equal(fields->duration_s, 90);
        assert_null(pairs_find(fields->metadata, "@class"));
        assert_int_equal(served.dirty, clients[i].dirty);
        assert_true(served.status == STATUS_UP && served.reported == STATUS_UP && served.override == STATUS_UNKNOWN);
        payload_check_renders(&served);
        served_release(&served);
    }
}

TEST(loose_input_means_what_its_writer_meant)
{
    static const struct example examples[] = {
        {JSON("'x':{'a':[1,{'status':'DOWN'}],'b':1e999,'c':99999999999999999999},'countryId':'7'"), "'countryId':7"},
        {JSON("'port':' 80 '"), "'port':{'$':80,'@enabled':'true'}"},
        {JSON("'port':{'$':8080.0,'@enabled':'False'}"), "'port':{'$':8080,'@enabled':'false'}"},
        {JSON("'securePort':{'@enabled':1}"), "'securePort':{'$':7002,'@enabled':'true'}"},
        {JSON("'securePort':{'$':''},'port':null"), "7001,'@enabled':'true'},'securePort':{'$':0,"},
        {JSON("'status':'starting','overriddenstatus':'DOWN'"), "'status':'STARTING','overriddenStatus':'DOWN'"},
        {JSON("'status':''"), "'status':'UNKNOWN'"},
        {JSON("'leaseInfo':{'durationInSecs':'-1','renewalIntervalInSecs':'5'}"), "Secs':5,'durationInSecs':90"},
        {JSON("'leaseInfo':[],'metadata':[],'lastUpdatedTimestamp':'today'"), "'lastUpdatedTimestamp':'0'"},
        {JSON("'lastDirtyTimestamp':1700000000000.75"), "'lastDirtyTimestamp':'1700000000000'"},
        {JSON("'lastDirtyTimestamp':1.7E12"), "'lastDirtyTimestamp':'1700000000000'"},
        {JSON("'metadata':{'@class':'x','a':1.10,'b':-3,'c':true,'d':null,'e':'\\\\'}"),
         "'metadata':{'a':'1.10','b':'-3','c':'true','d':'null','e':'\\\\'}"},
        {JSON("'instanceId':42,'sid':'s'"), "'instanceId':'42'"},
        {JSON("'dataCenterInfo':{'name':'MyOwn','metadata':{'instance-id':'i'},'x':1}"), "'name':'MyOwn'},"},
        {JSON("'dataCenterInfo':{'name':'amazon'}"), "AmazonInfo','name':'Amazon','metadata':{'instance-id':'h'}}"},
        {JSON("'dataCenterInfo':{'metadata':{'instance-id':'','a':'b'},'name':'Amazon'}"),
         "{'instance-id':'h','a':'b'}"},
        {"\xEF\xBB\xBF \r\n" JSON("'appGroupName':'größe'") "\r\n", "'appGroupName':'GRÖSSE'"},
        {XML("<port>\n 80\n</port><securePort>443</securePort>"),
         "{'$':80,'@enabled':'true'},'securePort':{'$':443,'@enabled':'false'}"},
        {XML("<x><status>DOWN</status><port enabled='no'/></x><status> up </status>"), "'status':'UP'"},
        {XML("<metadata class='x'><a__b k='v'>&lt;<![CDATA[&]]></a__b><a_c/><n:s>1</n:s><_.d83d>2</_.d83d></metadata>"),
         "{'a_b':'<&','a_c':'','n:s':'1','_.d83d':'2'}"},
        {XML("<metadata><port enabled='x'>1</port></metadata>"), "'metadata':{'port':'1'}"},
        {"<?xml version='1.0' encoding='ISO-8859-1'?>" XML("<sid>\xE9</sid>"), "'sid':'é'"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_reads_as(request_for(examples[i].body), examples[i].expected);
}

TEST(xml_may_follow_a_mark_and_blank_lines)
{
    struct wire_registration request = request_for("\xEF\xBB\xBF\n <?xml version='1.0'?>" XML("<sid>é</sid>") "\n");
    request.format = WIRE_XML;
    assert_reads_as(request, "'sid':'é'");
}

TEST(a_declared_latin1_body_is_converted)
{
    const char *bodies[] = {JSON("'sid':'\xE9'"), XML("<sid>\xE9</sid>"), "\xEF\xBB\xBF" JSON("'sid':'é'")};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct wire_registration request = request_for(bodies[i]);
        request.latin1 = true;
        assert_reads_as(request, "'sid':'é'");
    }
}

TEST(the_id_is_the_one_that_the_client_will_renew)
{
    static const struct example examples[] = {
        {JSON("'instanceId':'i','metadata':{'instanceId':'m'}"), "i"},
        {JSON("'metadata':{'instanceId':'m'}"), "h:m"},
        {JSON("'metadata':{'instanceId':'h-1'}"), "h-1"},
        {JSON("'metadata':{'instanceId':' '}"), "h"},
        {JSON("'instanceId':'','metadata':{'instanceId':'m'}"), "h"},
        {XML("<metadata><instanceId>m</instanceId></metadata>"), "h"},
        {JSON("'dataCenterInfo':{'name':'Amazon','metadata':{'instance-id':'i-1'}}"), "i-1"},
        {JSON("'instanceId':'a/b #;...'"), "a/b #;..."},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct wire_registration request = request_for(examples[i].body);
        struct served served = payload_accept(&request);
        assert_string_equal(served.instance->key->id, examples[i].expected);
        payload_check_renders(&served);
        served_release(&served);
    }
}

static void assert_refusal_body(struct wire_registration request, const char *expected)
{
    struct served served;
    struct errmsg why;
    struct buf out = {0};
    assert_int_equal(wire_read_registration(&request, &served, &why), ERR_INVALID);
    wire_render_refusal(&out, request.format, &why);
    assert_string_equal(out.data, expected);
    buf_free(&out);
}

TEST(failed_checks_have_javas_words_and_order)
{
    static const struct example examples[] = {
        {"{'instance':{'app':''}}", "Missing instanceId"},
        {"{'instance':{'app':'','instanceId':'i'}}", "Missing hostname"},
        {"{'instance':{'app':'','hostName':' '}}", "Missing ip address"},
        {"{'instance':{'app':''," HOST "}}", "Missing appName"},
        {"{'instance':{'app':'b'," HOST "}}", "Mismatched appName, expecting A but was B"},
        {"{'instance':{'app':'a'," HOST "}}", "Missing dataCenterInfo"},
        {JSON("'dataCenterInfo':{}"), "Missing dataCenterInfo Name"},
        {XML("<dataCenterInfo/>"), "Missing dataCenterInfo"},
        {JSON("'dataCenterInfo':{'name':'Amazon'}"),
         "DataCenterInfo of type class com.netflix.appinfo.AmazonInfo must contain a valid id"},
        {"{'instance':{}}",
         "{\"error\": \"cannot parse request body: app must be the application's name, but is absent\"}"},
        {"<a/>", "<error><message>cannot parse request body: the root must be the element &apos;instance&apos;"
                 "</message></error>"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct wire_registration request = request_for(examples[i].body);
        request.require_amazon_id = true;
        assert_refusal_body(request, examples[i].expected);
    }
}

TEST(garbage_is_refused_by_field_or_position)
{
    static const struct example examples[] = {
        {"", "it is empty"},
        {"[]", "the member 'instance'"},
        {"{'instance':[]}", "instance must be an object"},
        {"{'instance':\n {'é':1,}}", "line 2, column 9: expected a name"},
        {"{'instance':{'a':tru}}", "line 1, column 18: invalid token 'tru'"},
        {JSON("'sid':'\xE9'"), "must be UTF-8"},
        {JSON("'sid':'\\u00g0'"), "no valid escape"},
        {JSON("'sid':'a\tb'"), "a control character in a string must be escaped"},
        {JSON("'sid':01"), "invalid token '01'"},
        {JSON("'sid':1") "x", "expected the end of the text"},
        {JSON("'port':{'$':'http'}"), "port.$ must be a whole number from -2147483648 to 2147483647, but is 'http'"},
        {JSON("'port':80.5"), "port must be a whole number"},
        {JSON("'port':[80]"), "port must be an object, but is a list"},
        {JSON("'port':{'number':80}"), "port may hold only"},
        {JSON("'port':{'@enabled':'yes'}"), "port.@enabled must be one of true, false"},
        {JSON("'leaseInfo':{'durationInSecs':2147483648}"), "leaseInfo.durationInSecs must be"},
        {JSON("'lastDirtyTimestamp':-1"), "lastDirtyTimestamp must be"},
        {JSON("'lastDirtyTimestamp':9223372036854775807"), "lastDirtyTimestamp must be"},
        {JSON("'status':'RUNNING'"), "status must be one of DOWN, OUT_OF_SERVICE, STARTING, UNKNOWN, UP, but is 'RUN"},
        {JSON("'dataCenterInfo':{'name':'Azure'}"), "dataCenterInfo.name must be one of MyOwn, Netflix, Amazon"},
        {JSON("'metadata':{'a':{'b':1}}"), "metadata.a must be text, but is an object"},
        {JSON("'metadata':'a=b'"), "metadata must be an object"},
        {JSON("'vipAddress':['a']"), "vipAddress must be text"},
        {JSON("'instanceId':'..'"), "instanceId cannot be '..'"},
        {XML("<countryId>US</countryId>"), "countryId must be a whole number"},
        {XML("\n<a>"), "line 2, column 6: mismatched tag"},
        {"<!DOCTYPE instance [<!ENTITY a 'b'>]>" XML("<sid>&a;</sid>"), "a DTD (<!DOCTYPE>) is not accepted"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_refused(request_for(examples[i].body), ERR_INVALID, examples[i].expected);
}

/* `body` has `count` copies of `part` in place of its '*'. A '#' in `part` counts upwards. */
static struct wire_registration repeated(struct buf *text, const char *body, const char *part, size_t count)
{
    const char *rest = request_for(body).body, *star = strchr(rest, '*');
    buf_clear(text);
    buf_add(text, rest, (size_t)(star - rest));
    for (size_t i = 0; i < count; i++)
        for (const char *at = part; *at != '\0'; at++)
            *at == '#' ? buf_add_int(text, (int64_t)i) : buf_add_char(text, *at);
    buf_add_text(text, star + 1);
    return payload_request(text->data);
}

TEST(each_limit_is_named_and_what_is_just_within_it_reads_back)
{
    struct buf text = {0};
    assert_reads_as(repeated(&text, JSON("'instanceId':'*'"), "i", WIRE_NAME_MAX), "iii");
    assert_refused(repeated(&text, JSON("'instanceId':'*'"), "i", WIRE_NAME_MAX + 1), ERR_INVALID, "of 1024 bytes");
    assert_refused(repeated(&text, JSON("'app':'*'"), "a", WIRE_NAME_MAX + 1), ERR_INVALID, "app is longer");
    assert_refused(repeated(&text, JSON("'metadata':{'*':1}"), "k", WIRE_NAME_MAX + 1), ERR_INVALID, "metadata key");
    assert_reads_as(repeated(&text, XML("<metadata>*</metadata>"), "<k#/>", PAIRS_MAX), "'k29999':''");
    assert_refused(repeated(&text, XML("<metadata>*</metadata>"), "<k#/>", PAIRS_MAX + 1), ERR_INVALID,
                   "limit of 30000 entries");
    assert_refused(repeated(&text, JSON("'x':*"), "[", 100000), ERR_INVALID, "limit of 32 (muster.limits.nesting)");
    assert_refused(repeated(&text, XML("*"), "<a>", 100000), ERR_INVALID, "limit of 32 (muster.limits.nesting)");
    assert_refused(repeated(&text, JSON("'x':[*0]"), "{},", 300000), ERR_TOO_LARGE, "limit of 65536 values");
    assert_refused(repeated(&text, XML("*"), "<a/>", 200000), ERR_TOO_LARGE, "limit of 65536 values");
    assert_refused(repeated(&text, JSON("'sid':'*'"), "12345678", 1 << 19), ERR_TOO_LARGE, "limit of 4194304 bytes");
    buf_free(&text);
}

TEST(a_metadata_put_must_be_utf8)
{
    struct errmsg why;
    assert_int_equal(wire_check_metadata((struct pairs){&(struct pair){"k", "é"}, 1}, &why), ERR_OK);
    assert_int_equal(wire_check_metadata((struct pairs){&(struct pair){"k", "\xE9"}, 1}, &why), ERR_INVALID);
    assert_string_equal(why.text, "metadata 'k' is not valid UTF-8");
}

TEST(a_failed_allocation_is_reported_as_such)
{
    const char *bodies[] = {
        JSON("'appGroupName':'g','metadata':{'instanceId':1,'a':1.5},'dataCenterInfo':{'name':'Amazon'}"),
        XML("<port enabled='true'>1</port><metadata><a__b>c</a__b></metadata>"),
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct wire_registration request = request_for(bodies[i]);
        json_set_alloc_funcs(malloc, free); /* the malloc that can be made to fail */
        bool struck = true;
        for (unsigned nth = 1; struck; nth++) {
            struct served served;
            allocation_fail_at(nth);
            enum err rc = wire_read_registration(&request, &served, NULL);
            struck = allocation_failed();
            assert_int_equal(rc, struck ? ERR_NOMEM : ERR_OK);
            assert_int_equal(served.instance == NULL, struck);
            served_release(&served);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_real_clients_registration_is_accepted),
        cmocka_unit_test(loose_input_means_what_its_writer_meant),
        cmocka_unit_test(xml_may_follow_a_mark_and_blank_lines),
        cmocka_unit_test(a_declared_latin1_body_is_converted),
        cmocka_unit_test(the_id_is_the_one_that_the_client_will_renew),
        cmocka_unit_test(failed_checks_have_javas_words_and_order),
        cmocka_unit_test(garbage_is_refused_by_field_or_position),
        cmocka_unit_test(each_limit_is_named_and_what_is_just_within_it_reads_back),
        cmocka_unit_test(a_metadata_put_must_be_utf8),
        cmocka_unit_test(a_failed_allocation_is_reported_as_such),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
