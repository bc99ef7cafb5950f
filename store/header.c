// The header that every file starts with.
#include "inside.h"

#include <endian.h>
#include <inttypes.h>

braid_status braid_store_fail_damaged(braid_error *error, const char *path, const braid_store_format *format,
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
        return braid_store_fail_damaged(error, path, format, "it is cut short");
    if (!braid_read_whole(descriptor, out, sizeof *out, 0))
        return braid_fail_system(error, "read", path);
    if (memcmp(out->magic, format->magic, sizeof out->magic) != 0)
        return braid_store_fail_damaged(error, path, format, "it does not start as one");
    if (le32toh(out->version) != format->version)
        return refuse_version(path, format, le32toh(out->version), error);
    if (out->checksum != checksum_of(*out))
        return braid_store_fail_damaged(error, path, format, "its header fails its checksum");
    out->length = le64toh(out->length);
    out->mark = le64toh(out->mark);
    return out->length <= size - sizeof *out ? BRAID_OK
                                             : braid_store_fail_damaged(error, path, format, "it is cut short");
}
