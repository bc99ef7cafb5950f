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
    file->origin = file->offset = (uint64_t)BRAID_MAX(position, 0);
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
    file->offset = offset;
    file->recent_length = (size_t)BRAID_MIN(offset, sizeof file->recent);
    return braid_file_read_at(file, file->recent, file->recent_length, offset - file->recent_length, NULL) == BRAID_OK;
}

/// A hash of the first and the last bytes before `length`. 0 if the file is shorter.
static uint64_t hash_ends(const braid_file *file, uint64_t length)
{
    char ends[2 * 4096];
    const size_t size = (size_t)BRAID_MIN(length, sizeof ends / 2);
    if (braid_file_read_at(file, ends, size, 0, NULL) != BRAID_OK ||
        braid_file_read_at(file, ends + size, size, length - size, NULL) != BRAID_OK)
        return 0;
    return braid_hash_bytes(length, ends, 2 * size) | 1;
}

braid_file_mark braid_file_take_mark(const braid_file *file)
{
    struct stat facts = {0};
    (void)fstat(file->descriptor, &facts);
    const uint64_t hash = hash_ends(file, file->offset);
    return (braid_file_mark){facts.st_ino, file->offset, file->follow && was_truncated(file) ? 0 : hash};
}

bool braid_file_bears_mark(const braid_file *file, braid_file_mark mark)
{
    return file->is_regular && mark.hash && mark.length <= file->size && hash_ends(file, mark.length) == mark.hash;
}

static bool adopt(braid_file *file, const char *folder, const char *name, braid_file_mark mark)
{
    char path[PATH_MAX];
    braid_file other = {0};
    const bool is_it = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
                       braid_file_open(&other, path, file->name, true, NULL) == BRAID_OK &&
                       braid_file_bears_mark(&other, mark);
    other.path = file->path;
    braid_file_close(is_it ? file : &other);
    if (is_it)
        *file = other;
    return is_it;
}

bool braid_file_find_renamed(braid_file *file, braid_file_mark mark)
{
    char path[PATH_MAX];
    const char *slash = strrchr(file->path, '/');
    (void)snprintf(path, sizeof path, "%.*s.", slash ? (int)(slash + 1 - file->path) : 0, file->path);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool is_found = false;
    for (const struct dirent *other; !is_found && (other = readdir(folder));)
        is_found = other->d_ino == mark.inode && adopt(file, path, other->d_name, mark);
    closedir(folder);
    return is_found;
}
