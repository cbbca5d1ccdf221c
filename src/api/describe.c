#include "describe.h"

#include "muster/api/api.h"
#include "muster/base/text.h"
#include "muster/catalog/endpoint.h"
#include "muster/store/history.h"
#include "muster/wire/peer_message.h"

static void add_name(struct buf *out, const char *name)
{
    if (out->len > 0 && out->data[out->len - 1] != '{')
        buf_add_char(out, ',');
    buf_add_json_string(out, name);
    buf_add_char(out, ':');
}

static void add_raw(struct buf *out, const char *name, const char *json)
{
    add_name(out, name);
    buf_add_text(out, json);
}

static void add_text(struct buf *out, const char *name, const char *text)
{
    add_name(out, name);
    buf_add_json_string(out, text);
}

static void add_optional(struct buf *out, const char *name, const char *text)
{
    if (text_is_empty(text))
        add_raw(out, name, "null");
    else
        add_text(out, name, text);
}

static void add_number(struct buf *out, const char *name, int64_t number)
{
    add_name(out, name);
    buf_add_int(out, number);
}

static void add_port(struct buf *out, const char *name, struct port port)
{
    if (port.enabled)
        add_number(out, name, port.number);
    else
        add_raw(out, name, "null");
}

static void add_metadata(struct buf *out, const char *name, struct pairs metadata)
{
    add_raw(out, name, "{");
    for (size_t i = 0; i < metadata.count; i++)
        add_text(out, metadata.items[i].name, metadata.items[i].value);
    buf_add_char(out, '}');
}

static void add_lease(struct buf *out, struct lease lease)
{
    add_raw(out, "lease", "{");
    add_number(out, "ageMs", lease.age);
    add_number(out, "durationMs", lease.duration);
    add_raw(out, "late", lease.late ? "true" : "false");
    add_raw(out, "restored", lease.restored ? "true" : "false");
    buf_add_char(out, '}');
}

static void open_instance(struct buf *out, const struct served *served, struct lease lease)
{
    const struct instance *instance = served->instance;
    buf_add_char(out, '{');
    add_text(out, "app", instance->key->app);
    add_text(out, "id", instance->key->id);
    add_text(out, "host", instance->host);
    add_text(out, "ip", instance_ip(instance));
    add_port(out, "port", instance->common->port);
    add_port(out, "securePort", instance->common->secure_port);
    add_text(out, "status", status_name(served->status));
    add_number(out, "statusSince", served->status_since);
    add_text(out, "statusRule", status_reason_name(served->reason));
    add_text(out, "reportedStatus", status_name(served->reported));
    add_optional(out, "override", served->override != STATUS_UNKNOWN ? status_name(served->override) : NULL);
    add_optional(out, "zone", instance_zone(instance));
    add_metadata(out, "metadata", instance->common->metadata);
    if (instance->own != NULL)
        add_metadata(out, "ownMetadata", instance->own->common->metadata);
    add_lease(out, lease);
}

void describe_instance(struct buf *out, const struct served *served, struct lease lease)
{
    open_instance(out, served, lease);
    buf_add_char(out, '}');
}

static void add_check(struct buf *out, const struct check_status *check)
{
    char node[PEER_ID_SIZE] = "";
    if (check->node != 0)
        peer_format_id(node, check->node);
    add_text(out, "name", check->name);
    add_text(out, "state", check_state_name(check->state));
    add_number(out, "since", check->since);
    add_optional(out, "node", node);
    add_optional(out, "error", check->error);
    buf_add_char(out, '}');
}

void describe_checked(struct buf *out, const struct served *served, const struct check_status *check)
{
    buf_add_char(out, '{');
    add_text(out, "app", served->instance->key->app);
    add_text(out, "id", served->instance->key->id);
    add_text(out, "status", status_name(served->status));
    add_check(out, check);
}

/* The attributions were read a moment after `served`, and may be of a later status. */
static void add_setter(struct buf *out, const struct served *served, const struct attributions *attributions)
{
    struct attribution_list list;
    attributions_unpack(attributions, &list);
    const struct attribution *setter = list.status == served->status ? attribution_find(&list, list.setter) : NULL;
    bool known = setter != NULL && !text_is_empty(setter->node); /* a group of the first release has no author */
    add_raw(out, "statusBy", known ? "{" : "null");
    if (!known)
        return;
    add_optional(out, "author", setter->user);
    add_optional(out, "authorAddress", setter->address);
    add_optional(out, "node", setter->node);
    add_optional(out, "reason", setter->reason);
    add_raw(out, "rule", setter->kind == REQUEST_RULE ? "true" : "false");
    buf_add_char(out, '}');
}

static void add_list(struct buf *out, const char *name, const struct buf *items)
{
    add_raw(out, name, "[");
    buf_add_text(out, buf_text(items));
    buf_add_char(out, ']');
    out->failed |= items->failed;
}

void describe_instance_in_full(struct buf *out, const struct served *served, struct lease lease,
                               const struct check_status *check, const struct attributions *attributions,
                               const struct matching_rules *rules)
{
    struct instance_unpacked unpacked;
    const char *const *text = instance_unpack(served->instance, &unpacked)->text;
    open_instance(out, served, lease);
    add_raw(out, "links", "{");
    add_optional(out, "home", text[INSTANCE_HOME_PAGE_URL]);
    add_optional(out, "status", text[INSTANCE_STATUS_PAGE_URL]);
    add_optional(out, "health", text[INSTANCE_HEALTH_CHECK_URL]);
    add_optional(out, "secureHealth", text[INSTANCE_SECURE_HEALTH_CHECK_URL]);
    buf_add_char(out, '}');
    add_optional(out, "vip", text[INSTANCE_VIP]);
    add_optional(out, "secureVip", text[INSTANCE_SECURE_VIP]);
    add_number(out, "registered", served->registered_at);
    add_number(out, "lastHeartbeat", served->renewed_at);
    add_list(out, "rules", &rules->all);
    add_list(out, "drainingRules", &rules->draining);
    add_setter(out, served, attributions);
    add_raw(out, "check", check->state != CHECK_NONE ? "{" : "null");
    if (check->state != CHECK_NONE)
        add_check(out, check);
    buf_add_char(out, '}');
}

void describe_counts(struct buf *out, const struct status_counts *counts)
{
    size_t total = 0;
    add_raw(out, "statuses", "{");
    for (enum status status = 0; status < STATUS_COUNT; status++) {
        if (counts->by_status[status] > 0)
            add_number(out, status_name(status), (int64_t)counts->by_status[status]);
        total += counts->by_status[status];
    }
    buf_add_char(out, '}');
    add_number(out, "instances", (int64_t)total);
}

void api_render_event(struct buf *out, const struct change *change, struct lease lease)
{
    buf_add_char(out, '{');
    add_text(out, "type", history_type_name(change->type));
    add_number(out, "time", change->time);
    add_text(out, "app", change->key->app);
    add_text(out, "id", change->key->id);
    struct attribution request = {0};
    change_attribution(change, &request);
    add_text(out, "cause", history_cause_name(change->cause));
    add_optional(out, "reason", request.reason);
    add_name(out, "instance");
    describe_instance(out, &change->served, lease);
    buf_add_char(out, '}');
}
