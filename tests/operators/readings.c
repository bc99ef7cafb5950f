#include "readings.h"

const braid_type reading_types[READING_WIDTH] = {BRAID_TYPE_TEXT, BRAID_TYPE_BIGINT, BRAID_TYPE_TEXT, BRAID_TYPE_BIGINT,
                                                 BRAID_TYPE_TIMESTAMP};
static const braid_field fields[READING_WIDTH] = {{"sensor", BRAID_TYPE_TEXT},
                                                  {"level", BRAID_TYPE_BIGINT},
                                                  {"note", BRAID_TYPE_TEXT},
                                                  {"divisor", BRAID_TYPE_BIGINT},
                                                  {"ts", BRAID_TYPE_TIMESTAMP}};
const braid_schema reading_schema = {fields, READING_WIDTH};

static int64_t draw(rig *r, size_t bound)
{
    return (int64_t)random_below(&r->seed, bound);
}

static rig_row random_reading(rig *r, braid_stamp stamp)
{
    static const char *const sensors[] = {NULL, "", "a", "b", "the boiler in the north wing"};
    static const char *const notes[] = {NULL, "dry", "wet", "warm", "cold", "a note of some length"};
    braid_value values[READING_WIDTH] = {[TS] = braid_integer(stamp.time_us)};
    values[SENSOR] = braid_string(sensors[draw(r, BRAID_COUNT(sensors))]);
    values[LEVEL] = draw(r, 8) ? braid_integer(draw(r, 12) - 4) : braid_null();
    values[NOTE] = braid_string(notes[draw(r, BRAID_COUNT(notes))]);
    values[DIVISOR] = braid_integer(draw(r, 16) != 0);
    return rig_make_row(r, stamp, values, READING_WIDTH);
}

rig_event *random_readings(rig *r, size_t count)
{
    rig_event *events = must(BRAID_ARENA_NEW(r->arena, rig_event, count));
    const size_t pace = 2 + random_below(&r->seed, 4), disorder = 1 + random_below(&r->seed, 8);
    const int64_t delay_us = draw(r, 7);
    int64_t clock_us = -20, watermark_us = BRAID_NO_TIME;
    for (size_t i = 0; i < count; i++) {
        clock_us += draw(r, pace) * draw(r, 2);
        const int64_t time_us = clock_us - draw(r, disorder);
        const braid_stamp stamp = {i + 1, time_us, time_us < watermark_us ? BRAID_ROW_LATE : 0};
        watermark_us = BRAID_MAX(watermark_us, time_us - delay_us);
        events[i] = (rig_event){0, READING_WIDTH, random_reading(r, stamp), watermark_us};
    }
    return events;
}

const braid_builder *builder_of(rig *r)
{
    const braid_builder builder = {.arena = r->arena, .error = &r->turn.error};
    return must(braid_arena_copy(r->arena, &builder, sizeof builder));
}

const braid_expr *reading_column(rig *r, size_t index)
{
    return must(braid_expr_column(r->arena, reading_types[index], index));
}

const braid_expr *whole_number(rig *r, int64_t number)
{
    return must(braid_expr_constant(r->arena, BRAID_TYPE_BIGINT, braid_integer(number)));
}

const braid_expr *binary(rig *r, const braid_expr *left, const char *name, const braid_expr *right)
{
    return must(braid_build_binary(builder_of(r), name, left, right));
}

size_t random_sort_keys(rig *r, braid_sort_key *keys, size_t most)
{
    static const size_t columns[] = {LEVEL, LEVEL, NOTE, TS};
    const size_t count = random_below(&r->seed, most + 1);
    for (size_t i = 0; i < count; i++) {
        keys[i].expr = reading_column(r, columns[draw(r, BRAID_COUNT(columns))]);
        keys[i].descending = draw(r, 2);
        keys[i].nulls_first = draw(r, 2);
    }
    return count;
}

int compare_by_keys(const braid_sort_key *keys, size_t count, const braid_value *a, const braid_value *b)
{
    for (const braid_sort_key *key = keys; key < keys + count; key++) {
        const braid_value left = a[key->expr->index], right = b[key->expr->index];
        // This puts NULL last.
        const int order = braid_value_compare(key->expr->type, left, right);
        if (order)
            return (left.is_null || right.is_null ? key->nulls_first : key->descending) ? -order : order;
    }
    return 0;
}

/// 0 unless a trial is under way.
static uint64_t trial_seed;

void run_trials(braid_status (*trial)(braid_memory *memory, void *seed), uint64_t count)
{
    for (trial_seed = 1; trial_seed <= count; trial_seed++) {
        assert_int_equal(trial(NULL, &trial_seed), BRAID_OK);
        if (trial_seed <= 6)
            fail_each_allocation(trial, &trial_seed);
    }
    trial_seed = 0;
}

int name_failed_seed(void **state BRAID_UNUSED)
{
    if (trial_seed)
        print_error("The seed was %llu.\n", (unsigned long long)trial_seed);
    return 0;
}

braid_status play_with_hand_overs(rig *r, operator_maker *make, const void *spec, const rig_event *events, size_t count)
{
    BRAID_TRY(make(&r->site, spec, &r->op));
    for (int i = 0; i < 2; i++) {
        const size_t played = random_below(&r->seed, count + 1);
        BRAID_TRY(rig_play(r, events, played));
        events += played;
        count -= played;
        braid_operator *successor;
        BRAID_TRY(make(&r->site, spec, &successor));
        BRAID_TRY(rig_hand_over(r, successor, draw(r, 3) == 0));
    }
    return rig_play(r, events, count);
}

void assert_truncations_are_refused(rig *r, operator_maker *make, const void *spec)
{
    braid_buffer saved = {.memory = &r->own_memory};
    assert_int_equal(r->op->class->save(r->op, &saved), BRAID_OK);
    for (size_t length = 0; length < saved.length; length++) {
        const braid_arena_mark mark = braid_arena_here(r->site.arena);
        braid_operator *op;
        assert_int_equal(make(&r->site, spec, &op), BRAID_OK);
        braid_snapshot in = {saved.bytes, saved.bytes + length, false};
        assert_int_equal(op->class->restore(op, &in, &r->turn), BRAID_ERR_DATA);
        braid_operator_fini(op);
        braid_arena_rewind(r->site.arena, mark);
    }
    braid_buffer_fini(&saved);
}

void assert_memory_is_flat(rig *r)
{
    enum { ROWS = 10000 };
    size_t settled_bytes = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        const int64_t time_us = i / 4, sensor = i / 10;
        const braid_value values[] = {braid_bytes((const char *)&sensor, sizeof sensor), braid_integer(i % 7),
                                      braid_string("note"), braid_integer(1), braid_integer(time_us)};
        assert_int_equal(rig_feed(r, 0, READING_WIDTH, &(rig_row){{(uint64_t)i, time_us, 0}, values}, 1), BRAID_OK);
        assert_int_equal(rig_advance(r, 0, time_us - 2), BRAID_OK);
        if (i == ROWS / 10)
            settled_bytes = r->operator_memory.used_bytes;
    }
    assert_int_equal(r->operator_memory.used_bytes, settled_bytes);
}

void assert_same_rows(const braid_type *types, size_t width, const rig *r, const rig_row *wanted, size_t count)
{
    assert_int_equal(r->op->width, width);
    assert_int_equal(r->rows.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_same_stamp(r->rows.items[i].stamp, wanted[i].stamp);
        assert_same_values(types, r->rows.items[i].values, wanted[i].values, width);
    }
}

void assert_describes(const braid_operator *op, const char *part)
{
    braid_buffer text = {.memory = &(braid_memory){0}};
    op->class->describe(op, true, &text);
    assert_contains(braid_buffer_string(&text), part);
    braid_buffer_fini(&text);
}
