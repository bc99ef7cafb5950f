/// The bytes of a file or a pipe as they are stored, read without waiting.
#pragma once

#include "base/base.h"

/// Why a read gave nothing.
typedef enum {
    BRAID_FLOW_WAITING,
    BRAID_FLOW_ENDED,
    BRAID_FLOW_REPLACED,  ///< A followed file is exhausted, and another has its name.
    BRAID_FLOW_TRUNCATED, ///< A followed file no longer holds what was read from it.
} braid_file_flow;

typedef struct {
    const char *path, *name; ///< The second is for messages.
    int descriptor;
    bool owns_descriptor, is_regular, follow;
    bool in_hole; ///< A writer that kept its place through a truncation leaves zeros before its next line.
    braid_file_flow flow;
    uint64_t inode, origin, offset, size;
    char recent[64]; ///< The bytes before `offset`, by which a followed file is known to be the same.
    size_t recent_length;
} braid_file;

braid_status braid_file_open(braid_file *file, const char *path, const char *name, bool follow, braid_error *error);
void braid_file_close(braid_file *file);

/// A second position in a regular file, at its start, that ends where the file now does.
braid_file braid_file_twin(const braid_file *file);

/// Append up to `room` bytes, for which `out` has room. If there are none, `file->flow` says why.
braid_status braid_file_read(braid_file *file, braid_buffer *out, size_t room, braid_error *error);

/// Read exactly this stretch of a regular file. Threads: any.
braid_status braid_file_read_at(const braid_file *file, char *out, size_t length, uint64_t offset, braid_error *error);

/// Go to the start of whatever a rotation has left under the file's name.
braid_status braid_file_rotate(braid_file *file, braid_error *error);

/// Go on from another offset of a regular file. False, with nothing done, if it cannot be read there.
bool braid_file_seek(braid_file *file, uint64_t offset);

/// What a regular file is known by after a restart.
typedef struct {
    uint64_t inode;
    uint64_t length, hash; ///< Of what had been read.
} braid_file_mark;

braid_file_mark braid_file_take_mark(const braid_file *file);

/// Whether a file that has just been opened still holds what had been read.
braid_status braid_file_check_mark(const braid_file *file, braid_file_mark mark, bool *bears, braid_error *error);

/// Look for the marked file under another name in the same folder, and follow that until it has been read.
braid_status braid_file_find_renamed(braid_file *file, braid_file_mark mark, bool *is_found, braid_error *error);
