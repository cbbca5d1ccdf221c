/* For LD_PRELOAD: sums how long the program holds each mutex, by the place that took it. The sums are kept in the file
 * that LOCK_TIMES names, where locks.py reads them while the program runs. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 65536
#define MAX_HELD 16
#define PROGRAM_BYTES (16 << 20)
/* A longer hold is taken to include a wait for a condition or for the processor, and is only counted. */
#define LONG_NANOS 100000

static struct slot {
    _Atomic uint64_t key, mutex, site, holds, nanos, long_holds;
} *slots;

static _Thread_local struct hold {
    pthread_mutex_t *mutex;
    uintptr_t site;
    uint64_t since;
} held[MAX_HELD];
static _Thread_local size_t held_count;

typedef int mutex_fn(pthread_mutex_t *mutex);
static mutex_fn *real_lock, *real_trylock, *real_unlock;
static uintptr_t program;

/* Other libraries take locks before this one's constructor would run. There is one thread then. */
static void start(void)
{
    if (slots != NULL)
        return;
    real_lock = (mutex_fn *)dlsym(RTLD_NEXT, "pthread_mutex_lock");
    real_trylock = (mutex_fn *)dlsym(RTLD_NEXT, "pthread_mutex_trylock");
    real_unlock = (mutex_fn *)dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    program = getauxval(AT_PHDR) & -getauxval(AT_PAGESZ);
    const char *path = getenv("LOCK_TIMES");
    int fd = path != NULL ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || ftruncate(fd, SLOTS * sizeof *slots) != 0 ||
        (slots = mmap(NULL, SLOTS * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        err(EXIT_FAILURE, "LOCK_TIMES");
}

static uint64_t nanos_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static int note_taken(int result, pthread_mutex_t *mutex, const void *caller)
{
    uintptr_t site = (uintptr_t)caller - program;
    if (result == 0 && site < PROGRAM_BYTES && held_count < MAX_HELD)
        held[held_count++] = (struct hold){mutex, site, nanos_now()};
    return result;
}

static void add_hold(struct hold hold, uint64_t nanos)
{
    uint64_t key = (uintptr_t)hold.mutex * 1000003 + hold.site, found = 0;
    size_t at = key % (SLOTS - 1);
    for (; !atomic_compare_exchange_strong(&slots[at].key, &found, key) && found != key; found = 0)
        at = (at + 1) % SLOTS;
    slots[at].mutex = (uintptr_t)hold.mutex;
    slots[at].site = hold.site;
    slots[at].holds += nanos < LONG_NANOS;
    slots[at].nanos += nanos < LONG_NANOS ? nanos : 0;
    slots[at].long_holds += nanos >= LONG_NANOS;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    start();
    return note_taken(real_lock(mutex), mutex, __builtin_return_address(0));
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    start();
    return note_taken(real_trylock(mutex), mutex, __builtin_return_address(0));
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    size_t at = 0;
    while (at < held_count && held[at].mutex != mutex)
        at++;
    if (at == held_count)
        return real_unlock(mutex);
    struct hold hold = held[at];
    uint64_t nanos = nanos_now() - hold.since;
    held[at] = held[--held_count];
    int result = real_unlock(mutex);
    add_hold(hold, nanos);
    return result;
}
