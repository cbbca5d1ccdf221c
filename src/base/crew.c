#include "muster/base/crew.h"

#include <signal.h>
#include <stdlib.h>

#include "muster/base/text.h"

/* Room for a TLS handshake or a name look-up. */
#define STACK_SIZE ((size_t)512 * 1024)

static bool thread_start(pthread_t *thread, void *(*run)(void *ctx), void *ctx)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(thread, &attributes, run, ctx) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool crew_start(struct crew *crew, const char *name, unsigned count, void *(*run)(void *ctx), void *ctx)
{
    char short_name[16];
    text_copy(short_name, sizeof short_name, name);
    crew->threads = calloc(count, sizeof *crew->threads);
    while (crew->threads != NULL && crew->count < count && thread_start(&crew->threads[crew->count], run, ctx))
        pthread_setname_np(crew->threads[crew->count++], short_name);
    return crew->count == count;
}

void crew_join(struct crew *crew)
{
    for (unsigned i = 0; i < crew->count; i++)
        pthread_join(crew->threads[i], NULL);
    free(crew->threads);
    *crew = (struct crew){0};
}
