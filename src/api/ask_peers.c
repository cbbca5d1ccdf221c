/* A request that puts one question to every peer, and is parked until they have answered. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/cluster/peer_query.h"

struct asking {
    struct peer_query *query;
    http_handler *conclude;
};

static void asking_free(void *state)
{
    peer_query_close(((struct asking *)state)->query);
    free(state);
}

static void await_answers(struct http_request *request, enum http_wake why, void *ctx)
{
    (void)why, (void)ctx;
    const struct asking *asking = http_state(request);
    struct http_wait wait;
    if (peer_query_is_done(asking->query, &wait.watermark, &wait.after, &wait.deadline))
        http_defer(request, HTTP_POOL_READ, asking->conclude);
    else
        http_park(request, wait, await_answers);
}

void api_ask_peers(struct http_request *request, struct api *api, const char *path, const char *body,
                   http_handler *conclude)
{
    struct asking *asking = malloc(sizeof *asking);
    if (asking != NULL) {
        *asking = (struct asking){peer_query_open(api->options.cluster, path, body), conclude};
        http_set_state(request, asking, asking_free);
    }
    if (asking == NULL || asking->query == NULL)
        http_reply_out_of_memory(request);
    else
        await_answers(request, HTTP_WAKE_RAISED, api);
}

json_t *api_peer_answers(struct http_request *request, json_t **unreachable)
{
    size_t count;
    const struct peer_query_answer *answers = peer_query_answers(((struct asking *)http_state(request))->query, &count);
    json_t *list = json_array();
    *unreachable = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *answer = json_loadb(buf_text(&answers[i].reply), answers[i].reply.len, 0, NULL);
        if (answer != NULL)
            json_list_add(&list, answer);
        else
            json_list_add(unreachable, json_string(answers[i].url));
    }
    return list;
}
