#include "disk.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char root[PATH_MAX / 2], paths[MAX_SERVERS][PATH_MAX];

/* These take the place of the C library's for SQLite. A simulated crash ends a process, which loses no written page. */
int fsync(int fd)
{
    (void)fd;
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void remove_root(void)
{
    remove_tree(root);
}

void disk_begin(void)
{
    snprintf(root, sizeof root, "%s/muster-simulator-XXXXXX", getenv("TMPDIR") != NULL ? getenv("TMPDIR") : "/tmp");
    must(mkdtemp(root) != NULL && atexit(remove_root) == 0);
    for (int i = 0; i < MAX_SERVERS; i++)
        snprintf(paths[i], sizeof *paths, "%s/%d", root, i);
}

const char *disk_path(const struct server *server)
{
    return paths[server->index];
}

void disk_wipe(const struct server *server)
{
    remove_tree(disk_path(server));
}

void disk_cut(const struct server *server)
{
    char path[PATH_MAX + 16];
    struct stat file;
    snprintf(path, sizeof path, "%s/muster.db%s", disk_path(server), one_in(4) ? "" : "-wal");
    if (stat(path, &file) == 0)
        must(truncate(path, file.st_size * pick(0, 99) / 100) == 0);
}
