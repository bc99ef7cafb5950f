// System calls that are carried through to their end.
#include "inside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool braid_read_whole(int descriptor, void *out, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        const ssize_t got = pread(descriptor, (char *)out + done, length - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool braid_write_whole(int descriptor, struct iovec *parts, int count, uint64_t offset)
{
    while (count) {
        const ssize_t written = pwritev(descriptor, parts, count, (off_t)offset);
        if (written < 0 && errno != EINTR)
            return false;
        size_t left = (size_t)BRAID_MAX(written, 0);
        offset += left;
        for (; count && left >= parts->iov_len; count--)
            left -= parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
    return true;
}

bool braid_path_print(char out[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(out, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        errno = ENAMETOOLONG;
    return length >= 0 && length < PATH_MAX;
}

bool braid_sync_name(const char *path)
{
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    if (!braid_path_print(folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path))
        return false;
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const bool is_synced = fsync(descriptor) == 0 || errno == EINVAL; // Some file systems cannot sync a folder.
    close(descriptor);
    return is_synced;
}
