#include "data.h"

#include "grammar.h"
#include "server.h"

enum { MOST_ROWS = 48, DELAY_TICKS = 6, TICK_MS = 500 };

#define COLUMNS(TIMESTAMP, DOUBLE)                                                                                     \
    "(id BIGINT, ts " TIMESTAMP ", k TEXT, g BIGINT, n BIGINT, v " DOUBLE ", p BOOLEAN, i BIGINT, j BIGINT, x " DOUBLE \
    ", y " DOUBLE ", s TEXT, t TEXT, w " TIMESTAMP ", d INTERVAL"

const rule value_rules[] = {
    RULE("cells", "$key_cell,$group_cell,$count_cell,$reading_cell,$flag_cell,$integer_cell,$integer_cell,$real_cell,"
                  "$real_cell,$text_cell,$text_cell,$time_cell,$span_cell"),
    RULE("digit", "0", "1", "2", "3", "4", "5", "6", "7", "8", "9"),
    RULE("key_cell", "", "north", "north", "south", "east", "\"\"", "a key that is too long to be kept in place"),
    RULE("group_cell", "", "0", "1", "1", "2"),
    RULE("count_cell", "", "0", "1$digit", "-1", "7"),
    RULE("reading_cell", "", "0", "1$digit.25", "-$digit.5", "2$digit.75", "0.125"),
    RULE("flag_cell", "", "true", "true", "false"),
    RULE("integer_cell", "", "0", "1", "-1", "2", "3", "-7", "1$digit", "-2$digit", "64", "2147483648", "3037000500",
         "9007199254740993", "9223372036854775807", "-9223372036854775808"),
    RULE("real_cell", "", "0", "-0.0", "1", "-1", "0.5", "2.5", "-3.5", "0.1", "1$digit.$digit", "-$digit.0$digit",
         "1e15", "1e-5", "9.223372036854775807e18", "1.7e308", "-1e300", "1e-300", "NaN", "Infinity", "-Infinity"),
    RULE("text_cell", "", "\"\"", "a", "A", "ab", "abcabc", "\" a b \"", "\"a,b,,c\"", "grün", "日本語", "%", "a_c",
         "it's", "\"say \"\"a\"\"\"", "1$digit", "\" -7 \"", "2.5", "1e3", "true", "off", "9223372036854775808", "NaN"),
    RULE("time_cell", "", "1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "2000-02-29T12:00:00.5Z",
         "2024-03-31T0$digit:30:00Z", "2024-10-27T0$digit:30:00Z", "2021-01-03T23:59:59Z", "2024-12-30T00:00:00.001Z",
         "20$digit$digit-11-1$digitT1$digit:0$digit:00Z", "19$digit$digit-06-30T22:00:00Z"),
    RULE("span_cell", "", "00:00:00", "00:00:0$digit", "00:00:00.000001", "-00:01:30", "01:00:00", "23:59:59.5"),
    RULE("zone", "UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"),
    RULE("parallel", "auto", "always", "never"),
    RULE("strategy", "auto", "mjoin", "trees"),
    RULE("sites", "north,1,hill\nsouth,$group_cell,\n\"\",2,shed\nwest,0,hill\n"),
    {0},
};

void data_prepare(PGconn *connection)
{
    server_run(connection, "CREATE TABLE a " COLUMNS(
                               "timestamptz",
                               "float8") "); CREATE TABLE b (LIKE a);"
                                         "CREATE TABLE c (LIKE a); CREATE TABLE sites (k TEXT, g BIGINT, site TEXT)");
    server_run(connection, "CREATE FUNCTION each_row(query TEXT) RETURNS SETOF record LANGUAGE plpgsql AS $$"
                           "DECLARE wanted BIGINT; BEGIN FOR wanted IN SELECT id FROM a ORDER BY id LOOP"
                           "  BEGIN RETURN QUERY EXECUTE query || ' FROM a WHERE id = ' || wanted;"
                           "  EXCEPTION WHEN data_exception THEN RAISE NOTICE 'row %: %', wanted, SQLERRM; END;"
                           "END LOOP; END $$");
    server_run(connection,
               "CREATE FUNCTION extend_run(since timestamptz, holds BOOLEAN, ts timestamptz)"
               "  RETURNS timestamptz RETURN CASE WHEN holds THEN coalesce(since, ts) END;"
               "CREATE AGGREGATE run_start(BOOLEAN, timestamptz) (sfunc = extend_run, stype = timestamptz)");
    // Files are merged by taking the earliest next row, so a row that steps back in time follows at once.
    server_run(connection, "CREATE VIEW arrivals AS "
                           "SELECT input, id, row_number() OVER (ORDER BY newest, input, id) AS place FROM "
                           "(SELECT 'a' AS input, id, max(ts) OVER (ORDER BY id) AS newest FROM a UNION ALL "
                           "SELECT 'b', id, max(ts) OVER (ORDER BY id) FROM b) both_files");
}

/// Times fall on few ticks, so that ties and the edges of windows are common. They start before 1970 or after it.
static const char *make_rows(braid_arena *arena, uint64_t *seed, bool watermarked, int64_t start_ms)
{
    const char *csv = "id,ts,k,g,n,v,p,i,j,x,y,s,t,w,d\n";
    const size_t count = random_below(seed, 8) ? MOST_ROWS - random_below(seed, 16) : random_below(seed, 3);
    for (size_t id = 1, newest = 0; id <= count; id++) {
        newest += random_below(seed, random_below(seed, 8) ? 3 : 20);
        const size_t tick = watermarked ? newest + random_below(seed, DELAY_TICKS + 1) : random_below(seed, 100);
        const braid_civil time = braid_civil_from_us((start_ms + (int64_t)tick * TICK_MS) * 1000);
        csv = must(braid_arena_print(arena, "%s%zu,%d-%02d-%02dT%02d:%02d:%02d.%03zuZ,%s\n", csv, id, time.year,
                                     time.month, time.day, time.hour, time.minute, time.second, tick * TICK_MS % 1000,
                                     grammar_expand(arena, seed, "$cells").braid));
    }
    return csv;
}

static void load_file(braid_arena *arena, PGconn *connection, braid_engine *engine, const char *name,
                      const char *create, const char *csv)
{
    braid_error error;
    const char *path = scratch_file(name, csv, strlen(csv));
    const char *sql = must(braid_arena_print(
        arena, "%s WITH (path = '%s', format = 'csv', delimiter = ',', header = true, decimal = '.')", create, path));
    assert_ok(braid_exec(engine, sql, &error), error);
    server_copy(connection, name, csv);
}

static const char *choose_settings(braid_arena *arena, uint64_t *seed, PGconn *connection, braid_engine *engine)
{
    const char *zone = grammar_expand(arena, seed, "SET timezone = '$zone'").braid;
    const char *all = must(braid_arena_print(arena, "%s; %s; %s", zone,
                                             grammar_expand(arena, seed, "SET parallel = '$parallel'").braid,
                                             grammar_expand(arena, seed, "SET join_strategy = '$strategy'").braid));
    braid_error error;
    server_run(connection, zone);
    assert_ok(braid_exec(engine, all, &error), error);
    return all;
}

const char *data_load(braid_arena *arena, uint64_t *seed, bool watermarked, PGconn *connection, braid_engine *engine)
{
    static const char *const streams[] = {"a", "b", "c"};
    const int64_t start_ms = random_below(seed, 4) ? INT64_C(1717243200000) : -20000;
    server_run(connection, "TRUNCATE a, b, c, sites");
    for (size_t i = 0; i < BRAID_COUNT(streams); i++) {
        const char *create =
            must(braid_arena_print(arena, "CREATE STREAM %s " COLUMNS("TIMESTAMP", "DOUBLE") "%s)", streams[i],
                                   watermarked ? ", WATERMARK FOR ts AS ts - INTERVAL '3' SECOND" : ""));
        load_file(arena, connection, engine, streams[i], create, make_rows(arena, seed, watermarked, start_ms));
    }
    load_file(arena, connection, engine, "sites", "CREATE TABLE sites (k TEXT PRIMARY KEY, g BIGINT, site TEXT)",
              grammar_expand(arena, seed, "k,g,site\n$sites").braid);
    return choose_settings(arena, seed, connection, engine);
}
