// Many filters on one stream, with changes between the rows. Their results and counts are those of a model that asks
// each in turn; and all that can be seen is as in an engine without the index.
#include "rig.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TIME, ID, A, B, X, T, F, WIDTH };
enum { RULES = 90, BATCH = 24, WINDOW_SECONDS = 10, PAST_SECONDS = 100000 };

#define STREAM                                                                                    \
    "CREATE STREAM s (ts TIMESTAMP, id BIGINT, a BIGINT, b BIGINT, x DOUBLE, t TEXT, f BOOLEAN, " \
    "WATERMARK FOR ts AS ts)"

// ---- Conditions, and what they mean

typedef enum { NO, YES, UNKNOWN, FAILS } verdict;
typedef enum { ON_A, ON_X, ON_T, A_AS_DOUBLE, A_BETWEEN, A_IN, FLAG, NO_FLAG, A_IS_NULL, QUOTIENT, ALL, ANY } form;

typedef struct condition {
    form form;
    size_t relation;
    bool is_mirrored;
    int number;
    const struct condition *left, *right;
} condition;

static const char *const relations[] = {"=", "<", "<=", ">", ">=", "<>"}, *const mirrors[] = {
                                                                              "=", ">", ">=", "<", "<=", "<>"};
static const char *const names[] = {"", "a", "ab", "the same start, 1", "the same start, 2", "z"}; // In their order.

static double real_of(int number)
{
    return number == 0 ? -INFINITY : number == 38 ? INFINITY : number == 39 ? NAN : (number - 20) / 2.0;
}

// Reals and names are told by their numbers, which are in the same order.
typedef struct {
    int64_t second, id;
    int values[WIDTH]; // -1 for NULL.
} reading;

static verdict compare(int value, size_t relation, double bound)
{
    const bool holds[] = {value == bound, value<bound, value <= bound, value> bound, value >= bound, value != bound};
    return value < 0 ? UNKNOWN : holds[relation];
}

static verdict judge(const condition *test, const reading *row)
{
    const int a = row->values[A], b = row->values[B], n = test->number;
    const verdict decisive = test->form == ANY;
    switch (test->form) {
    case ON_A:
    case ON_X:
        return compare(row->values[test->form == ON_A ? A : X], test->relation, n);
    case ON_T:
        return compare(row->values[T], test->relation, n % 6);
    case A_AS_DOUBLE:
        return compare(a, test->relation, n + (n % 2) / 2.0);
    case A_BETWEEN:
        return a < 0 ? UNKNOWN : a >= n && a <= n + 2;
    case A_IN:
        return a == n || a == n + 7 ? YES : a < 0 || n % 4 == 0 ? UNKNOWN : NO;
    case FLAG:
    case NO_FLAG:
        return compare(row->values[F], 0, test->form == FLAG);
    case A_IS_NULL:
        return a < 0;
    case QUOTIENT:
        return b < 0 ? UNKNOWN : b == 0 ? FAILS : 12 / b > 2;
    default:
        break;
    }
    const verdict left = judge(test->left, row);
    const verdict right = left == decisive || left == FAILS ? left : judge(test->right, row);
    return right == !decisive ? left : right;
}

static const char *spell(const condition *test, braid_arena *arena)
{
    const int n = test->number;
    const char *column = test->form == ON_X ? "x" : test->form == ON_T ? "t" : "a", *bound;
    switch (test->form) {
    case ON_A:
        bound = braid_arena_print(arena, "%d", n);
        break;
    case ON_X:
        bound = braid_arena_print(arena, "'%s'",
                                  n == 0    ? "-Infinity"
                                  : n == 38 ? "Infinity"
                                  : n == 39 ? "NaN"
                                            : braid_arena_print(arena, "%de-1", (n - 20) * 5));
        break;
    case ON_T:
        bound = braid_arena_print(arena, "'%s'", names[n % 6]);
        break;
    case A_AS_DOUBLE:
        bound = braid_arena_print(arena, "%d.%d", n, n % 2 * 5);
        break;
    case A_BETWEEN:
        return braid_arena_print(arena, "a BETWEEN %d AND %d", n, n + 2);
    case A_IN:
        return braid_arena_print(arena, "a IN (%d, %d, %d%s)", n, n + 7, n, n % 4 ? "" : ", NULL");
    case ALL:
    case ANY:
        return braid_arena_print(arena, "(%s %s %s)", spell(test->left, arena), test->form == ALL ? "AND" : "OR",
                                 spell(test->right, arena));
    default:
        return (const char *[]){"f", "NOT f", "a IS NULL", "12 / b > 2"}[test->form - FLAG];
    }
    return test->is_mirrored ? braid_arena_print(arena, "%s %s %s", bound, mirrors[test->relation], column)
                             : braid_arena_print(arena, "%s %s %s", column, relations[test->relation], bound);
}

// ---- Two engines and the model

typedef enum { ON_STREAM, ON_QUERY, WINDOW, SUBSCRIPTION } rule_kind;

typedef struct {
    const char *name;
    rule_kind kind;
    const condition *test;
    braid_outlet *outlets[2];
    bool is_paused, has_stopped;
    uint64_t rows_in, skipped, rejects, in_window;
} rule;

typedef struct {
    uint64_t seed;
    bool is_selective;
    braid_arena *arena;
    rig *rigs[2]; // The second has no index.
    braid_inlet inlets[2];
    rule rules[RULES]; // In the order in which they were made.
    size_t count, made;
    int64_t second, next_id, base_modulus;
    braid_buffer expected;
} trial;

#define RUN_ON_BOTH(self, ...)                \
    for (size_t side = 0; side < 2; side++) { \
        run((self)->rigs[side], __VA_ARGS__); \
    }

static size_t below(trial *self, size_t bound)
{
    return random_below(&self->seed, bound);
}

static const condition *random_condition(trial *self, size_t depth)
{
    condition made = {(form)below(self, ALL), below(self, 6), below(self, 2), (int)below(self, 40), NULL, NULL};
    if (depth && below(self, 4)) {
        made.form = below(self, 4) ? ALL : ANY;
        made.left = random_condition(self, depth - 1);
        made.right = random_condition(self, depth - 1);
    }
    return must(braid_arena_copy(self->arena, &made, sizeof made));
}

// Where most filters want most rows, the index stands aside.
static const condition *random_filter(trial *self)
{
    const condition *rest = random_condition(self, below(self, 3));
    if (!self->is_selective || !below(self, 12))
        return rest;
    const condition narrow = {.form = below(self, 2) ? ON_X : A_IN, .number = (int)below(self, 40)};
    const condition both = {ALL, .left = braid_arena_copy(self->arena, &narrow, sizeof narrow), .right = rest};
    return must(braid_arena_copy(self->arena, &both, sizeof both));
}

static void define(trial *self, rule *one)
{
    one->test = random_filter(self);
    const char *where = spell(one->test, self->arena);
    if (one->kind == WINDOW) {
        RUN_ON_BOTH(self,
                    "CREATE OR REPLACE QUERY %s AS SELECT count(*) FROM TUMBLE(s, ts, INTERVAL '%d' SECOND) WHERE %s "
                    "GROUP BY window_end",
                    one->name, WINDOW_SECONDS, where)
    } else if (one->kind != SUBSCRIPTION) {
        RUN_ON_BOTH(self, "CREATE OR REPLACE QUERY %s AS SELECT id FROM %s WHERE %s", one->name,
                    one->kind == ON_QUERY ? "base" : "s", where)
    }
}

static void add_rule(trial *self)
{
    static const rule_kind kinds[] = {ON_STREAM, ON_QUERY, ON_QUERY, WINDOW, WINDOW, WINDOW, WINDOW, SUBSCRIPTION};
    rule *one = &self->rules[self->count++];
    *one = (rule){.name = braid_arena_print(self->arena, "r%zu", self->made++), .kind = kinds[below(self, 8)]};
    define(self, one);
    for (size_t side = 0; side < 2; side++)
        one->outlets[side] = one->kind == SUBSCRIPTION
                                 ? listen_where(self->rigs[side], "base", spell(one->test, self->arena), one->name)
                                 : listen_to(self->rigs[side], one->name);
}

static void drop_rule(trial *self, rule *one)
{
    for (size_t side = 0; side < 2; side++)
        assert_int_equal(braid_outlet_close(self->rigs[side]->runtime, one->outlets[side]), BRAID_OK);
    if (one->kind != SUBSCRIPTION)
        RUN_ON_BOTH(self, "DROP QUERY %s", one->name)
    memmove(one, one + 1, (size_t)(self->rules + --self->count - one) * sizeof *one);
}

static void define_base(trial *self)
{
    self->base_modulus = 2 + (int64_t)below(self, 8);
    RUN_ON_BOTH(self, "CREATE OR REPLACE QUERY base AS SELECT id, f, t, x, b, a FROM s WHERE id %% %" PRId64 " > 0",
                self->base_modulus)
}

static void change_something(trial *self)
{
    rule *one = &self->rules[below(self, self->count)];
    const size_t choice = below(self, 8);
    if (choice == 0) {
        define_base(self);
    } else if (choice < 3 || one->kind == SUBSCRIPTION) {
        drop_rule(self, one);
        add_rule(self);
    } else if (choice < 5) {
        one->is_paused = !one->is_paused;
        RUN_ON_BOTH(self, "%s QUERY %s", one->is_paused ? "PAUSE" : "RESUME", one->name)
    } else if (choice < 7) {
        define(self, one);
    } else {
        one->test = random_filter(self);
        RUN_ON_BOTH(self,
                    "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate \"%s\" } "
                    "WHERE { ?f a braid:Filter ; braid:query query:%s ; braid:predicate ?old } }",
                    spell(one->test, self->arena), one->name)
    }
}

static void expect_from(trial *self, rule *one, const reading *row, bool closes_window)
{
    if (closes_window && one->in_window)
        braid_buffer_print(&self->expected, "%s: %" PRIu64 "\n", one->name, one->in_window);
    one->in_window *= !closes_window;
    if ((one->kind == ON_QUERY || one->kind == SUBSCRIPTION) && row->id % self->base_modulus == 0)
        return;
    ++*(one->is_paused ? &one->skipped : &one->rows_in);
    const verdict found = one->is_paused || one->has_stopped ? NO : judge(one->test, row);
    one->rejects += found == FAILS;
    one->has_stopped |= found == FAILS && one->kind == SUBSCRIPTION;
    if (found == FAILS && one->has_stopped)
        braid_buffer_print(&self->expected, "%s: gives up\n", one->name);
    one->in_window += found == YES && one->kind == WINDOW;
    if (found == YES && one->kind != WINDOW)
        braid_buffer_print(&self->expected, "%s: %" PRId64 "\n", one->name, row->id);
}

static void make_row(trial *self, braid_value *out)
{
    static const size_t bounds[WIDTH] = {[A] = 48, [B] = 60, [X] = 40, [T] = 6, [F] = 2};
    const int64_t window = self->second / WINDOW_SECONDS;
    reading row = {.second = self->second += (int64_t)below(self, 2), .id = self->next_id++};
    out[TIME] = braid_integer(START_US + (row.second - PAST_SECONDS) * BRAID_SECOND_US);
    out[ID] = braid_integer(row.id);
    for (size_t i = A; i < WIDTH; i++) {
        const int n = row.values[i] = below(self, 16) ? (int)below(self, bounds[i]) : -1;
        out[i] = n < 0    ? braid_null()
                 : i == X ? braid_real(real_of(n))
                 : i == T ? braid_string(names[n])
                          : braid_integer(n);
    }
    for (int of_base = 1; of_base >= 0; of_base--) // Its own subscribers come before the queries that are younger.
        for (rule *one = self->rules; one < self->rules + self->count; one++)
            if ((one->kind == SUBSCRIPTION) == of_base)
                expect_from(self, one, &row, row.second / WINDOW_SECONDS > window);
}

// The lines of the rules, as far as their first column.
static const char *results_in(const char *text, braid_arena *arena)
{
    char *kept = must(braid_arena_zeroed(arena, strlen(text) + 1)), *next = kept;
    for (; *text; text = strchr(text, '\n') + 1)
        if (*text == 'r')
            next = stpcpy(mempcpy(next, text, strcspn(text, ",\n")), "\n");
    return kept;
}

// Gives what was heard, which is the same in both engines.
static const char *push(trial *self, const braid_value *rows, size_t count)
{
    for (size_t side = 0; count && side < 2; side++)
        assert_int_equal(braid_source_push(self->inlets[side].source, rows, count), BRAID_OK);
    const char *text = heard_so_far(self->rigs[0]);
    assert_string_equal(text, heard_so_far(self->rigs[1]));
    return text;
}

static void push_and_check(trial *self)
{
    braid_value rows[BATCH][WIDTH];
    const size_t count = below(self, 3) ? 1 : 1 + below(self, BATCH);
    self->expected.length = 0;
    for (size_t i = 0; i < count; i++)
        make_row(self, rows[i]);
    assert_string_equal(results_in(push(self, *rows, count), self->arena), braid_buffer_string(&self->expected));
}

static void check_counts(trial *self)
{
    braid_figures_list all;
    assert_int_equal(braid_flow_read_figures(braid_runtime_flow(self->rigs[0]->runtime), self->arena, &all), BRAID_OK);
    size_t checked = 0, queries = 0;
    for (const rule *one = self->rules; one < self->rules + self->count; one++) {
        queries += one->kind != SUBSCRIPTION;
        for (const braid_figures *figures = all.items; figures < all.items + all.count; figures++) {
            if (figures->is_sink || strcmp(figures->name, one->name) != 0)
                continue;
            assert_int_equal(figures->rows_in, one->rows_in);
            assert_int_equal(figures->skipped, one->skipped);
            assert_int_equal(figures->rejects, one->rejects);
            checked++;
        }
    }
    assert_int_equal(checked, queries);
}

static void open_trial(trial *self, uint64_t seed)
{
    *self = (trial){.seed = seed, .is_selective = seed % 3 != 2};
    for (size_t side = 0; side < 2; side++) {
        rig *r = self->rigs[side] = rig_open((braid_runtime_options){.without_index = side});
        run(r, STREAM);
        assert_ok(braid_inlet_open(r->runtime, "s", &self->inlets[side], &r->error), r->error);
        listen_to(r, "braid_rejects");
    }
    self->arena = &self->rigs[0]->arena;
    self->expected.memory = &self->rigs[0]->memory;
}

static void close_trial(trial *self)
{
    braid_buffer_fini(&self->expected);
    rig_close(self->rigs[0]);
    rig_close(self->rigs[1]);
}

static void test_filters_answer_as_if_each_were_asked_while_they_change(BRAID_UNUSED void **state)
{
    static trial self;
    for (uint64_t seed = 0; seed < rounds_of(3); seed++) {
        print_message("seed %" PRIu64 "\n", seed);
        open_trial(&self, seed);
        define_base(&self);
        for (size_t step = 0; step < 400; step++) {
            if (self.count < RULES)
                add_rule(&self);
            else if (!below(&self, 4))
                change_something(&self);
            push_and_check(&self);
            if (step % 100 == 99)
                check_counts(&self);
        }
        while (self.count) {
            drop_rule(&self, &self.rules[below(&self, self.count)]);
            push_and_check(&self);
        }
        close_trial(&self);
    }
}

static void test_late_rows_and_watermarks_reach_all_that_waits_behind_filters(BRAID_UNUSED void **state)
{
    static const char *const selects[] = {
        "SELECT window_end, count(*) FROM TUMBLE(s, ts, INTERVAL '7' SECOND) WHERE a = %zu GROUP BY window_end",
        "SELECT window_end, sum(b) FROM HOP(s, ts, INTERVAL '5' SECOND, INTERVAL '20' SECOND) WHERE a = %zu "
        "GROUP BY window_end",
        "SELECT l.id, r.id FROM (SELECT * FROM s WHERE a = %zu) [RANGE 9 SECONDS] l JOIN s [RANGE 9 SECONDS] r ON l.b "
        "= r.b",
        "SELECT id FROM s WHERE a = %zu LIMIT 5",
        "SELECT id FROM s WHERE a = %zu UNION ALL SELECT 6 / b FROM s WHERE a < 2",
        "SELECT id, sum(b) OVER (ORDER BY ts ROWS 2 PRECEDING) FROM s WHERE a = %zu"};
    static trial self;
    size_t length = 0;
    open_trial(&self, 0);
    for (size_t i = 0; i < 66; i++) {
        const char *name = braid_arena_print(self.arena, "r%zu", i), *select = selects[i % BRAID_COUNT(selects)];
        const char *hole = strstr(select, "%zu");
        RUN_ON_BOTH(&self, "CREATE QUERY %s AS %.*s%zu%s", name, (int)(hole - select), select, i % 47, hole + 3)
        listen_to(self.rigs[0], name);
        listen_to(self.rigs[1], name);
    }
    for (size_t step = 0; step < 600; step++) {
        braid_value rows[BATCH][WIDTH];
        const size_t count = step % 10 ? 1 : BATCH;
        for (size_t i = 0; i < count; i++) {
            make_row(&self, rows[i]);
            rows[i][TIME].integer -= below(&self, 10) ? 0 : (int64_t)below(&self, 30) * BRAID_SECOND_US;
        }
        length += strlen(push(&self, *rows, count));
    }
    braid_source_end(self.inlets[0].source);
    braid_source_end(self.inlets[1].source);
    assert_true(length > 10000 && *push(&self, NULL, 0));
    close_trial(&self);
}

// ---- Examples

static void make_rules(rig *r, size_t count, const char *rest)
{
    run(r, STREAM);
    for (size_t i = 0; i < count; i++)
        run(r, "CREATE QUERY r%zu AS SELECT id FROM s WHERE a = %zu%s", i, i, rest);
}

static void test_explain_says_what_the_index_does(void **state)
{
    rig *r = *state;
    make_rules(r, 8, "");
    run(r,
        "CREATE QUERY part AS SELECT id FROM s WHERE a > 6 AND 1 / b > 0;"
        "CREATE QUERY none AS SELECT id FROM s WHERE 1 / b > 0 AND a > 6;"
        "INSERT INTO s (ts, id, a, b) VALUES (now(), 1, 1, 1); INSERT INTO s (ts, id, a, b) VALUES (now(), 2, 2, 1)");
    assert_contains(run(r, "EXPLAIN r1"), "indexed, among 9 filters");
    assert_contains(run(r, "EXPLAIN part"), "indexed in part, among 9 filters");
    assert_null(strstr(run(r, "EXPLAIN none"), "indexed"));
    assert_contains(run(r, "EXPLAIN ANALYZE r1"), "(2 rows in, 1 out;");
    assert_contains(run(r, "EXPLAIN ANALYZE r1"), "it has been given 1 of those rows");
}

static void test_a_bigint_beside_a_double_is_compared_as_a_double(void **state)
{
    rig *r = *state;
    make_rules(r, 8, "");
    listen_where(r, "s", "a = 9007199254740992.0", "rounded");
    listen_where(r, "s", "a = 9007199254740992", "exact");
    listen_where(r, "s", "a > 9.3e18", "beyond");
    listen_where(r, "s", "a < 'NaN'::DOUBLE AND a >= 9223372036854775808.0", "last");
    run(r, "INSERT INTO s (ts, a) VALUES (now(), 9007199254740993); INSERT INTO s (ts, a) VALUES (now(), "
           "9223372036854775800)");
    assert_string_equal(heard(r), "rounded: 0,,9007199254740993,,,,\nlast: 0,,9223372036854775800,,,,\n");
}

static void test_conditions_follow_their_columns_when_those_move(void **state)
{
    rig *r = *state;
    run(r, STREAM "; CREATE QUERY q AS SELECT t, a FROM s");
    for (size_t i = 0; i < 6; i++)
        listen_where(r, "q", braid_arena_print(&r->arena, "t = '%s' AND a > 0", names[i]), names[i]);
    run(r, "CREATE OR REPLACE QUERY q AS SELECT a, x, t FROM s; INSERT INTO s (ts, a, t) VALUES (now(), 1, 'z')");
    assert_string_equal(heard(r), "z: z,1\n");
}

static void test_deletes_reach_the_filters_that_had_the_row(void **state)
{
    rig *r = *state;
    run(r, STREAM "; CREATE QUERY q AS SELECT a, count(*) AS n FROM s GROUP BY a HAVING count(*) < 2 EMIT CHANGES");
    for (size_t i = 0; i < 6; i++)
        listen_where(r, "q", braid_arena_print(&r->arena, "a = %zu", i + 5),
                     braid_arena_print(&r->arena, "%zu", i + 5));
    run(r, "INSERT INTO s (ts, a) VALUES (now(), 7); INSERT INTO s (ts, a) VALUES (now(), 7)");
    assert_string_equal(heard(r), "7: 7,1\n7: -7,1\n");
}

static void test_one_busy_subscriber_does_not_swell_the_room_of_the_others(void **state)
{
    enum { SUBSCRIBERS = 200, ROWS = 256 };
    static braid_value rows[ROWS][WIDTH];
    rig *r = *state;
    braid_inlet inlet;
    uint64_t seed = 1;
    size_t settled_bytes = 0;
    run(r, STREAM);
    assert_ok(braid_inlet_open(r->runtime, "s", &inlet, &r->error), r->error);
    for (size_t i = 0; i < SUBSCRIBERS; i++)
        listen_where(r, "s", braid_arena_print(&r->arena, i == SUBSCRIBERS / 2 ? "a <> %zu" : "a = %zu", i), "");
    for (size_t batch = 0; batch < 40; batch++) {
        for (size_t i = 0; i < ROWS; i++) {
            rows[i][TIME] = braid_integer(START_US);
            rows[i][A] = braid_integer((int64_t)random_below(&seed, 10 * SUBSCRIBERS));
        }
        assert_int_equal(braid_source_push(inlet.source, *rows, ROWS), BRAID_OK);
        assert_true(strlen(heard_so_far(r)) > ROWS);
        settled_bytes = batch ? settled_bytes : braid_runtime_memory(r->runtime)->used_bytes;
    }
    assert_in_range(braid_runtime_memory(r->runtime)->used_bytes, 0, settled_bytes + 3 * sizeof rows);
}

static void test_counts_come_back_from_a_checkpoint(BRAID_UNUSED void **state)
{
    const char *insert = "INSERT INTO s (ts, a) VALUES (now(), 1)";
    const braid_runtime_options options = {.directory = scratch_path("home")};
    rig *r = rig_open(options);
    make_rules(r, 8, "");
    run(r, "%s; PAUSE QUERY r2; %s; %s; CHECKPOINT", insert, insert, insert);
    rig_close(r);
    r = rig_open(options);
    run(r, "%s; RESUME QUERY r2; %s", insert, insert);
    braid_figures_list all;
    assert_int_equal(braid_flow_read_figures(braid_runtime_flow(r->runtime), &r->arena, &all), BRAID_OK);
    const braid_figures *paused = all.items;
    while (strcmp(paused->name, "r2") != 0)
        paused++;
    assert_int_equal(paused->rows_in, 2);
    assert_int_equal(paused->skipped, 3);
    assert_int_equal(paused[1].rows_in, 5);
    rig_close(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_filters_answer_as_if_each_were_asked_while_they_change),
        cmocka_unit_test(test_late_rows_and_watermarks_reach_all_that_waits_behind_filters),
        rig_test(test_explain_says_what_the_index_does),
        rig_test(test_a_bigint_beside_a_double_is_compared_as_a_double),
        rig_test(test_conditions_follow_their_columns_when_those_move),
        rig_test(test_deletes_reach_the_filters_that_had_the_row),
        rig_test(test_one_busy_subscriber_does_not_swell_the_room_of_the_others),
        cmocka_unit_test(test_counts_come_back_from_a_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
