#include "muster/base/threads.h"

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

bool threads_start(struct threads *threads, const char *name, unsigned count, void *(*run)(void *ctx), void *ctx)
{
    char short_name[16];
    text_copy(short_name, sizeof short_name, name);
    threads->ids = calloc(count, sizeof *threads->ids);
    while (threads->ids != NULL && threads->count < count && thread_start(&threads->ids[threads->count], run, ctx))
        pthread_setname_np(threads->ids[threads->count++], short_name);
    return threads->count == count;
}

void threads_join(struct threads *threads)
{
    for (unsigned i = 0; i < threads->count; i++)
        pthread_join(threads->ids[i], NULL);
    free(threads->ids);
    *threads = (struct threads){0};
}
