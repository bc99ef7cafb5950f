/// Files that outlast a crash: a folder with one owner, whole files that are replaced atomically, and a log.
///
/// Every file starts with a magic number and a version, and all of it is under checksums. A file that fails them is
/// BRAID_ERR_DATA, one of another version BRAID_ERR_STATE. Either is named in the error and left as it is.
#pragma once

#include "base/base.h"

/// CRC-32C. Start from 0, and pass the last result to go on. Threads: any.
uint32_t braid_checksum(uint32_t so_far, const void *bytes, size_t length);

typedef struct {
    char magic[8];
    uint32_t version;
    const char *noun; ///< For messages: "checkpoint".
} braid_store_format;

// ---- Folders

/// Make a folder and those above it, for their owner alone, unless they exist.
braid_status braid_folder_make(const char *path, braid_error *error);

/// Make a folder and become its owner until `*descriptor` is closed or the process ends, however it ends. If it has a
/// live owner, in this process or another, that is BRAID_ERR_STATE.
braid_status braid_folder_lock(const char *path, int *descriptor, braid_error *error);

// ---- Whole files

/// Replace a file in a folder that the caller owns. When this succeeds it is on disk. A failure leaves the old one, or
/// the new one if only its name could not be synced.
braid_status braid_store_write(const char *path, const braid_store_format *format, const char *bytes, size_t length,
                               braid_error *error);

/// Put what was written in `out`, which is empty. BRAID_ERR_NOT_FOUND if there is no such file.
braid_status braid_store_read(const char *path, const braid_store_format *format, braid_buffer *out,
                              braid_error *error);

// ---- Logs

/// Records, numbered from 0 without gaps, in a folder of segment files. A record survives the process once it has been
/// appended, and the machine once it has been synced. Threads: any, unless a call says otherwise.
typedef struct braid_log braid_log;

/// Open the log in `folder`, which is made with the first record, and check all of it. A last record that a crash has
/// torn before it was synced is passed over. A segment is closed once it has `segment_bytes`.
braid_status braid_log_open(braid_memory *memory, const char *folder, const braid_store_format *format,
                            size_t segment_bytes, braid_log **out, braid_error *error);
void braid_log_close(braid_log *log); ///< It does not sync. Accepts NULL.

/// Add a record, whole or not at all. It never waits for the disk.
braid_status braid_log_append(braid_log *log, const char *bytes, size_t length, braid_error *error);

/// Wait until the records so far are on disk. Callers that wait together share one write.
braid_status braid_log_sync(braid_log *log, braid_error *error);

typedef struct {
    uint64_t first, end; ///< The oldest record that it has, and the number that the next will get.
    uint64_t bytes;
} braid_log_extent;

braid_log_extent braid_log_measure(braid_log *log);

/// Have the next record start a segment, so that all before it can be trimmed, and give its number.
uint64_t braid_log_cut(braid_log *log);

/// Delete the segments that hold only records before `number`. A log that ends earlier goes on from `number`.
void braid_log_trim(braid_log *log, uint64_t number);

/// A place in a log. `(braid_log_cursor){.next = number, .record.memory = account}` stands before that record.
typedef struct {
    uint64_t next;
    braid_buffer record;      ///< The one that was read last. The caller releases it.
    uint64_t segment, offset; ///< The log's own.
} braid_log_cursor;

/// Read the cursor's next record and move past it. BRAID_ERR_NOT_FOUND at the end, or if it has been trimmed.
braid_status braid_log_read(braid_log *log, braid_log_cursor *cursor, braid_error *error);
