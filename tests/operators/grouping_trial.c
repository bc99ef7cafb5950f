#include "grouping_trial.h"

#include <stdio.h>

static const braid_type reading_types[] = {BRAID_TYPE_TIMESTAMP, BRAID_TYPE_TEXT, BRAID_TYPE_BIGINT, BRAID_TYPE_BIGINT,
                                           BRAID_TYPE_DOUBLE};

// ---- Making a trial -------------------------------------------------------------------------------------------------

static braid_aggregate_call call(const braid_builder *builder, const char *name, const braid_expr *argument,
                                 bool distinct, const braid_expr *filter)
{
    return (braid_aggregate_call){must(braid_build_aggregate(builder, name, &argument, argument != NULL, distinct)),
                                  filter};
}

static void make_grouping(trial *t)
{
    braid_error error;
    const braid_builder builder = {.arena = &t->arena, .error = &error};
    const braid_expr **columns = must(BRAID_ARENA_NEW(&t->arena, const braid_expr *, READING_WIDTH));
    for (size_t i = 0; i < READING_WIDTH; i++)
        columns[i] = must(braid_build_column(&builder, reading_types[i], i));
    const braid_expr *amount = columns[READING_AMOUNT];
    const braid_expr *one = braid_build_constant(&builder, BRAID_TYPE_BIGINT, braid_integer(1));
    const braid_expr *sixty = braid_build_constant(&builder, BRAID_TYPE_BIGINT, braid_integer(60));
    const braid_expr *of_kind_one = must(braid_build_binary(&builder, "=", columns[READING_KIND], one));
    const braid_aggregate_call calls[TRIAL_CALLS] = {
        call(&builder, "count", NULL, false, NULL),
        call(&builder, "sum", must(braid_build_binary(&builder, "/", sixty, amount)), false, of_kind_one),
        call(&builder, "max", columns[READING_NAME], false, NULL),
        call(&builder, "first", columns[READING_ID], false, NULL),
        call(&builder, "last", columns[READING_ID], false, NULL),
        call(&builder, "count", amount, true, NULL),
        call(&builder, "median", columns[READING_ID], false, NULL),
        call(&builder, "sum", columns[READING_ID], false, NULL),
        call(&builder, "sum", one, false, NULL)};
    t->grouping = (braid_grouping){.keys = columns + READING_NAME,
                                   .key_count = random_below(&t->seed, 3),
                                   .calls = must(braid_arena_copy(&t->arena, calls, sizeof calls)),
                                   .call_count = TRIAL_CALLS};
}

static braid_value sometimes_null(trial *t, braid_value value)
{
    return random_below(&t->seed, 25) ? value : braid_null();
}

static rig_row random_row(trial *t, size_t index, int64_t time_us)
{
    static const char *const names[] = {"a", "ab", "pump-1", "north/pump-2", "a name of more than sixteen bytes"};
    braid_value *values = must(BRAID_ARENA_NEW(&t->arena, braid_value, READING_WIDTH));
    values[READING_TIME] = sometimes_null(t, braid_integer(time_us));
    values[READING_NAME] = sometimes_null(t, braid_string(names[random_below(&t->seed, BRAID_COUNT(names))]));
    values[READING_KIND] = sometimes_null(t, braid_integer((int64_t)random_below(&t->seed, 2)));
    values[READING_AMOUNT] = sometimes_null(t, braid_integer((int64_t)random_below(&t->seed, 12)));
    values[READING_ID] = braid_real((double)index / 10);
    return (rig_row){{index + 1, values[READING_TIME].is_null ? BRAID_NO_TIME : time_us, 0}, values};
}

void trial_init(trial *t, uint64_t seed, int64_t start_us, int64_t unit_us)
{
    *t = (trial){.seed = seed, .arena.memory = &t->memory};
    t->watermarked = random_below(&t->seed, 4);
    make_grouping(t);
    const size_t disorder = 1 + random_below(&t->seed, 40), stride = 2 + random_below(&t->seed, 3);
    const int64_t delay_us = unit_us * (int64_t)random_below(&t->seed, disorder);
    int64_t front_us = start_us, watermark_us = BRAID_NO_TIME;
    for (size_t i = 0; i < TRIAL_ROWS; i++) {
        front_us += unit_us * (int64_t)random_below(&t->seed, random_below(&t->seed, 60) ? stride : 300);
        rig_row row = random_row(t, i, front_us - unit_us * (int64_t)random_below(&t->seed, disorder));
        if (row.stamp.time_us != BRAID_NO_TIME) {
            row.stamp.flags = row.stamp.time_us < watermark_us ? BRAID_ROW_LATE : 0;
            watermark_us = BRAID_MAX(watermark_us, row.stamp.time_us - delay_us);
        }
        assert_true(braid_arena_push(&t->arena, &t->events, (rig_event){0, READING_WIDTH, row, watermark_us}));
    }
}

void trial_fini(trial *t)
{
    braid_arena_fini(&t->arena);
}

const braid_value *trial_row(const trial *t, size_t row)
{
    return t->events.items[row].row.values;
}

static bool is(braid_value value, int64_t integer)
{
    return !value.is_null && value.integer == integer;
}

bool trial_row_fails(const trial *t, size_t row)
{
    return is(trial_row(t, row)[READING_KIND], 1) && is(trial_row(t, row)[READING_AMOUNT], 0);
}

int64_t trial_watermark_before(const trial *t, size_t row)
{
    return row && t->watermarked ? t->events.items[row - 1].watermark_us : BRAID_NO_TIME;
}

void trial_expect_member(trial *t, membership member)
{
    assert_true(braid_arena_push(&t->arena, &t->members, member));
}

void trial_expect_reject(trial *t, size_t row, braid_reject_reason reason)
{
    assert_true(braid_arena_push(&t->arena, &t->rejects, (rig_reject){t->events.items[row].row.stamp, reason, NULL}));
}

// ---- Running --------------------------------------------------------------------------------------------------------

/// In `parts` parts, each by another operator.
static braid_status play(const trial *t, rig *r, size_t parts)
{
    BRAID_TRY(t->make(t, &r->site, &r->op));
    size_t done = 0;
    for (; parts > 1; parts--) {
        const size_t count = random_below(&r->seed, t->events.count - done + 1);
        BRAID_TRY(rig_play(r, t->events.items + done, count));
        done += count;
        braid_operator *successor;
        BRAID_TRY(t->make(t, &r->site, &successor));
        BRAID_TRY(rig_hand_over(r, successor, parts % 2));
    }
    BRAID_TRY(rig_play(r, t->events.items + done, t->events.count - done));
    return rig_end(r);
}

static void check_rejects(const trial *t, const rig *r)
{
    assert_int_equal(r->rejects.count, t->rejects.count);
    for (size_t i = 0; i < t->rejects.count; i++) {
        assert_same_stamp(r->rejects.items[i].stamp, t->rejects.items[i].stamp);
        assert_int_equal(r->rejects.items[i].reason, t->rejects.items[i].reason);
    }
}

// Text is compared by its bytes and all else by its bits, so no name is empty.
static void check_same_rows(const rig *a, const rig *b)
{
    const braid_type types[TRIAL_MOST_COLUMNS] = {BRAID_TYPE_NULL};
    assert_int_equal(a->rows.count, b->rows.count);
    for (size_t i = 0; i < a->rows.count; i++) {
        assert_same_stamp(b->rows.items[i].stamp, a->rows.items[i].stamp);
        assert_same_values(types, b->rows.items[i].values, a->rows.items[i].values, a->op->width);
    }
}

void trial_run(trial *t, rig *r)
{
    rig other;
    rig_init(r, NULL, 1, random_next(&t->seed));
    rig_init(&other, NULL, 1, random_next(&t->seed));
    assert_int_equal(play(t, r, 1), BRAID_OK);
    assert_int_equal(play(t, &other, 4), BRAID_OK);
    assert_int_equal(r->passed_us, BRAID_END_OF_TIME);
    check_rejects(t, r);
    check_rejects(t, &other);
    check_same_rows(r, &other);
    rig_fini(&other);
}

// ---- The model ------------------------------------------------------------------------------------------------------

static bool has_keys(const trial *t, size_t row, const braid_value *keys)
{
    return braid_row_same(reading_types + READING_NAME, trial_row(t, row) + READING_NAME, keys, t->grouping.key_count);
}

static bool share_group(const trial *t, membership a, membership b)
{
    return a.start_us == b.start_us && a.end_us == b.end_us && has_keys(t, a.row, trial_row(t, b.row) + READING_NAME);
}

static void assert_near(braid_value got, double wanted)
{
    assert_false(got.is_null);
    assert_true(fabs(got.real - wanted) < 1e-9);
}

static void check_order_results(const trial *t, const size_t *rows, size_t count, const braid_value *results)
{
    size_t first = rows[0], last = rows[0];
    for (size_t i = 0; i < count; i++) {
        const int64_t time_us = t->events.items[rows[i]].row.stamp.time_us;
        first = time_us < t->events.items[first].row.stamp.time_us ? rows[i] : first;
        last = time_us >= t->events.items[last].row.stamp.time_us ? rows[i] : last;
    }
    assert_near(results[3], (double)first / 10);
    assert_near(results[4], (double)last / 10);
    const size_t below = rows[(count - 1) / 2], above = rows[count / 2];
    assert_near(results[6], (double)(below + above) / 20);
}

static void check_total_results(const trial *t, const size_t *rows, size_t count, const braid_value *results)
{
    braid_value shares = braid_null(), greatest = braid_null();
    unsigned amounts = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const braid_value *row = trial_row(t, rows[i]), name = row[READING_NAME], amount = row[READING_AMOUNT];
        if (is(row[READING_KIND], 1) && !amount.is_null)
            shares = braid_integer(shares.integer + 60 / amount.integer);
        if (greatest.is_null || (!name.is_null && braid_value_compare(BRAID_TYPE_TEXT, name, greatest) > 0))
            greatest = name;
        amounts |= amount.is_null ? 0 : 1U << amount.integer;
        sum += row[READING_ID].real;
    }
    assert_true(is(results[0], (int64_t)count) && is(results[8], (int64_t)count));
    assert_true(braid_value_same(BRAID_TYPE_BIGINT, results[1], shares));
    assert_true(braid_value_same(BRAID_TYPE_TEXT, results[2], greatest));
    assert_true(is(results[5], __builtin_popcount(amounts)));
    assert_near(results[7], sum);
}

void trial_check_results(const trial *t, membership one, size_t count, const braid_value *results)
{
    size_t rows[TRIAL_ROWS], found = 0;
    for (size_t i = 0; i < count; i++)
        if (share_group(t, t->members.items[i], one))
            rows[found++] = t->members.items[i].row;
    if (!found)
        stop_test("the group has no rows");
    check_total_results(t, rows, found, results);
    check_order_results(t, rows, found, results);
}

static void check_window(rig_row got, size_t column, membership member)
{
    const braid_value *window = got.values + column;
    assert_true(is(window[BRAID_WINDOW_START], member.start_us) && is(window[BRAID_WINDOW_END], member.end_us));
    assert_true(is(window[BRAID_WINDOW_TIME], member.end_us - 1));
    assert_int_equal(got.stamp.time_us, member.end_us - 1);
    assert_int_equal(got.stamp.flags, 0);
}

void trial_check_assigned(const trial *t, rig_row got, membership member)
{
    assert_same_values(reading_types, got.values, trial_row(t, member.row), READING_WIDTH);
    check_window(got, READING_WIDTH, member);
}

void trial_check_closing(const trial *t, const rig *r)
{
    size_t closer = 0;
    for (size_t i = 0; i < r->rows.count; i++) {
        const braid_stamp stamp = r->rows.items[i].stamp;
        assert_true(!i || r->rows.items[i - 1].stamp.time_us <= stamp.time_us);
        while (closer + 1 < t->events.count && trial_watermark_before(t, closer + 1) <= stamp.time_us)
            closer++;
        assert_int_equal(stamp.sequence, t->events.items[closer].row.stamp.sequence);
    }
}

/// The first member of the group that an emitted row stands for.
static size_t founder_of(const trial *t, rig_row got)
{
    const braid_value *window = got.values + t->grouping.key_count;
    for (size_t i = 0; i < t->members.count; i++) {
        const membership member = t->members.items[i];
        if (member.start_us == window[BRAID_WINDOW_START].integer &&
            member.end_us == window[BRAID_WINDOW_END].integer && has_keys(t, member.row, got.values))
            return i;
    }
    stop_test("no row is in the window that ends at %lld", (long long)window[BRAID_WINDOW_END].integer);
}

void trial_check_groups(trial *t, const rig *r)
{
    trial_check_closing(t, r);
    bool *answered = must(BRAID_ARENA_NEW(&t->arena, bool, t->members.count));
    size_t counted = 0;
    for (size_t i = 0; i < r->rows.count; i++) {
        const rig_row got = r->rows.items[i];
        const braid_value *results = got.values + t->grouping.key_count + BRAID_WINDOW_COLUMNS;
        const size_t founder = founder_of(t, got);
        assert_false(answered[founder]);
        answered[founder] = true;
        check_window(got, t->grouping.key_count, t->members.items[founder]);
        trial_check_results(t, t->members.items[founder], t->members.count, results);
        counted += (size_t)results[0].integer;
    }
    assert_int_equal(counted, t->members.count);
}

void trial_check_windows(trial *t)
{
    rig r;
    trial_run(t, &r);
    trial_check_groups(t, &r);
    rig_fini(&r);
}

// ---- Failures and memory --------------------------------------------------------------------------------------------

static braid_status attempt(braid_memory *memory, void *user)
{
    rig r;
    rig_init(&r, memory, 1, 5);
    const braid_status status = play(user, &r, 3);
    rig_fini(&r);
    return status;
}

static braid_status restore_and_end(const trial *t, const char *bytes, size_t length)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    assert_int_equal(t->make(t, &r.site, &r.op), BRAID_OK);
    const braid_status status = r.op->class->restore(r.op, &(braid_snapshot){bytes, bytes + length, false}, &r.turn);
    if (status == BRAID_OK)
        assert_int_equal(rig_end(&r), BRAID_OK);
    rig_fini(&r);
    return status;
}

static void check_damage(trial *t)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    braid_buffer saved = {.memory = &t->memory};
    assert_int_equal(t->make(t, &r.site, &r.op), BRAID_OK);
    assert_int_equal(rig_play(&r, t->events.items, t->events.count), BRAID_OK);
    assert_int_equal(r.op->class->save(r.op, &saved), BRAID_OK);
    for (int round = 0; round < 150; round++) {
        const size_t at = random_below(&t->seed, saved.length);
        assert_int_equal(restore_and_end(t, saved.bytes, at), BRAID_ERR_DATA);
        const char intact = saved.bytes[at];
        saved.bytes[at] = (char)random_next(&t->seed);
        const braid_status status = restore_and_end(t, saved.bytes, saved.length);
        assert_true(status == BRAID_OK || status == BRAID_ERR_DATA);
        saved.bytes[at] = intact;
    }
    braid_buffer_fini(&saved);
    rig_fini(&r);
}

void trial_check_failures(trial *t)
{
    t->events.count = 50;
    fail_each_allocation(attempt, t);
    check_damage(t);
}

void assert_holds(const rig *r, const char *line)
{
    braid_memory memory = {0};
    braid_buffer out = {.memory = &memory};
    r->op->class->describe(r->op, true, &out);
    assert_contains(braid_buffer_string(&out), line);
    braid_buffer_fini(&out);
}

void trial_check_flat_memory(trial *t, int64_t step_us)
{
    enum { ROWS = 3000 };
    rig r;
    rig_init(&r, NULL, 1, 1);
    assert_int_equal(t->make(t, &r.site, &r.op), BRAID_OK);
    size_t warm_bytes = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%06d", (int)(i / 3));
        const braid_value values[READING_WIDTH] = {braid_integer(i * step_us), braid_string(name), braid_integer(1),
                                                   braid_integer(1 + i % 3), braid_real(1)};
        const rig_event event = {0, READING_WIDTH, {{(uint64_t)i + 1, i * step_us, 0}, values}, i * step_us};
        assert_int_equal(rig_play(&r, &event, 1), BRAID_OK);
        warm_bytes = i == ROWS / 5 ? r.operator_memory.used_bytes : warm_bytes;
    }
    assert_int_equal(r.operator_memory.used_bytes, warm_bytes);
    rig_fini(&r);
}
