// An outlet takes the rows of a stream or query out of the flow: to a callback, a file, or a script's output.
#include "inside.h"

// Its place in the flow. It gets another when the columns that it was opened for move.
typedef struct {
    braid_operator base;
    braid_outlet *outlet;
    bool rearranges;
    size_t *places; // Of its columns among the entry's.
    braid_column *columns;
    braid_unit *unit;
    braid_wire wire;
    braid_part part;
    braid_circuit circuit;
} route;

struct braid_outlet {
    bool has_ended, has_given_up; // The strand's.
    braid_receiver receiver;
    braid_entry *entry;
    braid_outlet *next, **place; // Among those of the same entry.
    const char *kind, *name;
    uint64_t order;
    braid_arena arena;
    braid_schema schema;
    bool deletes;
    void (*on_end)(void *user);  // May be NULL.
    const braid_expr *condition; // Over `schema`. May be NULL.
    route *route, *next_route;
};

static braid_status write_rows(braid_operator *self, BRAID_UNUSED size_t input, const braid_batch *batch,
                               braid_step *step)
{
    const route *way = (route *)self;
    const braid_receiver *receiver = &way->outlet->receiver;
    if (!way->rearranges)
        return receiver->write(receiver->user, batch, &step->turn->error);
    for (size_t i = 0; i < way->outlet->schema.count; i++)
        way->columns[i] = batch->columns[way->places[i]];
    braid_batch rearranged = *batch;
    rearranged.columns = way->columns;
    return receiver->write(receiver->user, &rearranged, &step->turn->error);
}

static braid_status give_up(braid_outlet *outlet, braid_error *why)
{
    braid_error_prefix(why, "the condition has failed for a row");
    if (!outlet->receiver.give_up)
        return why->status;
    outlet->has_given_up = true;
    outlet->receiver.give_up(outlet->receiver.user, why);
    return BRAID_OK;
}

// The rows before one for which the condition fails are still written.
static braid_status write_chosen_rows(braid_operator *self, size_t input, const braid_batch *batch, braid_step *step)
{
    braid_outlet *outlet = ((route *)self)->outlet;
    if (outlet->has_given_up)
        return BRAID_OK;
    if (input == BRAID_INPUT_MET)
        return write_rows(self, 0, batch, step);
    uint16_t selection[BRAID_BATCH_ROWS];
    braid_batch chosen = {0, selection, batch->columns, batch->stamps};
    braid_eval eval = braid_step_eval(step, batch->columns);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    braid_value verdict = braid_null();
    for (size_t i = 0; i < batch->count && !braid_failed(verdict); i++) {
        eval.at = selection[chosen.count] = (uint16_t)braid_batch_at(batch, i);
        verdict = braid_expr_evaluate(self->filter, &eval);
        braid_arena_rewind(eval.scratch, mark);
        chosen.count += braid_is_true(verdict);
    }
    if (chosen.count)
        BRAID_TRY(write_rows(self, 0, &chosen, step));
    return braid_failed(verdict) ? give_up(outlet, eval.error) : BRAID_OK;
}

static braid_status rest(braid_operator *self, braid_error *error)
{
    const braid_receiver *receiver = &((route *)self)->outlet->receiver;
    return receiver->rest(receiver->user, error);
}

static void end(braid_operator *self)
{
    braid_outlet *outlet = ((route *)self)->outlet;
    if (outlet->on_end && !outlet->has_ended)
        outlet->on_end(outlet->receiver.user);
    outlet->has_ended = true;
}

static const braid_operator_class outlet_class = {.name = "Outlet", .process = write_rows, .end = end};
static const braid_operator_class choosing_class = {.name = "Outlet", .process = write_chosen_rows, .end = end};

static braid_unit *find_unit(void *entry, BRAID_UNUSED const char *name)
{
    return braid_entry_unit(entry);
}

static void free_route(route *way)
{
    if (!way)
        return;
    braid_unit_free(way->unit);
    braid_arena_fini(&way->circuit.arena);
    braid_free(way);
}

static braid_status refuse_rows(const braid_outlet *outlet, const char *harm, braid_error *error)
{
    const braid_entry *entry = outlet->entry;
    if (entry->title)
        braid_error_prefix(error, "%s would %s", entry->title, harm);
    else if (strcmp(outlet->name, entry->relation.name) == 0)
        braid_error_prefix(error, "a %s to \"%s\" would %s", outlet->kind, outlet->name, harm);
    else
        braid_error_prefix(error, "the %s \"%s\" would %s", outlet->kind, outlet->name, harm);
    braid_error_hint(error, "Columns may be added and moved. For other changes, close the reader or make a new query.");
    return BRAID_ERR_INVALID;
}

static braid_status find_place(const braid_outlet *outlet, size_t column, braid_schema given, size_t *out,
                               braid_error *error)
{
    const braid_field wanted = outlet->schema.fields[column];
    *out = column < given.count && braid_name_equal(given.fields[column].name, wanted.name) ? column : 0;
    while (*out < given.count && !braid_name_equal(given.fields[*out].name, wanted.name))
        ++*out;
    if (*out == given.count)
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "there is no \"%s\"", wanted.name);
    else if (given.fields[*out].type != wanted.type)
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" changes from %s to %s", wanted.name,
                        braid_type_name(wanted.type), braid_type_name(given.fields[*out].type));
    else
        return BRAID_OK;
    return refuse_rows(outlet, "lose a column", error);
}

// A stream's hidden columns come after the others, which never move.
static const braid_expr *move_column(const braid_expr *expr, void *user)
{
    route *way = user;
    if (expr->kind != BRAID_EXPR_COLUMN)
        return expr;
    const bool is_hidden = expr->index >= way->outlet->schema.count;
    way->wire.wants_all |= is_hidden;
    return is_hidden || way->places[expr->index] == expr->index
               ? expr
               : braid_expr_column(&way->circuit.arena, expr->type, way->places[expr->index]);
}

static bool place_condition(route *way, const braid_expr *condition)
{
    way->base.filter = braid_expr_replace(&way->circuit.arena, condition, move_column, way);
    way->base.reads_clock = condition->traits & BRAID_EXPR_READS_CLOCK;
    return way->base.filter;
}

// Find its columns among those of the entry's newest program.
static braid_status plan_route(braid_outlet *outlet, route **out, braid_error *error)
{
    const braid_relation *relation = braid_entry_relation(outlet->entry);
    braid_memory *memory = &outlet->entry->runtime->memory;
    route *way = *out = BRAID_NEW(memory, route, 1);
    if (!way)
        return braid_fail_memory(error);
    *way = (route){.base.class = outlet->condition ? &choosing_class : &outlet_class,
                   .outlet = outlet,
                   .circuit.arena.memory = memory};
    way->places = BRAID_ARENA_NEW(&way->circuit.arena, size_t, outlet->schema.count);
    way->columns = BRAID_ARENA_NEW(&way->circuit.arena, braid_column, outlet->schema.count);
    if (!way->places || !way->columns)
        return braid_fail_memory(error);
    for (size_t i = 0; i < outlet->schema.count; i++) {
        BRAID_TRY(find_place(outlet, i, relation->schema, &way->places[i], error));
        way->rearranges |= way->places[i] != i;
    }
    if (outlet->deletes || !relation->deletes)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "it was opened for rows that are never deleted");
    return refuse_rows(outlet, "get deletes", error);
}

static braid_status wire_route(route *way, braid_error *error)
{
    braid_outlet *outlet = way->outlet;
    braid_runtime *runtime = outlet->entry->runtime;
    way->wire = (braid_wire){.kind = BRAID_WIRE_STREAM, .source = outlet->entry->relation.name};
    if (outlet->condition && !place_condition(way, outlet->condition))
        return braid_fail_memory(error);
    way->part = (braid_part){&way->base, &way->wire, 1, outlet->kind};
    way->circuit.parts.items = &way->part;
    way->circuit.parts.count = 1;
    const braid_unit_spec spec = {.kind = outlet->kind,
                                  .name = outlet->name,
                                  .title = outlet->entry->title,
                                  .circuit = &way->circuit,
                                  .memory = &runtime->memory,
                                  .order = outlet->order,
                                  .is_sink = true,
                                  .rest = outlet->receiver.rest ? rest : NULL,
                                  .touched = {outlet, outlet->receiver.user},
                                  .find = find_unit,
                                  .user = outlet->entry};
    return braid_unit_new(runtime->flow, &spec, &way->unit, error);
}

static braid_status start(braid_outlet *outlet, braid_outlet *replaced, braid_error *error)
{
    BRAID_TRY(plan_route(outlet, &outlet->route, error));
    BRAID_TRY(wire_route(outlet->route, error));
    braid_change changes[] = {{.next = outlet->route->unit}, {.previous = replaced ? replaced->route->unit : NULL}};
    const braid_status status = braid_flow_apply(outlet->entry->runtime->flow, changes, replaced ? 2 : 1);
    BRAID_TRY(braid_runtime_explain_wait(status, error));
    if (replaced)
        braid_outlet_free(replaced);
    braid_entry_await_start(outlet->entry);
    return BRAID_OK;
}

static braid_status bind_condition(braid_outlet *outlet, const char *text, braid_error *error)
{
    const braid_builder builder = braid_runtime_builder(outlet->entry->runtime, &outlet->arena, error);
    const braid_sql_expr *where;
    BRAID_TRY(braid_sql_parse_expr(text, strlen(text), &outlet->arena, &where, error));
    return braid_plan_condition(&builder, where, braid_entry_relation(outlet->entry), &outlet->condition);
}

// The schema is copied, since a query's own goes when its plan is replaced.
static braid_status prepare(braid_outlet *outlet, const braid_outlet_spec *spec, braid_error *error)
{
    if (!braid_schema_copy(braid_entry_relation(outlet->entry)->schema, &outlet->arena, &outlet->schema))
        return braid_fail_memory(error);
    if (spec->condition && *spec->condition)
        BRAID_TRY(bind_condition(outlet, spec->condition, error));
    return spec->make(spec->user, outlet->schema, outlet->deletes, &outlet->receiver, error);
}

braid_status braid_outlet_attach(braid_entry *entry, const braid_outlet_spec *spec, braid_outlet **out,
                                 braid_error *error)
{
    const braid_relation *relation = braid_entry_relation(entry);
    braid_outlet *outlet = BRAID_NEW(&entry->runtime->memory, braid_outlet, 1);
    if (!outlet)
        return braid_fail_memory(error);
    *outlet = (braid_outlet){.entry = entry,
                             .on_end = spec->on_end,
                             .kind = spec->kind,
                             .name = spec->name,
                             .order = entry->runtime->next_order++,
                             .next = entry->outlets,
                             .place = &entry->outlets,
                             .deletes = relation->deletes,
                             .arena.memory = &entry->runtime->memory};
    if (outlet->next)
        outlet->next->place = &outlet->next;
    entry->outlets = outlet;
    braid_status status = prepare(outlet, spec, error);
    if (status == BRAID_OK)
        status = start(outlet, spec->replaced, error);
    if (status == BRAID_OK)
        *out = outlet;
    else
        braid_outlet_free(outlet);
    return status;
}

void braid_outlet_free(braid_outlet *outlet)
{
    *outlet->place = outlet->next;
    if (outlet->next)
        outlet->next->place = outlet->place;
    free_route(outlet->route);
    if (outlet->receiver.close)
        outlet->receiver.close(outlet->receiver.user);
    braid_arena_fini(&outlet->arena);
    braid_free(outlet);
}

void braid_outlet_detach(braid_outlet *outlet)
{
    braid_flow_stop(outlet->entry->runtime->flow, outlet->route->unit);
    braid_outlet_free(outlet);
}

static braid_status discard(BRAID_UNUSED void *user, BRAID_UNUSED const braid_batch *batch,
                            BRAID_UNUSED braid_error *error)
{
    return BRAID_OK;
}

braid_status braid_open_nowhere(BRAID_UNUSED void *user, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = discard};
    return BRAID_OK;
}

braid_unit *braid_outlet_unit(const braid_outlet *outlet)
{
    return outlet->route->unit;
}

braid_schema braid_outlet_schema(const braid_outlet *outlet)
{
    return outlet->schema;
}

braid_status braid_outlets_prepare(braid_entry *entry, braid_error *error)
{
    for (braid_outlet *outlet = entry->outlets; outlet; outlet = outlet->next) {
        BRAID_TRY(plan_route(outlet, &outlet->next_route, error));
        if (memcmp(outlet->next_route->places, outlet->route->places, outlet->schema.count * sizeof(size_t)) != 0)
            BRAID_TRY(wire_route(outlet->next_route, error));
    }
    return BRAID_OK;
}

size_t braid_outlets_list_changes(const braid_entry *entry, braid_change *out)
{
    size_t count = 0;
    for (const braid_outlet *outlet = entry->outlets; outlet; outlet = outlet->next) {
        if (out && outlet->next_route->unit)
            out[count] = (braid_change){.previous = outlet->route->unit, .next = outlet->next_route->unit};
        count += outlet->next_route->unit != NULL;
    }
    return count;
}

void braid_outlets_settle(braid_entry *entry, bool swapped)
{
    for (braid_outlet *outlet = entry->outlets; outlet; outlet = outlet->next) {
        const bool moves = swapped && outlet->next_route->unit;
        free_route(moves ? outlet->route : outlet->next_route);
        if (moves)
            outlet->route = outlet->next_route;
        outlet->next_route = NULL;
    }
}

static braid_status subscribe(braid_runtime *runtime, braid_outlet_spec spec, braid_outlet **out, braid_error *error)
{
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, (braid_sql_name){.text = spec.name}, &entry, error));
    if (entry->relation.kind == BRAID_SQL_TABLE)
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is a table, which is read with SELECT", spec.name);
    spec.name = entry->relation.name;
    BRAID_TRY(braid_outlet_attach(entry, &spec, out, error));
    const braid_status status = braid_runtime_start_listened(runtime, error);
    if (status != BRAID_OK)
        braid_outlet_detach(*out);
    return status;
}

braid_status braid_outlet_open_where(braid_runtime *runtime, const char *name, const char *condition,
                                     braid_receiver_maker *make, void (*on_end)(void *user), void *user,
                                     braid_outlet **out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_outlet_spec spec = {"subscription", name, make, user, .condition = condition, .on_end = on_end};
    const braid_status status = subscribe(runtime, spec, out, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_outlet_open(braid_runtime *runtime, const char *name, braid_receiver_maker *make, void *user,
                               braid_outlet **out, braid_error *error)
{
    return braid_outlet_open_where(runtime, name, NULL, make, NULL, user, out, error);
}

braid_status braid_outlet_close(braid_runtime *runtime, braid_outlet *outlet)
{
    BRAID_TRY(braid_runtime_lock(runtime, NULL));
    braid_outlet_detach(outlet);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}
