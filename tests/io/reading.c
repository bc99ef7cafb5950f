#include "reading.h"

#include <stdlib.h>

static char *copy_of(reading *r, const char *text)
{
    return must(braid_arena_string(&r->arena, text ? text : "", text ? strlen(text) : 0));
}

static void declare_columns(reading *r)
{
    BRAID_ARRAY(braid_declared_column) columns = {0};
    for (char *rest = r->columns ? copy_of(r, r->columns) : NULL, *words; (words = strsep(&rest, ","));) {
        words += *words == ' ';
        const char *name = strsep(&words, " "), *type = must(strsep(&words, " "));
        assert_true(
            braid_arena_push(&r->arena, &columns, (braid_declared_column){name, braid_type_named(type), words}));
    }
    if (r->columns) {
        r->request.columns = columns.items;
        r->request.column_count = columns.count;
    }
}

static braid_status set_options(reading *r)
{
    for (char *rest = r->options ? copy_of(r, r->options) : NULL, *value; (value = strsep(&rest, "&"));) {
        const char *key = strsep(&value, "=");
        BRAID_TRY(braid_read_options_set(&r->request.options, &r->arena, key, value, &r->error));
    }
    return BRAID_OK;
}

static void note_status(reading *r, braid_status status)
{
    r->status = status;
    if (status == BRAID_OK)
        return;
    assert_int_equal(r->error.status, status);
    braid_buffer_print(&r->transcript, "error: %s %s\n", r->error.message, r->error.hint);
}

static braid_status open_reader(reading *r)
{
    BRAID_TRY(set_options(r));
    BRAID_TRY(braid_reader_open(&r->request, r->memory ? r->memory : &r->own_memory, &r->reader, &r->error));
    const braid_schema schema = braid_reader_schema(r->reader);
    for (size_t i = 0; !r->request.column_count && i < schema.count; i++)
        braid_buffer_print(&r->transcript, "%s %s%s", schema.fields[i].name, braid_type_name(schema.fields[i].type),
                           i + 1 < schema.count ? ", " : "\n");
    if (r->wanted)
        braid_reader_want(r->reader, r->wanted);
    for (size_t i = 0; i < READING_CHUNKS; i++) {
        r->chunks[i] = braid_chunk_new(r->reader);
        if (!r->chunks[i])
            return braid_fail_memory(&r->error);
    }
    return BRAID_OK;
}

void reading_open(reading *r, const char *path)
{
    r->arena.memory = r->transcript.memory = &r->own_memory;
    r->request.path = path;
    declare_columns(r);
    note_status(r, open_reader(r));
}

static void write_row(reading *r, const braid_piece *piece, size_t row)
{
    const braid_schema schema = braid_reader_schema(r->reader);
    if (r->shows_lines)
        braid_buffer_print(&r->transcript, "%llu: ", (unsigned long long)braid_piece_line(piece, row));
    for (size_t i = 0; i < schema.count; i++) {
        const braid_value value = braid_column_get(&piece->columns[i], row);
        const braid_type type = schema.fields[i].type;
        if (value.is_null || !braid_type_has_bytes(type))
            assert_int_equal(value.length, 0);
        if (value.is_null)
            braid_buffer_add_char(&r->transcript, '~');
        else
            braid_value_print(&r->transcript, type, value);
        if (!value.is_null && type == BRAID_TYPE_TEXT)
            assert_true(braid_utf8_valid(value.bytes, value.length));
        braid_buffer_add_char(&r->transcript, i + 1 < schema.count ? '|' : '\n');
    }
    r->rows++;
}

static void write_malformed(reading *r, const braid_piece *piece)
{
    assert_true(braid_utf8_valid(piece->raw, piece->raw_length) &&
                braid_utf8_valid(piece->cause, strlen(piece->cause)));
    braid_buffer_print(&r->transcript, "!%llu: %s", (unsigned long long)piece->line, piece->cause);
    if (r->shows_lines)
        braid_buffer_print(&r->transcript, " <%.*s>", (int)piece->raw_length, piece->raw);
    braid_buffer_add_char(&r->transcript, '\n');
    r->malformed++;
}

static braid_status write_chunk(reading *r, braid_chunk *chunk)
{
    for (braid_piece piece;;) {
        BRAID_TRY(braid_reader_next(r->reader, chunk, &piece, &r->error));
        if (piece.kind == BRAID_PIECE_END)
            return BRAID_OK;
        if (piece.kind == BRAID_PIECE_MALFORMED)
            write_malformed(r, &piece);
        assert_in_range(piece.count, piece.kind == BRAID_PIECE_ROWS, BRAID_BATCH_ROWS);
        for (size_t row = 0; row < piece.count; row++)
            write_row(r, &piece, row);
    }
}

static braid_status drain(reading *r)
{
    for (size_t count = 1; count;) {
        for (count = 0; count < READING_CHUNKS; count++) {
            braid_cut cut;
            BRAID_TRY(braid_reader_cut(r->reader, r->chunks[count], &cut, &r->error));
            r->last_cut = cut.kind;
            if (cut.kind != BRAID_CUT_CHUNK)
                break;
        }
        // The first is left for braid_reader_next() to parse.
        for (size_t i = count; i-- > 1;)
            braid_chunk_parse(r->chunks[i]);
        for (size_t i = 0; i < count; i++)
            BRAID_TRY(write_chunk(r, r->chunks[i]));
    }
    return BRAID_OK;
}

const char *reading_drain(reading *r)
{
    if (r->status == BRAID_OK)
        note_status(r, drain(r));
    const char *text = braid_buffer_string(&r->transcript);
    r->transcript.length = 0;
    return text;
}

void reading_close(reading *r)
{
    for (size_t i = 0; i < READING_CHUNKS; i++)
        braid_chunk_free(r->chunks[i]);
    braid_reader_close(r->reader);
    braid_buffer_fini(&r->transcript);
    braid_arena_fini(&r->arena);
    assert_int_equal(r->own_memory.used_bytes, 0);
}

const char *transcript_of(const char *path, reading settings)
{
    static char *kept;
    reading_open(&settings, path);
    free(kept);
    kept = strdup(reading_drain(&settings));
    reading_close(&settings);
    return must(kept);
}

void check_reads(const char *name, const char *text, size_t length, const char *columns, const char *options,
                 const char *expected, bool is_whole)
{
    const char *path = scratch_file(name, text, length);
    static const size_t sizes[] = {0, 16, 23};
    for (size_t i = 0; i < BRAID_COUNT(sizes); i++) {
        const char *transcript = transcript_of(path, (reading){columns, options, .request.chunk_bytes = sizes[i]});
        if (is_whole ? strcmp(transcript, expected) != 0 : !strstr(transcript, expected))
            stop_test("in chunks of %zu bytes,\n%s\ngave\n%s\ninstead of\n%s", sizes[i], text, transcript, expected);
    }
}
