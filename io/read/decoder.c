/// A message is parsed as a whole file of one chunk, with a layout that is settled before any has come.
#include "../decoder.h"
#include "../excerpt.h"
#include "pieces.h"

enum { USUAL_BYTES = 1024 };

struct braid_decoder {
    braid_read_request request;
    braid_layout layout;
    braid_chunk *chunk;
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
    self->chunk = braid_layout_new_chunk(layout, USUAL_BYTES);
    self->repeats = BRAID_ARENA_NEW(&layout->arena, braid_repeats, layout->columns.count);
    if (!self->chunk || !self->repeats || !braid_pieces_prepare(self->chunk))
        return braid_fail_memory(error);
    braid_buffer *text = &self->chunk->text;
    write_sample(&self->request, text);
    if (text->failed)
        return braid_fail_memory(error);
    braid_sample sample = {.text = text->bytes,
                           .end = text->bytes + text->length,
                           .is_final = true,
                           .is_all = true,
                           .states_encoding = true,
                           .line = 1};
    BRAID_TRY(braid_layout_settle(layout, &sample, error));
    layout->can_rush = false;
    layout->spans_lines = true;
    if (layout->format == &braid_raw_reader)
        layout->format = &braid_raw_message_reader;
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
    if (!length && decoder->layout.format == &braid_raw_message_reader)
        give_empty_row(chunk);
    decoder->fault = find_fault(decoder);
    decoder->is_parsed = decoder->fault;
    return BRAID_OK;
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
    braid_text_record record;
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
        if (braid_pieces_give(chunk, 0, decoder->repeats, BRAID_BATCH_ROWS, out))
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
