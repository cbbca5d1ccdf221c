#include "exposition.h"

#include <dirent.h>
#include <sys/resource.h>
#include <time.h>

#include "muster/base/memory.h"

static void open_family(struct exposition *out, const char *name, const char *type, const char *help)
{
    out->family = name;
    buf_printf(&out->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void exposition_open(struct exposition *out, const char *name, const char *help)
{
    open_family(out, name, strcmp(strrchr(name, '_'), "_total") == 0 ? "counter" : "gauge", help);
}

void exposition_open_histogram(struct exposition *out, const char *name, const char *help)
{
    open_family(out, name, "histogram", help);
}

static void add_label(struct buf *text, const char *name, const char *value)
{
    buf_add_text(text, name);
    buf_add_text(text, "=\"");
    for (; *value != '\0'; value++) {
        if (strchr("\\\"\n", *value) != NULL)
            buf_add_char(text, '\\');
        buf_add(text, *value == '\n' ? "n" : value, 1);
    }
    buf_add_char(text, '"');
}

void exposition_add_part(struct exposition *out, const char *suffix, const char *const *labels, double value)
{
    buf_add_text(&out->text, out->family);
    buf_add_text(&out->text, suffix);
    for (size_t i = 0; labels != NULL && labels[i] != NULL; i += 2) {
        buf_add_char(&out->text, i == 0 ? '{' : ',');
        add_label(&out->text, labels[i], labels[i + 1]);
    }
    buf_printf(&out->text, "%s %.15g\n", labels != NULL ? "}" : "", value);
}

void exposition_add(struct exposition *out, const char *const *labels, double value)
{
    exposition_add_part(out, "", labels, value);
}

void exposition_single(struct exposition *out, const char *name, const char *help, double value)
{
    exposition_open(out, name, help);
    exposition_add(out, NULL, value);
}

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
