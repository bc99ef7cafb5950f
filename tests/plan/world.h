/// A catalog and a graph for the planner's tests, filled by SQL. A stream is finite unless it is WITH (live = true).
#pragma once

#include "plan/plan.h"
#include "tests/support/support.h"

enum { WORLD_RELATIONS = 48 };

typedef struct {
    braid_memory memory;
    braid_arena arena;
    braid_planner planner;
    braid_settings settings;
    braid_graph *graph;
    braid_error error;
    braid_relation relations[WORLD_RELATIONS];
    size_t relation_count;
    BRAID_ARRAY(braid_compiled *) compiled;
} world;

/// cmocka fixtures. The world starts with these, and with the table of one row:
///
///     readings, others (ts, sensor, temp)   live, with a watermark      loose (ts, sensor, temp)   live, with none
///     log (ts, sensor, temp, body JSON)     finite, with none           sites (sensor, site)       a table
int world_open(void **state);
int world_close(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_open, world_close)

/// Queries over those that use every class of node between them, ending with NULL.
extern const char *const sample_queries[];

const braid_sql_statement *parse(world *w, const char *text);
braid_builder builder_of(world *w);

/// Run a CREATE STREAM, TABLE or QUERY, and give what it made.
const braid_relation *create(world *w, const char *text);

/// Put a SELECT in the graph as the query `q`, in place of any other.
braid_status lower(world *w, const char *select);

/// Compile `q`, or lower and compile a SELECT. The result lasts as long as the world.
const braid_compiled *compile(world *w, const braid_graph *graph);
const braid_compiled *plan(world *w, const char *select);

/// A circuit's labels, a line each; and a schema, as "ts TIMESTAMP, ...".
const char *labels_of(world *w, const braid_compiled *compiled);
const char *columns_of(world *w, braid_schema schema);

const char *turtle_of(world *w, const braid_graph *graph);

/// Move a buffer's text into the world's arena, and finish the buffer.
const char *keep(world *w, braid_buffer *text);
