// Random selects, forked in every way, against evaluating them from left to right. Runs under ThreadSanitizer.
#include "cores.h"

enum { A, B, TEXT, WIDTH };
enum { MOST_PARTS = 5, SELECTS = 3, ROWS = 150, LONG_TEXT_BYTES = BRAID_SHARE_BYTES + 1 };

typedef struct {
    uint64_t digest; // Of the arguments, in order.
    pthread_t holder;
    atomic_bool strayed;
} diary;

typedef struct {
    uint64_t seed;
    rig setting; // For its arena.
    braid_registry registry;
    braid_builder builder;
    diary impure;
    braid_select_spec specs[SELECTS];
    braid_type types[SELECTS][MOST_PARTS];
    rig_event events[ROWS];
} trial;

static braid_scheduler *schedulers[3];

// Its argument, unless that is 7.
static braid_status picky(const braid_value *arguments, braid_value *result, void *user BRAID_UNUSED,
                          braid_error *error)
{
    *result = arguments[0];
    return result->integer == 7 ? braid_fail(error, BRAID_ERR_DATA, "seven will not do") : BRAID_OK;
}

static braid_status echo(const braid_value *arguments, braid_value *result, void *user BRAID_UNUSED,
                         braid_error *error BRAID_UNUSED)
{
    *result = arguments[0];
    return BRAID_OK;
}

static braid_status note(const braid_value *arguments, braid_value *result, void *user, braid_error *error)
{
    diary *impure = user;
    impure->strayed |= !pthread_equal(pthread_self(), impure->holder);
    impure->digest = braid_hash_word(impure->digest, (uint64_t)arguments[0].integer + 1);
    return echo(arguments, result, user, error);
}

static size_t below(trial *t, size_t bound)
{
    return random_below(&t->seed, bound);
}

static const braid_expr *number(const trial *t, size_t n)
{
    return braid_build_constant(&t->builder, BRAID_TYPE_BIGINT, braid_integer((int64_t)n));
}

static const braid_expr *call(const trial *t, const char *name, const braid_expr *argument)
{
    return braid_build_call(&t->builder, name, &argument, 1);
}

static const braid_expr *invent_condition(trial *t, size_t depth);

static const braid_expr *invent_number(trial *t, size_t depth)
{
    const size_t form = depth ? below(t, 16) : 15;
    if (form > 11)
        return braid_build_column(&t->builder, BRAID_TYPE_BIGINT, below(t, 2));
    const braid_expr *first = invent_number(t, depth - 1);
    if (form < 6)
        return call(t, form || t->specs[0].condition ? "picky" : "note", first); // Only the first select is impure.
    const braid_expr *second = invent_number(t, depth - 1);
    if (form < 10)
        return braid_build_binary(&t->builder, form < 7 ? "/" : "+", first, second);
    if (form == 10)
        return braid_build_binary(&t->builder, "coalesce", first, second);
    return braid_build_case(&t->builder, (const braid_expr *[]){invent_condition(t, depth - 1), first, second}, 3);
}

static const braid_expr *invent_condition(trial *t, size_t depth)
{
    const braid_expr *left = invent_number(t, depth),
                     *test = braid_build_binary(&t->builder, "<>", left, number(t, below(t, 4)));
    if (!depth || below(t, 4))
        return test;
    const braid_expr *both[] = {test, invent_condition(t, depth - 1)};
    return below(t, 2) ? braid_build_or(&t->builder, both, 2)
                       : braid_build_between(&t->builder, left, number(t, 1), number(t, 12));
}

static const braid_expr *invent_column(trial *t)
{
    const braid_expr *text = braid_build_column(&t->builder, BRAID_TYPE_TEXT, TEXT);
    const size_t form = below(t, 8);
    if (form > 2)
        return invent_number(t, 2);
    return form == 2 ? braid_build_binary(&t->builder, "||", call(t, "echo", text), call(t, "echo", text))
           : form    ? call(t, "echo", text)
                     : text;
}

static void invent_select(trial *t, size_t which)
{
    const braid_expr *conjuncts[MOST_PARTS];
    const braid_expr **columns = must(BRAID_ARENA_NEW(t->builder.arena, const braid_expr *, MOST_PARTS));
    const size_t conjunct_count = below(t, MOST_PARTS), column_count = below(t, MOST_PARTS + 1);
    memcpy(t->types[which], (braid_type[]){BRAID_TYPE_BIGINT, BRAID_TYPE_BIGINT, BRAID_TYPE_TEXT},
           WIDTH * sizeof(braid_type));
    for (size_t i = 0; i < conjunct_count; i++)
        conjuncts[i] = invent_condition(t, 2);
    for (size_t i = 0; i < column_count; i++) {
        columns[i] = must(invent_column(t));
        t->types[which][i] = columns[i]->type;
    }
    const braid_expr *condition =
        conjunct_count || !which ? must(braid_build_and(&t->builder, conjuncts, conjunct_count)) : NULL;
    t->specs[which] = (braid_select_spec){WIDTH, condition, column_count ? columns : NULL, column_count};
}

// Now and then a text is too long for a request, or for a reply.
static void invent_rows(trial *t)
{
    char *letters = must(braid_arena_take(t->builder.arena, LONG_TEXT_BYTES + ROWS));
    for (size_t i = 0; i < LONG_TEXT_BYTES + ROWS; i++)
        letters[i] = (char)('a' + i % 23);
    for (size_t i = 0; i < ROWS; i++) {
        const size_t length = below(t, 75) ? below(t, 40) : LONG_TEXT_BYTES / (1 + below(t, 2));
        braid_value values[WIDTH] = {braid_integer((int64_t)below(t, 12)), braid_integer((int64_t)below(t, 6)),
                                     braid_bytes(letters + i, length)};
        if (!below(t, 6))
            values[below(t, WIDTH)] = braid_null();
        t->events[i] =
            (rig_event){0, WIDTH, rig_make_row(&t->setting, (braid_stamp){i, (int64_t)i, 0}, values, WIDTH), 0};
    }
}

static void invent(trial *t, uint64_t seed)
{
    *t = (trial){.seed = seed, .impure.holder = pthread_self()};
    rig_init(&t->setting, NULL, 1, 0);
    t->registry.arena.memory = &t->setting.own_memory;
    t->builder = (braid_builder){.arena = t->setting.arena, .registry = &t->registry, .error = &t->setting.turn.error};
    const braid_function functions[] = {
        {.name = "picky", .argument_count = 1, .call = picky, .result_type = BRAID_TYPE_BIGINT, .pure = true},
        {.name = "echo", .argument_count = 1, .call = echo, .result_type = BRAID_TYPE_TEXT, .pure = true},
        {.name = "note", .argument_count = 1, .call = note, .user = &t->impure, .result_type = BRAID_TYPE_BIGINT}};
    for (size_t i = 0; i < BRAID_COUNT(functions); i++)
        cores_register(&t->registry, functions[i], functions[i].result_type);
    for (size_t i = 0; i < SELECTS; i++)
        invent_select(t, i);
    invent_rows(t);
    braid_registry_fini(&t->registry);
}

// The digest of the impure calls since this was last asked.
static uint64_t take_digest(trial *t)
{
    const uint64_t digest = t->impure.digest;
    assert_false(t->impure.strayed);
    t->impure.digest = 0;
    return digest;
}

static void evaluate_by_hand(rig *r, const braid_select_spec *spec, const rig_row *row)
{
    braid_column in[WIDTH], out[MOST_PARTS];
    braid_value values[MOST_PARTS];
    braid_columns_view(in, WIDTH, row->values, 0);
    braid_columns_view(out, MOST_PARTS, values, 0);
    braid_eval eval = braid_step_eval(&r->step, in);
    braid_value verdict = spec->condition ? braid_expr_evaluate(spec->condition, &eval) : braid_integer(1);
    for (size_t i = 0; i < spec->column_count && braid_is_true(verdict); i++) {
        values[i] = braid_expr_evaluate(spec->columns[i], &eval);
        verdict = braid_failed(values[i]) ? values[i] : verdict;
    }
    if (braid_failed(verdict))
        braid_step_reject_failed(&r->step, &row->stamp);
    if (braid_is_true(verdict))
        braid_step_emit(&r->step, &(braid_batch){1, NULL, spec->columns ? out : in, &row->stamp});
}

static braid_status make(rig *r, braid_memory *memory, const braid_select_spec *spec, size_t setting)
{
    rig_init(r, memory, 1, setting);
    r->site.scheduler = schedulers[setting % 3];
    r->site.parallel = (braid_parallel)(setting / 3);
    return braid_select_new(&r->site, spec, &r->op);
}

static void expect(trial *t, rig *r, size_t which)
{
    assert_int_equal(make(r, NULL, &t->specs[which], 0), BRAID_OK);
    for (size_t i = 0; i < ROWS; i++)
        evaluate_by_hand(r, &t->specs[which], &t->events[i].row);
}

static void test_every_setting_gives_the_results_of_left_to_right(void **state BRAID_UNUSED)
{
    size_t rows = 0, rejects = 0, spread = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        trial t;
        rig wanted, got;
        const size_t which = seed % 2;
        invent(&t, seed);
        expect(&t, &wanted, which);
        const uint64_t digest = take_digest(&t);
        for (size_t setting = 0; setting < 9; setting++) {
            assert_int_equal(make(&got, NULL, &t.specs[which], setting), BRAID_OK);
            assert_int_equal(rig_play(&got, t.events, ROWS), BRAID_OK);
            assert_same_records(&got, &wanted, t.types[which]);
            assert_int_equal(take_digest(&t), digest);
            spread += strstr(cores_describe(&got), "batches: ") != NULL;
            rig_fini(&got);
        }
        rows += wanted.rows.count;
        rejects += wanted.rejects.count;
        rig_fini(&wanted);
        rig_fini(&t.setting);
    }
    assert_true(rows > 1000 && rejects > 300 && spread > 10);
}

static void feed_together(const trial *t, rig *rigs, braid_ahead *ahead)
{
    for (size_t i = 0; i < ROWS; i++) {
        braid_column columns[WIDTH];
        braid_columns_view(columns, WIDTH, t->events[i].row.values, 0);
        const braid_batch batch = {1, NULL, columns, &t->events[i].row.stamp};
        braid_ahead_begin(ahead, &batch, &rigs->turn);
        for (rig *r = rigs; r < rigs + SELECTS; r++)
            assert_int_equal(r->op->class->process(r->op, 0, &batch, &r->step), BRAID_OK);
        braid_ahead_end(ahead);
    }
}

static void try_together(trial *t, size_t setting)
{
    rig got[SELECTS], wanted;
    braid_operator *selects[SELECTS];
    size_t count = 0;
    for (size_t i = 0; i < SELECTS; i++) {
        assert_int_equal(make(&got[i], NULL, &t->specs[i], setting), BRAID_OK);
        if (braid_select_may_fork(got[i].op))
            selects[count++] = got[i].op;
    }
    assert_true(count > 0);
    braid_ahead *ahead = must(braid_ahead_new(t->setting.arena, selects, count));
    feed_together(t, got, ahead);
    braid_ahead_fini(ahead);
    const uint64_t digest = take_digest(t);
    for (size_t i = 0; i < SELECTS; i++) {
        expect(t, &wanted, i);
        assert_same_records(&got[i], &wanted, t->types[i]);
        rig_fini(&wanted);
        rig_fini(&got[i]);
    }
    assert_int_equal(take_digest(t), digest);
}

static void test_selects_that_fork_together_each_give_their_own_results(void **state BRAID_UNUSED)
{
    static const size_t settings[] = {1, 2, 4, 5}; // 'auto' and 'always', on two cores and on five.
    for (uint64_t seed = 0; seed < 24; seed++) {
        trial t;
        invent(&t, seed);
        try_together(&t, settings[seed % BRAID_COUNT(settings)]);
        rig_fini(&t.setting);
    }
}

static braid_status try_starved(braid_memory *memory, void *user)
{
    const trial *t = user;
    rig r;
    braid_status status = make(&r, memory, &t->specs[1], t->seed % 2 ? 1 : 4);
    if (status == BRAID_OK)
        status = rig_play(&r, t->events, ROWS / 3);
    for (size_t i = 0; i < r.rejects.count; i++)
        assert_null(strstr(r.rejects.items[i].detail, "memory"));
    rig_fini(&r);
    return status;
}

static void test_want_of_memory_is_a_failure_and_not_a_reject(void **state BRAID_UNUSED)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        trial t;
        invent(&t, seed);
        fail_each_allocation(try_starved, &t);
        rig_fini(&t.setting);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_setting_gives_the_results_of_left_to_right),
        cmocka_unit_test(test_selects_that_fork_together_each_give_their_own_results),
        cmocka_unit_test(test_want_of_memory_is_a_failure_and_not_a_reject),
    };
    for (size_t i = 0; i < BRAID_COUNT(schedulers); i++)
        schedulers[i] = cores_new(i * i + 1, false);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < BRAID_COUNT(schedulers); i++)
        braid_scheduler_free(schedulers[i]);
    return failures;
}
