#include "survey.h"

#include "notices.h"
#include "seam.h"

enum { SURVEY_CHUNK_BYTES = 64 << 10, UNDECIDED = -1, ROWS_BEFORE_PRESUMING = 1000, VALUES_BEFORE_RUSHING = 64 };

typedef struct {
    braid_survey_scope scope;
    braid_layout *layout;
    bool infers;
    braid_chunk *chunk;
    BRAID_ARRAY(braid_cell_tally) tallies; ///< By slot.
    uint64_t records;
    uint64_t votes[2][2]; ///< Of the whole file: those of earlier surveys, and of the tallies.
    braid_error *error;
} survey;

static braid_status survey_init(survey *s, braid_survey_scope scope, bool infers, braid_error *error)
{
    *s = (survey){.scope = scope, .layout = scope.layout, .infers = infers, .error = error};
    s->chunk = braid_layout_new_chunk(s->layout, SURVEY_CHUNK_BYTES);
    if (!s->chunk)
        return braid_fail_memory(error);
    s->chunk->is_quick_only = true;
    return BRAID_OK;
}

static void survey_fini(survey *s)
{
    braid_chunk_free(s->chunk);
    braid_free(s->tallies.items);
}

static braid_status tally_each_slot(survey *s)
{
    const size_t count = BRAID_MAX(s->layout->slots.count, 1);
    if (!braid_array_reserve(s->layout->arena.memory, &s->tallies, count) || !s->tallies.items)
        return braid_fail_memory(s->error);
    while (s->tallies.count < s->layout->slots.count)
        s->tallies.items[s->tallies.count++] = (braid_cell_tally){0};
    return BRAID_OK;
}

// ---- Conventions

static bool depends_on(braid_type type, braid_convention convention)
{
    return convention == BRAID_DATE_ORDER ? type == BRAID_TYPE_TIMESTAMP
                                          : type == BRAID_TYPE_BIGINT || type == BRAID_TYPE_DOUBLE;
}

static bool is_settled(const braid_file_column *column, braid_convention convention)
{
    return convention == BRAID_DATE_ORDER ? column->date_order != BRAID_ORDER_AUTO : column->decimal != 0;
}

static void choose(braid_file_column *column, braid_convention convention, int choice)
{
    if (convention == BRAID_DATE_ORDER)
        column->date_order = choice ? BRAID_MONTH_FIRST : BRAID_DAY_FIRST;
    else
        column->decimal = choice ? ',' : '.';
}

static int unanimous(const uint64_t votes[2])
{
    return !votes[0] == !votes[1] ? UNDECIDED : votes[1] > 0;
}

/// A slot has a say if it is read as the type in question, or if all that it holds could be.
static void count_votes(survey *s)
{
    const braid_layout *layout = s->layout;
    memcpy(s->votes, layout->votes, sizeof s->votes);
    for (size_t slot = 0; slot < s->tallies.count; slot++) {
        const braid_cell_tally *tally = &s->tallies.items[slot];
        const uint32_t column = layout->slots.items[slot];
        const bool is_typed = column != BRAID_NO_COLUMN && layout->columns.items[column].type != BRAID_TYPE_TEXT;
        const braid_type type =
            is_typed ? layout->columns.items[column].type : braid_tally_type(tally, layout->options);
        for (braid_convention convention = 0; convention < 2; convention++)
            for (size_t choice = 0; choice < 2 && depends_on(type, convention); choice++)
                s->votes[convention][choice] += tally->votes[convention][choice];
    }
}

/// Whether 1.234 is taken as it stands when nothing speaks against it. Semicolons are the sign of decimal commas, and
/// with tabs, bars or spaces all of the file is heard first.
static bool presumes_point(const survey *s, const braid_cell_tally *tally, bool has_seen_all)
{
    const char delimiter = s->layout->delimiter;
    if (strchr(tally->doubts[BRAID_DECIMAL_MARK].text, ',') || delimiter == ';')
        return false;
    return has_seen_all || !delimiter || delimiter == ',';
}

/// A column's own values count first. Odd numbers out are then rejected, but mixed dates would be misread.
static int verdict(const survey *s, const braid_cell_tally *tally, braid_convention convention, bool has_seen_all)
{
    const uint64_t *own = tally->votes[convention];
    if (own[0] || own[1])
        return convention == BRAID_DECIMAL_MARK ? own[1] > own[0] : unanimous(own);
    if (!tally->doubts[convention].line)
        return UNDECIDED;
    const int others = unanimous(s->votes[convention]);
    return others == UNDECIDED && convention == BRAID_DECIMAL_MARK && presumes_point(s, tally, has_seen_all) ? 0
                                                                                                             : others;
}

static braid_status fail_unsettled(const survey *s, const braid_file_column *column, braid_convention convention)
{
    const braid_cell_tally *tally = &s->tallies.items[column->slot];
    const char *text = tally->doubts[convention].text;
    if (convention == BRAID_DECIMAL_MARK) {
        (void)braid_fail(s->error, BRAID_ERR_DATA,
                         "\"%s\" in column \"%s\" may have a decimal mark or a thousands mark, and nothing shows which",
                         text, column->name);
        braid_error_hint(s->error, "Set decimal = '.' or decimal = ','.");
    } else {
        if (tally->votes[convention][0])
            (void)braid_fail(s->error, BRAID_ERR_DATA,
                             "column \"%s\" has dates with the day first and with the month first", column->name);
        else
            (void)braid_fail(s->error, BRAID_ERR_DATA,
                             "\"%s\" in column \"%s\" may have the day or the month first, and nothing shows which",
                             text, column->name);
        braid_error_hint(s->error, "Set date_order = 'dmy' or date_order = 'mdy'.");
    }
    return braid_layout_blame(s->layout, tally->doubts[convention].line, BRAID_ERR_DATA, s->error);
}

/// Settle what can be. `*is_done` says whether no doubt is left.
static braid_status decide(survey *s, bool has_seen_all, bool *is_done)
{
    BRAID_TRY(tally_each_slot(s));
    count_votes(s);
    *is_done = true;
    for (size_t i = 0; i < s->layout->columns.count; i++) {
        braid_file_column *column = &s->layout->columns.items[i];
        const braid_convention convention =
            column->type == BRAID_TYPE_TIMESTAMP ? BRAID_DATE_ORDER : BRAID_DECIMAL_MARK;
        if (!column->is_parsed || !depends_on(column->type, convention) || is_settled(column, convention))
            continue;
        const braid_cell_tally *tally = &s->tallies.items[column->slot];
        const int choice = verdict(s, tally, convention, has_seen_all);
        if (choice != UNDECIDED)
            choose(column, convention, choice);
        else if (tally->votes[convention][0] || (has_seen_all && tally->doubts[convention].line))
            return fail_unsettled(s, column, convention);
        else
            *is_done &= !tally->doubts[convention].line;
    }
    if (*is_done)
        memcpy(s->layout->votes, s->votes, sizeof s->votes);
    return BRAID_OK;
}

// ---- Types

static braid_type number_type(const braid_cell_tally *tally, char decimal)
{
    const unsigned integer = decimal == ',' ? BRAID_FITS_COMMA_INTEGER : BRAID_FITS_POINT_INTEGER;
    return tally->misfits & integer ? BRAID_TYPE_DOUBLE : BRAID_TYPE_BIGINT;
}

/// Set up a column so that a rush takes only the cells that would add nothing to its tally.
static void guess_type(const survey *s, braid_file_column *column)
{
    braid_cell_tally *tally = &s->tallies.items[column->slot];
    const braid_read_options *options = s->layout->options;
    // What a rush takes is not counted, and it takes a fair sample to tell what a column mostly holds.
    column->type = tally->values < VALUES_BEFORE_RUSHING ? BRAID_TYPE_NULL : braid_tally_type(tally, options);
    if (column->type == BRAID_TYPE_DOUBLE) {
        const bool is_point = (tally->misfits & BRAID_FITS_COMMA) ||
                              (s->records > ROWS_BEFORE_PRESUMING && tally->doubts[BRAID_DECIMAL_MARK].line &&
                               presumes_point(s, tally, false));
        const char known = (char)(tally->misfits & BRAID_FITS_POINT ? ',' : is_point ? '.' : 0);
        column->decimal = options->decimal ? options->decimal : known;
        column->type = number_type(tally, column->decimal);
    } else if (column->type == BRAID_TYPE_TEXT && !tally->has_bare_value &&
               (~tally->misfits & (BRAID_FITS_NUMBER | BRAID_FITS_BOOLEAN))) {
        // JSON strings that all spell numbers may yet be joined by numbers.
        column->type = BRAID_TYPE_NULL;
    }
}

// ---- Going through the text

static braid_status tally_record(survey *s, const braid_text_record *record, uint64_t line)
{
    const braid_layout *layout = s->layout;
    BRAID_TRY(tally_each_slot(s));
    s->records++;
    for (size_t slot = 0; slot < layout->slots.count; slot++) {
        if (!braid_tally_add(&s->tallies.items[slot], layout->options, record->cells[slot], line, &s->chunk->arena))
            return braid_fail_memory(s->error);
        if (s->infers && layout->slots.items[slot] != BRAID_NO_COLUMN)
            guess_type(s, &layout->columns.items[layout->slots.items[slot]]);
    }
    return BRAID_OK;
}

static braid_status tally_chunk(survey *s, const braid_seam *seam, bool rushes)
{
    braid_layout *layout = s->layout;
    braid_chunk *chunk = s->chunk;
    braid_text_record record;
    for (braid_chunk_clear_rows(chunk); braid_chunk_find(chunk, &record); braid_chunk_clear_rows(chunk)) {
        const size_t known = layout->columns.count;
        if (!record.fault && s->infers && layout->format->discover)
            BRAID_TRY(layout->format->discover(layout, &record, s->error));
        // New columns need the record split again.
        if (layout->columns.count > known)
            continue;
        if (!record.fault)
            BRAID_TRY(tally_record(s, &record, seam->line + braid_chunk_line_of(chunk, &record)));
        braid_chunk_pass(chunk, &record, rushes);
    }
    return chunk->pause == BRAID_PAUSE_FAILED ? braid_seam_fail(seam, chunk, s->error) : BRAID_OK;
}

static braid_status tally_glimpse(survey *s, braid_glimpse glimpse)
{
    braid_chunk *chunk = s->chunk;
    const braid_buffer own = chunk->text;
    // The text is only read.
    chunk->text = (braid_buffer){.memory = own.memory, .bytes = (char *)glimpse.text, .length = glimpse.length};
    chunk->is_final = glimpse.is_final;
    braid_chunk_restart(chunk, glimpse.state);
    const braid_status status = tally_chunk(s, &(braid_seam){.line = glimpse.line}, false);
    chunk->text = own;
    return status;
}

static braid_status tally_feed(survey *s, braid_text_feed *feed, braid_seam *seam, bool *is_done)
{
    for (bool is_cut = true; is_cut && !feed->has_ended && !*is_done;) {
        BRAID_TRY(braid_feed_cut(feed, s->chunk, &is_cut, s->error));
        BRAID_TRY(braid_seam_join(seam, s->chunk, s->error));
        if (!braid_chunk_load(s->chunk))
            return braid_seam_fail(seam, s->chunk, s->error);
        BRAID_TRY(tally_chunk(s, seam, s->infers));
        BRAID_TRY(braid_seam_leave(seam, s->chunk, s->error));
        if (!s->infers)
            BRAID_TRY(decide(s, false, is_done));
    }
    return BRAID_OK;
}

/// From the first row, to the end or until no doubt is left.
static braid_status tally_file(survey *s, bool *is_done)
{
    braid_text_feed twin;
    braid_seam seam = {.carried.memory = s->layout->arena.memory, .line = s->scope.line, .state = s->scope.state};
    braid_status status = braid_feed_twin(s->scope.feed, &twin, s->error);
    if (status == BRAID_OK)
        status = tally_feed(s, &twin, &seam, is_done);
    braid_buffer_fini(&seam.carried);
    braid_feed_fini(&twin);
    return status;
}

static braid_status decide_by_file(survey *s)
{
    bool is_done;
    BRAID_TRY(decide(s, false, &is_done));
    if (!is_done && s->scope.feed->source.file.is_regular)
        BRAID_TRY(tally_file(s, &is_done));
    return is_done ? BRAID_OK : decide(s, true, &is_done);
}

static braid_status give_notices(const survey *s)
{
    for (size_t i = 0; i < s->layout->columns.count; i++) {
        const braid_file_column *column = &s->layout->columns.items[i];
        BRAID_TRY(braid_notice_column(s->layout, column, &s->tallies.items[column->slot], s->error));
    }
    return BRAID_OK;
}

/// The time column is read as if it had been declared, unless most of its values could be no time.
static braid_type final_type(const survey *s, const braid_file_column *column)
{
    const braid_cell_tally *tally = &s->tallies.items[column->slot];
    const uint64_t readable = tally->members[BRAID_NUMBERS] + tally->members[BRAID_TIMES];
    if (braid_layout_is_time_column(s->layout, column) && 2 * readable >= tally->values)
        return BRAID_TYPE_TIMESTAMP;
    return tally->values ? braid_tally_type(tally, s->layout->options) : BRAID_TYPE_TEXT;
}

static braid_status conclude_types(survey *s)
{
    braid_layout *layout = s->layout;
    if (layout->format->discover)
        BRAID_TRY(layout->format->discover(layout, NULL, s->error));
    BRAID_TRY(tally_each_slot(s));
    for (size_t i = 0; i < layout->columns.count; i++) {
        braid_file_column *column = &layout->columns.items[i];
        column->type = final_type(s, column);
        column->decimal = layout->options->decimal;
    }
    bool is_done;
    // A followed file has been seen only in part, but the rest of it can be heard on the conventions.
    s->infers = false;
    BRAID_TRY(layout->can_wait ? decide_by_file(s) : decide(s, true, &is_done));
    for (size_t i = 0; i < layout->columns.count; i++) {
        braid_file_column *column = &layout->columns.items[i];
        const braid_cell_tally *tally = &s->tallies.items[column->slot];
        const bool is_whole =
            column->type == BRAID_TYPE_DOUBLE && number_type(tally, column->decimal) == BRAID_TYPE_BIGINT;
        // A fraction may still come down a pipe.
        if (is_whole && (!layout->can_wait || tally->has_long_integer))
            column->type = BRAID_TYPE_BIGINT;
        if (column->is_unnamed && (!tally->values || (is_whole && column->slot == 0))) {
            column->slot = BRAID_NO_COLUMN;
            BRAID_TRY(braid_notice_row_numbers(layout, tally, s->error));
        }
    }
    BRAID_TRY(braid_layout_drop_columns(layout, s->error));
    return give_notices(s);
}

static braid_status find_types(survey *s, braid_glimpse glimpse, bool *is_done)
{
    *is_done = false;
    BRAID_TRY(s->layout->can_wait ? tally_glimpse(s, glimpse) : tally_file(s, is_done));
    *is_done = s->records || glimpse.is_final || !s->layout->can_wait;
    return *is_done ? conclude_types(s) : BRAID_OK;
}

static braid_status find_conventions(braid_survey_scope scope, braid_glimpse glimpse, bool notifies, braid_error *error)
{
    survey s;
    braid_status status = survey_init(&s, scope, false, error);
    if (status == BRAID_OK)
        status = tally_glimpse(&s, glimpse);
    if (status == BRAID_OK)
        status = decide_by_file(&s);
    if (status == BRAID_OK && notifies)
        status = give_notices(&s);
    survey_fini(&s);
    return status;
}

braid_status braid_survey_conventions(braid_survey_scope scope, braid_glimpse glimpse, braid_error *error)
{
    return find_conventions(scope, glimpse, false, error);
}

braid_status braid_survey_first_rows(braid_survey_scope scope, braid_glimpse glimpse, braid_error *error)
{
    return find_conventions(scope, glimpse, true, error);
}

braid_status braid_survey_types(braid_survey_scope scope, braid_glimpse glimpse, bool *is_done, braid_error *error)
{
    survey s;
    braid_status status = survey_init(&s, scope, true, error);
    if (status == BRAID_OK)
        status = find_types(&s, glimpse, is_done);
    survey_fini(&s);
    return status;
}
