#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static enum err read_all(int fd, const char *path, struct buf *out, struct errmsg *why)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return err_set(why, ERR_IO, "%s is not a regular file", path);
    char block[4096];
    for (ssize_t got; !out->failed && (got = read(fd, block, sizeof block)) != 0;) {
        if (got < 0)
            return err_errno(why, "cannot read %s", path);
        buf_add(out, block, (size_t)got);
        if (out->len > (size_t)FILE_MAX_MIB << 20)
            return err_set(why, ERR_TOO_LARGE, "%s is larger than %d MiB", path, FILE_MAX_MIB);
    }
    return ERR_OK;
}

enum err file_read_whole(const char *path, struct buf *out, struct errmsg *why)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a pipe would wait */
    if (fd < 0) {
        bool missing = errno == ENOENT || errno == ENOTDIR;
        err_write_errno(why, "cannot read %s", path);
        return missing ? ERR_NOT_FOUND : ERR_IO;
    }
    enum err rc = read_all(fd, path, out, why);
    close(fd);
    return rc;
}
