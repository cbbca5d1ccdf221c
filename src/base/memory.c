#include "muster/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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
