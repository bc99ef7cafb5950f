#include "feed.h"

enum { WINDOW_BYTES = 1024, LEAST_READ_BYTES = 16, STEP_BYTES = 64 << 10 };

void braid_feed_init(braid_text_feed *feed, braid_file file, const char *encoding, braid_memory *memory)
{
    *feed = (braid_text_feed){.pending.memory = memory};
    braid_text_source_init(&feed->source, file, encoding, memory);
}

void braid_feed_fini(braid_text_feed *feed)
{
    braid_text_source_fini(&feed->source);
    braid_buffer_fini(&feed->pending);
}

braid_status braid_feed_fill(braid_text_feed *feed, size_t length, braid_error *error)
{
    braid_buffer *pending = &feed->pending;
    if (braid_feed_is_drained(feed))
        return BRAID_OK;
    if (!braid_text_reserve(pending, length + LEAST_READ_BYTES))
        return braid_fail_memory(error);
    for (feed->is_dry = false; !feed->is_dry && pending->length < length;) {
        const size_t before = pending->length;
        BRAID_TRY(braid_text_source_read(&feed->source, pending, BRAID_MAX(length - before, LEAST_READ_BYTES), error));
        feed->is_dry = pending->length == before;
    }
    return BRAID_OK;
}

static void take_pending(braid_text_feed *feed, size_t length)
{
    if (length)
        feed->follows_carriage_return = feed->pending.bytes[length - 1] == '\r';
    braid_buffer_drop(&feed->pending, length);
}

void braid_feed_drop(braid_text_feed *feed, size_t length)
{
    take_pending(feed, length);
    feed->dropped_bytes += length;
}

void braid_feed_begin(braid_text_feed *feed)
{
    braid_text_source *source = &feed->source;
    braid_file *file = &source->file;
    // Files under /proc are regular, but their size says nothing.
    feed->is_direct = file->is_regular && !file->follow && !source->is_gzip && !source->converts && !feed->is_dry &&
                      file->offset <= file->size;
    if (!feed->is_direct)
        return;
    file->offset = file->origin + source->mark_bytes + feed->dropped_bytes;
    braid_buffer_fini(&feed->pending);
    braid_buffer_fini(&source->packed);
    braid_buffer_fini(&source->encoded);
}

/// Whether the next text is simply the file's next bytes.
static bool is_plain(const braid_text_source *source)
{
    return !source->is_gzip && !source->converts && !source->packed.length && !source->encoded.length;
}

braid_status braid_feed_skip_to(braid_text_feed *feed, uint64_t offset, braid_error *error)
{
    braid_file *file = &feed->source.file;
    for (uint64_t left = offset - feed->dropped_bytes; left;) {
        if (!feed->pending.length && is_plain(&feed->source) && braid_file_seek(file, file->offset + left))
            break;
        if (!feed->pending.length)
            BRAID_TRY(braid_feed_fill(feed, STEP_BYTES, error));
        if (!feed->pending.length)
            return braid_fail(error, BRAID_ERR_DATA, "\"%s\" ends before the place where reading stopped", file->name);
        const size_t passed = (size_t)BRAID_MIN(feed->pending.length, left);
        take_pending(feed, passed);
        left -= passed;
    }
    return BRAID_OK;
}

/// Shorten `*length` to a likely boundary, by reading only the end of the stretch if that shows one.
static braid_status find_boundary(braid_text_feed *feed, braid_chunk *chunk, size_t *length, braid_error *error)
{
    const braid_file *file = &feed->source.file;
    char *text = chunk->text.bytes;
    for (size_t window = BRAID_MIN(*length, WINDOW_BYTES);; window = BRAID_MIN(*length, 16 * window)) {
        const size_t before = *length - window;
        BRAID_TRY(braid_file_read_at(file, text, window, file->offset + before, error));
        const size_t boundary = chunk->layout->format->guess_boundary(chunk->layout, text, window);
        if (boundary || !before) {
            *length = before + (boundary ? boundary : window);
            feed->follows_carriage_return = text[*length - before - 1] == '\r';
            return BRAID_OK;
        }
    }
}

static braid_status cut_direct(braid_text_feed *feed, braid_chunk *chunk, braid_error *error)
{
    braid_file *file = &feed->source.file;
    size_t length = (size_t)BRAID_MIN(file->size - file->offset, chunk->usual_bytes);
    feed->has_ended = file->offset + length == file->size;
    if (!braid_text_reserve(&chunk->text, length))
        return braid_fail_memory(error);
    if (!feed->has_ended)
        BRAID_TRY(find_boundary(feed, chunk, &length, error));
    chunk->file = file;
    chunk->offset = file->offset;
    chunk->text.length = length;
    file->offset += length;
    return BRAID_OK;
}

/// The start of a line is kept back if it may soon be joined by the rest, so that the next chunk starts at a boundary.
static size_t length_to_cut(const braid_text_feed *feed, const braid_chunk *chunk, bool has_grown)
{
    const char *text = feed->pending.bytes;
    const size_t length = BRAID_MIN(feed->pending.length, chunk->usual_bytes);
    if (feed->has_ended)
        return length;
    const bool is_full = length == chunk->usual_bytes;
    const size_t boundary =
        is_full ? chunk->layout->format->guess_boundary(chunk->layout, text, length) : braid_whole_lines(text, length);
    return boundary || !(is_full || has_grown) ? boundary : length;
}

static braid_status cut_pending(braid_text_feed *feed, braid_chunk *chunk, braid_error *error)
{
    const size_t before = feed->pending.length;
    BRAID_TRY(braid_feed_fill(feed, chunk->usual_bytes, error));
    feed->has_ended = braid_feed_is_drained(feed) && feed->pending.length <= chunk->usual_bytes;
    const size_t length = length_to_cut(feed, chunk, feed->pending.length > before);
    if (!length)
        return BRAID_OK;
    if (!braid_text_reserve(&chunk->text, length))
        return braid_fail_memory(error);
    memcpy(chunk->text.bytes, feed->pending.bytes, length);
    chunk->text.length = length;
    take_pending(feed, length);
    return BRAID_OK;
}

braid_status braid_feed_cut(braid_text_feed *feed, braid_chunk *chunk, bool *is_cut, braid_error *error)
{
    braid_chunk_restart(chunk, chunk->layout->usual_state);
    chunk->file = NULL;
    chunk->text.length = 0;
    chunk->is_joined = false;
    chunk->follows_carriage_return = feed->follows_carriage_return;
    BRAID_TRY(feed->is_direct ? cut_direct(feed, chunk, error) : cut_pending(feed, chunk, error));
    chunk->is_severed = feed->has_ended && feed->source.file.flow == BRAID_FLOW_TRUNCATED;
    chunk->is_final = feed->has_ended && !chunk->is_severed;
    *is_cut = chunk->text.length || feed->has_ended;
    return BRAID_OK;
}

braid_status braid_feed_rotate(braid_text_feed *feed, braid_error *error)
{
    feed->dropped_bytes = 0;
    feed->is_dry = feed->has_ended = feed->follows_carriage_return = false;
    return braid_text_source_rotate(&feed->source, error);
}

braid_status braid_feed_twin(const braid_text_feed *feed, braid_text_feed *twin, braid_error *error)
{
    braid_feed_init(twin, braid_file_twin(&feed->source.file), feed->source.encoding, feed->pending.memory);
    do {
        BRAID_TRY(braid_feed_fill(twin, STEP_BYTES, error));
        braid_feed_drop(twin, (size_t)BRAID_MIN(twin->pending.length, feed->dropped_bytes - twin->dropped_bytes));
    } while (twin->dropped_bytes < feed->dropped_bytes && !twin->is_dry);
    // A followed file may have zeros at its start, which offsets would have to count.
    if (!feed->source.file.follow)
        braid_feed_begin(twin);
    return BRAID_OK;
}
