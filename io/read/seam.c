#include "seam.h"

static void swap_buffers(braid_buffer *a, braid_buffer *b)
{
    const braid_buffer held = *a;
    *a = *b;
    *b = held;
}

static bool carry(braid_seam *seam, const char *bytes, size_t length)
{
    if (!braid_text_reserve(&seam->carried, seam->carried.length + length))
        return false;
    memcpy(seam->carried.bytes + seam->carried.length, bytes, length);
    seam->carried.length += length;
    return true;
}

/// Looking through a long record again for every chunk that adds to it would take quadratic time.
static bool is_worth_trying(const braid_seam *seam, const braid_chunk *chunk)
{
    const size_t length = seam->carried.length;
    const char *text = chunk->text.bytes, *end = text + chunk->text.length;
    return length >= 2 * seam->tried_bytes || length > BRAID_RECORD_REACH || chunk->is_final || chunk->is_severed ||
           (chunk->layout->can_wait && braid_line_stop(text, end) < end);
}

braid_status braid_seam_join(braid_seam *seam, braid_chunk *chunk, braid_error *error)
{
    if (!seam->carried.length && chunk->first_state == seam->state)
        return BRAID_OK;
    if (!braid_chunk_load(chunk) || chunk->pause == BRAID_PAUSE_FAILED)
        return braid_seam_fail(seam, chunk, error);
    braid_chunk_restart(chunk, seam->state);
    if (!seam->carried.length)
        return BRAID_OK;
    if (!carry(seam, chunk->text.bytes, chunk->text.length))
        return braid_fail_memory(error);
    const bool tries = is_worth_trying(seam, chunk);
    chunk->text.length = 0;
    chunk->follows_carriage_return = false;
    if (tries)
        swap_buffers(&seam->carried, &chunk->text);
    return BRAID_OK;
}

braid_status braid_seam_leave(braid_seam *seam, braid_chunk *chunk, braid_error *error)
{
    const size_t left = chunk->text.length - chunk->cursor;
    seam->line += chunk->line;
    seam->state = chunk->state;
    seam->offset += chunk->cursor;
    if (chunk->cursor)
        seam->follows_carriage_return = !left && chunk->text.bytes[chunk->cursor - 1] == '\r';
    if (left)
        seam->tried_bytes = left;
    if (left && !chunk->cursor)
        swap_buffers(&seam->carried, &chunk->text);
    else if (left && !carry(seam, chunk->text.bytes + chunk->cursor, left))
        return braid_fail_memory(error);
    braid_chunk_shrink(chunk);
    return BRAID_OK;
}

braid_status braid_seam_fail(const braid_seam *seam, const braid_chunk *chunk, braid_error *error)
{
    const braid_status status = chunk->error.status;
    if (error)
        *error = chunk->error;
    return status == BRAID_ERR_LIMIT ? braid_layout_blame(chunk->layout, seam->line + chunk->line, status, error)
                                     : status;
}
