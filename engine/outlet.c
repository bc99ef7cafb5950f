// An outlet takes the rows of a stream or query out of the flow: to a callback, a file, or a script's output.
#include "inside.h"

struct braid_outlet {
    braid_operator base;
    braid_receiver receiver;
    braid_entry *entry;
    braid_outlet *next; // Of the same entry.
    braid_schema schema;
    bool deletes;
    braid_unit *unit;
    braid_wire wire;
    braid_part part;
    braid_circuit circuit;
};

static braid_status process(braid_operator *self, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    const braid_receiver *receiver = &((braid_outlet *)self)->receiver;
    return receiver->write(receiver->user, batch, &step->turn->error);
}

static braid_status rest(braid_operator *self, braid_error *error)
{
    const braid_receiver *receiver = &((braid_outlet *)self)->receiver;
    return receiver->rest(receiver->user, error);
}

static const braid_operator_class outlet_class = {.name = "Outlet", .process = process};

static braid_unit *find_unit(void *entry, BRAID_UNUSED const char *name)
{
    return braid_entry_unit(entry);
}

// A query's own schema goes when its plan is replaced.
static bool copy_schema(braid_outlet *outlet, braid_schema schema)
{
    braid_field *fields = BRAID_ARENA_NEW(&outlet->circuit.arena, braid_field, schema.count);
    bool whole = fields;
    for (size_t i = 0; whole && i < schema.count; i++) {
        fields[i] = (braid_field){braid_arena_print(&outlet->circuit.arena, "%s", schema.fields[i].name),
                                  schema.fields[i].type};
        whole = fields[i].name;
    }
    outlet->schema = (braid_schema){fields, schema.count};
    return whole;
}

static braid_status start(braid_outlet *outlet, const braid_outlet_spec *asked, braid_error *error)
{
    braid_runtime *runtime = outlet->entry->runtime;
    outlet->wire = (braid_wire){.kind = BRAID_WIRE_STREAM, .source = outlet->entry->relation.name};
    outlet->part = (braid_part){&outlet->base, &outlet->wire, 1, asked->kind};
    outlet->circuit.parts.items = &outlet->part;
    outlet->circuit.parts.count = 1;
    const braid_unit_spec spec = {.kind = asked->kind,
                                  .name = asked->name,
                                  .title = outlet->entry->title,
                                  .circuit = &outlet->circuit,
                                  .memory = &runtime->memory,
                                  .order = runtime->next_order++,
                                  .is_sink = true,
                                  .rest = outlet->receiver.rest ? rest : NULL,
                                  .find = find_unit,
                                  .user = outlet->entry};
    BRAID_TRY(braid_unit_new(runtime->flow, &spec, &outlet->unit, error));
    braid_change changes[] = {{.next = outlet->unit}, {.previous = asked->replaced ? asked->replaced->unit : NULL}};
    if (braid_flow_apply(runtime->flow, changes, asked->replaced ? 2 : 1) != BRAID_OK)
        return braid_fail_memory(error);
    if (asked->replaced)
        braid_outlet_free(asked->replaced);
    outlet->entry->awaits_start = true;
    return BRAID_OK;
}

braid_status braid_outlet_attach(braid_entry *entry, const braid_outlet_spec *spec, braid_outlet **out,
                                 braid_error *error)
{
    const braid_relation *relation = braid_entry_relation(entry);
    braid_outlet *outlet = BRAID_NEW(&entry->runtime->memory, braid_outlet, 1);
    if (!outlet)
        return braid_fail_memory(error);
    *outlet = (braid_outlet){.base.class = &outlet_class,
                             .entry = entry,
                             .next = entry->outlets,
                             .deletes = relation->deletes,
                             .circuit.arena.memory = &entry->runtime->memory};
    entry->outlets = outlet;
    braid_status status = copy_schema(outlet, relation->schema)
                              ? spec->make(spec->user, outlet->schema, outlet->deletes, &outlet->receiver, error)
                              : braid_fail_memory(error);
    if (status == BRAID_OK)
        status = start(outlet, spec, error);
    if (status == BRAID_OK)
        *out = outlet;
    else
        braid_outlet_free(outlet);
    return status;
}

void braid_outlet_free(braid_outlet *outlet)
{
    braid_outlet **place = &outlet->entry->outlets;
    while (*place != outlet)
        place = &(*place)->next;
    *place = outlet->next;
    braid_unit_free(outlet->unit);
    if (outlet->receiver.close)
        outlet->receiver.close(outlet->receiver.user);
    braid_arena_fini(&outlet->circuit.arena);
    braid_free(outlet);
}

void braid_outlet_detach(braid_outlet *outlet)
{
    (void)braid_flow_apply(outlet->entry->runtime->flow, &(braid_change){.previous = outlet->unit}, 1);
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
    return outlet->unit;
}

static bool still_fits(const braid_outlet *outlet, const braid_relation *next)
{
    bool fits = next->schema.count == outlet->schema.count && (outlet->deletes || !next->deletes);
    for (size_t i = 0; fits && i < outlet->schema.count; i++)
        fits = next->schema.fields[i].type == outlet->schema.fields[i].type &&
               braid_name_equal(next->schema.fields[i].name, outlet->schema.fields[i].name);
    return fits;
}

braid_status braid_outlets_check(const braid_entry *entry, const braid_relation *next, braid_error *error)
{
    for (const braid_outlet *outlet = entry->outlets; outlet; outlet = outlet->next) {
        if (!still_fits(outlet, next)) {
            braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                            "the rows of \"%s\" would change their shape, and a %s reads them", entry->relation.name,
                            outlet->part.label);
            braid_error_hint(error, "Keep the names, types and order of its columns, or make a new query.");
            return BRAID_ERR_INVALID;
        }
    }
    return BRAID_OK;
}

static braid_status subscribe(braid_runtime *runtime, const char *name, braid_receiver_maker *make, void *user,
                              braid_outlet **out, braid_error *error)
{
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, (braid_sql_name){.text = name}, &entry, error));
    if (entry->relation.kind == BRAID_SQL_TABLE)
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is a table, which is read with SELECT", name);
    const braid_outlet_spec spec = {"subscription", entry->relation.name, make, user, NULL};
    BRAID_TRY(braid_outlet_attach(entry, &spec, out, error));
    const braid_status status = braid_runtime_start_listened(runtime, error);
    if (status != BRAID_OK)
        braid_outlet_detach(*out);
    return status;
}

braid_status braid_outlet_open(braid_runtime *runtime, const char *name, braid_receiver_maker *make, void *user,
                               braid_outlet **out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = subscribe(runtime, name, make, user, out, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_outlet_close(braid_runtime *runtime, braid_outlet *outlet)
{
    BRAID_TRY(braid_runtime_enter(runtime, NULL));
    braid_outlet_detach(outlet);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}
