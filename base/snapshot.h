/// The bytes of saved state: little-endian words, and values by their type.
#pragma once

#include "buffer.h"
#include "value.h"

void braid_save_word(braid_buffer *out, uint64_t word);
void braid_save_value(braid_buffer *out, braid_type type, braid_value value);

/// Saved bytes being read. Reading past the end sets `damaged` and gives zeros, so a loop checks it once a turn.
typedef struct {
    const char *next, *end;
    bool damaged;
} braid_snapshot;

uint64_t braid_load_word(braid_snapshot *in);

/// A count, and a row's time or BRAID_NO_TIME. One so large that a sum with it could overflow is damage, and gives 0.
int64_t braid_load_count(braid_snapshot *in);
int64_t braid_load_time(braid_snapshot *in);

/// The value's bytes point into the snapshot.
braid_value braid_load_value(braid_snapshot *in, braid_type type);
