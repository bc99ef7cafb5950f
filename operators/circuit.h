/// A compiled query: its operators and how they are wired. The planner makes it, and the dataflow runs it.
#pragma once

#include "operator.h"

typedef enum {
    BRAID_WIRE_PART,     ///< The rows of an earlier part of this circuit.
    BRAID_WIRE_STREAM,   ///< The rows of a stream or query. A stream's have `_row` and `_time` after its columns.
    BRAID_WIRE_CHANGES,  ///< A table's rows, then each change to them. It holds no watermark back.
    BRAID_WIRE_SNAPSHOT, ///< A table's rows as they are when the query starts, and then the end.
} braid_wire_kind;

typedef struct {
    braid_wire_kind kind;
    size_t part;
    const char *source; ///< The name of the stream, query or table, as declared.
    const bool *wanted; ///< For a stream: which of its columns, `_row` and `_time` too, the query reads.
    bool wants_all;     ///< It reads them all, whatever `wanted` says.
    bool goes_first;    ///< Of rows with one cause, its come first; and it is a changelog, which a pause does not skip.
} braid_wire;

typedef struct {
    braid_operator *op;
    const braid_wire *inputs;
    size_t input_count;
    const char *label; ///< One line for EXPLAIN, such as "Filter temp > 30".
} braid_part;

/// Each part comes after those that it reads, and the last gives the query's rows. There is at least one.
typedef struct {
    braid_arena arena; ///< Holds the parts, the operators' plans and the schema.
    BRAID_ARRAY(braid_part) parts;
    braid_schema schema;
} braid_circuit;

static inline void braid_circuit_fini(braid_circuit *circuit)
{
    for (size_t i = 0; i < circuit->parts.count; i++)
        braid_operator_fini(circuit->parts.items[i].op);
    braid_arena_fini(&circuit->arena);
    *circuit = (braid_circuit){.arena = circuit->arena};
}
