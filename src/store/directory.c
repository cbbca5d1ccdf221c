#include "directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "muster/base/log.h"
#include "muster/base/text.h"

/* A disk that damages every new file would otherwise be filled with them. */
#define MAX_SET_ASIDE 10

#define NOTE_NAME "last-commit"

static enum err refuse(struct errmsg *why, const char *what)
{
    bool for_operator = errno == EACCES || errno == EPERM || errno == ENOTDIR || errno == ENOENT || errno == ELOOP ||
                        errno == ENAMETOOLONG;
    err_write_errno(why, "%s", what);
    return for_operator ? ERR_CONFLICT : ERR_IO;
}

static enum err make_with_parents(const char *wanted, struct errmsg *why)
{
    char *path = strdup(wanted);
    if (path == NULL)
        return err_nomem(why);
    enum err rc = ERR_OK;
    for (char *end = path; rc == ERR_OK && *end != '\0';) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            rc = refuse(why, "cannot make it");
        *end = kept;
    }
    free(path);
    return rc;
}

static bool same_file(int a, int b)
{
    struct stat x, y;
    return fstat(a, &x) == 0 && fstat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* The lock is on the directory, not on a file in it, so a full or read-only disk can give it. */
static enum err lock(int fd, struct errmsg *why)
{
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? err_set(why, ERR_CONFLICT, "it is in use by another process; each node needs its own")
                   : err_errno(why, "cannot lock it");
    if (faccessat(fd, DATABASE_NAME, R_OK, AT_EACCESS) != 0 && errno == EACCES)
        return refuse(why, "cannot read " DATABASE_NAME);
    return ERR_OK;
}

enum err directory_take(struct directory *directory, struct errmsg *why)
{
    enum err rc = make_with_parents(directory->path, why);
    if (rc != ERR_OK)
        return rc;
    int fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return refuse(why, "cannot open it");
    if (same_file(fd, directory->fd) || (rc = lock(fd, why)) != ERR_OK) {
        close(fd);
        return rc;
    }
    directory_release(directory);
    directory->fd = fd;
    return ERR_OK;
}

void directory_release(struct directory *directory)
{
    if (directory->fd >= 0)
        close(directory->fd);
    directory->fd = -1;
}

void directory_write_note(const struct directory *directory, struct commit_note note)
{
    int fd = openat(directory->fd, NOTE_NAME, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    dprintf(fd, "%20" PRId64 " %20" PRId64 "\n", note.written_at, note.next_by);
    close(fd);
}

struct commit_note directory_read_note(const struct directory *directory)
{
    struct commit_note note = {0};
    char text[64] = "", *rest;
    int fd = openat(directory->fd, NOTE_NAME, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return note;
    if (read(fd, text, sizeof text - 1) > 0) {
        note.written_at = strtoll(text, &rest, 10);
        note.next_by = strtoll(rest, NULL, 10);
    }
    close(fd);
    return note;
}

static bool has_bytes(const struct directory *directory, const char *name, bool if_unknown)
{
    struct stat file;
    return fstatat(directory->fd, name, &file, 0) == 0 ? file.st_size > 0 : errno != ENOENT && if_unknown;
}

bool directory_has_only_log(const struct directory *directory)
{
    return !has_bytes(directory, DATABASE_NAME, true) && has_bytes(directory, DATABASE_NAME "-wal", false);
}

static int was_set_aside(const struct dirent *file)
{
    return fnmatch("damaged-*.db", file->d_name, 0) == 0;
}

static int count_set_aside(const struct directory *directory)
{
    struct dirent **files = NULL;
    int count = scandirat(directory->fd, ".", &files, was_set_aside, NULL);
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    return count;
}

enum err directory_set_aside(const struct directory *directory, const char *reason, struct errmsg *why)
{
    if (count_set_aside(directory) >= MAX_SET_ASIDE)
        return err_set(why, ERR_IO, "%s; %d damaged-*.db files are there already: move some away", reason,
                       MAX_SET_ASIDE);
    /* The log goes first: SQLite deletes one that it finds without its database. */
    static const char *const suffixes[] = {"-wal", ""};
    wall_ms now = clock_now().wall;
    char from[64], to[64], moved[64] = "";
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        snprintf(from, sizeof from, DATABASE_NAME "%s", suffixes[i]);
        snprintf(to, sizeof to, "damaged-%" PRId64 ".db%s", now, suffixes[i]);
        if (renameat(directory->fd, from, directory->fd, to) == 0)
            text_copy(moved, sizeof moved, to);
        else if (errno != ENOENT)
            return err_errno(why, "%s; cannot set %s aside", reason, from);
    }
    if (*moved != '\0')
        log_warn("set %s/%s aside: %s", directory->path, moved, reason);
    return ERR_OK;
}
