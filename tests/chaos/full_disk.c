/* Preloaded into PostgreSQL: while the file that FULL_DISK names exists, no file can grow. Unlike a small
 * file system that is filled, this needs no root. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool refuses(int fd, off_t offset)
{
    struct stat file;
    const char *flag = getenv("FULL_DISK");
    if (!flag || access(flag, F_OK) != 0 || fstat(fd, &file) != 0 || offset < file.st_size)
        return false;
    errno = ENOSPC;
    return true;
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return refuses(fd, offset) ? -1 : syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t offset)
{
    return refuses(fd, offset) ? -1 : syscall(SYS_pwritev, fd, pieces, count, offset, 0);
}
