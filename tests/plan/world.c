#include "world.h"

const char *const sample_queries[] = {
    "SELECT sensor, temp * 1.8 + 32 AS f, _row FROM readings WHERE temp > 30 AND sensor <> 'it''s'",
    "SELECT * FROM readings [RANGE 5 SECONDS] a JOIN others [RANGE 1 MINUTE] b USING (sensor) WHERE a.temp < b.temp",
    "SELECT a.temp FROM readings [PARTITION BY sensor ROWS 1] a CROSS JOIN others [ROWS 3] b CROSS JOIN log [ROWS 2]",
    "SELECT a.ts, b.temp FROM readings a FULL JOIN others b ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND",
    ("SELECT window_end, site, avg(temp) FILTER (WHERE temp > 0) AS mean "
     "FROM TUMBLE(readings, ts, INTERVAL '10' SECOND) r "
     "LEFT JOIN sites s ON s.sensor = r.sensor GROUP BY 1, site HAVING count(DISTINCT temp) > 1"),
    "SELECT DISTINCT window_start, sensor FROM HOP(readings, ts, INTERVAL '1' SECOND, INTERVAL '1' DAY)",
    "SELECT sensor, window_end FROM SESSION(readings PARTITION BY sensor, ts, INTERVAL '1' MINUTE) GROUP BY 1, 2",
    ("SELECT lag(temp, 2, 0) OVER (PARTITION BY sensor ORDER BY ts), sum(temp) OVER (ORDER BY ts ROWS 3 PRECEDING) "
     "FROM readings"),
    "SELECT x ->> 'v' AS \"V [°C]\" FROM log, UNNEST(body) AS x ORDER BY temp DESC NULLS LAST LIMIT 0 OFFSET 2",
    ("WITH both_ (s, t) AS (SELECT sensor, temp FROM log UNION ALL SELECT NULL, 1) "
     "SELECT s, percentile_cont(0.9) WITHIN GROUP (ORDER BY t) FROM both_ GROUP BY s EMIT CHANGES"),
    NULL,
};

static const braid_relation *find(void *user, const char *name)
{
    const world *w = user;
    for (size_t i = w->relation_count; i-- > 0;)
        if (braid_name_equal(w->relations[i].name, name))
            return &w->relations[i];
    return NULL;
}

static void offer_names(void *user, braid_nearest *nearest)
{
    const world *w = user;
    for (size_t i = 0; i < w->relation_count; i++)
        braid_nearest_offer(nearest, w->relations[i].name);
}

static braid_status open_file(void *user, const char *path, const braid_relation **out, braid_error *error)
{
    *out = find(user, path);
    if (!*out)
        return braid_fail(error, BRAID_ERR_IO, "cannot open \"%s\"", path);
    return BRAID_OK;
}

int world_open(void **state)
{
    world *w = *state = must(test_calloc(1, sizeof *w));
    w->arena.memory = &w->memory;
    w->planner = (braid_planner){.catalog = {find, offer_names, open_file, w, NULL}, .memory = &w->memory};
    w->graph = must(braid_graph_edit(&w->memory, NULL));
    create(
        w,
        "CREATE STREAM readings (ts TIMESTAMP, sensor TEXT, temp DOUBLE, WATERMARK FOR ts AS ts) WITH (live = true)");
    create(w,
           "CREATE STREAM others (ts TIMESTAMP, sensor TEXT, temp DOUBLE, WATERMARK FOR ts AS ts) WITH (live = true)");
    create(w, "CREATE STREAM loose (ts TIMESTAMP, sensor TEXT, temp DOUBLE) WITH (live = true)");
    create(w, "CREATE STREAM log (ts TIMESTAMP, sensor TEXT, temp DOUBLE, body JSON)");
    create(w, "CREATE TABLE sites (sensor TEXT PRIMARY KEY, site TEXT)");
    create(w, "CREATE TABLE " BRAID_ONE_ROW_TABLE " (one BIGINT)");
    return 0;
}

int world_close(void **state)
{
    world *w = *state;
    for (size_t i = 0; i < w->compiled.count; i++)
        braid_circuit_fini(&w->compiled.items[i]->circuit);
    braid_graph_release(w->graph);
    braid_arena_fini(&w->arena);
    assert_int_equal(w->memory.used_bytes, 0);
    test_free(w);
    return 0;
}

const braid_sql_statement *parse(world *w, const char *text)
{
    const braid_sql_statement *statement;
    braid_sql_script script = {.text = text, .length = strlen(text)};
    assert_ok(braid_sql_parse_next(&script, &w->arena, &statement, &w->error), w->error);
    return must(statement);
}

braid_builder builder_of(world *w)
{
    return (braid_builder){.arena = &w->arena, .error = &w->error};
}

static const braid_compiled *compile_named(world *w, const braid_graph *graph, const char *name)
{
    braid_compiled *compiled = must(BRAID_ARENA_NEW(&w->arena, braid_compiled, 1));
    assert_ok(braid_plan_compile(&w->planner, graph, name, compiled, &w->error), w->error);
    assert_true(braid_arena_push(&w->arena, &w->compiled, compiled));
    return compiled;
}

static braid_relation declare(world *w, const braid_sql_statement *statement)
{
    braid_field *fields = must(BRAID_ARENA_NEW(&w->arena, braid_field, statement->columns.count));
    for (size_t i = 0; i < statement->columns.count; i++)
        fields[i] = (braid_field){statement->columns.items[i].name.text, statement->columns.items[i].type};
    const braid_builder builder = builder_of(w);
    braid_shape shape;
    assert_ok(braid_plan_shape(&builder, statement, (braid_schema){fields, statement->columns.count}, &shape),
              w->error);
    return (braid_relation){.kind = statement->object,
                            .name = statement->name.text,
                            .schema = shape.schema,
                            .live = statement->options.count > 0,
                            .watermarked = statement->watermark.text != NULL,
                            .time_column = shape.time_column};
}

const braid_relation *create(world *w, const char *text)
{
    const braid_sql_statement *statement = parse(w, text);
    const char *name = statement->name.text;
    assert_true(w->relation_count < WORLD_RELATIONS);
    if (statement->query)
        assert_ok(braid_plan_lower(&w->planner, statement->query, name, &w->settings, w->graph, &w->error), w->error);
    w->relations[w->relation_count] =
        statement->query ? compile_named(w, w->graph, name)->relation : declare(w, statement);
    return &w->relations[w->relation_count++];
}

braid_status lower(world *w, const char *select)
{
    assert_int_equal(braid_plan_remove(w->graph, BRAID_SQL_QUERY, "q", &w->memory), BRAID_OK);
    return braid_plan_lower(&w->planner, parse(w, select)->query, "q", &w->settings, w->graph, &w->error);
}

const braid_compiled *compile(world *w, const braid_graph *graph)
{
    return compile_named(w, graph, "q");
}

const braid_compiled *plan(world *w, const char *select)
{
    if (lower(w, select) != BRAID_OK)
        stop_test("%s: %s", select, w->error.message);
    return compile(w, w->graph);
}

const char *keep(world *w, braid_buffer *text)
{
    const char *kept = must(braid_arena_print(&w->arena, "%s", braid_buffer_string(text)));
    braid_buffer_fini(text);
    return kept;
}

const char *labels_of(world *w, const braid_compiled *compiled)
{
    braid_buffer text = {.memory = &w->memory};
    for (size_t i = 0; i < compiled->circuit.parts.count; i++)
        braid_buffer_print(&text, "%s%s", i ? "\n" : "", compiled->circuit.parts.items[i].label);
    return keep(w, &text);
}

const char *columns_of(world *w, braid_schema schema)
{
    braid_buffer text = {.memory = &w->memory};
    for (size_t i = 0; i < schema.count; i++)
        braid_buffer_print(&text, "%s%s %s", i ? ", " : "", schema.fields[i].name,
                           braid_type_name(schema.fields[i].type));
    return keep(w, &text);
}

const char *turtle_of(world *w, const braid_graph *graph)
{
    braid_buffer text = {.memory = &w->memory};
    braid_turtle_write(&text, graph, BRAID_DEFAULT_GRAPH);
    return keep(w, &text);
}
