// Rewrites while other threads push and read. Runs under ThreadSanitizer.
#include "rig.h"

#include <semaphore.h>

enum { PUSHERS = 2, REWRITES = 10000, ROWS_PER_REWRITE = 3, ROWS = REWRITES * ROWS_PER_REWRITE, LEAD = 8 };

// Compiling the window's query takes most of the time, which ThreadSanitizer multiplies.
#ifdef __SANITIZE_THREAD__
enum { WINDOW_ONE_IN = 16 };
#else
enum { WINDOW_ONE_IN = 1 };
#endif

// Plan v passes every row, and marks it with v.
typedef struct {
    rig *rig;
    braid_inlet inlet;
    _Atomic int64_t begun, done;         // Rewrites.
    sem_t may_push[PUSHERS], has_pushed; // Each counts turns of ROWS_PER_REWRITE rows.
    _Atomic int64_t next_pusher;
    int64_t heard[PUSHERS], newest_plan, faults; // The subscriber's.
} trial;

enum { PUSHER, NUMBER, OLDEST_ALLOWED, PLAN };

// The pushers and the rewriter keep within a few rewrites of each other, so that they really do overlap.
static void *push_rows(void *user)
{
    trial *self = user;
    const int64_t pusher = self->next_pusher++;
    for (int64_t number = 0; number < ROWS; number++) {
        if (number % ROWS_PER_REWRITE == 0)
            sem_wait(&self->may_push[pusher]);
        const braid_value row[] = {braid_integer(pusher), braid_integer(number), braid_integer(self->done)};
        (void)braid_source_push(self->inlet.source, row, 1); // A row that fails is missed by the subscriber.
        if ((number + 1) % ROWS_PER_REWRITE == 0)
            sem_post(&self->has_pushed);
    }
    return NULL;
}

static braid_status check_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    trial *self = user;
    for (size_t i = 0; i < batch->count; i++) {
        braid_value row[PLAN + 1];
        braid_columns_gather(batch->columns, BRAID_COUNT(row), braid_batch_at(batch, i), row);
        const int64_t plan = row[PLAN].integer;
        self->faults += row[NUMBER].integer != self->heard[row[PUSHER].integer]++;
        self->faults += plan < self->newest_plan || plan < row[OLDEST_ALLOWED].integer || plan > self->begun;
        self->newest_plan = plan;
    }
    return BRAID_OK;
}

static braid_status open_checker(void *self, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                 braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = check_rows, .user = self};
    return BRAID_OK;
}

// Each changes a column; some also change the filter before the window, and some move the subscriber's columns too.
static void rewrite(trial *self, int plan)
{
    self->begun = plan;
    if (plan % 50 == 0)
        run(self->rig, "CREATE OR REPLACE QUERY marked AS SELECT %s, %d AS plan FROM s",
            plan % 100 ? "oldest, number, pusher" : "pusher, number, oldest", plan);
    else
        run(self->rig,
            "SPARQL { DELETE { ?c braid:expression ?e . ?f braid:predicate ?p }"
            "  INSERT { ?c braid:expression '%d' . ?f braid:predicate 'number > -%d' }"
            "  WHERE { ?c braid:name 'plan' ; braid:expression ?e . ?f braid:query query:sums ; braid:predicate ?p } }",
            plan, 1 + plan / WINDOW_ONE_IN);
    self->done = plan;
}

static void test_every_row_meets_exactly_one_plan(BRAID_UNUSED void **state)
{
    rig *r = rig_open((braid_runtime_options){.scheduler.cores = 2});
    trial self = {.rig = r};
    pthread_t pushers[PUSHERS];
    braid_outlet *outlet;
    size_t settled_bytes = 0;
    run(r, "CREATE STREAM s (pusher BIGINT, number BIGINT, oldest BIGINT);"
           "CREATE QUERY marked AS SELECT pusher, number, oldest, 0 AS plan FROM s;"
           "CREATE QUERY sums AS SELECT count(*), sum(number) FROM TUMBLE(s, _time, INTERVAL '1' HOUR)"
           "  WHERE number >= 0 GROUP BY window_end");
    listen_to(r, "sums");
    assert_ok(braid_outlet_open(r->runtime, "marked", open_checker, &self, &outlet, &r->error), r->error);
    assert_ok(braid_inlet_open(r->runtime, "s", &self.inlet, &r->error), r->error);
    assert_int_equal(sem_init(&self.has_pushed, 0, LEAD * PUSHERS), 0);
    for (size_t i = 0; i < PUSHERS; i++)
        assert_int_equal(sem_init(&self.may_push[i], 0, 0), 0);
    for (size_t i = 0; i < PUSHERS; i++)
        assert_int_equal(pthread_create(&pushers[i], NULL, push_rows, &self), 0);
    for (int plan = 1; plan <= REWRITES; plan++) {
        for (size_t i = 0; i < PUSHERS; i++) {
            sem_post(&self.may_push[i]);
            sem_wait(&self.has_pushed);
        }
        rewrite(&self, plan);
        if (plan == REWRITES / 5) // The history is full by now.
            settled_bytes = braid_runtime_memory(r->runtime)->used_bytes;
    }
    for (size_t i = 0; i < PUSHERS; i++)
        pthread_join(pushers[i], NULL);
    braid_source_end(self.inlet.source);
    assert_string_equal(
        heard(r), braid_arena_print(&r->arena, "sums: %d,%d\n", PUSHERS * ROWS, PUSHERS * (ROWS / 2) * (ROWS - 1)));
    assert_int_equal(self.faults, 0);
    for (size_t i = 0; i < PUSHERS; i++)
        assert_int_equal(self.heard[i], ROWS);
    assert_in_range(braid_runtime_memory(r->runtime)->used_bytes, 0, settled_bytes + (size_t)64 * 1024);
    rig_close(r);
}

typedef struct {
    rig *rig;
    size_t rows;
    braid_status inner;
} slow_reader;

static void *write_meanwhile(void *r)
{
    run(r, "SPARQL { INSERT DATA { <urn:a> <urn:b> 3 } }; CREATE STREAM meanwhile (k BIGINT)");
    return NULL;
}

// It would never return if the request held the lock.
static braid_status wait_for_a_writer(void *user, const braid_batch *batch, braid_error *error)
{
    slow_reader *self = user;
    pthread_t writer;
    if (!self->rows && pthread_create(&writer, NULL, write_meanwhile, self->rig) == 0)
        pthread_join(writer, NULL);
    self->rows += batch->count;
    self->inner = braid_runtime_flush(self->rig->runtime, error);
    return self->rows < 2 ? BRAID_OK : braid_fail(error, BRAID_ERR_IO, "the reader has gone");
}

static braid_status open_slow_reader(void *self, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                     braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = wait_for_a_writer, .user = self};
    return BRAID_OK;
}

static void test_a_reader_holds_no_writer_up_and_its_failure_undoes_nothing(void **state)
{
    static const char sql[] = "SPARQL { SELECT ?n { <urn:a> <urn:b> ?n } }";
    slow_reader self = {.rig = *state};
    braid_error error;
    run(self.rig, "SPARQL { INSERT DATA { <urn:a> <urn:b> 1, 2 } }");
    const braid_script script = {.text = sql, .length = strlen(sql), .open_rows = open_slow_reader, .user = &self};
    assert_int_equal(braid_runtime_exec(self.rig->runtime, &script, &error), BRAID_ERR_IO);
    assert_int_equal(self.inner, BRAID_ERR_STATE);
    assert_string_equal(run(self.rig, "SHOW STREAMS; SPARQL { SELECT (SUM(?n) AS ?all) { <urn:a> <urn:b> ?n } }"),
                        "meanwhile,running,0,\n6\n");
}

typedef struct {
    braid_runtime *runtime;
    _Atomic bool is_over;
    _Atomic size_t reads, faults;
} watcher;

static void *watch(void *user)
{
    static const char text[] =
        "ASK { FILTER NOT EXISTS { ?q a braid:Query FILTER NOT EXISTS { ?q braid:root/braid:input ?n } }"
        "      GRAPH braid:stats { stream:s braid:rowsIn 0 } }";
    watcher *self = user;
    for (; !self->is_over; self->reads++) {
        braid_buffer out = {.memory = braid_runtime_memory(self->runtime)};
        const braid_script request = {.text = text, .length = strlen(text)};
        braid_error error;
        self->faults += braid_runtime_sparql(self->runtime, &request, BRAID_SPARQL_JSON, &out, &error) != BRAID_OK ||
                        !strstr(braid_buffer_string(&out), "true");
        braid_buffer_fini(&out);
    }
    return NULL;
}

static void test_a_reader_sees_whole_plans_while_they_come_and_go(void **state)
{
    rig *r = *state;
    watcher self = {.runtime = r->runtime};
    pthread_t thread;
    run(r, "CREATE STREAM s (k BIGINT)");
    assert_int_equal(pthread_create(&thread, NULL, watch, &self), 0);
    for (int i = 0; i < 200 || self.reads < 20; i++)
        run(r, "CREATE QUERY q%d AS SELECT k FROM s; DROP QUERY IF EXISTS q%d", i + 3, i);
    self.is_over = true;
    pthread_join(thread, NULL);
    assert_int_equal(self.faults, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_row_meets_exactly_one_plan),
        rig_test(test_a_reader_holds_no_writer_up_and_its_failure_undoes_nothing),
        rig_test(test_a_reader_sees_whole_plans_while_they_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
