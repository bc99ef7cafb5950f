// Rows on their way from an entry to its mirror in another engine.
#include "../inside.h"

struct braid_relay {
    braid_operator base;
    braid_relay_target target;
    braid_runtime *runtime;
    braid_entry *entry;
    braid_unit *unit;
    bool has_started, is_wanted;
    bool had_ended; // As a `url` stream may have before a restart. It is then as ready as it will ever be.
    size_t width;
    braid_column *columns;
    braid_value *times, *flags;
    braid_wire wire;
    braid_part part;
    braid_circuit circuit;
};

// Without their stamps.
static size_t width_of_rows(const braid_entry *entry)
{
    return braid_entry_relation(entry)->schema.count +
           (entry->relation.kind == BRAID_SQL_STREAM ? BRAID_HIDDEN_COLUMNS : 0);
}

static braid_status describe_rows(const braid_entry *entry, braid_arena *arena, braid_schema *out)
{
    const braid_schema own = braid_entry_relation(entry)->schema;
    const size_t width = width_of_rows(entry);
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, width + BRAID_MIRROR_STAMP_WIDTH);
    *out = (braid_schema){fields, width + BRAID_MIRROR_STAMP_WIDTH};
    for (size_t i = 0; fields && i < out->count; i++)
        fields[i] = (braid_field){"", i < own.count ? own.fields[i].type : BRAID_TYPE_BIGINT};
    return fields ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status find_crossing(braid_runtime *runtime, const char *name, braid_arena *arena, braid_crossing *out,
                                  braid_error *error)
{
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, (braid_sql_name){.text = name}, &entry, error));
    braid_unit *unit = braid_entry_unit(entry);
    *out = (braid_crossing){.schema = braid_rejects_schema,
                            .unit = unit,
                            .mirror = unit,
                            .url_stream = entry->relation.readiness ? entry : NULL,
                            .is_table = entry->relation.kind == BRAID_SQL_TABLE};
    if (unit == braid_flow_rejects(runtime->flow))
        return BRAID_OK;
    out->mirror = entry->program ? braid_program_find_mirror(entry->program) : entry->is_remote ? unit : NULL;
    return describe_rows(entry, arena, &out->schema) == BRAID_OK ? BRAID_OK : braid_fail_memory(error);
}

braid_status braid_crossing_find(braid_runtime *runtime, const char *name, braid_arena *arena, braid_crossing *out,
                                 braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_status status = find_crossing(runtime, name, arena, out, error);
    if (status == BRAID_OK && out->mirror && braid_source_open(out->mirror) != BRAID_OK)
        status = braid_fail_memory(error);
    braid_runtime_leave(runtime);
    return status;
}

void braid_crossing_set_connected(const braid_crossing *crossing, bool is_connected)
{
    braid_inflow_mirror_connection(crossing->url_stream->endpoint, is_connected);
}

// ---- Relays

static braid_status process(braid_operator *self, BRAID_UNUSED size_t input, const braid_batch *batch,
                            BRAID_UNUSED braid_step *step)
{
    braid_relay *relay = (braid_relay *)self;
    memcpy(relay->columns, batch->columns, relay->width * sizeof *relay->columns);
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        relay->times[at].integer = batch->stamps[at].time_us;
        relay->flags[at].integer = batch->stamps[at].flags;
    }
    relay->target.rows(relay->target.user, &(braid_batch){batch->count, batch->selection, relay->columns, NULL});
    return BRAID_OK;
}

static braid_status advance(braid_operator *self, const int64_t *watermarks, BRAID_UNUSED int64_t *passed,
                            BRAID_UNUSED braid_step *step)
{
    const braid_relay *relay = (braid_relay *)self;
    relay->target.watermark(relay->target.user, *watermarks);
    return BRAID_OK;
}

void braid_relay_catch_up(braid_operator *op)
{
    if (op->class != &braid_relay_class)
        return;
    const braid_relay *relay = (braid_relay *)op;
    const braid_readiness *readiness = relay->entry->relation.readiness;
    if (readiness)
        relay->target.connection(relay->target.user, relay->had_ended || atomic_load(&readiness->is_connected));
}

// The first rest comes as it is attached.
static braid_status rest(braid_operator *self, BRAID_UNUSED braid_error *error)
{
    braid_relay *relay = (braid_relay *)self;
    if (relay->has_started)
        return BRAID_OK;
    relay->has_started = true;
    relay->target.start(relay->target.user, braid_unit_rows_out(braid_entry_unit(relay->entry)));
    braid_relay_catch_up(self);
    return BRAID_OK;
}

const braid_operator_class braid_relay_class = {.name = "Relay", .process = process, .advance = advance};

static braid_unit *find_unit(void *entry, BRAID_UNUSED const char *name)
{
    return braid_entry_unit(entry);
}

static braid_status make_columns(braid_relay *relay)
{
    braid_arena *arena = &relay->circuit.arena;
    relay->columns = BRAID_ARENA_NEW(arena, braid_column, relay->width + BRAID_MIRROR_STAMP_WIDTH);
    relay->times = BRAID_ARENA_NEW(arena, braid_value, BRAID_BATCH_ROWS);
    relay->flags = BRAID_ARENA_NEW(arena, braid_value, BRAID_BATCH_ROWS);
    if (!relay->columns || !relay->times || !relay->flags)
        return BRAID_ERR_NO_MEMORY;
    relay->columns[relay->width + BRAID_MIRROR_TIME] = (braid_column){relay->times, 1};
    relay->columns[relay->width + BRAID_MIRROR_FLAGS] = (braid_column){relay->flags, 1};
    return BRAID_OK;
}

static braid_status start(braid_relay *relay, const char *name, int64_t grain_us, braid_error *error)
{
    braid_runtime *runtime = relay->runtime;
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, (braid_sql_name){.text = name}, &entry, error));
    relay->width = width_of_rows(entry);
    if (make_columns(relay) != BRAID_OK)
        return braid_fail_memory(error);
    relay->wire = (braid_wire){.kind = entry->relation.kind == BRAID_SQL_TABLE ? BRAID_WIRE_CHANGES : BRAID_WIRE_STREAM,
                               .source = entry->relation.name};
    relay->entry = entry;
    relay->had_ended = entry->relation.readiness && braid_unit_look(entry->input->source).ended;
    braid_mirror_prepare_sink(&relay->base, &relay->wire, grain_us);
    relay->part = (braid_part){&relay->base, &relay->wire, 1, "Rows for another process"};
    relay->circuit.parts.items = &relay->part;
    relay->circuit.parts.count = 1;
    const braid_unit_spec spec = {.kind = "ring",
                                  .name = entry->relation.name,
                                  .circuit = &relay->circuit,
                                  .memory = &runtime->memory,
                                  .order = runtime->next_order++,
                                  .is_sink = true,
                                  .rest = rest,
                                  .find = find_unit,
                                  .user = entry};
    BRAID_TRY(braid_unit_new(runtime->flow, &spec, &relay->unit, error));
    return braid_runtime_explain_wait(braid_flow_apply(runtime->flow, &(braid_change){.next = relay->unit}, 1), error);
}

static void free_relay(braid_relay *relay)
{
    braid_unit_free(relay->unit);
    braid_arena_fini(&relay->circuit.arena);
    braid_free(relay);
}

braid_status braid_relay_open(braid_runtime *runtime, const char *name, int64_t grain_us, braid_relay_target target,
                              braid_relay **out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_relay *relay = BRAID_NEW(&runtime->memory, braid_relay, 1);
    if (relay)
        *relay = (braid_relay){.base.class = &braid_relay_class,
                               .target = target,
                               .runtime = runtime,
                               .circuit.arena.memory = &runtime->memory};
    const braid_status status = relay ? start(relay, name, grain_us, error) : braid_fail_memory(error);
    if (status == BRAID_OK)
        *out = relay;
    else if (relay)
        free_relay(relay);
    braid_runtime_leave(runtime);
    return status;
}

void braid_relay_set_wanted(braid_relay *relay, bool is_wanted)
{
    if (relay->is_wanted != is_wanted)
        braid_inflow_count_mirror(relay->entry->endpoint, is_wanted);
    relay->is_wanted = is_wanted;
}

void braid_relay_close(braid_relay *relay)
{
    if (!relay)
        return;
    braid_runtime *runtime = relay->runtime;
    (void)braid_runtime_lock(runtime, NULL);
    braid_relay_set_wanted(relay, false);
    braid_flow_stop(runtime->flow, relay->unit);
    free_relay(relay);
    braid_runtime_leave(runtime);
}
