#include "authors.h"

#include <stdio.h>

#include "muster/base/text.h"
#include "server.h"

#define MAX_REQUESTS 8192

/* As the node that took it logged it. */
struct known_request {
    const struct key *key;
    struct stamp stamp;
    char user[16], reason[32];
    mono_ms heard_at[MAX_SERVERS]; /* MONO_NEVER if it has not */
};

static struct {
    struct known_request requests[MAX_REQUESTS];
    size_t count;
    unsigned serial;
    char reason[32];
} authors;

void authors_begin(void)
{
    authors.count = authors.serial = 0;
}

struct write authors_write(struct server *server)
{
    struct write write = {.now = server_now(server), .author.origin = ORIGIN_CLIENT, .reason = authors.reason};
    snprintf(write.author.user, sizeof write.author.user, "user-%u", ++authors.serial);
    snprintf(authors.reason, sizeof authors.reason, "reason \"%u\"", authors.serial);
    return write;
}

static struct known_request *find_request(const struct key *key, struct stamp stamp)
{
    for (size_t i = authors.count; i-- > 0;)
        if (authors.requests[i].key == key && stamp_compare(authors.requests[i].stamp, stamp) == 0)
            return &authors.requests[i];
    return NULL;
}

static void add_request(const struct key *key, const struct change *change)
{
    if (authors.count == MAX_REQUESTS || !stamp_exists(change->authorship.stamp) || *change->author.user == '\0')
        return;
    struct known_request *request = &authors.requests[authors.count++];
    *request = (struct known_request){key, .stamp = change->authorship.stamp};
    text_copy(request->user, sizeof request->user, change->author.user);
    text_copy(request->reason, sizeof request->reason, authors.reason);
    for (size_t i = 0; i < MAX_SERVERS; i++)
        request->heard_at[i] = MONO_NEVER;
}

/* A node may hear again of what it has lost in a crash, or has forgotten for its age or for want of room. */
static void check_news(const struct server *server, const struct key *key, const struct authorship *authorship)
{
    struct attribution_list list;
    attributions_unpack(authorship->attributions, &list);
    for (size_t i = 0; i < list.count; i++) {
        struct known_request *request = authorship->news & 1U << i ? find_request(key, list.items[i].stamp) : NULL;
        if (request == NULL)
            continue;
        mono_ms *heard_at = &request->heard_at[server->index];
        if (*heard_at != MONO_NEVER && *heard_at > server->started_at && world.now < RETENTION && !is_limited(server))
            fail("a request is told twice: that of %s on node %d", request->user, server->index);
        *heard_at = world.now;
    }
}

void authors_observe(const struct server *server, const struct change *change)
{
    int number = instance_number(change->key);
    if (number < 0 || number >= MAX_SUBJECTS || change->rule != NULL)
        return;
    const struct key *key = instance_key(number);
    if (change->author.origin == ORIGIN_CLIENT)
        add_request(key, change);
    check_news(server, key, &change->authorship);

    const struct known_request *request = find_request(key, change->authorship.stamp);
    struct attribution told;
    if (request != NULL && (!change_attribution(change, &told) || strcmp(told.user, request->user) != 0 ||
                            strcmp(told.reason, request->reason) != 0))
        fail("a change has lost its author: that of %s on node %d", request->user, server->index);
}
