/// Cutting a source's text into chunks.
#pragma once

#include "chunk.h"
#include "source.h"

typedef struct {
    braid_text_source source;
    braid_buffer pending;   ///< Text that has been read and not yet cut.
    uint64_t dropped_bytes; ///< The text before the rows.
    bool is_dry;            ///< The last read gave nothing, for the reason in the file's `flow`.
    bool is_direct;         ///< The rest of the file is its text, so chunks read their own.
    bool follows_carriage_return;
    bool has_ended; ///< The file's last chunk has been cut.
} braid_text_feed;

void braid_feed_init(braid_text_feed *feed, braid_file file, const char *encoding, braid_memory *memory);
void braid_feed_fini(braid_text_feed *feed);

/// Read until `length` bytes are pending, or there are no more for now.
braid_status braid_feed_fill(braid_text_feed *feed, size_t length, braid_error *error);

/// Pass over pending text that comes before the rows.
void braid_feed_drop(braid_text_feed *feed, size_t length);

/// Say that the rows start here.
void braid_feed_begin(braid_text_feed *feed);

/// Go from where the rows start to a later offset of the text. BRAID_ERR_DATA if the text is shorter.
braid_status braid_feed_skip_to(braid_text_feed *feed, uint64_t offset, braid_error *error);

/// `*is_cut` is false if there is nothing for now. The file has not ended.
braid_status braid_feed_cut(braid_text_feed *feed, braid_chunk *chunk, bool *is_cut, braid_error *error);

/// Start on the file that a rotation has left.
braid_status braid_feed_rotate(braid_text_feed *feed, braid_error *error);

/// Start `twin` at the first row of the regular file that `feed` reads. Release it even if this fails.
braid_status braid_feed_twin(const braid_text_feed *feed, braid_text_feed *twin, braid_error *error);

/// Whether all of the file's text has been read.
static inline bool braid_feed_is_drained(const braid_text_feed *feed)
{
    return feed->is_dry && feed->source.file.flow != BRAID_FLOW_WAITING;
}
