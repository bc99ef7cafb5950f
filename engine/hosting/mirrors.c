// An entry that runs elsewhere is compiled like any other, so that its readers can be, but its rows come from a mirror.
#include "../inside.h"

struct braid_mirror_plan {
    braid_flow *flow;
    braid_unit *mirror;
    braid_wire wire;
    braid_part part;
    braid_circuit circuit;
};

bool braid_entry_is_hosted(const braid_entry *entry)
{
    const braid_hosting *hosting = &entry->runtime->options.hosting;
    return !hosting->hosts || braid_name_is_reserved(entry->relation.name) ||
           hosting->hosts(hosting->user, entry->relation.name);
}

// A file that is read elsewhere counts as started: nothing here opens it, and a SELECT reads a copy.
braid_status braid_input_make_source(braid_entry *entry, braid_error *error)
{
    braid_input *input = entry->input;
    const braid_source_spec *spec = &input->spec;
    entry->is_remote = !braid_entry_is_hosted(entry);
    if (!entry->is_remote)
        return braid_source_new(entry->runtime->flow, spec, &input->source);
    if (input->reader && !braid_input_is_replayed(entry)) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                        "a server cannot infer the columns of \"%s\", which can be read only once", input->shown_path);
        braid_error_hint(error, "List them, as in (ts TIMESTAMP, v DOUBLE).");
        return BRAID_ERR_INVALID;
    }
    input->started = true;
    const braid_mirror_spec mirror = {spec->name, spec->order, spec->schema, spec->schema.count + BRAID_HIDDEN_COLUMNS,
                                      false};
    return braid_mirror_new(entry->runtime->flow, &mirror, &input->source);
}

static braid_unit *find_mirror(void *mirror_plan, BRAID_UNUSED const char *name)
{
    return ((braid_mirror_plan *)mirror_plan)->mirror;
}

// A table keeps a copy of the rows, for lookups. A query only passes them on.
static braid_status make_operator(braid_entry *entry, const braid_relation *relation, braid_mirror_plan *mirror_plan)
{
    const braid_site site = {.arena = &mirror_plan->circuit.arena, .memory = &entry->memory};
    if (entry->relation.kind != BRAID_SQL_TABLE)
        return braid_union_new(&site, &(braid_union_spec){relation->schema.count}, &mirror_plan->part.op);
    return braid_table_new(&site, &(braid_table_spec){relation->schema, relation->key, relation->key_count},
                           &mirror_plan->part.op);
}

braid_status braid_program_mirror(braid_entry *entry, braid_program *program, braid_error *error)
{
    const braid_relation *relation = &program->compiled.relation;
    const char *name = entry->relation.name;
    braid_mirror_plan *mirror_plan = program->mirror_plan = BRAID_NEW(&entry->memory, braid_mirror_plan, 1);
    if (!mirror_plan)
        return BRAID_ERR_NO_MEMORY;
    mirror_plan->flow = entry->runtime->flow;
    mirror_plan->wire = (braid_wire){.kind = BRAID_WIRE_STREAM, .source = name, .wants_all = true};
    mirror_plan->part = (braid_part){NULL, &mirror_plan->wire, 1, "Rows from another process"};
    mirror_plan->circuit = (braid_circuit){{.memory = &entry->memory}, {&mirror_plan->part, 1, 1}, relation->schema};
    BRAID_TRY(make_operator(entry, relation, mirror_plan));
    const braid_mirror_spec mirror = {name, entry->order, relation->schema, relation->schema.count, true};
    BRAID_TRY(braid_mirror_new(mirror_plan->flow, &mirror, &mirror_plan->mirror));
    const braid_unit_spec spec = {.kind = braid_sql_object_name(entry->relation.kind),
                                  .name = name,
                                  .circuit = &mirror_plan->circuit,
                                  .memory = &entry->memory,
                                  .order = entry->order,
                                  .find = find_mirror,
                                  .user = mirror_plan};
    return braid_unit_new(mirror_plan->flow, &spec, &program->unit, error);
}

void braid_program_free_mirror(braid_program *program)
{
    braid_mirror_plan *mirror_plan = program->mirror_plan;
    if (!mirror_plan)
        return;
    if (mirror_plan->mirror && !braid_flow_halted(mirror_plan->flow))
        braid_flow_stop(mirror_plan->flow, mirror_plan->mirror);
    braid_unit_free(mirror_plan->mirror);
    braid_circuit_fini(&mirror_plan->circuit);
    braid_free(mirror_plan);
}

braid_unit *braid_program_find_mirror(const braid_program *program)
{
    return program->mirror_plan ? program->mirror_plan->mirror : NULL;
}

braid_status braid_entry_read_figures(const braid_entry *entry, braid_arena *arena, braid_figures *out)
{
    const braid_hosting *hosting = &entry->runtime->options.hosting;
    const bool is_sink = entry->relation.kind == BRAID_SQL_SINK;
    *out = (braid_figures){.kind = braid_sql_object_name(entry->relation.kind),
                           .name = entry->relation.name,
                           .watermark_us = BRAID_NO_TIME,
                           .core = -1,
                           .culprit = "",
                           .waiting = ""};
    if (hosting->read_figures && !braid_entry_is_hosted(entry))
        return hosting->read_figures(hosting->user, arena, out);
    if (is_sink && !entry->outlet)
        return BRAID_OK;
    return braid_unit_read_figures(is_sink ? braid_outlet_unit(entry->outlet) : braid_entry_unit(entry), arena, out);
}
