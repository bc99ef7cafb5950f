// The columns of FROM ?variable. Unless they are declared, they are those that its SELECT names, with the types that
// most of the streams on offer give them, and those that all of the streams share. The shared ones are hidden unless
// there is a `*`, so a later stream need not have them.
#include "inside.h"

typedef struct {
    braid_binder *binder;
    const braid_sql_source *source;
    const braid_pattern *pattern;
    const braid_survey *survey;
    braid_plan_node *scan;
    const char *qualifier;
    BRAID_ARRAY(braid_sql_name) named; // What the SELECT may mean as this source's columns.
    bool has_star;
} inference;

// ---- What the SELECT names ------------------------------------------------------------------------------------------

static braid_status note_name(inference *in, braid_sql_name name)
{
    BRAID_NEED(in->binder, !name.text || braid_arena_push(in->binder->scratch, &in->named, name));
    return BRAID_OK;
}

static braid_status note_expr(inference *in, const braid_sql_expr *expr);

static braid_status note_exprs(inference *in, braid_sql_exprs exprs)
{
    for (size_t i = 0; i < exprs.count; i++)
        BRAID_TRY(note_expr(in, exprs.items[i]));
    return BRAID_OK;
}

static braid_status note_orders(inference *in, const braid_sql_order *orders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        BRAID_TRY(note_expr(in, orders[i].expr));
    return BRAID_OK;
}

static braid_status note_expr(inference *in, const braid_sql_expr *expr)
{
    if (!expr || (expr->qualifier && !braid_name_equal(expr->qualifier, in->qualifier)))
        return BRAID_OK;
    BRAID_TRY(braid_binder_spend(in->binder, 1));
    in->has_star |= expr->kind == BRAID_SQL_STAR;
    if (expr->kind == BRAID_SQL_COLUMN)
        return note_name(in, (braid_sql_name){expr->name, expr->position});
    BRAID_TRY(note_exprs(in, expr->arguments));
    BRAID_TRY(note_expr(in, expr->filter));
    BRAID_TRY(note_orders(in, expr->within_group, expr->within_group != NULL));
    if (!expr->over)
        return BRAID_OK;
    BRAID_TRY(note_exprs(in, expr->over->partition_by));
    return note_orders(in, expr->over->order_by.items, expr->over->order_by.count);
}

static bool is_own(const inference *in, const braid_sql_source *item)
{
    return item == in->source || item->input == in->source;
}

static braid_status note_item(inference *in, const braid_sql_source *item)
{
    if (!is_own(in, item))
        return note_expr(in, item->array);
    BRAID_TRY(note_name(in, item->time));
    for (size_t i = 0; i < item->arguments.count; i++)
        BRAID_TRY(note_expr(in, item->arguments.items[i].value));
    BRAID_TRY(note_exprs(in, item->partition_by));
    return note_exprs(in, item->bracket.partition_by);
}

static braid_status note_from(inference *in, const braid_sql_source *from)
{
    for (; from->kind == BRAID_SQL_JOIN; from = from->left) {
        BRAID_TRY(note_item(in, from->right));
        BRAID_TRY(note_expr(in, from->on));
        for (size_t i = 0; i < from->using.count; i++)
            BRAID_TRY(note_name(in, from->using.items[i]));
    }
    return note_item(in, from);
}

static const char *find_qualifier(const inference *in, const braid_sql_source *from)
{
    while (from->kind == BRAID_SQL_JOIN)
        from = is_own(in, from->right) ? from->right : from->left;
    return from->alias.text ? from->alias.text : in->source->name.text;
}

static braid_status note_select(inference *in, const braid_sql_query *select)
{
    in->qualifier = find_qualifier(in, select->from);
    for (size_t i = 0; i < select->items.count; i++)
        BRAID_TRY(note_expr(in, select->items.items[i].expr));
    BRAID_TRY(note_from(in, select->from));
    BRAID_TRY(note_expr(in, select->where));
    BRAID_TRY(note_exprs(in, select->group_by));
    BRAID_TRY(note_expr(in, select->having));
    return note_orders(in, select->order_by.items, select->order_by.count);
}

// ---- Columns --------------------------------------------------------------------------------------------------------

/// What the offers say of one column.
typedef struct {
    braid_type type; // BRAID_TYPE_NULL if none has it.
    size_t having, timed;
    const char *spelling;
} tally;

// Of two types that are as common, the older stream's wins. A BIGINT fits a DOUBLE, so the two count as one.
static tally take_tally(const braid_survey *survey, const braid_need *need)
{
    size_t votes[BRAID_TYPE_GEOMETRY + 1] = {0}, most = 0;
    bool has_double = false;
    tally found = {.spelling = need->name};
    for (size_t i = survey->offers.count; i-- > 0;) {
        const braid_offer offer = survey->offers.items[i];
        const char *name = braid_need_name(need, offer);
        braid_type type;
        size_t place;
        if (!name || !braid_stream_find_column(offer.stream, name, &place, &type))
            continue;
        found.having++;
        found.timed += braid_stream_is_timed_by(offer.stream, place);
        has_double |= type == BRAID_TYPE_DOUBLE;
        type = type == BRAID_TYPE_DOUBLE ? BRAID_TYPE_BIGINT : type;
        if (++votes[type] < most)
            continue;
        most = votes[type];
        found.type = type;
        if (need->cell == BRAID_NO_CELL && place < offer.stream->schema.count)
            found.spelling = offer.stream->schema.fields[place].name;
    }
    found.type = found.type == BRAID_TYPE_BIGINT && has_double ? BRAID_TYPE_DOUBLE : found.type;
    return found;
}

static braid_item *find_column(const inference *in, const char *name)
{
    for (size_t i = 0; i < in->scan->columns.count; i++)
        if (braid_name_equal(in->scan->columns.items[i].name, name))
            return &in->scan->columns.items[i];
    return NULL;
}

/// A variable is hidden, since it has no name that `*` could give it.
static braid_status add_column(inference *in, const char *name, braid_type type, bool hidden)
{
    const braid_item item = {.name = name, .type = braid_type_name(type), .hidden = hidden || name[0] == '?'};
    BRAID_TRY(braid_binder_spend(in->binder, in->scan->columns.count / 16));
    BRAID_NEED(in->binder, braid_arena_push(in->binder->scratch, &in->scan->columns, item));
    return BRAID_OK;
}

static bool is_added_to_all(const char *name)
{
    return braid_name_equal(name, BRAID_SOURCE_COLUMN) || braid_is_hidden_field(name);
}

static braid_status add_shared(inference *in)
{
    const braid_schema first = in->survey->offers.items[0].stream->schema;
    for (const braid_field *field = first.fields; field < first.fields + first.count; field++) {
        const tally found = take_tally(in->survey, &(braid_need){.name = field->name, .cell = BRAID_NO_CELL});
        if (found.having == in->survey->offers.count && field->name[0] != '?' && !is_added_to_all(field->name))
            BRAID_TRY(add_column(in, field->name, found.type, !in->has_star));
    }
    return BRAID_OK;
}

/// A variable that METADATA does not give, like a column that no stream has, may be another source's.
static braid_status add_named(inference *in, braid_sql_name name)
{
    const bool is_variable = name.text[0] == '?', is_declared = in->source->choice->columns.count;
    const braid_need need = {.name = name.text,
                             .cell = is_variable ? braid_pattern_find(in->pattern, name.text + 1) : BRAID_NO_CELL};
    braid_item *known = find_column(in, name.text);
    BRAID_TRY(braid_binder_spend(in->binder, in->scan->columns.count / 16));
    if (known)
        known->hidden = is_variable;
    if (known || (is_variable ? need.cell == BRAID_NO_CELL : is_declared || is_added_to_all(name.text)))
        return BRAID_OK;
    if (need.cell == in->pattern->cell)
        return braid_refuse(in->binder, name.position, "Its name is in the column " BRAID_SOURCE_COLUMN ".",
                            "%s stands for the stream, and not for a column", name.text);
    const tally found = take_tally(in->survey, &need);
    if (found.having)
        return add_column(in, found.spelling, found.type, false);
    if (!is_variable)
        return BRAID_OK;
    braid_error *error = in->binder->builder.error;
    braid_error_set(error, BRAID_ERR_INVALID, name.position,
                    "the type of %s is not known, since it names no column of a stream that could be picked now",
                    name.text);
    braid_error_hint(error, "Declare it, as in FROM ?%s (ts TIMESTAMP, %s TEXT).", in->source->name.text, name.text);
    return BRAID_ERR_INVALID;
}

static braid_status add_columns(inference *in)
{
    const braid_sql_choice *choice = in->source->choice;
    if (!choice->columns.count && !in->survey->offers.count) {
        braid_error *error = in->binder->builder.error;
        braid_error_set(error, BRAID_ERR_INVALID, in->source->position,
                        "the columns of ?%s are not known, since METADATA could pick no stream now%s%s",
                        in->source->name.text, in->survey->complaints.count ? ": " : "",
                        in->survey->complaints.count ? in->survey->complaints.items[0] : "");
        braid_error_hint(error, "Describe a stream first, or declare them, as in FROM ?%s (ts TIMESTAMP, v DOUBLE).",
                         in->source->name.text);
        return BRAID_ERR_INVALID;
    }
    for (size_t i = 0; i < choice->columns.count; i++)
        if (!is_added_to_all(choice->columns.items[i].name))
            BRAID_TRY(add_column(in, choice->columns.items[i].name, choice->columns.items[i].type, false));
    if (!choice->columns.count)
        BRAID_TRY(add_shared(in));
    for (size_t i = 0; i < in->named.count; i++)
        BRAID_TRY(add_named(in, in->named.items[i]));
    return BRAID_OK;
}

// ---- Time -----------------------------------------------------------------------------------------------------------

/// The column that most of the streams are timed by; with no stream, the first TIMESTAMP, as a stream would have it.
static braid_status choose_time(inference *in)
{
    const braid_field arrival = braid_hidden_fields[BRAID_HIDDEN_TIME];
    const braid_item last = {.name = arrival.name, .type = braid_type_name(arrival.type)};
    const braid_items columns = in->scan->columns;
    const char *time = NULL;
    for (size_t i = 0, most = 0; i <= columns.count; i++) {
        braid_need need;
        BRAID_TRY(
            braid_need_of(in->binder, in->scan, in->pattern, i < columns.count ? &columns.items[i] : &last, &need));
        if (need.type != BRAID_TYPE_TIMESTAMP)
            continue;
        const size_t timed = in->survey->offers.count ? take_tally(in->survey, &need).timed : 1;
        time = timed > most ? need.name : time;
        most = BRAID_MAX(most, timed);
    }
    in->scan->time_column = time;
    return BRAID_OK;
}

/// Finite streams are answered exactly unless they all have a watermark. Among live ones, each needs it.
static braid_status settle_watermark(inference *in)
{
    const braid_catalog *catalog = in->binder->catalog;
    braid_requirements required = {0};
    bool any = false, live = false, unmarked = false, unmarked_live = false;
    for (size_t i = 0; i < in->scan->columns.count; i++) {
        braid_need need;
        BRAID_TRY(braid_need_of(in->binder, in->scan, in->pattern, &in->scan->columns.items[i], &need));
        if (!in->scan->columns.items[i].hidden || need.cell != BRAID_NO_CELL)
            BRAID_NEED(in->binder, braid_arena_push(in->binder->scratch, &required.needs, need));
    }
    for (size_t i = 0; i < in->survey->offers.count; i++) {
        const braid_offer offer = in->survey->offers.items[i];
        braid_pick pick = {0};
        if (braid_requirements_fit(&required, offer, &pick, NULL) != BRAID_OK)
            continue;
        any = true;
        live |= offer.stream->live;
        unmarked |= !pick.marks_time;
        unmarked_live |= offer.stream->live && !pick.marks_time;
    }
    in->scan->watermarked =
        any ? !(live ? unmarked_live : unmarked) : catalog->search_host->is_open_ended(catalog->user);
    return BRAID_OK;
}

braid_status braid_scan_infer(braid_binder *binder, const braid_sql_source *source, const braid_pattern *pattern,
                              const braid_survey *survey, braid_plan_node *scan)
{
    inference in = {.binder = binder, .source = source, .pattern = pattern, .survey = survey, .scan = scan};
    BRAID_TRY(note_select(&in, source->choice->select));
    BRAID_TRY(add_columns(&in));
    BRAID_TRY(choose_time(&in));
    return settle_watermark(&in);
}
