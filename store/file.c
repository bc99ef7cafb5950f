// Headers, and the files that are written whole.
#include "inside.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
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

braid_status braid_fail_damaged(braid_error *error, const char *path, const braid_store_format *format,
                                const char *fault)
{
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "the %s \"%s\" is damaged: %s", format->noun, path,
                    fault);
    braid_error_hint(error,
                     "It has been left as it is. Restore its folder from a copy, or move that away to start anew.");
    return BRAID_ERR_DATA;
}

static uint32_t checksum_of(braid_file_header header)
{
    header.checksum = 0;
    return htole32(braid_checksum(0, &header, sizeof header));
}

braid_file_header braid_header_make(const braid_store_format *format, uint64_t length, uint64_t mark)
{
    braid_file_header header = {.version = htole32(format->version), .length = htole64(length), .mark = htole64(mark)};
    memcpy(header.magic, format->magic, sizeof header.magic);
    header.checksum = checksum_of(header);
    return header;
}

static braid_status refuse_version(const char *path, const braid_store_format *format, uint32_t version,
                                   braid_error *error)
{
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0},
                    "the %s \"%s\" has format version %" PRIu32 ", and this Braid reads version %" PRIu32, format->noun,
                    path, version, format->version);
    braid_error_hint(error, "It has been left as it is. Run the version of Braid that wrote it, or a newer one.");
    return BRAID_ERR_STATE;
}

braid_status braid_header_read(int descriptor, uint64_t size, const char *path, const braid_store_format *format,
                               braid_file_header *out, braid_error *error)
{
    if (size < sizeof *out)
        return braid_fail_damaged(error, path, format, "it is cut short");
    if (!braid_read_whole(descriptor, out, sizeof *out, 0))
        return braid_fail_system(error, "read", path);
    if (memcmp(out->magic, format->magic, sizeof out->magic) != 0)
        return braid_fail_damaged(error, path, format, "it does not start as one");
    if (le32toh(out->version) != format->version)
        return refuse_version(path, format, le32toh(out->version), error);
    if (out->checksum != checksum_of(*out))
        return braid_fail_damaged(error, path, format, "its header fails its checksum");
    out->length = le64toh(out->length);
    out->mark = le64toh(out->mark);
    return out->length <= size - sizeof *out ? BRAID_OK : braid_fail_damaged(error, path, format, "it is cut short");
}

braid_status braid_store_write(const char *path, const braid_store_format *format, const char *bytes, size_t length,
                               braid_error *error)
{
    char next[PATH_MAX];
    braid_file_header header = braid_header_make(format, length, braid_checksum(0, bytes, length));
    struct iovec parts[] = {{&header, sizeof header}, {(void *)bytes, length}};
    const int descriptor =
        braid_path_print(next, "%s.new", path) ? open(next, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (descriptor < 0)
        return braid_fail_system(error, "create", next);
    const bool is_written = braid_write_whole(descriptor, parts, 2, 0) && fdatasync(descriptor) == 0 &&
                            rename(next, path) == 0 && braid_sync_name(path);
    const braid_status status = is_written ? BRAID_OK : braid_fail_system(error, "write", path);
    close(descriptor);
    if (!is_written)
        unlink(next);
    return status;
}

static braid_status read_opened(int descriptor, const char *path, const braid_store_format *format, braid_buffer *out,
                                braid_error *error)
{
    struct stat facts;
    braid_file_header header;
    if (fstat(descriptor, &facts) != 0)
        return braid_fail_system(error, "read", path);
    BRAID_TRY(braid_header_read(descriptor, (uint64_t)facts.st_size, path, format, &header, error));
    if (header.length != (uint64_t)facts.st_size - sizeof header)
        return braid_fail_damaged(error, path, format, "it goes on past its end");
    char *bytes = braid_buffer_room(out, header.length);
    if (!bytes)
        return braid_fail_memory(error);
    if (!braid_read_whole(descriptor, bytes, header.length, sizeof header))
        return braid_fail_system(error, "read", path);
    if (braid_checksum(0, bytes, header.length) != header.mark)
        return braid_fail_damaged(error, path, format, "it fails its checksum");
    out->length = header.length;
    return BRAID_OK;
}

braid_status braid_store_read(const char *path, const braid_store_format *format, braid_buffer *out, braid_error *error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT)
        return braid_fail(error, BRAID_ERR_NOT_FOUND, "there is no %s \"%s\"", format->noun, path);
    if (descriptor < 0)
        return braid_fail_system(error, "open", path);
    const braid_status status = read_opened(descriptor, path, format, out, error);
    close(descriptor);
    return status;
}
