#include "place.h"

#include "notices.h"

static void save_words(braid_buffer *out, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        braid_save_word(out, words[i]);
}

static void save_column(const braid_reader *reader, size_t i, braid_buffer *out)
{
    const braid_file_column *column = &reader->layout.columns.items[i];
    const braid_repeats repeats = braid_reader_repeat_count(reader) ? reader->seam_repeats[i] : (braid_repeats){0};
    const uint64_t words[] = {(uint64_t)column->decimal,     column->date_order,   (uint64_t)repeats.last_us,
                              (uint64_t)repeats.before_us,   repeats.last_count,   repeats.before_count,
                              (uint64_t)repeats.repeated_us, repeats.is_in_repeat, repeats.is_later};
    save_words(out, words, BRAID_COUNT(words));
}

// A convention that the options or this file have settled already stands.
static void load_column(braid_reader *reader, size_t i, braid_snapshot *in)
{
    braid_file_column *column = &reader->layout.columns.items[i];
    const uint64_t decimal = braid_load_word(in), order = braid_load_word(in);
    if (!column->decimal && (decimal == '.' || decimal == ','))
        column->decimal = (char)decimal;
    if (!column->date_order && order <= BRAID_MONTH_FIRST)
        column->date_order = (braid_date_order)order;
    braid_repeats repeats;
    repeats.last_us = (int64_t)braid_load_word(in);
    repeats.before_us = (int64_t)braid_load_word(in);
    repeats.last_count = braid_load_word(in);
    repeats.before_count = braid_load_word(in);
    repeats.repeated_us = (int64_t)braid_load_word(in);
    repeats.is_in_repeat = braid_load_word(in);
    repeats.is_later = braid_load_word(in);
    if (braid_reader_repeat_count(reader))
        reader->repeats[i] = reader->seam_repeats[i] = repeats;
}

void braid_reader_save(const braid_reader *reader, braid_buffer *out)
{
    const braid_file *file = &reader->feed.source.file;
    const braid_layout *layout = &reader->layout;
    const braid_seam *seam = &reader->seam;
    const braid_file_mark mark = file->is_regular ? braid_file_take_mark(file) : (braid_file_mark){0};
    const uint64_t words[] = {file->is_regular,
                              file->is_regular && reader->is_settled,
                              reader->has_rotated,
                              mark.inode,
                              mark.length,
                              mark.hash,
                              seam->offset,
                              seam->line,
                              seam->state,
                              seam->follows_carriage_return,
                              reader->rows_taken + reader->rows_to_pass};
    save_words(out, words, BRAID_COUNT(words));
    braid_save_value(out, BRAID_TYPE_TEXT,
                     file->follow && layout->header ? braid_string(layout->header) : braid_null());
    for (size_t i = 0; i < BRAID_COUNT(layout->votes); i++)
        save_words(out, layout->votes[i], BRAID_COUNT(layout->votes[i]));
    braid_save_word(out, layout->columns.count);
    for (size_t i = 0; i < layout->columns.count; i++)
        save_column(reader, i, out);
}

static braid_read_place load_place(braid_snapshot in)
{
    braid_read_place place = {0};
    (void)braid_load_word(&in); // Whether the file is regular, which the next word implies.
    place.is_in_file = braid_load_word(&in);
    place.has_rotated = braid_load_word(&in);
    place.mark.inode = braid_load_word(&in);
    place.mark.length = braid_load_word(&in);
    place.mark.hash = braid_load_word(&in);
    place.seam.offset = braid_load_word(&in);
    place.seam.line = braid_load_word(&in);
    const uint64_t state = braid_load_word(&in);
    place.seam.state = (braid_parse_state)BRAID_MIN(state, BRAID_AFTER_COMMA);
    place.seam.follows_carriage_return = braid_load_word(&in);
    place.rows = braid_load_word(&in);
    place.header = braid_load_value(&in, BRAID_TYPE_TEXT);
    place.rest = in;
    return place;
}

bool braid_read_place_is_outdated(const braid_read_request *request)
{
    const braid_read_place place = load_place(request->place);
    braid_file file = {0};
    bool bears_mark;
    const bool is_outdated = place.is_in_file && braid_file_open(&file, request->path, "", false, NULL) == BRAID_OK &&
                             braid_file_check_mark(&file, place.mark, &bears_mark, NULL) == BRAID_OK &&
                             (file.size != place.mark.length || !bears_mark);
    braid_file_close(&file);
    return is_outdated;
}

// After a rotation a file may have no header of its own, and is read by that of the file before.
static braid_status settle_on_header(braid_reader *reader, braid_value header, braid_error *error)
{
    char *text = braid_arena_zeroed(&reader->layout.arena, header.length + 1 + BRAID_TEXT_PADDING);
    if (!text)
        return braid_fail_memory(error);
    memcpy(text, header.bytes, header.length);
    text[header.length] = '\n';
    braid_sample sample = {.text = text, .end = text + header.length + 1, .line = 1, .is_final = true, .is_all = true};
    reader->has_rotated = true;
    return braid_layout_settle(&reader->layout, &sample, error);
}

static braid_status report_change(braid_reader *reader, braid_error *error)
{
    braid_layout *layout = &reader->layout;
    if (!layout->options->follow) {
        braid_error_set(error, BRAID_ERR_DATA, (braid_position){0},
                        "%s has been replaced or cut since its reading stopped, so that cannot go on", layout->name);
        braid_error_hint(
            error, "Put the file back. To read this one from its start, give it another name, or use a new --dir.");
        return BRAID_ERR_DATA;
    }
    return braid_notice_replaced_file(layout, error);
}

braid_status braid_place_find(braid_reader *reader, braid_read_place *out, braid_error *error)
{
    braid_file *file = &reader->feed.source.file;
    *out = load_place(reader->request.place);
    bool is_found = true;
    if (out->is_in_file)
        BRAID_TRY(braid_file_check_mark(file, out->mark, &is_found, error));
    if (!is_found && file->follow)
        BRAID_TRY(braid_file_find_renamed(file, out->mark, &is_found, error));
    const bool is_lost = !is_found;
    if (is_lost)
        BRAID_TRY(report_change(reader, error));
    out->is_in_file &= !is_lost;
    return (is_lost || out->has_rotated) && out->header.length && reader->request.column_count
               ? settle_on_header(reader, out->header, error)
               : BRAID_OK;
}

static void load_conventions(braid_reader *reader, braid_snapshot *in)
{
    braid_layout *layout = &reader->layout;
    for (size_t i = 0; i < BRAID_COUNT(layout->votes); i++)
        for (size_t k = 0; k < BRAID_COUNT(layout->votes[i]); k++)
            layout->votes[i][k] = braid_load_word(in);
    if (braid_load_word(in) == layout->columns.count)
        for (size_t i = 0; i < layout->columns.count; i++)
            load_column(reader, i, in);
}

braid_status braid_place_go(braid_reader *reader, braid_read_place *place, braid_error *error)
{
    if (!place->rest.damaged)
        load_conventions(reader, &place->rest);
    if (!place->is_in_file)
        return BRAID_OK;
    if (!reader->is_settled || place->seam.offset < reader->seam.offset)
        return braid_fail(error, BRAID_ERR_DATA,
                          "the rows of %s no longer start where they did, so its reading cannot go on",
                          reader->layout.name);
    BRAID_TRY(braid_feed_skip_to(&reader->feed, place->seam.offset, error));
    place->seam.carried = reader->seam.carried;
    reader->seam = place->seam;
    reader->feed.follows_carriage_return = place->seam.follows_carriage_return;
    reader->rows_to_pass = place->rows;
    return BRAID_OK;
}
