// A stream's computed columns and its time.
//
// A computed column that reads another goes into a later select, so that each is evaluated once for a row however many
// others use it. The selects are chained behind one operator.
#include "binder.h"

// ---- Two operators as one -------------------------------------------------------------------------------------------

typedef struct {
    braid_operator base;
    braid_operator *first, *second;
} chain;

typedef struct {
    braid_step base;
    braid_operator *next;
    braid_step *outer;
} relay;

static braid_status relay_emit(braid_step *step, const braid_batch *batch)
{
    const relay *self = (relay *)step;
    return self->next->class->process(self->next, 0, batch, self->outer);
}

static braid_status relay_reject(braid_step *step, const braid_stamp *stamp, braid_reject_reason reason,
                                 const char *detail)
{
    braid_step *outer = ((relay *)step)->outer;
    return outer->reject(outer, stamp, reason, detail);
}

static braid_status chain_process(braid_operator *op, size_t input, const braid_batch *batch, braid_step *step)
{
    const chain *self = (chain *)op;
    relay between = {{step->turn, relay_emit, relay_reject}, self->second, step};
    return self->first->class->process(self->first, input, batch, &between.base);
}

static braid_operator *chain_new(braid_arena *arena, braid_operator *first, braid_operator *second)
{
    static const braid_operator_class class = {.name = "compute", .process = chain_process};
    const chain made = {
        {.class = &class, .width = second->width, .reads_clock = first->reads_clock || second->reads_clock},
        first,
        second};
    return braid_arena_copy(arena, &made, sizeof made);
}

// ---- Computed columns -----------------------------------------------------------------------------------------------

typedef struct {
    braid_binder binder;
    const braid_sql_statement *create;
    braid_scope scope;         ///< The read columns, the hidden ones, and those computed so far.
    const braid_expr **values; ///< Of each of those, over the columns that the next select is given.
    size_t read, given;        ///< How many columns are read, and how many the next select is given.
    size_t layers;
    bool *needed, reads_pending;
    braid_operator *compute;
} shaper;

static braid_status add_select(shaper *s, const braid_expr *const *values)
{
    braid_arena *arena = s->binder.builder.arena;
    const braid_site site = {.arena = arena, .memory = arena->memory, .parallel = BRAID_PARALLEL_NEVER};
    const braid_select_spec spec = {.input_width = s->given,
                                    .columns = braid_arena_copy(arena, values, s->scope.count * sizeof *values),
                                    .column_count = s->scope.count};
    braid_operator *select;
    BRAID_NEED(&s->binder, spec.columns);
    BRAID_TRY(braid_select_new(&site, &spec, &select));
    s->compute = s->compute ? chain_new(arena, s->compute, select) : select;
    BRAID_NEED(&s->binder, s->compute);
    return BRAID_OK;
}

/// Make the columns that are in scope plain ones, of the next select's input.
static braid_status give_all(shaper *s)
{
    for (; s->given < s->scope.count; s->given++) {
        s->values[s->given] = braid_build_column(&s->binder.builder, s->scope.items[s->given].type, s->given);
        BRAID_NEED(&s->binder, s->values[s->given]);
    }
    return BRAID_OK;
}

static void note_read(const braid_expr *leaf, void *user)
{
    shaper *s = user;
    if (leaf->index < s->read)
        s->needed[leaf->index] = true;
    s->reads_pending |= leaf->index >= s->given;
}

static braid_status add_computed(shaper *s, const braid_sql_column *column)
{
    for (size_t i = 0; i < s->read; i++)
        if (braid_name_equal(s->scope.items[i].name, column->name.text))
            return braid_refuse(&s->binder, column->name.position, "Give the computed column another name.",
                                "the input already has a column \"%s\"", column->name.text);
    const braid_expr *value =
        braid_bind_as(&s->binder, s->scope, column->computed, BRAID_TYPE_NULL, "a computed column");
    BRAID_NEED(&s->binder, value);
    s->reads_pending = false;
    braid_expr_each_leaf(value, note_read, s);
    if (s->reads_pending) {
        if (++s->layers == BRAID_MAX_NESTING)
            return braid_fail_at(s->binder.builder.error, BRAID_ERR_LIMIT, column->name.position,
                                 "computed columns that use each other are past the limit of %d", BRAID_MAX_NESTING);
        BRAID_TRY(add_select(s, s->values));
        BRAID_TRY(give_all(s));
    }
    s->values[s->scope.count] = value;
    s->scope.items[s->scope.count++] = braid_attribute_of(column->name.text, value->type);
    return BRAID_OK;
}

/// For each column of the stream and then each hidden one, its place in the shaper's scope.
static void find_order(const shaper *s, size_t *order)
{
    const braid_sql_statement *create = s->create;
    const size_t own = s->scope.count - BRAID_HIDDEN_COLUMNS, inferred = own - BRAID_MIN(own, create->columns.count);
    for (size_t i = 0, read = 0, computed = s->read + BRAID_HIDDEN_COLUMNS; i < own; i++)
        order[i] = i >= inferred && create->columns.items[i - inferred].computed ? computed++ : read++;
    for (size_t i = 0; i < BRAID_HIDDEN_COLUMNS; i++)
        order[own + i] = s->read + i;
}

static braid_status put_in_order(shaper *s, braid_shape *out)
{
    braid_arena *arena = s->binder.builder.arena;
    const size_t count = s->scope.count;
    size_t *order = BRAID_ARENA_NEW(arena, size_t, count), *places = BRAID_ARENA_NEW(arena, size_t, s->read);
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, count);
    const braid_expr **values = BRAID_ARENA_NEW(arena, const braid_expr *, count);
    BRAID_NEED(&s->binder, order && places && fields && values);
    find_order(s, order);
    for (size_t i = 0; i < count; i++) {
        const braid_attribute *column = &s->scope.items[order[i]];
        fields[i] = (braid_field){braid_binder_keep(&s->binder, column->name), column->type};
        BRAID_NEED(&s->binder, fields[i].name);
        values[i] = s->values[order[i]];
        if (order[i] < s->read)
            places[order[i]] = i;
    }
    if (count > s->read + BRAID_HIDDEN_COLUMNS)
        BRAID_TRY(add_select(s, values));
    *out = (braid_shape){{fields, count - BRAID_HIDDEN_COLUMNS}, s->compute, places, s->needed, 0,
                         s->create->watermark_delay_us};
    return BRAID_OK;
}

// ---- The time -------------------------------------------------------------------------------------------------------

static braid_status find_time(shaper *s, braid_shape *shape)
{
    const braid_sql_name watermark = s->create->watermark;
    const braid_field *fields = shape->schema.fields;
    const size_t own = shape->schema.count;
    size_t *time = &shape->time_column;
    if (!watermark.text) {
        while (fields[*time].type != BRAID_TYPE_TIMESTAMP) // `_time` is the last, and is one.
            ++*time;
        return BRAID_OK;
    }
    BRAID_TRY(braid_plan_find_column((braid_schema){fields, own + BRAID_HIDDEN_COLUMNS}, s->create->name.text,
                                     watermark, time, s->binder.builder.error));
    if (fields[*time].type != BRAID_TYPE_TIMESTAMP)
        return braid_refuse(
            &s->binder, watermark.position, "Compute one, as in ts AS to_timestamp(seconds), and use that.",
            "a WATERMARK needs a TIMESTAMP, and \"%s\" is %s", watermark.text, braid_type_name(fields[*time].type));
    return BRAID_OK;
}

static braid_status shape(shaper *s, braid_schema read, braid_shape *out)
{
    braid_binder *binder = &s->binder;
    const size_t declared = s->create->columns.count;
    const braid_relation stream = {.kind = BRAID_SQL_STREAM, .name = s->create->name.text, .schema = read};
    BRAID_TRY(braid_scope_of(binder, &stream, &s->scope));
    BRAID_TRY(braid_scope_extend(binder, s->scope, declared, &s->scope));
    s->values = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, s->scope.count);
    s->needed = BRAID_ARENA_NEW(binder->scratch, bool, read.count);
    BRAID_NEED(binder, s->values && s->needed);
    s->scope.count -= declared;
    BRAID_TRY(give_all(s));
    for (size_t i = 0; i < declared; i++)
        if (s->create->columns.items[i].computed)
            BRAID_TRY(add_computed(s, &s->create->columns.items[i]));
    if (s->scope.count > BRAID_MAX_COLUMNS + BRAID_HIDDEN_COLUMNS)
        return braid_fail_at(binder->builder.error, BRAID_ERR_LIMIT, s->create->name.position,
                             "\"%s\" is past the limit of %d columns", stream.name, BRAID_MAX_COLUMNS);
    BRAID_TRY(put_in_order(s, out));
    BRAID_TRY(find_time(s, out));
    for (size_t i = 0; i < read.count; i++)
        s->needed[i] |= out->places[i] == out->time_column;
    return BRAID_OK;
}

braid_status braid_plan_shape(const braid_builder *builder, const braid_sql_statement *create, braid_schema read,
                              braid_shape *out)
{
    shaper s = {.binder = braid_binder_over(builder), .create = create, .read = read.count};
    return braid_explained(shape(&s, read, out), builder->error);
}
