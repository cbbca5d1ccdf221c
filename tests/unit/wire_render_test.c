#include <unistr.h>

#include "muster/base/text.h"
#include "muster/wire/listing.h"
#include "muster/wire/server_status.h"
#include "support/allocation.h"
#include "support/payloads.h"

#define JSON (&payload_styles[0])
#define XML (&payload_styles[1])

/* The recorded listing: one instance of BILLING, then two of ORDERS. */
static struct served recorded[3];

static enum err keep(void *context, const struct served *served, struct errmsg *why)
{
    (void)why;
    size_t *count = context;
    require(*count < COUNT_OF(recorded));
    recorded[(*count)++] = served_copy(served);
    return ERR_OK;
}

static int load_recorded(void **state)
{
    (void)state;
    size_t count = 0;
    struct wire_listing listing;
    struct buf body = payload_load("listing.json");
    wire_read_listing(body.data, body.len, &(struct wire_listing_reader){.instance = keep, .context = &count}, &listing,
                      NULL);
    buf_free(&body);
    return count != COUNT_OF(recorded);
}

static int release_recorded(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recorded); i++)
        served_release(&recorded[i]);
    return 0;
}

static void render_application(struct buf *out, const struct wire_style *style, enum wire_root root,
                               const struct served *first, size_t count)
{
    wire_render_application_open(out, style, root, first->instance->key->app);
    for (size_t i = 0; i < count; i++) {
        struct buf piece = {0};
        if (i > 0)
            wire_render_separator(&piece, style);
        wire_render_instance(&piece, style, root, &first[i]);
        buf_add(out, piece.data, piece.len);
        buf_free(&piece);
    }
    wire_render_application_close(out, style, root);
}

static void render_recorded(struct buf *out, const struct wire_style *style)
{
    char hash[WIRE_HASH_SIZE];
    wire_hash(hash, (size_t[STATUS_COUNT]){[STATUS_UP] = 2, [STATUS_OUT_OF_SERVICE] = 1});
    struct wire_summary summary = {.version = 1, .hash = hash};
    wire_render_listing_open(out, style, &summary);
    render_application(out, style, WIRE_ROOT_LISTING, recorded, 1);
    wire_render_separator(out, style);
    render_application(out, style, WIRE_ROOT_LISTING, recorded + 1, 2);
    wire_render_listing_close(out, style, &summary);
}

/* Java's own output has an unbound namespace prefix. */
static struct buf with_colon_escaped(const char *java)
{
    struct buf mended = {0};
    for (const char *at; (at = strstr(java, "ns:key>")) != NULL; java = at + strlen("ns:")) {
        buf_add(&mended, java, (size_t)(at - java));
        buf_add_text(&mended, "ns_.003a");
    }
    buf_add_text(&mended, java);
    return mended;
}

TEST(listings_equal_javas_byte_for_byte)
{
    const char *files[PAYLOAD_STYLES] = {"listing.json", "listing.xml", "listing-compact.json", "listing-compact.xml"};
    for (size_t i = 0; i < PAYLOAD_STYLES; i++) {
        struct buf java = payload_load(files[i]), expected = with_colon_escaped(java.data), out = {0};
        render_recorded(&out, &payload_styles[i]);
        assert_string_equal(out.data, expected.data);
        buf_free(&java);
        buf_free(&expected);
        buf_free(&out);
    }
}

TEST(registrations_become_the_documents_that_java_lists)
{
    const char *files[] = {"amazon.json", "odd-keys.json", "minimal.json"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct served ours = payload_accept_file(files[i]), sides[2] = {recorded[i], recorded[i]};
        assert_int_equal(ours.dirty, recorded[i].dirty);
        sides[1].instance = ours.instance;
        json_t *trees[2];
        for (size_t side = 0; side < 2; side++) {
            struct buf out = {0};
            wire_render_instance_document(&out, JSON, &sides[side]);
            trees[side] = json_loads(out.data, 0, NULL);
            buf_free(&out);
        }
        assert_true(json_equal(trees[0], trees[1]));
        json_decref(trees[0]);
        json_decref(trees[1]);
        served_release(&ours);
    }
}

TEST(a_lone_xml_instance_equals_javas)
{
    struct served served = payload_accept_file("fargo.xml");
    served.registered_at = served.renewed_at = served.up_since = served.updated_at = 1798231824647;
    served.dirty = 1798231824606;
    struct buf java = payload_load("fargo-instance.xml"), out = {0};
    wire_render_instance_document(&out, XML, &served);
    assert_string_equal(out.data, java.data);
    buf_free(&java);
    buf_free(&out);
    served_release(&served);
}

TEST(empty_listings_keep_their_shape)
{
    const char *expected[PAYLOAD_STYLES] = {
        "{\"applications\":{\"versions__delta\":\"-1\",\"apps__hashcode\":\"\",\"application\":[]}}",
        ("<applications>\n  <versions__delta>-1</versions__delta>\n  <apps__hashcode></apps__hashcode>\n"
         "</applications>"),
        ("{\"applications\":{\"application\":[],\"registeredApplicationsEmpty\":true,\"versions__delta\":\"-1\","
         "\"apps__hashcode\":\"\"}}"),
        ("<applications><registeredApplicationsEmpty>true</registeredApplicationsEmpty>"
         "<versions__delta>-1</versions__delta><apps__hashcode></apps__hashcode></applications>"),
    };
    struct wire_summary summary = {.version = -1, .hash = "", .empty = true};
    for (size_t i = 0; i < PAYLOAD_STYLES; i++) {
        struct buf out = {0};
        wire_render_listing_open(&out, &payload_styles[i], &summary);
        wire_render_listing_close(&out, &payload_styles[i], &summary);
        assert_string_equal(out.data, expected[i]);
        buf_free(&out);
    }
}

TEST(an_application_can_be_the_root)
{
    struct buf out = {0};
    render_application(&out, XML, WIRE_ROOT_APPLICATION, recorded + 1, 2);
    assert_true(text_starts_with(out.data, "<application>\n  <name>ORDERS</name>\n  <instance>\n    <instanceId>"));
    assert_contains(out.data, "</actionType>\n  </instance>\n</application>");
    assert_true(payload_is_xml(out.data, out.len));
    buf_clear(&out);
    render_application(&out, JSON, WIRE_ROOT_APPLICATION, recorded + 1, 2);
    json_t *tree = json_loads(out.data, 0, NULL);
    assert_int_equal(json_array_size(json_object_get(json_object_get(tree, "application"), "instance")), 2);
    json_decref(tree);
    buf_free(&out);
}

TEST(the_longest_hash_fits)
{
    char hash[WIRE_HASH_SIZE];
    wire_hash(hash, (size_t[]){SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX});
    assert_contains(hash, "_UP_18446744073709551615_");
    wire_hash(hash, (size_t[STATUS_COUNT]){0});
    assert_string_equal(hash, "");
}

TEST(only_the_nodes_own_id_coordinates)
{
    struct wire_style style = {.own_id = "i-0a1"};
    for (size_t i = 0; i < COUNT_OF(recorded); i++) {
        struct buf out = {0};
        wire_render_instance_document(&out, &style, &recorded[i]);
        assert_contains(out.data, i == 0 ? "DiscoveryServer\":\"true\"" : "DiscoveryServer\":\"false\"");
        buf_free(&out);
    }
}

/* The instance with no id and no metadata, after a metadata PUT. */
static struct served edited(const char *name, const char *value)
{
    struct served served = recorded[2];
    served.instance = instance_with_metadata(served.instance, (struct pairs){&(struct pair){name, value}, 1});
    return served;
}

static void assert_edit_renders(const struct wire_style *style, const char *name, const char *value, const char *part)
{
    struct served served = edited(name, value);
    struct buf out = {0};
    wire_render_instance_document(&out, style, &served);
    assert_contains(out.data, part);
    buf_free(&out);
    served_release(&served);
}

TEST(xml_escapes_what_java_would_break_on)
{
    assert_edit_renders(XML, "", "x", "<_.0000>x</_.0000>");
    assert_edit_renders(XML, "xmlns:a", "x", "<xmlns_.003aa>");
    assert_edit_renders(XML, "a😀", "😀", "<a_.d83d_.de00>😀<");
    assert_edit_renders(XML, "·a·€", "x", "<_.00b7a·_.20ac>");
    assert_edit_renders(XML, "a", "\x01\xEF\xBF\xBE\x7F\xC2\x85]]>", "<a>\uFFFD\uFFFD&#x7f;&#x85;]]&gt;</a>");
}

TEST(an_edit_cannot_mislead_a_java_reader)
{
    assert_edit_renders(JSON, "@class", "a.B", "\"metadata\":{\"@class\":\"java.util.Collections$EmptyMap\"}");
    assert_edit_renders(JSON, "instanceId", "other", "{\"instanceId\":\"orders-2.example.test\",");
}

TEST(every_character_survives_in_an_xml_key)
{
    struct buf out = {0};
    for (ucs4_t c = 1; c < 0x10100; c += c < 0x3100 || c >= 0xFFF0 ? 1 : 61) {
        uint8_t name[9] = {0};
        int len = u8_uctomb(name, c, 4);
        if (len < 0)
            continue;
        memcpy(name + len, name, (size_t)len);
        struct served served = edited((char *)name, (char *)name);
        buf_clear(&out);
        wire_render_instance_document(&out, XML, &served);
        assert_true(payload_is_xml(out.data, out.len));
        struct wire_registration request = payload_request(out.data);
        struct served again = payload_accept(&request);
        assert_string_equal(again.instance->common->metadata.items[0].name, (const char *)name);
        served_release(&again);
        served_release(&served);
    }
    buf_free(&out);
}

static const struct wire_replica replicas[] = {{"http://a/?x&y", true}, {"http://b/", false}, {"http://c/", true}};
static const struct wire_server_status busy = {
    .cpus = 2,
    .memory_total = 256 << 20,
    .memory_used = 64 << 20,
    .uptime = MINUTES(27 * 60 + 7),
    .replicas = replicas,
    .replica_count = COUNT_OF(replicas),
    .self = recorded,
};

TEST(the_status_document_has_javas_shape)
{
    struct buf out = {0};
    wire_render_server_status(&out, WIRE_XML, &busy);
    assert_true(payload_is_xml(out.data, out.len));
    assert_contains(out.data, "<com.netflix.eureka.util.StatusInfo>\n  <generalStats>\n    <num-of-cpus>2<");
    assert_contains(out.data, "<current-memory-usage>64mb (25%)<");
    assert_contains(out.data, "<server-uptime>1 day 03:07<");
    assert_contains(out.data, "<registered-replicas>http://a/?x&amp;y, http://b/, http://c/<");
    assert_contains(out.data, "<available-replicas>http://a/?x&amp;y,http://c/,<");
    assert_contains(out.data, "</instanceInfo>\n</com");
    buf_clear(&out);
    wire_render_server_status(&out, WIRE_JSON, &(struct wire_server_status){.cpus = 1});
    assert_string_equal(out.data, "{\"generalStats\":{\"num-of-cpus\":\"1\",\"total-avail-memory\":\"0mb\","
                                  "\"current-memory-usage\":\"0mb (0%)\",\"server-uptime\":\"00:00\"},"
                                  "\"applicationStats\":{\"registered-replicas\":\"\",\"available-replicas\":\"\","
                                  "\"unavailable-replicas\":\"\"}}");
    buf_free(&out);
}

TEST(a_failed_allocation_marks_the_buffer)
{
    struct served self = edited("ひ", "a name that no other test has asked about");
    struct wire_server_status status = busy;
    status.self = &self;
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        struct buf out = {0};
        allocation_fail_at(nth);
        wire_render_server_status(&out, WIRE_XML, &status);
        struck = allocation_failed();
        assert_int_equal(out.failed, struck);
        buf_free(&out);
    }
    served_release(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listings_equal_javas_byte_for_byte),
        cmocka_unit_test(registrations_become_the_documents_that_java_lists),
        cmocka_unit_test(a_lone_xml_instance_equals_javas),
        cmocka_unit_test(empty_listings_keep_their_shape),
        cmocka_unit_test(an_application_can_be_the_root),
        cmocka_unit_test(the_longest_hash_fits),
        cmocka_unit_test(only_the_nodes_own_id_coordinates),
        cmocka_unit_test(xml_escapes_what_java_would_break_on),
        cmocka_unit_test(an_edit_cannot_mislead_a_java_reader),
        cmocka_unit_test(every_character_survives_in_an_xml_key),
        cmocka_unit_test(the_status_document_has_javas_shape),
        cmocka_unit_test(a_failed_allocation_marks_the_buffer),
    };
    return cmocka_run_group_tests(tests, load_recorded, release_recorded);
}
