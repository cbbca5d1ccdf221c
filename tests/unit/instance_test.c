/* Documents share a template, and still give back every field as it was registered. */
#include "support/site.h"
#include "support/view_rig.h"

static struct instance *document(const char *id, const char *host, const char *url, const char *zone)
{
    struct key *key = key_new(SITE_APP, id);
    require(key != NULL);
    struct instance_fields fields = {
        .text = {[INSTANCE_ID] = id, host, "127.0.0.1", [INSTANCE_HEALTH_CHECK_URL] = url},
        .metadata = {&(struct pair){"zone", zone}, 1},
    };
    struct instance *instance = instance_new(key, &fields);
    key_unref(key);
    require(instance != NULL);
    return instance;
}

TEST(documents_that_differ_only_in_id_and_host_share_a_template_that_outlives_the_first)
{
    struct instance *a = document("a", "a.test", "http://a.test/health", "east");
    struct instance *b = document("b", "bb.test", "http://bb.test/health", "east");
    struct instance *elsewhere = document("b", "bb.test", "http://bb.test/health", "west");
    struct instance *other_path = document("b", "bb.test", "http://bb.test/ready", "east");
    assert_ptr_equal(a->common, b->common);
    assert_false(instance_equal(a, b) || instance_equal(b, elsewhere) || instance_equal(b, other_path));
    instance_unref(a);

    struct instance_unpacked room;
    const struct instance_fields *fields = instance_unpack(b, &room);
    assert_string_equal(fields->text[INSTANCE_ID], "b");
    assert_string_equal(fields->text[INSTANCE_HEALTH_CHECK_URL], "http://bb.test/health");
    assert_null(fields->text[INSTANCE_HOME_PAGE_URL]);
    assert_string_equal(instance_zone(b), "east");
    assert_string_equal(instance_zone(elsewhere), "west");
    instance_unref(b);
    instance_unref(elsewhere);
    instance_unref(other_path);
}

TEST(a_document_counts_as_if_it_shared_nothing)
{
    struct instance *with_host = document("a", "a.test", "http://a.test/", "east");
    struct instance *without = document("a", "a.test", "http://b.test/", "east");
    struct instance *no_url = document("a", "a.test", NULL, "east");
    assert_int_equal(with_host->size, without->size);
    assert_int_equal(with_host->size - no_url->size, sizeof "http://a.test/");
    instance_unref(with_host);
    instance_unref(without);
    instance_unref(no_url);
}

/* Two letters, so that a host is often found in a URL, and more than once. */
static void fill(struct random *random, char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        text[i] = (char)random_between(random, 'a', 'b');
    text[len] = '\0';
}

TEST(a_url_of_any_length_reads_back_wherever_its_host_is_in_it)
{
    struct random random = rig_seeded();
    char url[INSTANCE_SHORT_URL + 8], host[sizeof url];
    for (size_t round = 0; round < 20 * sizeof url; round++) {
        size_t len = round % sizeof url, start = (size_t)random_between(&random, 0, (int64_t)len);
        fill(&random, url, len);
        if (random_between(&random, 0, 3) == 0)
            fill(&random, host, (size_t)random_between(&random, 0, 12));
        else
            text_copy(host, (size_t)random_between(&random, 1, sizeof host), url + start);
        struct instance *instance = document("a", host, url, "east");
        struct instance_unpacked room;
        const struct instance_fields *fields = instance_unpack(instance, &room);
        assert_string_equal(fields->text[INSTANCE_HEALTH_CHECK_URL], url);
        assert_string_equal(fields->text[INSTANCE_HOST_NAME], host);
        assert_string_equal(fields->text[INSTANCE_IP_ADDRESS], "127.0.0.1");
        instance_unref(instance);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(documents_that_differ_only_in_id_and_host_share_a_template_that_outlives_the_first),
        cmocka_unit_test(a_document_counts_as_if_it_shared_nothing),
        cmocka_unit_test(a_url_of_any_length_reads_back_wherever_its_host_is_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
