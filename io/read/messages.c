/// A message is parsed as a whole file of one chunk, with a layout that is settled before any has come.
#include "../decoder.h"
#include "chunk.h"
#include "repeats.h"

enum { USUAL_BYTES = 1024 };

struct braid_decoder {
    braid_read_request request;
    braid_layout layout;
    braid_chunk *chunk;
    braid_column *columns;
    braid_repeats *repeats;
    const char *fault; // Of the message as a whole, until it has been given.
    bool is_parsed;
};

bool braid_decoder_has_option(const char *key)
{
    return !braid_name_equal(key, "follow") && !braid_name_equal(key, "header") && !braid_name_equal(key, "skip") &&
           !braid_name_equal(key, "encoding");
}

// ---- Settling

static braid_split split_whole(const braid_layout *layout, braid_record *record)
{
    const bool is_text = layout->columns.items[0].type == BRAID_TYPE_TEXT;
    record->next = record->stop = record->end;
    record->cells[0] = (braid_cell){braid_bytes(record->start, (size_t)(record->stop - record->start)),
                                    is_text ? BRAID_CELL_QUOTED : BRAID_CELL_VALUE};
    return BRAID_SPLIT_RECORD;
}

static const braid_format_reader whole_reader = {.split = split_whole};

static void state_conventions(braid_read_options *options)
{
    if (!options->format)
        options->format = options->delimiter ? BRAID_READ_CSV : BRAID_READ_JSON;
    if (!options->decimal)
        options->decimal = '.';
    if (options->format != BRAID_READ_CSV)
        return;
    options->header = BRAID_HEADER_ABSENT;
    if (!options->delimiter)
        options->delimiter = options->decimal == ',' ? ';' : ',';
}

// The formats settle on a sample, so they are shown a line that such a message could hold.
static void write_sample(const braid_read_request *request, braid_buffer *text)
{
    if (request->options.format != BRAID_READ_CSV)
        braid_buffer_add_string(text, "{}");
    for (size_t i = 0; request->options.format == BRAID_READ_CSV && i < request->column_count; i++) {
        braid_buffer_add(text, &request->options.delimiter, i > 0);
        braid_buffer_add_char(text, '1');
    }
    braid_buffer_add_char(text, '\n');
    text->failed |= !braid_text_reserve(text, text->length);
    if (!text->failed)
        memset(text->bytes + text->length, 0, BRAID_TEXT_PADDING);
}

static braid_status settle(braid_decoder *self, braid_memory *memory, braid_error *error)
{
    braid_layout *layout = &self->layout;
    BRAID_TRY(braid_layout_init(layout, &self->request, memory, error));
    self->chunk = braid_chunk_make(layout, USUAL_BYTES);
    self->columns = BRAID_ARENA_NEW(&layout->arena, braid_column, layout->columns.count);
    self->repeats = BRAID_ARENA_NEW(&layout->arena, braid_repeats, layout->columns.count);
    if (!self->chunk || !self->columns || !self->repeats)
        return braid_fail_memory(error);
    braid_buffer *text = &self->chunk->text;
    write_sample(&self->request, text);
    if (text->failed)
        return braid_fail_memory(error);
    braid_sample sample = {text->bytes, text->bytes + text->length, true, true, true, .line = 1};
    BRAID_TRY(braid_layout_settle(layout, &sample, error));
    layout->can_rush = false;
    layout->spans_lines = true;
    if (layout->format == &braid_raw_reader)
        layout->format = &whole_reader;
    return BRAID_OK;
}

braid_status braid_decoder_new(const braid_read_request *request, braid_memory *memory, braid_decoder **out,
                               braid_error *error)
{
    braid_decoder *self = *out = BRAID_NEW(memory, braid_decoder, 1);
    if (!self)
        return braid_fail_memory(error);
    self->request = *request;
    self->request.path = "";
    state_conventions(&self->request.options);
    const braid_status status = settle(self, memory, error);
    if (status != BRAID_OK) {
        braid_decoder_free(self);
        *out = NULL;
    }
    return status;
}

void braid_decoder_free(braid_decoder *decoder)
{
    if (!decoder)
        return;
    braid_chunk_free(decoder->chunk);
    braid_layout_fini(&decoder->layout);
    braid_free(decoder);
}

// ---- Reading

// Text that is not JSON is one reject, and not one for each scrap of it that might have been a row.
static const char *find_fault(const braid_decoder *self)
{
    braid_chunk *chunk = self->chunk;
    const char *fault = NULL;
    const bool is_doubtful = chunk->bad_rows.count || (!chunk->rows && chunk->pause == BRAID_PAUSE_EXHAUSTED);
    if (self->layout.format != &braid_json_reader || !is_doubtful ||
        braid_json_valid(chunk->text.bytes, chunk->text.length, &fault))
        return NULL;
    const char *cause = braid_arena_print(&chunk->arena, "invalid JSON: %s", fault);
    return cause ? cause : fault;
}

static void give_empty_row(braid_chunk *chunk)
{
    chunk->values[chunk->rows++] = braid_bytes("", 0);
}

braid_status braid_decoder_start(braid_decoder *decoder, const char *bytes, size_t length)
{
    braid_chunk *chunk = decoder->chunk;
    braid_chunk_shrink(chunk);
    braid_chunk_restart(chunk, BRAID_BETWEEN_RECORDS);
    chunk->text.length = 0;
    if (!braid_text_reserve(&chunk->text, length))
        return BRAID_ERR_NO_MEMORY;
    braid_buffer_add(&chunk->text, bytes, length);
    chunk->is_final = true;
    braid_chunk_parse(chunk);
    if (chunk->pause == BRAID_PAUSE_FAILED)
        return BRAID_ERR_NO_MEMORY;
    if (!length && decoder->layout.format == &whole_reader)
        give_empty_row(chunk);
    decoder->fault = find_fault(decoder);
    decoder->is_parsed = decoder->fault;
    return BRAID_OK;
}

static void give_rows(braid_decoder *self, size_t count, braid_piece *out)
{
    braid_chunk *chunk = self->chunk;
    const braid_zone *zone = self->request.options.zone;
    for (size_t i = 0; i < self->layout.columns.count; i++) {
        braid_value *values = braid_chunk_values(chunk, &self->layout.columns.items[i]) + chunk->rows_given;
        self->columns[i] = (braid_column){values, 1};
        if (zone && self->layout.columns.items[i].type == BRAID_TYPE_TIMESTAMP)
            braid_repeats_resolve(&self->repeats[i], zone, values, count);
    }
    *out = (braid_piece){.kind = BRAID_PIECE_ROWS, .count = count, .columns = self->columns};
    chunk->rows_given += count;
}

// False if all that has been parsed has been given.
static bool give_piece(braid_decoder *self, braid_piece *out)
{
    braid_chunk *chunk = self->chunk;
    const braid_bad_row *bad =
        chunk->bad_rows_given < chunk->bad_rows.count ? &chunk->bad_rows.items[chunk->bad_rows_given] : NULL;
    const size_t count = (bad ? bad->rows_before : chunk->rows) - chunk->rows_given;
    if (count) {
        give_rows(self, BRAID_MIN(count, BRAID_BATCH_ROWS), out);
    } else if (bad) {
        *out = (braid_piece){BRAID_PIECE_MALFORMED, .cause = bad->cause, .raw = bad->raw.bytes,
                             .raw_length = bad->raw.length};
        chunk->bad_rows_given++;
    }
    return count || bad;
}

static braid_status give_fault(braid_decoder *self, const char *cause, const char *at, const char *end,
                               braid_piece *out)
{
    const braid_value raw = braid_text_excerpt(&self->chunk->arena, at, end, BRAID_RAW_BYTES);
    *out = (braid_piece){BRAID_PIECE_MALFORMED, .cause = cause, .raw = raw.bytes, .raw_length = raw.length};
    self->fault = NULL;
    return raw.is_null ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}

// Later messages cannot be waited for to settle it.
static braid_status give_doubtful_row(braid_decoder *self, braid_piece *out)
{
    braid_chunk *chunk = self->chunk;
    braid_record record;
    braid_chunk_clear_rows(chunk);
    if (!braid_chunk_find(chunk, &record))
        return BRAID_ERR_NO_MEMORY;
    braid_chunk_pass(chunk, &record, false);
    return give_fault(self, "a date with slashes needs the option date_order, 'dmy' or 'mdy'", record.start,
                      record.stop, out);
}

braid_status braid_decoder_next(braid_decoder *decoder, braid_piece *out)
{
    braid_chunk *chunk = decoder->chunk;
    if (decoder->fault)
        return give_fault(decoder, decoder->fault, chunk->text.bytes, chunk->text.bytes + chunk->text.length, out);
    while (!decoder->is_parsed) {
        if (give_piece(decoder, out))
            return BRAID_OK;
        if (chunk->pause == BRAID_PAUSE_FAILED)
            return BRAID_ERR_NO_MEMORY;
        if (chunk->pause == BRAID_PAUSE_UNSETTLED)
            return give_doubtful_row(decoder, out);
        decoder->is_parsed = chunk->pause == BRAID_PAUSE_EXHAUSTED;
        braid_chunk_clear_rows(chunk);
        if (!decoder->is_parsed)
            braid_chunk_parse(chunk);
    }
    out->kind = BRAID_PIECE_END;
    return BRAID_OK;
}
