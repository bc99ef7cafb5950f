#include "file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

braid_status braid_file_open(braid_file *file, const char *path, const char *name, bool follow, braid_error *error)
{
    const bool is_named = strcmp(path, "-") != 0;
    // Without O_NONBLOCK, opening a named pipe would wait for its writer.
    const int descriptor = is_named ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : STDIN_FILENO;
    *file = (braid_file){
        .path = path, .name = name, .descriptor = descriptor, .owns_descriptor = is_named && descriptor >= 0};
    struct stat facts;
    if (descriptor < 0 || fstat(descriptor, &facts) != 0)
        return braid_fail_system(error, "open", name);
    file->is_regular = S_ISREG(facts.st_mode);
    if (!file->is_regular)
        return BRAID_OK;
    const off_t position = lseek(descriptor, 0, SEEK_CUR);
    if (position < 0)
        return braid_fail_system(error, "read", name);
    file->origin = file->offset = (uint64_t)position;
    file->inode = facts.st_ino;
    file->size = (uint64_t)facts.st_size;
    file->follow = follow;
    return BRAID_OK;
}

void braid_file_close(braid_file *file)
{
    if (file->owns_descriptor)
        close(file->descriptor);
    file->owns_descriptor = false;
}

braid_file braid_file_twin(const braid_file *file)
{
    return (braid_file){.path = file->path,
                        .name = file->name,
                        .descriptor = file->descriptor,
                        .is_regular = true,
                        .in_hole = file->follow,
                        .origin = file->origin,
                        .offset = file->origin,
                        .size = BRAID_MAX(file->size, file->offset)};
}

static ssize_t read_at(const braid_file *file, char *out, size_t length, uint64_t offset)
{
    ssize_t got;
    do
        got = pread(file->descriptor, out, length, (off_t)offset);
    while (got < 0 && errno == EINTR);
    return got;
}

braid_status braid_file_read_at(const braid_file *file, char *out, size_t length, uint64_t offset, braid_error *error)
{
    for (size_t done = 0; done < length;) {
        const ssize_t got = read_at(file, out + done, length - done, offset + done);
        if (got < 0)
            return braid_fail_system(error, "read", file->name);
        if (got == 0)
            return braid_fail(error, BRAID_ERR_IO, "\"%s\" shrank while it was being read", file->name);
        done += (size_t)got;
    }
    return BRAID_OK;
}

// Standard input is shared with other processes, so it is polled rather than made non-blocking.
static braid_status read_pipe(braid_file *file, braid_buffer *out, size_t room, braid_error *error)
{
    file->flow = BRAID_FLOW_WAITING;
    struct pollfd request = {.fd = file->descriptor, .events = POLLIN};
    if (poll(&request, 1, 0) <= 0)
        return BRAID_OK;
    const ssize_t got = read(file->descriptor, out->bytes + out->length, room);
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? BRAID_OK : braid_fail_system(error, "read", file->name);
    if (got == 0)
        file->flow = BRAID_FLOW_ENDED;
    out->length += (size_t)got;
    file->offset += (uint64_t)got;
    return BRAID_OK;
}

static void remember(braid_file *file, const char *bytes, size_t length)
{
    const size_t taken = BRAID_MIN(length, sizeof file->recent);
    const size_t kept = BRAID_MIN(file->recent_length, sizeof file->recent - taken);
    memmove(file->recent, file->recent + file->recent_length - kept, kept);
    memcpy(file->recent + kept, bytes + length - taken, taken);
    file->recent_length = kept + taken;
}

/// The size alone would miss a file that was truncated and has since grown past our place.
static bool was_truncated(const braid_file *file)
{
    char now[sizeof file->recent];
    const size_t length = file->recent_length;
    const ssize_t got = read_at(file, now, length, file->offset - length);
    return got >= 0 && ((size_t)got != length || memcmp(now, file->recent, length) != 0);
}

/// An empty successor does not count, as the writer may still be adding to the old file.
static bool has_successor(const braid_file *file)
{
    struct stat ours, named;
    return file->owns_descriptor && fstat(file->descriptor, &ours) == 0 && stat(file->path, &named) == 0 &&
           (named.st_ino != ours.st_ino || named.st_dev != ours.st_dev) && named.st_size > 0;
}

static braid_status read_regular(braid_file *file, braid_buffer *out, size_t room, braid_error *error)
{
    char *bytes = out->bytes + out->length;
    size_t length, zeros;
    do {
        const ssize_t got = read_at(file, bytes, room, file->offset);
        if (got < 0)
            return braid_fail_system(error, "read", file->name);
        if (file->follow && was_truncated(file)) {
            file->flow = BRAID_FLOW_TRUNCATED;
            return BRAID_OK;
        }
        length = (size_t)got;
        file->offset += length;
        remember(file, bytes, length);
        for (zeros = 0; file->in_hole && zeros < length && !bytes[zeros];)
            zeros++;
    } while (length && zeros == length);
    file->in_hole &= !length;
    if (zeros)
        memmove(bytes, bytes + zeros, length - zeros);
    out->length += length - zeros;
    return BRAID_OK;
}

braid_status braid_file_read(braid_file *file, braid_buffer *out, size_t room, braid_error *error)
{
    if (file->flow == BRAID_FLOW_ENDED)
        return BRAID_OK;
    if (!file->is_regular)
        return read_pipe(file, out, room, error);
    // The successor is looked for before the read, so that nothing written to the old file in between is lost.
    const bool is_replaced = file->follow && has_successor(file);
    const size_t before = out->length;
    file->flow = BRAID_FLOW_WAITING;
    BRAID_TRY(read_regular(file, out, room, error));
    if (out->length == before && file->flow == BRAID_FLOW_WAITING && (is_replaced || !file->follow))
        file->flow = is_replaced ? BRAID_FLOW_REPLACED : BRAID_FLOW_ENDED;
    return BRAID_OK;
}

braid_status braid_file_rotate(braid_file *file, braid_error *error)
{
    if (file->flow == BRAID_FLOW_REPLACED) {
        braid_file_close(file);
        return braid_file_open(file, file->path, file->name, true, error);
    }
    file->origin = file->offset = file->size = file->recent_length = 0;
    file->flow = BRAID_FLOW_WAITING;
    file->in_hole = true;
    return BRAID_OK;
}

// ---- Knowing a file again

bool braid_file_seek(braid_file *file, uint64_t offset)
{
    char recent[sizeof file->recent];
    const size_t length = (size_t)BRAID_MIN(offset, sizeof recent);
    if (braid_file_read_at(file, recent, length, offset - length, NULL) != BRAID_OK)
        return false;
    file->offset = offset;
    file->recent_length = 0;
    remember(file, recent, length);
    return true;
}

/// The hash of a mark is odd, unless it is one of these.
enum { WAS_CUT = 0, WAS_UNREADABLE = 2 };

/// A hash of the first and the last bytes before `length`.
static braid_status hash_ends(const braid_file *file, uint64_t length, uint64_t *out, braid_error *error)
{
    char ends[2 * 4096];
    const size_t size = (size_t)BRAID_MIN(length, sizeof ends / 2);
    BRAID_TRY(braid_file_read_at(file, ends, size, 0, error));
    BRAID_TRY(braid_file_read_at(file, ends + size, size, length - size, error));
    *out = braid_hash_bytes(length, ends, 2 * size) | 1;
    return BRAID_OK;
}

// A file that cannot be read just now must neither keep all else from being saved, nor count as replaced.
braid_file_mark braid_file_take_mark(const braid_file *file)
{
    braid_file_mark mark = {file->inode, file->offset, WAS_UNREADABLE};
    struct stat facts;
    if ((fstat(file->descriptor, &facts) == 0 && (uint64_t)facts.st_size < file->offset) ||
        (file->follow && was_truncated(file)))
        mark.hash = WAS_CUT;
    else
        (void)hash_ends(file, file->offset, &mark.hash, NULL);
    return mark;
}

braid_status braid_file_check_mark(const braid_file *file, braid_file_mark mark, bool *bears, braid_error *error)
{
    uint64_t hash;
    *bears = false;
    if (!file->is_regular || mark.hash == WAS_CUT || mark.length > file->size)
        return BRAID_OK;
    BRAID_TRY(hash_ends(file, mark.length, &hash, error));
    *bears = mark.hash == WAS_UNREADABLE ? file->inode == mark.inode : hash == mark.hash;
    return BRAID_OK;
}

static braid_status adopt(braid_file *file, const char *path, braid_file_mark mark, bool *is_it, braid_error *error)
{
    braid_file other;
    braid_status status = braid_file_open(&other, path, path, true, error);
    if (status == BRAID_OK)
        status = braid_file_check_mark(&other, mark, is_it, error);
    other.path = file->path;
    other.name = file->name;
    braid_file_close(*is_it ? file : &other);
    if (*is_it)
        *file = other;
    return status;
}

// A folder that may not be listed holds nothing that can be found.
braid_status braid_file_find_renamed(braid_file *file, braid_file_mark mark, bool *is_found, braid_error *error)
{
    char path[PATH_MAX + NAME_MAX];
    const char *slash = strrchr(file->path, '/');
    const int length = slash ? (int)BRAID_MIN(slash + 1 - file->path, PATH_MAX - 1) : 0;
    (void)snprintf(path, sizeof path, "%.*s.", length, file->path);
    *is_found = false;
    DIR *folder = opendir(path);
    if (!folder)
        return errno == EACCES ? BRAID_OK : braid_fail_system(error, "list the folder of", file->name);
    braid_status status = BRAID_OK;
    for (const struct dirent *other; status == BRAID_OK && !*is_found && (errno = 0, other = readdir(folder));) {
        (void)snprintf(path + length, sizeof path - (size_t)length, "%s", other->d_name);
        if (other->d_ino == mark.inode)
            status = adopt(file, path, mark, is_found, error);
    }
    if (status == BRAID_OK && !*is_found && errno)
        status = braid_fail_system(error, "list the folder of", file->name);
    closedir(folder);
    return status;
}
