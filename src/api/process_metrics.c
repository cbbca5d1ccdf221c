/* The metrics that every Prometheus client library gives about its process. */
#include "exposition.h"

#include <dirent.h>
#include <sys/resource.h>
#include <time.h>

#include "muster/base/memory.h"

static void add_descriptors(struct exposition *out)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        exposition_single(out, "process_max_fds", "Limit on open file descriptors.", (double)limit.rlim_cur);
    DIR *directory = opendir("/proc/self/fd");
    if (directory == NULL)
        return;
    int count = -1; /* one is the directory's own */
    for (const struct dirent *file; (file = readdir(directory)) != NULL;)
        count += file->d_name[0] != '.';
    closedir(directory);
    exposition_single(out, "process_open_fds", "Open file descriptors.", count);
}

void exposition_add_process(struct exposition *out, double started)
{
    struct timespec cpu;
    struct memory_use memory;
    exposition_single(out, "process_start_time_seconds", "When the process started, since the epoch.", started);
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu) == 0)
        exposition_single(out, "process_cpu_seconds_total", "User and system CPU time.",
                          (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    if (memory_measure(&memory)) {
        exposition_single(out, "process_resident_memory_bytes", "Resident memory.", (double)memory.resident);
        exposition_single(out, "process_virtual_memory_bytes", "Virtual memory.", (double)memory.mapped);
    }
    add_descriptors(out);
}
