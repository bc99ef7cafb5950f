// A walker among cameras that move, come and go, against a model that measures every distance.
// Runs under ThreadSanitizer.
#include "rig.h"

#include <stdlib.h>

enum { CAMERAS = 6, FIELD = 50, STEPS = 160, MOST_ROWS = 5 };

#define NS "PREFIX : <urn:x:> "
#define TWO_NEAREST                                                              \
    "METADATA { " NS "SELECT ?camera ?lens { VALUES (?at) { SELECT x FROM gps }" \
    " ?camera :x ?x ; :lens ?lens FILTER (ABS(?x - ?at) < 15) } ORDER BY ABS(?x - ?at) STR(?camera) LIMIT 2 }"
#define FROM_CAMERA "?camera (ts TIMESTAMP, ?lens BIGINT)"

typedef struct {
    size_t cores;
    const char *parallel;
    bool queued, batches;
} mode;

typedef struct {
    bool exists, is_described, is_wide;
    int x;
} camera;

typedef struct {
    rig *rig;
    mode mode;
    uint64_t seed;
    camera cameras[CAMERAS];
    bool has_position;
    int position, second, frames;
    int64_t total;
    braid_buffer expected;
} walk;

static int pick_below(walk *w, int bound)
{
    return (int)random_below(&w->seed, (size_t)bound);
}

static bool is_chosen(const walk *w, int wanted)
{
    const int distance = abs(w->cameras[wanted].x - w->position);
    int nearer = 0;
    for (int i = 0; i < CAMERAS; i++) {
        const int other = abs(w->cameras[i].x - w->position);
        nearer += w->cameras[i].is_described && (other < distance || (other == distance && i < wanted));
    }
    return w->has_position && w->cameras[wanted].is_described && distance < 15 && nearer < 2;
}

static braid_value next_time(walk *w)
{
    w->second += pick_below(w, 2);
    return braid_integer(START_US - BRAID_DAY_US + (w->second - pick_below(w, 4)) * BRAID_SECOND_US);
}

static void push(const walk *w, const char *stream, const braid_value *rows, size_t count)
{
    braid_inlet inlet;
    assert_ok(braid_inlet_open(w->rig->runtime, stream, &inlet, &w->rig->error), w->rig->error);
    for (size_t i = 0, step = w->mode.batches ? count : 1; i < count; i += step)
        assert_int_equal(braid_source_push(inlet.source, rows + i * inlet.schema.count, step), BRAID_OK);
    assert_int_equal(braid_inlet_close(w->rig->runtime, &inlet), BRAID_OK);
}

static void stroll(walk *w)
{
    braid_value rows[MOST_ROWS][2];
    const size_t count = 1 + random_below(&w->seed, MOST_ROWS);
    for (size_t i = 0; i < count; i++) {
        w->position = pick_below(w, FIELD);
        rows[i][0] = next_time(w);
        rows[i][1] = braid_integer(w->position);
    }
    w->has_position = true;
    push(w, "gps", rows[0], count);
}

static void film(walk *w, int which)
{
    braid_value rows[MOST_ROWS][3];
    const size_t count = 1 + random_below(&w->seed, MOST_ROWS);
    for (size_t i = 0; i < count; i++) {
        const int frame = ++w->frames, seen = w->cameras[which].is_wide ? -frame : frame;
        rows[i][0] = next_time(w);
        rows[i][1] = braid_integer(frame);
        rows[i][2] = braid_integer(-frame);
        if (is_chosen(w, which))
            braid_buffer_print(&w->expected, "seen: c%d,%d\ntotal: %lld\n", which, seen, (long long)(w->total += seen));
    }
    push(w, braid_arena_print(&w->rig->arena, "c%d", which), rows[0], count);
}

static void describe(walk *w, int which)
{
    camera *it = &w->cameras[which];
    *it = (camera){it->exists, pick_below(w, 4) > 0, pick_below(w, 2), pick_below(w, FIELD)};
    const char *now = braid_arena_print(&w->rig->arena, "; INSERT DATA { stream:c%d :x %d ; :lens '%s' }", which, it->x,
                                        it->is_wide ? "wide" : "narrow");
    run(w->rig, "SPARQL { " NS "DELETE WHERE { stream:c%d :x ?x ; :lens ?lens } %s }", which,
        it->is_described ? now : "");
}

static void make_or_drop(walk *w, int which)
{
    w->cameras[which].exists ^= true;
    const char *said = w->cameras[which].exists ? run(w->rig,
                                                      "CREATE STREAM c%d (ts TIMESTAMP, narrow BIGINT, wide BIGINT,"
                                                      " WATERMARK FOR ts AS ts - INTERVAL '%d' SECOND)",
                                                      which, 3 + which % 2)
                                                : run(w->rig, "DROP STREAM c%d", which);
    assert_null(strstr(said, "reset"));
}

static void take_step(walk *w)
{
    const int which = pick_below(w, CAMERAS), kind = pick_below(w, 20);
    if (kind < 4)
        stroll(w);
    else if (kind < 7)
        describe(w, which);
    else if (kind == 7 || !w->cameras[which].exists)
        make_or_drop(w, which);
    else
        film(w, which);
}

// Moves the lines that start with "windows" to `windows`, and gives the rest.
static const char *take_windows(rig *self, const char *text, braid_buffer *windows)
{
    char *rest = must(braid_arena_print(&self->arena, "%s", text)), *end = rest;
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n") + 1;
        if (*text == 'w')
            braid_buffer_add(windows, text, length);
        else
            end = mempcpy(end, text, length);
    }
    *end = '\0';
    return rest;
}

// Windows depend on when watermarks move, which the model leaves out. They have to be the same in every mode.
static void check_walk(uint64_t seed, mode how, braid_buffer *windows)
{
    walk w = {.rig = rig_open((braid_runtime_options){.scheduler.cores = how.cores, .queued = how.queued}),
              .mode = how,
              .seed = seed};
    w.expected.memory = &w.rig->memory;
    run(w.rig,
        "SET parallel = '%s'; CREATE STREAM gps (ts TIMESTAMP, x BIGINT, WATERMARK FOR ts AS ts - INTERVAL '3' SECOND);"
        "CREATE QUERY seen AS SELECT _source, ?lens FROM " FROM_CAMERA TWO_NEAREST ";"
        "CREATE QUERY total AS SELECT sum(?lens) FROM " FROM_CAMERA " EMIT CHANGES " TWO_NEAREST ";"
        "CREATE QUERY windows AS SELECT window_end, sum(?lens) FROM TUMBLE(" FROM_CAMERA ", ts, INTERVAL '5' SECOND)"
        " GROUP BY window_end " TWO_NEAREST,
        how.parallel);
    listen_to(w.rig, "seen"), listen_to(w.rig, "total"), listen_to(w.rig, "windows");
    for (int i = 0; i < STEPS; i++)
        take_step(&w);
    assert_true(w.expected.length && w.frames);
    assert_string_equal(take_windows(w.rig, heard(w.rig), windows), braid_buffer_string(&w.expected));
    braid_buffer_fini(&w.expected);
    rig_close(w.rig);
}

static void test_every_mode_reads_what_the_model_does(BRAID_UNUSED void **state)
{
    static const mode modes[] = {
        {1, "never", false, false}, {1, "auto", false, true}, {2, "always", false, true}, {2, "auto", true, true}};
    braid_memory memory = {0};
    for (uint64_t seed = 1; seed <= rounds_of(3); seed++) {
        braid_buffer first = {.memory = &memory}, other = {.memory = &memory};
        print_message("seed %llu\n", (unsigned long long)seed);
        check_walk(seed, modes[0], &first);
        assert_true(first.length);
        for (size_t i = 1; i < BRAID_COUNT(modes); i++) {
            other.length = 0;
            check_walk(seed, modes[i], &other);
            assert_string_equal(braid_buffer_string(&other), braid_buffer_string(&first));
        }
        braid_buffer_fini(&first);
        braid_buffer_fini(&other);
    }
}

// ---- Threads

enum { ROUNDS = 2000, EDITS = 40 };

typedef struct {
    braid_inlet gps, cameras[2];
    _Atomic bool failed;
} walker;

// Each round goes to one camera, and then both film.
static void *pace(void *user)
{
    walker *self = user;
    for (int64_t round = 0; round < ROUNDS; round++) {
        const braid_value x = braid_integer(round % 2 * 10), frame = braid_integer(round);
        if (braid_source_push(self->gps.source, &x, 1) != BRAID_OK ||
            braid_source_push(self->cameras[0].source, &frame, 1) != BRAID_OK ||
            braid_source_push(self->cameras[1].source, &frame, 1) != BRAID_OK)
            self->failed = true;
    }
    return NULL;
}

static void test_no_row_is_lost_while_another_thread_changes_and_reads_the_graph(BRAID_UNUSED void **state)
{
    rig *self = rig_open((braid_runtime_options){.scheduler.cores = 2});
    braid_buffer expected = {.memory = &self->memory};
    walker pacer = {0};
    pthread_t thread;
    run(self, "CREATE STREAM gps (x BIGINT); CREATE STREAM c0 (n BIGINT); CREATE STREAM c1 (n BIGINT);"
              "SPARQL { " NS "INSERT DATA { stream:c0 :x 0 . stream:c1 :x 10 } };"
              "CREATE QUERY q AS SELECT _source, n FROM ?camera METADATA { " NS "SELECT ?camera"
              " { VALUES (?at) { SELECT x FROM gps } ?camera :x ?x } ORDER BY ABS(?x - ?at) LIMIT 1 };"
              "INSERT INTO gps VALUES (0)");
    listen_to(self, "q");
    assert_ok(braid_inlet_open(self->runtime, "gps", &pacer.gps, &self->error), self->error);
    assert_ok(braid_inlet_open(self->runtime, "c0", &pacer.cameras[0], &self->error), self->error);
    assert_ok(braid_inlet_open(self->runtime, "c1", &pacer.cameras[1], &self->error), self->error);
    assert_int_equal(pthread_create(&thread, NULL, pace, &pacer), 0);
    for (int i = 0; i < EDITS; i++) {
        run(self, "CREATE STREAM far (n BIGINT); SPARQL { " NS "INSERT DATA { stream:far :x %d } }; DROP STREAM far",
            99 + i);
        assert_string_equal(run(self, "SPARQL { SELECT (COUNT(*) AS ?n) { ?s braid:metadata [] ; braid:source [] } }"),
                            "1\n");
    }
    pthread_join(thread, NULL);
    for (int round = 0; round < ROUNDS; round++)
        braid_buffer_print(&expected, "q: c%d,%d\n", round % 2, round);
    assert_false(pacer.failed);
    assert_string_equal(heard(self), braid_buffer_string(&expected));
    braid_buffer_fini(&expected);
    rig_close(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_mode_reads_what_the_model_does),
        cmocka_unit_test(test_no_row_is_lost_while_another_thread_changes_and_reads_the_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
