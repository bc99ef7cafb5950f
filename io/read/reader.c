/// The phases of reading: settling a file on its first text, cutting it, and handing out rows in order.
#include "notices.h"
#include "pieces.h"
#include "place.h"
#include "survey.h"

#include <poll.h>

enum {
    USUAL_CHUNK_BYTES = 128 << 10,
    LEAST_CHUNK_BYTES = 16,
    FIRST_SAMPLE_BYTES = 64 << 10,
    MOST_SAMPLE_BYTES = 4 << 20,
    WAIT_MS = 50,
};

static braid_survey_scope scope_of(braid_reader *reader)
{
    return (braid_survey_scope){&reader->layout, &reader->feed, reader->first_line, reader->first_state};
}

static braid_glimpse pending_glimpse(const braid_reader *reader)
{
    const braid_buffer *pending = &reader->feed.pending;
    return (braid_glimpse){pending->bytes, pending->length, reader->first_state, braid_feed_is_drained(&reader->feed),
                           reader->first_line};
}

// ---- Settling

/// Read more, leaving out the second half of a line end whose first half has been passed over.
static braid_status fill_sample(braid_reader *reader, braid_error *error)
{
    braid_text_feed *feed = &reader->feed;
    BRAID_TRY(braid_feed_fill(feed, reader->sample_bytes, error));
    if (feed->follows_carriage_return && feed->pending.length && feed->pending.bytes[0] == '\n')
        braid_feed_drop(feed, 1);
    return BRAID_OK;
}

/// Returns whether all lines that `skip` names have gone by.
static bool skip_lines(braid_reader *reader)
{
    braid_text_feed *feed = &reader->feed;
    const char *text = feed->pending.bytes, *at = text, *end = text + feed->pending.length;
    for (const char *stop; at < end && reader->lines_skipped < reader->request.options.skip_lines;) {
        stop = braid_line_stop(at, end);
        reader->lines_skipped += stop < end;
        at = braid_line_after(stop, end);
    }
    braid_feed_drop(feed, (size_t)(at - text));
    return at == text && (reader->lines_skipped == reader->request.options.skip_lines || braid_feed_is_drained(feed));
}

static braid_status try_sample(braid_reader *reader, braid_error *error)
{
    braid_text_feed *feed = &reader->feed;
    const braid_text_source *source = &feed->source;
    const char *text = feed->pending.bytes;
    braid_sample sample = {.text = text,
                           .end = text + feed->pending.length,
                           .line = reader->lines_skipped + 1,
                           .is_final = braid_feed_is_drained(feed),
                           .is_all = braid_feed_is_drained(feed) || feed->pending.length >= MOST_SAMPLE_BYTES,
                           .states_encoding = source->encoding || source->mark_bytes || source->converts,
                           .is_rotated = reader->has_rotated};
    BRAID_TRY(braid_layout_settle(&reader->layout, &sample, error));
    reader->is_settled = sample.is_settled;
    if (!sample.is_settled)
        return BRAID_OK;
    reader->seam.line = reader->first_line = sample.line + braid_count_line_ends(text, sample.data);
    reader->seam.state = reader->first_state = sample.state;
    braid_feed_drop(feed, (size_t)(sample.data - text));
    reader->seam.offset = feed->dropped_bytes;
    reader->seam.follows_carriage_return = feed->follows_carriage_return;
    return BRAID_OK;
}

/// Go as far as is possible without waiting.
static braid_status settle(braid_reader *reader, braid_error *error)
{
    for (bool has_more = true; has_more && !reader->is_settled;) {
        BRAID_TRY(fill_sample(reader, error));
        const uint64_t dropped_bytes = reader->feed.dropped_bytes;
        has_more = !reader->feed.is_dry;
        if (!skip_lines(reader)) {
            has_more |= reader->feed.dropped_bytes > dropped_bytes;
            continue;
        }
        BRAID_TRY(try_sample(reader, error));
        if (has_more && !reader->is_settled)
            reader->sample_bytes *= 2;
    }
    return BRAID_OK;
}

static braid_status rotate(braid_reader *reader, braid_error *error)
{
    // An empty file has settled nothing.
    reader->has_rotated |= reader->feed.source.file.offset > 0;
    reader->is_settled = false;
    reader->lines_skipped = 0;
    reader->sample_bytes = FIRST_SAMPLE_BYTES;
    return braid_feed_rotate(&reader->feed, error);
}

static braid_status wait_for_input(const braid_reader *reader, braid_error *error)
{
    const braid_read_request *request = &reader->request;
    const braid_file *file = &reader->feed.source.file;
    if (request->keep_waiting && !request->keep_waiting(request->user))
        return braid_fail(error, BRAID_ERR_STATE, "stopped while waiting for the first row of %s", reader->layout.name);
    struct pollfd input = {.fd = file->is_regular ? -1 : file->descriptor, .events = POLLIN};
    (void)poll(&input, 1, WAIT_MS);
    return BRAID_OK;
}

static braid_status infer_types(braid_reader *reader, braid_error *error)
{
    for (bool is_done = false;;) {
        BRAID_TRY(fill_sample(reader, error));
        BRAID_TRY(braid_survey_types(scope_of(reader), pending_glimpse(reader), &is_done, error));
        if (is_done)
            return BRAID_OK;
        if (reader->feed.is_dry)
            BRAID_TRY(wait_for_input(reader, error));
        else if (reader->sample_bytes > BRAID_MAX_ROW_BYTES)
            return braid_fail(error, BRAID_ERR_LIMIT, "%s has no row to infer columns from in its first 16 MiB",
                              reader->layout.name);
        else
            reader->sample_bytes *= 2;
    }
}

static braid_status find_columns(braid_reader *reader, braid_error *error)
{
    const bool infers = !reader->request.column_count;
    BRAID_TRY(settle(reader, error));
    while (infers && !reader->is_settled) {
        BRAID_TRY(wait_for_input(reader, error));
        BRAID_TRY(settle(reader, error));
    }
    if (!reader->is_settled || reader->layout.format->knows_types)
        return BRAID_OK;
    if (infers)
        return infer_types(reader, error);
    // Later conventions are settled when a row needs them. These are done now, so that a doubt stops the run early.
    return braid_survey_first_rows(scope_of(reader), pending_glimpse(reader), error);
}

static braid_status open_reader(braid_reader *reader, braid_memory *memory, braid_error *error)
{
    const braid_read_request *request = &reader->request;
    braid_layout *layout = &reader->layout;
    const bool reads_bytes = request->options.format == BRAID_READ_RAW && request->column_count &&
                             request->columns[0].type == BRAID_TYPE_BYTES;
    const char *encoding = request->options.encoding;
    braid_feed_init(&reader->feed, (braid_file){0}, !encoding && reads_bytes ? "" : encoding, memory);
    BRAID_TRY(braid_layout_init(layout, request, memory, error));
    braid_file *file = &reader->feed.source.file;
    BRAID_TRY(braid_file_open(file, request->path, braid_read_request_name(request), request->options.follow, error));
    layout->can_wait = !file->is_regular || file->follow;
    braid_read_place place;
    BRAID_TRY(braid_place_find(reader, &place, error));
    BRAID_TRY(find_columns(reader, error));
    BRAID_TRY(braid_notice_idle_time_unit(layout, error));
    braid_feed_begin(&reader->feed);
    const bool may_have_strays = layout->can_wait && !request->column_count;
    if (may_have_strays && !(layout->stray = BRAID_ARENA_NEW(&layout->arena, braid_stray_field, 1)))
        return braid_fail_memory(error);

    reader->fields = BRAID_ARENA_NEW(&layout->arena, braid_field, layout->columns.count);
    reader->repeats = BRAID_ARENA_NEW(&layout->arena, braid_repeats, braid_reader_repeat_count(reader));
    reader->seam_repeats = BRAID_ARENA_NEW(&layout->arena, braid_repeats, braid_reader_repeat_count(reader));
    if (!reader->fields || !reader->repeats || !reader->seam_repeats)
        return braid_fail_memory(error);
    for (size_t i = 0; i < layout->columns.count; i++)
        reader->fields[i] = (braid_field){layout->columns.items[i].name, layout->columns.items[i].type};
    braid_reader_want(reader, NULL);
    return braid_place_go(reader, &place, error);
}

braid_status braid_reader_open(const braid_read_request *request, braid_memory *memory, braid_reader **out,
                               braid_error *error)
{
    *out = NULL;
    BRAID_TRY(braid_read_request_check(request, error));
    braid_reader *reader = BRAID_NEW(memory, braid_reader, 1);
    if (!reader)
        return braid_fail_memory(error);
    reader->request = *request;
    reader->request.chunk_bytes =
        request->chunk_bytes ? BRAID_MAX(request->chunk_bytes, LEAST_CHUNK_BYTES) : USUAL_CHUNK_BYTES;
    reader->seam.carried.memory = memory;
    reader->sample_bytes = FIRST_SAMPLE_BYTES;
    const braid_status status = open_reader(reader, memory, error);
    if (status == BRAID_OK)
        *out = reader;
    else
        braid_reader_close(reader);
    return status;
}

void braid_reader_close(braid_reader *reader)
{
    if (!reader)
        return;
    braid_buffer_fini(&reader->seam.carried);
    braid_feed_fini(&reader->feed);
    braid_layout_fini(&reader->layout);
    braid_free(reader);
}

braid_schema braid_reader_schema(const braid_reader *reader)
{
    return (braid_schema){reader->fields, reader->layout.columns.count};
}

const char *braid_reader_notice(const braid_reader *reader, size_t index)
{
    return index < reader->layout.notices.count ? reader->layout.notices.items[index] : NULL;
}

const char *braid_reader_take_late_notice(braid_reader *reader)
{
    braid_stray_field *stray = reader->layout.stray;
    unsigned found = BRAID_STRAY_FOUND;
    return stray && atomic_compare_exchange_strong(&stray->state, &found, BRAID_STRAY_TOLD) ? stray->notice.message
                                                                                            : NULL;
}

void braid_reader_want(braid_reader *reader, const bool *wanted)
{
    braid_layout *layout = &reader->layout;
    // Types inferred from all of a file hold for all of it, but local times may still not exist.
    const bool checks_all = reader->request.column_count || layout->can_wait;
    layout->store_count = 0;
    for (size_t i = 0; i < layout->columns.count; i++) {
        braid_file_column *column = &layout->columns.items[i];
        const bool is_local_time = column->type == BRAID_TYPE_TIMESTAMP && layout->options->zone;
        column->is_wanted = !wanted || wanted[i];
        column->is_parsed = column->is_wanted || is_local_time || (checks_all && column->type != BRAID_TYPE_TEXT);
        column->store = column->is_parsed ? (uint32_t)layout->store_count++ : 0;
    }
}

bool braid_reader_can_wait(const braid_reader *reader)
{
    return reader->layout.can_wait;
}

braid_read_progress braid_reader_progress(const braid_reader *reader)
{
    const braid_file *file = &reader->feed.source.file;
    const uint64_t total = reader->layout.can_wait ? 0 : BRAID_MAX(file->size, file->offset) - file->origin;
    return (braid_read_progress){file->offset - file->origin, total};
}

// ---- Reading

braid_chunk *braid_chunk_new(braid_reader *reader)
{
    return braid_layout_new_chunk(&reader->layout, reader->request.chunk_bytes);
}

braid_status braid_reader_cut(braid_reader *reader, braid_chunk *chunk, braid_cut *out, braid_error *error)
{
    braid_text_feed *feed = &reader->feed;
    const braid_file *file = &feed->source.file;
    *out = file->is_regular ? (braid_cut){BRAID_CUT_LATER, -1} : (braid_cut){BRAID_CUT_POLL, file->descriptor};
    if (feed->has_ended && !file->follow) {
        out->kind = BRAID_CUT_ENDED;
        return BRAID_OK;
    }
    // The next file may change the layout, which the chunks of this one still use.
    if (feed->has_ended && reader->chunks_out)
        return BRAID_OK;
    if (feed->has_ended)
        BRAID_TRY(rotate(reader, error));
    BRAID_TRY(settle(reader, error));
    bool is_cut = false;
    if (reader->is_settled)
        BRAID_TRY(braid_feed_cut(feed, chunk, &is_cut, error));
    reader->chunks_out += is_cut;
    out->kind = is_cut ? BRAID_CUT_CHUNK : out->kind;
    return BRAID_OK;
}

static bool give_piece(braid_reader *reader, braid_chunk *chunk, braid_piece *out)
{
    const size_t most =
        reader->rows_to_pass ? (size_t)BRAID_MIN(reader->rows_to_pass, BRAID_BATCH_ROWS) : BRAID_BATCH_ROWS;
    return braid_pieces_give(chunk, reader->seam.line, reader->repeats, most, out);
}

/// It passes over the rows that were taken before a restart. False if all that has been parsed has been given.
static bool give_new_piece(braid_reader *reader, braid_chunk *chunk, braid_piece *out)
{
    while (give_piece(reader, chunk, out)) {
        if (!reader->rows_to_pass)
            return true;
        const size_t count = out->kind == BRAID_PIECE_ROWS ? out->count : 1;
        reader->rows_to_pass -= count;
        reader->rows_taken += count;
    }
    return false;
}

/// Parse on from a pause. Another chunk's survey may have settled what this one paused for, so it tries that first.
static braid_status resume(braid_reader *reader, braid_chunk *chunk, braid_error *error)
{
    braid_chunk_clear_rows(chunk);
    braid_chunk_parse(chunk);
    if (chunk->pause != BRAID_PAUSE_UNSETTLED || chunk->rows || chunk->bad_rows.count)
        return BRAID_OK;
    const braid_glimpse glimpse = {chunk->text.bytes + chunk->cursor, chunk->text.length - chunk->cursor, chunk->state,
                                   chunk->is_final, reader->seam.line + chunk->line};
    return braid_survey_conventions(scope_of(reader), glimpse, error);
}

braid_status braid_reader_next(braid_reader *reader, braid_chunk *chunk, braid_piece *out, braid_error *error)
{
    if (!braid_pieces_prepare(chunk))
        return braid_fail_memory(error);
    if (!chunk->is_joined)
        BRAID_TRY(braid_seam_join(&reader->seam, chunk, error));
    chunk->is_joined = true;
    while (!give_new_piece(reader, chunk, out)) {
        if (chunk->pause == BRAID_PAUSE_FAILED)
            return braid_seam_fail(&reader->seam, chunk, error);
        if (chunk->pause == BRAID_PAUSE_EXHAUSTED) {
            *out = (braid_piece){.kind = BRAID_PIECE_END};
            reader->chunks_out--;
            reader->rows_taken = 0;
            memcpy(reader->seam_repeats, reader->repeats, braid_reader_repeat_count(reader) * sizeof *reader->repeats);
            return braid_seam_leave(&reader->seam, chunk, error);
        }
        BRAID_TRY(resume(reader, chunk, error));
    }
    return BRAID_OK;
}

void braid_reader_take(braid_reader *reader, size_t count)
{
    reader->rows_taken += count;
}
