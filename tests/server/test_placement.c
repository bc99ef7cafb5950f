// A placement that is revised is the one that placing the whole catalog again would give.
#include "rig.h"

#include "server/inside.h"

enum { STEPS = 600, NAMES = 40, GENERAL_WORKERS = 2 };

typedef struct {
    braid_runtime *runtime;
    braid_placement *revised, *whole;
} supervisor;

static bool hosts_nothing(BRAID_UNUSED void *user, BRAID_UNUSED const char *name)
{
    return false;
}

static braid_status place_again(braid_runtime *runtime, braid_placement **placement, braid_error *error)
{
    braid_placement *before = *placement;
    BRAID_TRY(braid_placement_new(runtime, before, GENERAL_WORKERS, NULL, placement, error));
    braid_placement_free(before);
    return BRAID_OK;
}

static void assert_same_entry(const braid_placement *a, const braid_placement *b, size_t at)
{
    const size_t other = braid_placement_find(b, a->outlines.items[at].name);
    const braid_outline *ours = &a->outlines.items[at], *theirs = &b->outlines.items[other];
    assert_int_equal(other, at);
    assert_int_equal(ours->shape, theirs->shape);
    assert_int_equal(ours->grain_us, theirs->grain_us);
    assert_int_equal(ours->is_wanted, theirs->is_wanted);
    assert_int_equal(ours->is_replayable, theirs->is_replayable);
    assert_int_equal(ours->source_count, theirs->source_count);
    assert_memory_equal(ours->sources, theirs->sources, ours->source_count * sizeof *ours->sources);
    assert_int_equal(a->places[at].home, b->places[at].home);
    assert_int_equal(a->places[at].is_asked, b->places[at].is_asked);
}

static void assert_same(const braid_placement *a, const braid_placement *b)
{
    assert_int_equal(a->outlines.count, b->outlines.count);
    assert_int_equal(a->home_count, b->home_count);
    assert_memory_equal(a->reaches, b->reaches, sizeof a->reaches);
    for (size_t i = 0; i < a->outlines.count; i++)
        assert_same_entry(a, b, i);
}

// Gives whether a revision was enough. A statement that is refused changes nothing.
static bool change(supervisor *self, const char *sql)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    braid_error error;
    (void)braid_runtime_exec(self->runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error);
    const bool is_revised = self->revised && braid_placement_revise(self->revised, self->runtime, &lock);
    if (place_again(self->runtime, &self->whole, &error) != BRAID_OK) {
        assert_false(is_revised);
        assert_ok(braid_runtime_take_back(self->runtime, &error), error);
        return false;
    }
    if (!is_revised)
        assert_ok(place_again(self->runtime, &self->revised, &error), error);
    assert_same(self->revised, self->whole);
    assert_ok(braid_runtime_open_ledger(self->runtime, &error), error);
    return is_revised;
}

static int set_up(void **state)
{
    static supervisor self;
    braid_error error;
    const braid_runtime_options options = {.hosting.hosts = hosts_nothing, .scheduler.cores = 1};
    self = (supervisor){0};
    assert_ok(braid_runtime_new(&options, &self.runtime, &error), error);
    (void)change(&self, "CREATE STREAM a (n BIGINT) WITH (durable = true); CREATE STREAM b (n BIGINT)");
    *state = &self;
    return 0;
}

static int tear_down(void **state)
{
    supervisor *self = *state;
    braid_placement_free(self->revised);
    braid_placement_free(self->whole);
    braid_runtime_free(self->runtime);
    return 0;
}

static void test_only_what_changes_the_ways_of_rows_is_placed_anew(void **state)
{
    assert_false(change(*state, "CREATE QUERY first AS SELECT n FROM a"));
    assert_true(change(*state, "CREATE QUERY p AS SELECT n FROM a; CREATE QUERY q AS SELECT n FROM first"));
    assert_true(change(*state, "CREATE OR REPLACE QUERY first AS SELECT n, 1 AS more FROM a WHERE n > 0"));
    assert_true(change(*state, "PAUSE QUERY p"));
    assert_false(change(*state, "CREATE QUERY far WITH (process = 'other') AS SELECT n FROM a"));
    assert_true(change(*state, "CREATE QUERY farther WITH (process = 'other') AS SELECT n FROM q"));
    assert_false(change(*state, "CREATE OR REPLACE QUERY p WITH (process = 'other') AS SELECT n FROM a"));
    assert_false(change(*state, "CREATE OR REPLACE QUERY q AS SELECT n FROM b"));
    assert_false(change(*state, "DROP QUERY far"));
}

static const char *draw_source(uint64_t *seed)
{
    return random_below(seed, 2) ? text_of("q%zu", random_below(seed, NAMES)) : random_below(seed, 2) ? "a" : "b";
}

static const char *draw_statement(uint64_t *seed)
{
    static const char *const settings[] = {"", "", "", "WITH (process = 'x')", "WITH (process = 'y')"};
    const char *name = text_of("q%zu", random_below(seed, NAMES)), *source = draw_source(seed);
    const char *head =
        text_of("CREATE OR REPLACE QUERY %s %s AS", name, settings[random_below(seed, BRAID_COUNT(settings))]);
    switch (random_below(seed, 5)) {
    case 0:
        return text_of("DROP QUERY %s", name);
    case 1:
        return text_of("%s SELECT n FROM %s UNION ALL SELECT n FROM %s", head, source, draw_source(seed));
    case 2:
        return text_of("%s SELECT count(*) AS n FROM TUMBLE(a, _time, INTERVAL '%zu' SECOND) GROUP BY window_end", head,
                       6 * (1 + random_below(seed, 4)));
    default:
        return text_of("%s SELECT n FROM %s", head, source);
    }
}

static void test_revisions_agree_with_placing_everything(void **state)
{
    uint64_t seed = 7;
    for (size_t i = 0; i < STEPS; i++)
        (void)change(*state, draw_statement(&seed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_only_what_changes_the_ways_of_rows_is_placed_anew, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_revisions_agree_with_placing_everything, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
