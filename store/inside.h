/// What the files of the store share.
#pragma once

#include "store.h"

#include <limits.h>
#include <sys/uio.h>

/// How every file starts. Its numbers are stored little-endian, and no version moves the first two fields.
typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t checksum; ///< Of this header, with zero here.
    uint64_t length;   ///< How many bytes after the header are known to be on disk.
    uint64_t mark;     ///< Of a whole file, the checksum of those bytes. Of a segment, the number of its first record.
} braid_file_header;

braid_file_header braid_header_make(const braid_store_format *format, uint64_t length, uint64_t mark);

/// Read and check the header of a file that has `size` bytes. `*out` has its numbers in the host's order.
braid_status braid_header_read(int descriptor, uint64_t size, const char *path, const braid_store_format *format,
                               braid_file_header *out, braid_error *error);

braid_status braid_store_fail_damaged(braid_error *error, const char *path, const braid_store_format *format,
                                      const char *fault);

/// These give false with errno set.
bool braid_read_whole(int descriptor, void *out, size_t length, uint64_t offset);
bool braid_write_whole(int descriptor, struct iovec *parts, int count, uint64_t offset);
bool braid_path_print(char out[PATH_MAX], const char *format, ...) BRAID_PRINTF(2, 3);

/// Put on disk the entry that names `path` in its folder.
bool braid_sync_name(const char *path);
