#include "request.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "authors.h"
#include "health.h"
#include "history.h"
#include "java.h"
#include "muster/registry/rules.h"
#include "oracle.h"
#include "reader.h"
#include "server.h"

int32_t lease_duration_s(int number)
{
    return number >= MAX_SUBJECTS ? 3600 : (int32_t)(world.plan.renewal_interval / 1000) * (2 + number % 2);
}

int64_t document_serial(const struct instance *instance)
{
    return strtoll(pairs_find(instance->common->metadata, "serial"), NULL, 10);
}

static struct instance *make_document(int number, int64_t serial)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, serial);
    struct key *key = instance_key(number);
    struct instance_fields fields = {
        .text = {[INSTANCE_ID] = key->id,
                 [INSTANCE_HOST_NAME] = "host",
                 [INSTANCE_IP_ADDRESS] = "192.0.2.1",
                 [INSTANCE_ASG_NAME] = number % 3 == 1 ? GROUP_NAME : NULL},
        .port = {FIRST_SERVICE_PORT + number, number < MAX_SUBJECTS},
        .renewal_interval_s = number >= MAX_SUBJECTS ? 1000 : (int32_t)(world.plan.renewal_interval / 1000),
        .duration_s = lease_duration_s(number),
        .metadata = {&(struct pair){"serial", text}, 1},
    };
    struct instance *instance = instance_new(key, &fields);
    must(instance != NULL);
    return instance;
}

static enum err ask_muster(struct server *server, const struct request *request, const struct served *given)
{
    struct registry *registry = server->node.registry;
    const char *app = instance_key(request->number)->app, *id = instance_key(request->number)->id;
    struct write write = authors_write(server);
    struct pairs note = {&(struct pair){"note", status_name(request->status)}, 1};
    switch (request->verb) {
    case VERB_REGISTER:
        return registry_register(registry, given, &write, NULL);
    case VERB_RENEW:
        return registry_renew(registry, app, id, request->dirty, ORIGIN_CLIENT, write.now);
    case VERB_CANCEL:
        return registry_cancel(registry, app, id, &write);
    case VERB_DRAIN:
        return registry_set_override(registry, app, id, request->status, DIRTY_ABSENT, &write);
    case VERB_RESTORE:
        return registry_remove_override(registry, app, id, request->status, &write);
    case VERB_EDIT:
        return registry_edit_metadata(registry, app, id, note, 1 << 20, &write, NULL);
    default:
        return registry_set_group(registry, GROUP_NAME, request->status != STATUS_UP, &write, NULL);
    }
}

static enum err serve_at_muster(struct server *server, const struct request *request, const struct served *given)
{
    struct served before = served_at(server, request->number, NULL);
    enum err rc = ask_muster(server, request, given);
    if (request->verb != VERB_RENEW)
        server_commit(server);
    if (request->number < MAX_SUBJECTS && rc != ERR_FULL) {
        history_add_answer(server, request, rc, &before, given);
        oracle_check_answer(server, request, rc, &before);
    }
    served_release(&before);
    return rc;
}

static enum err serve(struct server *server, const struct request *request)
{
    static const char *const verbs[] = {"register", "renew", "cancel", "drain", "restore", "edit", "switch group"};
    struct served given = {.status = request->status, .override = STATUS_UNKNOWN, .dirty = request->dirty};
    if (request->verb == VERB_REGISTER)
        given.instance = make_document(request->number, ++world.serial);
    trace("node %d is asked to %s %d (%s, dirty %" PRId64 ", serial %" PRId64 ")", server->index, verbs[request->verb],
          request->number, status_name(request->status), request->dirty, world.serial);
    totals.writes += request->verb != VERB_RENEW;
    enum err rc = is_java(server) ? java_ask(request, &given) : serve_at_muster(server, request, &given);
    must(rc == ERR_OK || rc == ERR_NOT_FOUND || (rc == ERR_FULL && is_limited(server)));
    served_release(&given);
    return rc;
}

struct waiting {
    struct event event;
    struct request request;
};

static void serve_late(struct event *event)
{
    struct waiting *waiting = OWNER_OF(event, struct waiting, event);
    if (!world.over && event->on->running)
        serve(event->on, &waiting->request);
    free(waiting);
}

bool request_send(struct server *server, const struct request *request, enum err *rc)
{
    if (!server->running)
        return false;
    if (!is_paused(server)) {
        return (*rc = serve(server, request)) != ERR_FULL;
    }
    struct waiting *waiting = malloc(sizeof *waiting);
    must(waiting != NULL);
    *waiting = (struct waiting){{.run = serve_late, .on = server, .allocated = true}, *request};
    event_schedule(&waiting->event, world.now);
    return false;
}
