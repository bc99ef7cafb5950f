// What the command line prints of a whole script: its plans, and its late rows.
#include "inside.h"

#include <inttypes.h>

// A long label is broken at a space.
static void add_dot_label(braid_buffer *out, const char *text)
{
    braid_buffer_add_string(out, "label=\"");
    for (size_t column = 0; *text; text++, column++) {
        if (*text == '\n' || (*text == ' ' && column > 48)) {
            braid_buffer_add_string(out, "\\n");
            column = 0;
            continue;
        }
        if (*text == '"' || *text == '\\')
            braid_buffer_add_char(out, '\\');
        braid_buffer_add_char(out, *text);
    }
    braid_buffer_add_char(out, '"');
}

static size_t root_of(const braid_entry *entry)
{
    return entry->relation.kind == BRAID_SQL_QUERY ? entry->program->compiled.circuit.parts.count - 1 : 0;
}

static void add_dot_edge(braid_buffer *out, const braid_entry *from, size_t from_part, const braid_entry *to,
                         size_t to_part)
{
    braid_buffer_print(out, "  n%" PRIu64 "_%zu -> n%" PRIu64 "_%zu;\n", from->order, from_part, to->order, to_part);
}

static void add_dot_query(braid_buffer *out, const braid_entry *entry)
{
    const braid_circuit *circuit = &entry->program->compiled.circuit;
    braid_buffer_print(out, "  subgraph cluster_%" PRIu64 " {\n    ", entry->order);
    add_dot_label(out, entry->relation.name);
    for (size_t i = 0; i < circuit->parts.count; i++) {
        braid_buffer_print(out, ";\n    n%" PRIu64 "_%zu [", entry->order, i);
        add_dot_label(out, circuit->parts.items[i].label);
        braid_buffer_add_char(out, ']');
    }
    braid_buffer_add_string(out, ";\n  }\n");
    for (size_t i = 0; i < circuit->parts.count; i++) {
        for (size_t k = 0; k < circuit->parts.items[i].input_count; k++) {
            const braid_wire *wire = &circuit->parts.items[i].inputs[k];
            const bool is_own = wire->kind == BRAID_WIRE_PART;
            const braid_entry *from = is_own ? entry : braid_catalog_find(entry->runtime, wire->source);
            add_dot_edge(out, from, is_own ? wire->part : root_of(from), entry, i);
        }
    }
}

static void add_dot_entry(braid_buffer *out, braid_entry *entry)
{
    static const char *const shapes[] = {[BRAID_SQL_STREAM] = "ellipse",
                                         [BRAID_SQL_TABLE] = "cylinder",
                                         [BRAID_SQL_MAP] = "cylinder",
                                         [BRAID_SQL_SINK] = "note"};
    if (entry->relation.kind == BRAID_SQL_QUERY) {
        add_dot_query(out, entry);
        return;
    }
    if (braid_name_is_reserved(entry->relation.name) && !braid_entry_find_reader(entry))
        return;
    braid_buffer_print(out, "  n%" PRIu64 "_0 [shape=%s, ", entry->order, shapes[entry->relation.kind]);
    add_dot_label(out, entry->relation.name);
    braid_buffer_add_string(out, "];\n");
    if (entry->feeder)
        add_dot_edge(out, entry->feeder, root_of(entry->feeder), entry, 0);
}

void braid_runtime_describe_plans(braid_runtime *runtime, braid_plans_format format, braid_buffer *out)
{
    if (braid_runtime_enter(runtime, NULL) != BRAID_OK)
        return;
    if (format == BRAID_PLANS_TURTLE && runtime->graph)
        braid_turtle_write(out, runtime->graph, BRAID_DEFAULT_GRAPH);
    if (format == BRAID_PLANS_DOT)
        braid_buffer_add_string(out, "digraph braid {\n  rankdir=LR;\n  node [shape=box];\n");
    for (size_t i = 0, shown = 0; i < runtime->entries.count && format != BRAID_PLANS_TURTLE; i++) {
        braid_entry *entry = runtime->entries.items[i];
        if (format == BRAID_PLANS_DOT) {
            add_dot_entry(out, entry);
        } else if (entry->relation.kind == BRAID_SQL_QUERY) {
            braid_buffer_add_string(out, shown++ ? "\n" : "");
            braid_unit_explain(entry->program->unit, format == BRAID_PLANS_ANALYZED, out);
        }
    }
    if (format == BRAID_PLANS_DOT)
        braid_buffer_add_string(out, "}\n");
    braid_runtime_leave(runtime);
}

void braid_runtime_describe_lateness(braid_runtime *runtime, braid_buffer *out)
{
    if (braid_runtime_enter(runtime, NULL) != BRAID_OK)
        return;
    for (size_t i = 0; i < runtime->entries.count; i++) {
        const braid_entry *entry = runtime->entries.items[i];
        const int64_t delay_us = entry->input ? braid_source_needed_delay_us(entry->input->source) : 0;
        char delay[BRAID_TIME_CHARS];
        if (delay_us)
            braid_buffer_print(out, "a WATERMARK delay of %.*s on \"%s\" would have admitted its late rows\n",
                               (int)braid_interval_print(delay_us, delay), delay, entry->relation.name);
    }
    braid_runtime_leave(runtime);
}
