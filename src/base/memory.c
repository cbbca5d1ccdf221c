#include "muster/base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "muster/base/clock.h"

#define OWN_MAPPING_BYTES (2 << 20)
#define SPARE_BYTES_PER_THREAD (4 << 20)

bool memory_measure(struct memory_use *use)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (file == NULL)
        return false;
    char line[128], *rest;
    bool read = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    if (!read)
        return false;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    use->mapped = strtoul(line, &rest, 10) * page;
    use->resident = strtoul(rest, NULL, 10) * page;
    return true;
}

/* Left alone, glibc raises both bounds after each large buffer, until every thread keeps up to 64 MiB at the top of its
 * heap, where malloc_trim does not reach. */
void memory_tune(void)
{
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    mallopt(M_TRIM_THRESHOLD, SPARE_BYTES_PER_THREAD);
}

static int64_t thread_cpu_micros(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

void memory_give_back(void)
{
    static int64_t rested_at;
    if (clock_micros() < rested_at)
        return;
    int64_t before = thread_cpu_micros();
    malloc_trim(0);
    rested_at = clock_micros() + 1000 * (thread_cpu_micros() - before);
}
