#include "muster/wire/listing.h"

#include <stdio.h>

#include "muster/base/text.h"
#include "muster/wire/json.h"
#include "muster/wire/registration.h"

#define NAME_SIZE 100

struct listing_reading {
    const struct wire_listing_reader *reader;
    struct wire_listing *listing;
    struct errmsg *why;
    struct wire_json applications; /* the list */
    size_t bad_items;
};

/* Copies a member that is a string or an integer. Anything else gives "". Fails only for want of memory. */
static enum err copy_member(const struct listing_reading *reading, struct wire_json object, const char *name, char *out,
                            size_t size)
{
    struct wire_json value;
    json_t *tree = NULL;
    bool ran_out = wire_json_member(object, name, &value) &&
                   wire_json_load(value, reading->reader->limits, &tree, NULL) == ERR_NOMEM;
    if (json_is_integer(tree))
        snprintf(out, size, "%" JSON_INTEGER_FORMAT, json_integer_value(tree));
    else
        text_copy(out, size, json_string_value(tree));
    json_decref(tree);
    return ran_out ? err_nomem(reading->why) : ERR_OK;
}

static enum err count_bad_item(struct listing_reading *reading, struct wire_json item)
{
    if (wire_json_count_bad_item(reading->applications, item, &reading->bad_items, reading->why) != ERR_OK)
        return err_set(reading->why, ERR_INVALID, "not a Eureka listing: %s", reading->why->text);
    return ERR_OK;
}

static enum err skip_instance(struct listing_reading *reading, struct wire_json item, struct errmsg *reason)
{
    char app[NAME_SIZE], id[NAME_SIZE];
    enum err rc;
    if ((rc = copy_member(reading, item, "app", app, sizeof app)) != ERR_OK ||
        (rc = copy_member(reading, item, "instanceId", id, sizeof id)) != ERR_OK ||
        (*id == '\0' && (rc = copy_member(reading, item, "hostName", id, sizeof id)) != ERR_OK))
        return rc;
    err_write(reason, "instance '%s' of '%s': %s", id, app, reason->text);
    if (reading->listing->skipped++ == 0)
        reading->listing->first_skipped = *reason;
    if (reading->reader->skipped != NULL)
        reading->reader->skipped(reading->reader->context, reason->text);
    return count_bad_item(reading, item);
}

static enum err read_item(struct listing_reading *reading, struct wire_json item)
{
    json_t *tree;
    struct served served;
    struct errmsg reason;
    if (cancel_requested(reading->reader->cancel))
        return err_set(reading->why, ERR_CANCELLED, "the reading was cancelled");
    enum err rc = wire_json_load(item, reading->reader->limits, &tree, &reason);
    if (rc == ERR_OK)
        rc = wire_read_instance(tree, &served, &reason);
    json_decref(tree);
    if (rc != ERR_OK)
        return rc == ERR_NOMEM ? err_nomem(reading->why) : skip_instance(reading, item, &reason);
    reading->listing->instances++;
    rc = reading->reader->instance(reading->reader->context, &served, reading->why);
    served_release(&served);
    return rc;
}

static enum err read_application(struct listing_reading *reading, struct wire_json application)
{
    struct wire_json instances;
    if (!wire_json_is_object(application))
        return err_set(reading->why, ERR_INVALID, "not a Eureka listing: 'application' must hold objects");
    if (!wire_json_member(application, "instance", &instances))
        return count_bad_item(reading, application);
    enum err rc = ERR_OK;
    for (struct wire_json item = {0}; rc == ERR_OK && wire_json_next(instances, &item);)
        rc = read_item(reading, item);
    return rc;
}

static enum err read_summary(const struct listing_reading *reading, struct wire_json applications)
{
    struct wire_listing *listing = reading->listing;
    char version[NAME_SIZE];
    enum err rc = copy_member(reading, applications, "versions__delta", version, sizeof version);
    if (rc != ERR_OK)
        return rc;
    if (!text_to_int(version, &listing->version))
        listing->version = -1;
    return copy_member(reading, applications, "apps__hashcode", listing->hash, sizeof listing->hash);
}

enum err wire_read_listing(const char *body, size_t len, const struct wire_listing_reader *reader,
                           struct wire_listing *listing, struct errmsg *why)
{
    struct listing_reading reading = {.reader = reader, .listing = listing, .why = why};
    struct wire_json root, applications, hash;
    struct errmsg cause;
    *listing = (struct wire_listing){.version = -1};
    if (wire_json_open(body, len, reader->limits, &root, &cause) != ERR_OK)
        return err_set(why, ERR_INVALID, "not a Eureka listing in JSON: %s", cause.text);
    if (!wire_json_member(root, "applications", &applications))
        return err_set(why, ERR_INVALID, "not a Eureka listing: there is no 'applications'");
    /* Old servers leave an empty list out. */
    bool has_list = wire_json_member(applications, "application", &reading.applications);
    if (!has_list && !wire_json_member(applications, "apps__hashcode", &hash))
        return err_set(why, ERR_INVALID, "not a Eureka listing: 'applications' has no 'application'");
    enum err rc = ERR_OK;
    for (struct wire_json item = {0}; has_list && rc == ERR_OK && wire_json_next(reading.applications, &item);)
        rc = read_application(&reading, item);
    return rc == ERR_OK ? read_summary(&reading, applications) : rc;
}
