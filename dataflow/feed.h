/// One file on its way into a source: a ring of chunks that spare workers parse ahead of the pump.
#pragma once

#include "inside.h"

enum { BRAID_FEED_CHUNKS = 16 };

typedef struct braid_feed braid_feed;

typedef struct {
    braid_chunk *chunk;
    _Atomic unsigned state;
} braid_feed_slot;

typedef struct {
    braid_task task;
    braid_feed *feed;
} braid_feed_helper;

struct braid_feed {
    braid_feed_spec spec;
    braid_feed_slot slots[BRAID_FEED_CHUNKS];
    size_t depth;
    _Atomic size_t oldest; ///< Chunks from this one up to `newest` have been cut and are not used up.
    size_t newest;
    braid_feed_helper helpers[BRAID_FEED_CHUNKS / 2];
    size_t helper_count;
    braid_cut last_cut;
    braid_error cut_error; ///< Reported once the chunks before it are used up.

    braid_piece piece; ///< Its rows from `next_row` on are the next to be admitted.
    size_t next_row;
    bool has_piece, has_times;
    int64_t *times; ///< Of the piece's rows.
    braid_turn turn;
};

/// NULL if memory ran out.
braid_feed *braid_feed_new(const braid_feed_spec *spec);
void braid_feed_free(braid_feed *feed);

/// Have a piece ready, if one can be had now. If not, `last_cut` says why.
braid_status braid_feed_next_piece(braid_feed *feed, braid_error *error);

/// The times by which the piece's rows are merged. NULL if memory ran out.
const int64_t *braid_feed_times(braid_feed *feed);
