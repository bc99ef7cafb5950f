// Files that are replaced whole.
#include "inside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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
        return braid_store_fail_damaged(error, path, format, "it goes on past its end");
    char *bytes = braid_buffer_room(out, header.length);
    if (!bytes)
        return braid_fail_memory(error);
    if (!braid_read_whole(descriptor, bytes, header.length, sizeof header))
        return braid_fail_system(error, "read", path);
    if (braid_checksum(0, bytes, header.length) != header.mark)
        return braid_store_fail_damaged(error, path, format, "it fails its checksum");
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
