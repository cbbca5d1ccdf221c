/* Random odd documents. MUSTER_SEED replays a run. */
#include <inttypes.h>

#include "muster/base/random.h"
#include "muster/base/text.h"
#include "muster/wire/json.h"
#include "support/payloads.h"

#define ROUNDS 4000
#define PICK(choices) ((choices)[random_between(&dice, 0, COUNT_OF(choices) - 1)])

static struct random dice;

static int seed_dice(void **state)
{
    (void)state;
    const char *given = getenv("MUSTER_SEED");
    dice.state = given != NULL ? strtoull(given, NULL, 10) : 1;
    print_message("seed %" PRIu64 "\n", dice.state);
    return 0;
}

static bool one_in(int64_t chances)
{
    return random_between(&dice, 1, chances) == 1;
}

static json_t *odd_text(void)
{
    static const char *const parts[] = {
        "a",      "9",      "_",      "$",     ":",          ".",           "-",      " ",      "/",
        "<",      "&",      "\"",     "\\",    "]]>",        "\r",          "\n",     "\x01",   "\x7F",
        "é",      "ß",      "ΐ",      "日",    "·",          "😀",          "\uFFFE", "\uFFFF", "\u2028",
        "\u0378", "_.0041", "@class", "xmlns", "instanceId", "instance-id", "na",
    };
    struct buf text = {0};
    for (int64_t count = one_in(10) ? 0 : random_between(&dice, 1, 3); count > 0; count--)
        buf_add_text(&text, PICK(parts));
    json_t *value = json_string(buf_text(&text));
    buf_free(&text);
    return value;
}

static json_t *odd_value(void)
{
    static const char *const values[] = {
        "null", "true", "0",  "-1",           "8080",     "\"80\"",        "2147483648",
        "1.5",  "[]",   "{}", "[{\"a\":[]}]", "\"down\"", "{\"$\":\"1\"}", "{\"durationInSecs\":1}"};
    return one_in(2) ? odd_text() : json_loads(PICK(values), JSON_DECODE_ANY, NULL);
}

static json_t *odd_map(void)
{
    json_t *map = json_object();
    for (int64_t count = random_between(&dice, 0, 6); count > 0; count--) {
        json_t *name = odd_text();
        json_object_set_new(map, json_string_value(name), one_in(8) ? odd_value() : odd_text());
        json_decref(name);
    }
    return map;
}

static char *odd_document(void)
{
    static const char *const centers[] = {"MyOwn", "Netflix", "Amazon"};
    static const char *const names[] = {"instanceId",
                                        "sid",
                                        "appGroupName",
                                        "vipAddress",
                                        "asgName",
                                        "homePageUrl",
                                        "port",
                                        "securePort",
                                        "status",
                                        "overriddenstatus",
                                        "countryId",
                                        "leaseInfo",
                                        "metadata",
                                        "lastDirtyTimestamp",
                                        "lastUpdatedTimestamp",
                                        "unknown"};
    json_t *instance = json_pack("{sosososos{ssso}}", "app", odd_text(), "hostName", odd_text(), "ipAddr", odd_text(),
                                 "metadata", odd_map(), "dataCenterInfo", "name", PICK(centers), "metadata", odd_map());
    for (int64_t count = random_between(&dice, 0, 3); count > 0; count--)
        json_object_set_new(instance, PICK(names), odd_value());
    json_t *root = json_pack("{so}", "instance", instance);
    char *text = json_dumps(root, one_in(2) ? JSON_ENSURE_ASCII : JSON_INDENT(1));
    json_decref(root);
    return text;
}

static void damage(char *text)
{
    static const char bytes[] = "\"\\{}[],:<>/& a1.\xC3\xFF";
    text[random_between(&dice, 0, (int64_t)strlen(text) - 1)] = PICK(bytes);
}

/* The caller releases `*served`, which is empty after a refusal. */
static bool is_accepted_and_renders(const char *body, enum wire_format format, struct served *served)
{
    struct wire_registration request = {.body = body, .len = strlen(body), .format = format};
    struct errmsg why = {""};
    enum err rc = wire_read_registration(&request, served, &why);
    if (rc == ERR_OK)
        payload_check_renders(served);
    else
        assert_true(rc == ERR_INVALID && why.text[0] != '\0' && text_is_utf8(why.text, strlen(why.text)));
    return rc == ERR_OK;
}

static bool is_accepted_as_damaged_xml(const struct served *served)
{
    struct buf xml = {0};
    struct served again;
    wire_render_instance_document(&xml, &payload_styles[1], served);
    if (one_in(2))
        damage(xml.data);
    bool accepted = is_accepted_and_renders(xml.data, WIRE_XML, &again);
    served_release(&again);
    buf_free(&xml);
    return accepted;
}

TEST(whatever_is_accepted_renders_strictly_and_reads_back)
{
    size_t from_json = 0, from_xml = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        char *body = odd_document();
        struct served served;
        if (one_in(5))
            damage(body);
        if (is_accepted_and_renders(body, WIRE_JSON, &served)) {
            from_json++;
            from_xml += is_accepted_as_damaged_xml(&served);
        }
        served_release(&served);
        free(body);
    }
    assert_in_range(from_json, ROUNDS / 5, ROUNDS * 4 / 5);
    assert_in_range(from_xml, from_json / 3, from_json - 1);
}

/* Ours keeps the spelling of a number that is no integer. */
static bool is_same_tree(json_t *ours, json_t *theirs)
{
    if (json_is_real(theirs))
        return json_is_string(ours) && strtod(json_string_value(ours), NULL) == json_real_value(theirs);
    if (!json_is_object(theirs) && !json_is_array(theirs))
        return json_equal(ours, theirs);
    bool same = ours != NULL && json_typeof(ours) == json_typeof(theirs) &&
                json_object_size(ours) == json_object_size(theirs) && json_array_size(ours) == json_array_size(theirs);
    const char *name;
    json_t *value;
    json_object_foreach(theirs, name, value)
        same = same && is_same_tree(json_object_get(ours, name), value);
    for (size_t i = 0; i < json_array_size(theirs); i++)
        same = same && is_same_tree(json_array_get(ours, i), json_array_get(theirs, i));
    return same;
}

/* Returns whether jansson takes it. */
static bool check_against_jansson(const char *body)
{
    json_error_t error;
    json_t *ours, *theirs = json_loads(body, JSON_DECODE_ANY, &error);
    bool valid = theirs != NULL, taken = wire_json_parse(body, strlen(body), NULL, &ours, NULL) == ERR_OK;
    bool taken_by_design = !valid && (json_error_code(&error) == json_error_numeric_overflow ||
                                      strstr(error.text, "invalid Unicode") != NULL || strstr(body, "\\u0000") != NULL);
    if (valid ? !taken || !is_same_tree(ours, theirs) : taken && !taken_by_design)
        fail_msg("read differently: %s", body);
    json_decref(ours);
    json_decref(theirs);
    return valid;
}

TEST(damaged_documents_are_read_as_jansson_reads_them)
{
    size_t valid = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        char *body = odd_document();
        damage(body);
        valid += check_against_jansson(body);
        free(body);
    }
    assert_in_range(valid, ROUNDS / 10, ROUNDS * 9 / 10);
}

TEST(numbers_and_escapes_are_read_as_jansson_reads_them)
{
    static const char *const of_numbers[] = {"0", "1", "99999", "-", "+", ".", "e", "E", "x", " ", "true", "null"};
    static const char *const of_strings[] = {"\\",   "\\u",  "\\ud83d", "\\ude00", "00e9",     "n",    "/",   "\"",
                                             "\x7F", "\x1F", "\xC3",    "\xA9",    "\xED\xA0", "\xC0", "\xF4"};
    size_t valid = 0, rounds = 10 * ROUNDS;
    struct buf body = {0};
    for (size_t round = 0; round < rounds; round++) {
        const char *quote = round % 2 == 0 ? "\"" : "";
        buf_clear(&body);
        buf_add_text(&body, quote);
        for (int64_t count = random_between(&dice, 1, 5); count > 0; count--)
            buf_add_text(&body, *quote != '\0' ? PICK(of_strings) : PICK(of_numbers));
        buf_add_text(&body, quote);
        valid += check_against_jansson(body.data);
    }
    assert_in_range(valid, rounds / 20, rounds / 2);
    buf_free(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_is_accepted_renders_strictly_and_reads_back),
        cmocka_unit_test(damaged_documents_are_read_as_jansson_reads_them),
        cmocka_unit_test(numbers_and_escapes_are_read_as_jansson_reads_them),
    };
    return cmocka_run_group_tests(tests, seed_dice, NULL);
}
