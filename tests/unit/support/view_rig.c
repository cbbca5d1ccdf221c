#include "view_rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

/* ---- A node with a local registry and two remote ones ---- */

static struct moment rig_now(struct clock *clock)
{
    return OWNER_OF(clock, struct node, clock)->now;
}

bool rig_open_view(struct node *node, struct setup setup, uint64_t seed)
{
    node->catalog = catalog_new(&(struct catalog_options){
        .registry = node->registries[LOCAL],
        .budget = node->budget,
        .max_removed_bytes = setup.max_removed_bytes,
        .regions = node->regions,
        .region_count = setup.regions ? 2 : 0,
        .fallback = setup.fallback,
    });
    const struct view_options options = {
        .catalog = node->catalog, .budget = node->budget, .seed = seed, .own_id = "myself"};
    node->view = node->catalog != NULL ? view_new(&options) : NULL;
    return node->view != NULL;
}

void rig_close_view(struct node *node)
{
    view_free(node->view);
    catalog_free(node->catalog);
}

void rig_start(struct node *node, struct setup setup)
{
    static const char *const west_allows[] = {"APP0", "APP1", NULL};
    *node = (struct node){.now = {MINUTES(60), INT64_C(1800000000000)}};
    for (int i = 0; i < REGIONS; i++) {
        node->registries[i] = registry_new(&(struct registry_options){
            .node_id = 1,
            .lease_multiplier = 1,
            .retention = MINUTES(20),
            .sweep_interval = MINUTES(60),
            .max_instances = 100000,
            .max_bytes = 1 << 30,
            .log_capacity = setup.log_capacity > 0 ? setup.log_capacity : 8192,
        });
        require(node->registries[i] != NULL);
    }
    node->regions[0] = (struct catalog_region){"east", node->registries[EAST], NULL};
    node->regions[1] = (struct catalog_region){"west", node->registries[WEST], west_allows};
    node->budget = budget_new(setup.budget > 0 ? setup.budget : SIZE_MAX / 2);
    require(node->budget != NULL && rig_open_view(node, setup, 7));
    node->clock.now = rig_now;
    if (!setup.unhooked)
        catalog_subscribe(node->catalog, &node->clock);
}

void rig_stop(struct node *node)
{
    rig_close_view(node);
    assert_int_equal(budget_stats(node->budget).used, 0);
    budget_free(node->budget);
    for (int i = 0; i < REGIONS; i++)
        registry_free(node->registries[i]);
}

void rig_wait(struct node *node, mono_ms time)
{
    node->now.mono += time;
    node->now.wall += time;
    assert_int_equal(view_maintain(node->view, node->now), ERR_OK);
}

void rig_enrol(struct node *node, struct sample sample)
{
    struct key *key = key_new(sample.app, sample.id);
    require(key != NULL);
    const struct pair note = {"note", sample.note != NULL ? sample.note : ""};
    const struct instance_fields fields = {
        .text = {[INSTANCE_ID] = sample.id,
                 [INSTANCE_HOST_NAME] = "host.example.test",
                 [INSTANCE_IP_ADDRESS] = "192.0.2.1",
                 [INSTANCE_VIP] = sample.vip,
                 [INSTANCE_SECURE_VIP] = sample.secure_vip},
        .renewal_interval_s = 30,
        .duration_s = 90,
        .metadata = {&note, 1},
    };
    struct served given = {
        .instance = instance_new(key, &fields),
        .status = sample.down ? STATUS_DOWN : STATUS_UP,
        .override = STATUS_UNKNOWN,
        .dirty = DIRTY_ABSENT,
    };
    require(given.instance != NULL);
    struct write write = {.now = node->now};
    assert_int_equal(registry_register(node->registries[sample.region], &given, &write, NULL), ERR_OK);
    served_release(&given);
    key_unref(key);
}

void rig_cancel(struct node *node, int region, const char *app, const char *id)
{
    registry_cancel(node->registries[region], app, id, &(struct write){.now = node->now});
}

struct label rig_label(const char *prefix, int64_t number)
{
    struct label made;
    snprintf(made.text, sizeof made.text, "%s%" PRId64, prefix, number);
    return made;
}

void rig_enrol_many(struct node *node, int count, int per_app, const char *note)
{
    for (int i = 0; i < count; i++) {
        struct label app = rig_label("APP", i / per_app), id = rig_label("i", i);
        rig_enrol(node, (struct sample){.app = app.text, .id = id.text, .vip = app.text, .note = note});
    }
}

/* ---- Reading replies ---- */

struct view_reply rig_fetch(struct node *node, struct view_query query)
{
    struct view_reply reply;
    if (!view_read_quick(node->view, &query, node->now, &reply))
        require(view_read(node->view, &query, node->now, &reply) == ERR_OK);
    return reply;
}

static struct buf inflate_one_member(const struct buf *packed)
{
    struct buf text = {0};
    z_stream stream = {.next_in = (Bytef *)packed->data, .avail_in = (uInt)packed->len};
    require(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK);
    int result = Z_OK;
    while (result == Z_OK) {
        char block[16384];
        stream.next_out = (Bytef *)block;
        stream.avail_out = sizeof block;
        result = inflate(&stream, Z_NO_FLUSH);
        buf_add(&text, block, sizeof block - stream.avail_out);
    }
    assert_int_equal(result, Z_STREAM_END);
    assert_int_equal(stream.avail_in, 0);
    inflateEnd(&stream);
    return text;
}

struct buf rig_fetch_text(struct node *node, struct view_query query)
{
    struct rope *body = rig_fetch(node, query).body;
    require(body != NULL);
    struct buf bytes = {0};
    for (size_t i = 0; i < body->count; i++)
        buf_add(&bytes, body->parts[i]->data, body->parts[i]->len);
    assert_int_equal(bytes.len, body->len);
    rope_unref(body);
    if (!query.gzip)
        return bytes;
    struct buf text = inflate_one_member(&bytes);
    buf_free(&bytes);
    return text;
}

json_t *rig_fetch_json(struct node *node, struct view_query query)
{
    struct buf text = rig_fetch_text(node, query);
    json_t *document = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
    json_t *inner =
        json_incref(json_object_get(document, query.kind == VIEW_APPLICATION ? "application" : "applications"));
    require(inner != NULL);
    json_decref(document);
    buf_free(&text);
    return inner;
}

const char *rig_text_at(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    require(text != NULL);
    return text;
}

static void collect_application(json_t *instances, json_t *application)
{
    json_t *items = json_object_get(application, "instance");
    require(json_array_size(items) > 0);
    for (size_t i = 0; i < json_array_size(items); i++)
        assert_string_equal(rig_text_at(json_array_get(items, i), "app"), rig_text_at(application, "name"));
    json_array_extend(instances, items);
}

json_t *rig_instances_of(json_t *reply)
{
    json_t *instances = json_array(), *applications = json_object_get(reply, "application"), *application;
    if (applications == NULL)
        collect_application(instances, reply);
    size_t i;
    const char *previous = "";
    json_array_foreach(applications, i, application) {
        assert_true(strcmp(previous, rig_text_at(application, "name")) < 0);
        previous = rig_text_at(application, "name");
        collect_application(instances, application);
    }
    return instances;
}

void rig_expect(struct node *node, struct view_query query, const char *expected)
{
    json_t *reply = rig_fetch_json(node, query), *instances = rig_instances_of(reply), *instance;
    struct buf seen = {0};
    buf_printf(&seen, "%s:", query.kind == VIEW_APPLICATION ? "" : rig_text_at(reply, "apps__hashcode"));
    size_t i;
    json_array_foreach(instances, i, instance) {
        const char *note = rig_text_at(json_object_get(instance, "metadata"), "note");
        buf_printf(&seen, " %s%s/%s%s%s", strcmp(rig_text_at(instance, "actionType"), "DELETED") == 0 ? "-" : "",
                   rig_text_at(instance, "app"), rig_text_at(instance, "instanceId"), *note != '\0' ? "=" : "", note);
    }
    assert_string_equal(buf_text(&seen), expected);
    buf_free(&seen);
    json_decref(instances);
    json_decref(reply);
}

size_t rig_count_instances(struct node *node, struct view_query query)
{
    json_t *reply = rig_fetch_json(node, query), *instances = rig_instances_of(reply);
    size_t count = json_array_size(instances);
    json_decref(instances);
    json_decref(reply);
    return count;
}

/* ---- A client, as Eureka's behave: its copy maps "APP/id" to an instance ---- */

static void client_check_hash(json_t *copy, const char *hash)
{
    size_t counts[STATUS_COUNT] = {0};
    for (void *at = json_object_iter(copy); at != NULL; at = json_object_iter_next(copy, at)) {
        enum status status = STATUS_UNKNOWN;
        require(status_parse(rig_text_at(json_object_iter_value(at), "status"), &status));
        counts[status]++;
    }
    struct buf own = {0};
    for (int status = 0; status < STATUS_COUNT; status++) {
        if (counts[status] > 0)
            buf_printf(&own, "%s_%zu_", status_name(status), counts[status]);
    }
    assert_string_equal(buf_text(&own), hash);
    buf_free(&own);
}

void rig_client_fetch(json_t *copy, struct node *node, struct view_query query)
{
    json_t *reply = rig_fetch_json(node, query), *instances = rig_instances_of(reply), *instance;
    const char *removing_from = "";
    size_t i;
    json_array_foreach(instances, i, instance) {
        char name[80];
        snprintf(name, sizeof name, "%s/%s", rig_text_at(instance, "app"), rig_text_at(instance, "instanceId"));
        if (strcmp(rig_text_at(instance, "actionType"), "DELETED") == 0) {
            assert_true(
                json_integer_value(json_object_get(json_object_get(instance, "leaseInfo"), "evictionTimestamp")));
            removing_from = rig_text_at(instance, "app");
            json_object_del(copy, name);
        } else {
            assert_string_not_equal(removing_from, rig_text_at(instance, "app"));
            json_object_set(copy, name, instance);
        }
    }
    client_check_hash(copy, rig_text_at(reply, "apps__hashcode"));
    json_decref(instances);
    json_decref(reply);
}

void rig_client_expect_listing(json_t *copy, struct node *node, const char *regions)
{
    json_t *fresh = json_object();
    rig_client_fetch(fresh, node, (struct view_query){.kind = VIEW_ALL, .regions = regions});
    assert_true(json_equal(copy, fresh));
    json_decref(fresh);
}

void rig_churn(struct node *node, struct random *random, int regions, int changes)
{
    static const char *const vips[] = {NULL, "a", "b", "a,b"};
    for (int i = 0; i < changes; i++) {
        int region = (int)random_between(random, 0, regions - 1);
        int64_t number = random_between(random, 0, 399), dice = random_between(random, 0, 9);
        struct label app = rig_label("APP", number < 250 ? 1 : number % 23), id = rig_label("i", number);
        struct label note = rig_label("", random_between(random, 0, 1000000));
        if (dice < 6)
            rig_enrol(node, (struct sample){region, app.text, id.text, vips[dice % 4], NULL, note.text, dice == 0});
        else if (dice < 9)
            rig_cancel(node, region, app.text, id.text);
        else
            registry_set_override(node->registries[region], app.text, id.text, STATUS_OUT_OF_SERVICE, DIRTY_ABSENT,
                                  &(struct write){.now = node->now});
    }
}

struct random rig_seeded(void)
{
    const char *given = getenv("SEED");
    struct random random = {given != NULL ? strtoull(given, NULL, 10) : random_from_system()};
    print_message("SEED=%" PRIu64 "\n", random.state);
    return random;
}

static void expect_same_text(struct node *node, struct node *other, struct view_query query)
{
    struct buf ours = rig_fetch_text(node, query), theirs = rig_fetch_text(other, query);
    assert_string_equal(buf_text(&ours), buf_text(&theirs));
    buf_free(&ours);
    buf_free(&theirs);
}

void rig_expect_same_as_new_view(struct node *node, struct setup setup)
{
    struct node twin = *node;
    require(rig_open_view(&twin, setup, 8));
    expect_same_text(node, &twin, LISTING);
    expect_same_text(node, &twin, (struct view_query){.kind = VIEW_VIP, .name = "a"});
    expect_same_text(node, &twin, (struct view_query){.kind = VIEW_VIP, .name = "b"});
    rig_close_view(&twin);
}
