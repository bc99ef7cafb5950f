// Checkpoints: the first byte chooses a script, and the rest patches its checkpoint, which gets a right checksum again.
// An engine that resumes from that is given more rows.
#include "stage.h"
#include "store/store.h"

#include <unistd.h>

#define QUERY "CREATE QUERY q AS SELECT "
#define AGGREGATES                                                                                                   \
    "count(*) a, sum(k) b, avg(v) c, max(name) d, first(doc) e, median(v) f, count(DISTINCT name) g, corr(v, k) h, " \
    "bool_or(v > 1) i"
#define SERIES "(s, series => k, value => v, step => INTERVAL '1' SECOND, points => 4, every => 1"

// Between them they have every operator that keeps state. Seeds name them by their place, so add new ones at the end.
static const char *const scripts[] = {
    QUERY AGGREGATES " FROM TUMBLE(s, ts, INTERVAL '9' SECOND) GROUP BY window_end, k",
    QUERY AGGREGATES " FROM HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '6' SECOND) GROUP BY window_end",
    QUERY "k, sum(v) a FROM SESSION(s PARTITION BY k, ts, INTERVAL '3' SECOND) GROUP BY window_end, k",
    QUERY "v, window_end FROM SESSION(s PARTITION BY name, ts, INTERVAL '3' SECOND)",
    QUERY "name, min(v) a, sum(v) b FROM s GROUP BY name EMIT CHANGES",
    QUERY "lag(name, 2) OVER w a, held(v > 0) OVER w b, sum(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) c "
          "FROM s WINDOW w AS (PARTITION BY k ORDER BY ts)",
    QUERY "max(v) OVER (ORDER BY ts RANGE INTERVAL '3' SECOND PRECEDING) a, rank() OVER (ORDER BY ts) b FROM s",
    QUERY "name, window_end FROM TUMBLE(s, ts, INTERVAL '9' SECOND) ORDER BY window_end, v DESC",
    QUERY "DISTINCT window_end, name FROM TUMBLE(s, ts, INTERVAL '9' SECOND) LIMIT 9",
    QUERY "s.v, u.name FROM s FULL JOIN u ON s.k = u.k AND u.ts BETWEEN s.ts AND s.ts + INTERVAL '2' SECOND",
    QUERY "s.v, w FROM s [PARTITION BY k ROWS 2] JOIN u [ROWS 3] ON s.v < u.v JOIN t ON t.k = s.k",
    "SET join_strategy = trees;" QUERY "s.v FROM s [RANGE 3 SECONDS] JOIN u [RANGE 3 SECONDS] ON s.k = u.k "
    "JOIN s [RANGE 2 SECONDS] c ON c.k = u.k",
    QUERY "* FROM CORRELATE" SERIES ", threshold => 0.1, max_gap => 2)",
    QUERY "* FROM SUMMARIZE" SERIES ", max_gap => 2)",
    "SPARQL { INSERT DATA { stream:s <urn:n> 0 } };" QUERY "_source, v FROM ?x METADATA "
    "{ SELECT ?x { VALUES (?n) { SELECT k FROM u } ?x <urn:n> ?n } }",
    QUERY "w FROM s NEAREST JOIN t ON ST_DWithin(t.place, ST_Point(s.k, s.k), 1000)",
    "CREATE MAP m WITH (path = 'map.osm'); CREATE QUERY p AS SELECT ts, v / 1000 x, 51.5 y FROM s;" QUERY
    "id FROM MAP_AROUND(m, p, x, y, mesh => 50, span => 3)",
    "CREATE TABLE latest (name TEXT PRIMARY KEY, v DOUBLE) FROM u;" QUERY "l.v FROM s JOIN latest l USING (name)",
};

static const braid_store_format format = {"BRAIDCKP", 1, "checkpoint"};
static const char *home, *path;
static braid_memory memory;

typedef struct {
    braid_buffer bytes;
    size_t catalog_bytes; // The operators' state comes after these.
} sample;

static void make_sample(const char *script, sample *out)
{
    (void)unlink(path);
    braid_runtime *runtime = must(stage_open(BRAID_EMBEDDED, home));
    braid_error error;
    assert_true(stage_run(runtime, STAGE_SCRIPT, strlen(STAGE_SCRIPT)));
    assert_ok(braid_runtime_exec(runtime, &(braid_script){script, strlen(script), .folder = stage_folder()}, &error),
              error);
    stage_listen(runtime);
    stage_feed(runtime, 0, 7);
    out->bytes.memory = &memory;
    assert_ok(braid_runtime_export(runtime, &out->bytes, &error), error);
    out->catalog_bytes = out->bytes.length;
    braid_buffer_fini(&out->bytes);
    braid_runtime_free(runtime);
    assert_ok(braid_store_read(path, &format, &out->bytes, &error), error);
}

static void write_patched(const sample *sound, braid_scan patches)
{
    braid_buffer bytes = {.memory = &memory};
    braid_error error;
    braid_buffer_add(&bytes, sound->bytes.bytes, sound->bytes.length);
    while (size_of(patches)) {
        // The state is the smaller part and gets most patches. The last word, a place in the log, would outlast the
        // input.
        const size_t start = take_choice(&patches, 4) ? sound->catalog_bytes : 0;
        take_patch(&patches, bytes.bytes + start, bytes.length - start - sizeof(uint64_t));
    }
    assert_ok(braid_store_write(path, &format, bytes.bytes, bytes.length, &error), error);
    braid_buffer_fini(&bytes);
}

static bool resume(void)
{
    braid_runtime *runtime = stage_open(BRAID_EMBEDDED, home);
    braid_error error;
    const bool is_resumed = runtime && check_outcome(braid_runtime_resume(runtime, &error), &error);
    if (is_resumed) {
        stage_listen(runtime);
        stage_feed(runtime, 7, 12);
        stage_end(runtime);
    }
    braid_runtime_free(runtime);
    return is_resumed;
}

void fuzz_checkpoint(braid_scan input)
{
    static sample samples[BRAID_COUNT(scripts)];
    const size_t choice = take_choice(&input, BRAID_COUNT(scripts));
    if (!home) {
        (void)stage_folder();
        home = scratch_path("home");
        path = scratch_path("home/checkpoint");
    }
    confine(home);
    if (!samples[choice].bytes.length)
        make_sample(scripts[choice], &samples[choice]);
    write_patched(&samples[choice], input);
    assert_true(resume() || size_of(input));
    release_from_confinement();
}
