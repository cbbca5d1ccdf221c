/* Preloaded into a node, it breaks the calls through which SQLite reaches the disk. FAULTY_DISK names a symbolic link,
 * whose target is the present fault. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fault_is(const char *fault)
{
    char target[32] = "";
    const char *link = getenv("FAULTY_DISK");
    return link != NULL && readlink(link, target, sizeof target - 1) > 0 && strcmp(target, fault) == 0;
}

static bool fails(const char *fault, int error)
{
    int before = errno;
    while (fault_is("hang"))
        usleep(10000);
    bool failing = fault_is(fault);
    errno = failing ? error : before;
    return failing;
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    return fails("read-error", EIO) ? -1 : syscall(SYS_pread64, fd, buf, nbytes, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return fails("write-error", EIO) || fails("read-only", EROFS) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

int fsync(int fd)
{
    return fails("sync-error", EIO) ? -1 : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return fails("sync-error", EIO) ? -1 : (int)syscall(SYS_fdatasync, fildes);
}
