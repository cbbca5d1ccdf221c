/* describe.h: callers as JSON, and the steps that both kinds of survey take. */
#pragma once
#include "muster/callers/survey.h"
#include "table.h"

/* Sixteen hex digits. Reading gives 0 for anything else. */
json_t *id_to_json(uint64_t id);
uint64_t id_from_json(const json_t *value);

/* 0 if the member is absent or no integer. */
static inline json_int_t number_at(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* As the API shows it, with `count` besides, and without a name unless its URL gave one. With the table's lock held. */
json_t *describe_caller(const struct callers *callers, const struct caller *caller);

/* Names the described callers that have none, after the instances that are registered from their addresses. It walks
 * the registry. False means out of memory. */
bool name_callers(struct callers *callers, json_t *described);

/* Takes over `question`, which may be NULL, and sends it to the peers. */
enum err survey_open(struct survey *survey, struct callers *callers, const char *path, json_t *question);

/* NULL if the peer did not answer, or not with an object. */
json_t *survey_parse(const struct peer_query_answer *answer);
