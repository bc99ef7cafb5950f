// Units on their own, with hand-made sinks: mirrors, taps, barriers and figures. Runs under ThreadSanitizer.
#include "dataflow/dataflow.h"
#include "tests/support/support.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>

enum { TS, VALUE, READ_WIDTH, WIDTH = READ_WIDTH + 2, MOST_UNITS = 1100 };

static const braid_field fields[] = {{"ts", BRAID_TYPE_TIMESTAMP}, {"v", BRAID_TYPE_BIGINT}};

typedef struct {
    braid_memory memory;
    braid_arena arena;
    braid_scheduler *scheduler;
    braid_flow *flow;
    braid_unit *units[MOST_UNITS];
    size_t unit_count;
    _Atomic int64_t now_us;
} world;

/// A sink that writes down all that it gets, and can pass it to a mirror or block.
typedef struct {
    braid_operator op;
    braid_buffer log;
    int64_t watermark_us;
    braid_unit *mirror;
    sem_t *entered, *released;
} recorder;

static int64_t read_clock(void *user)
{
    return ((world *)user)->now_us;
}

static void world_open(world *w, int64_t patience_us)
{
    braid_error error;
    *w = (world){.arena.memory = &w->memory, .now_us = BRAID_SECOND_US};
    assert_ok(braid_scheduler_new(&w->memory, &(braid_scheduler_options){.cores = 1}, &w->scheduler, &error), error);
    w->flow = must(braid_flow_new(&(braid_flow_options){.memory = &w->memory,
                                                        .scheduler = w->scheduler,
                                                        .patience_us = patience_us,
                                                        .clock = {read_clock, read_clock, w}}));
}

static void world_close(world *w)
{
    braid_flow_close(w->flow);
    while (w->unit_count)
        braid_unit_free(w->units[--w->unit_count]);
    braid_flow_free(w->flow);
    braid_scheduler_free(w->scheduler);
    braid_arena_fini(&w->arena);
    assert_int_equal(w->memory.used_bytes, 0);
}

static braid_unit *add_source(world *w)
{
    const braid_source_spec spec = {.name = "s",
                                    .order = w->unit_count + 1,
                                    .read_width = READ_WIDTH,
                                    .schema = {fields, READ_WIDTH},
                                    .has_watermark = true,
                                    .delay_us = 2,
                                    .max_future_us = BRAID_DAY_US};
    assert_int_equal(braid_source_new(w->flow, &spec, &w->units[w->unit_count]), BRAID_OK);
    assert_int_equal(braid_source_open(w->units[w->unit_count]), BRAID_OK);
    return w->units[w->unit_count++];
}

// A wire names a unit by its place in the world.
static braid_unit *find_unit(void *user, const char *name)
{
    return ((world *)user)->units[strtoul(name, NULL, 10)];
}

static braid_wire wire_from(world *w, size_t unit)
{
    return (braid_wire){.kind = BRAID_WIRE_STREAM, .source = must(braid_arena_print(&w->arena, "%zu", unit))};
}

static braid_unit *add_unit(world *w, braid_operator *op, const braid_wire *wires, size_t count, bool is_sink)
{
    braid_circuit *circuit = must(BRAID_ARENA_NEW(&w->arena, braid_circuit, 1));
    const braid_part part = {op, must(braid_arena_copy(&w->arena, wires, count * sizeof *wires)), count, "part"};
    assert_true(braid_arena_push(&w->arena, &circuit->parts, part));
    const braid_unit_spec spec = {.kind = is_sink ? "sink" : "query",
                                  .name = is_sink ? "out" : "q",
                                  .circuit = circuit,
                                  .memory = &w->memory,
                                  .order = w->unit_count + 1,
                                  .is_sink = is_sink,
                                  .find = find_unit,
                                  .user = w};
    braid_error error;
    assert_ok(braid_unit_new(w->flow, &spec, &w->units[w->unit_count], &error), error);
    assert_int_equal(braid_flow_apply(w->flow, &(braid_change){.next = w->units[w->unit_count]}, 1), BRAID_OK);
    return w->units[w->unit_count++];
}

static braid_status record_rows(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch,
                                BRAID_UNUSED braid_step *step)
{
    recorder *self = (recorder *)op;
    if (self->entered) {
        sem_post(self->entered);
        sem_wait(self->released);
    }
    for (size_t i = 0; i < batch->count; i++) {
        braid_value row[WIDTH + BRAID_MIRROR_STAMP_WIDTH];
        const size_t at = braid_batch_at(batch, i);
        braid_columns_gather(batch->columns, WIDTH, at, row);
        row[WIDTH + BRAID_MIRROR_TIME] = braid_integer(batch->stamps[at].time_us);
        row[WIDTH + BRAID_MIRROR_FLAGS] = braid_integer(batch->stamps[at].flags);
        for (size_t column = 0; column < BRAID_COUNT(row); column++)
            braid_buffer_print(&self->log, "%" PRId64 "%c", row[column].integer,
                               column + 1 < BRAID_COUNT(row) ? ',' : '\n');
        if (self->mirror)
            BRAID_TRY(braid_source_push(self->mirror, row, 1));
    }
    return BRAID_OK;
}

static braid_status record_watermark(braid_operator *op, const int64_t *watermarks, BRAID_UNUSED int64_t *passed,
                                     BRAID_UNUSED braid_step *step)
{
    recorder *self = (recorder *)op;
    self->watermark_us = *watermarks;
    braid_buffer_print(&self->log, "watermark %" PRId64 "\n", *watermarks);
    return self->mirror ? braid_source_push_watermark(self->mirror, *watermarks) : BRAID_OK;
}

static braid_unit *add_recorder(world *w, recorder *out, size_t from)
{
    static braid_memory logs;
    static const braid_operator_class class = {.name = "Recorder", .process = record_rows, .advance = record_watermark};
    *out = (recorder){.op.class = &class, .log.memory = &logs, .watermark_us = BRAID_NO_TIME};
    braid_wire wire = wire_from(w, from);
    braid_mirror_prepare_sink(&out->op, &wire, 1);
    return add_unit(w, &out->op, &wire, 1, true);
}

static void assert_same_logs(recorder *a, recorder *b)
{
    assert_string_equal(braid_buffer_string(&a->log), braid_buffer_string(&b->log));
    braid_buffer_fini(&a->log);
    braid_buffer_fini(&b->log);
}

static braid_status push(braid_unit *source, int64_t time_us, int64_t value)
{
    return braid_source_push(source, (braid_value[]){braid_integer(time_us), braid_integer(value)}, 1);
}

// Batches of rows of which some are late, and then the end.
static void push_disorder(world *w, braid_unit *source)
{
    enum { ROWS = 8 };
    uint64_t seed = 5;
    for (int64_t batch = 0; batch < 20; batch++, w->now_us++) {
        braid_value rows[ROWS * READ_WIDTH];
        for (size_t i = 0; i < BRAID_COUNT(rows); i++)
            rows[i] = braid_integer(3 * batch + (int64_t)random_below(&seed, 9));
        assert_int_equal(braid_source_push(source, rows, ROWS), BRAID_OK);
    }
    braid_source_end(source);
}

static void test_a_mirrors_readers_see_what_the_originals_do(void **state BRAID_UNUSED)
{
    world far, near;
    recorder sender, reader;
    world_open(&far, 0);
    world_open(&near, 0);
    braid_unit *source = add_source(&far);
    const braid_mirror_spec spec = {.name = "s", .schema = {fields, READ_WIDTH}, .width = braid_unit_width(source)};
    assert_int_equal(braid_mirror_new(near.flow, &spec, &near.units[near.unit_count++]), BRAID_OK);
    assert_int_equal(braid_source_open(near.units[0]), BRAID_OK);
    assert_int_equal(braid_source_grain_us(near.units[0]), 0);
    add_recorder(&near, &reader, 0);
    assert_int_equal(braid_source_grain_us(near.units[0]), 1);
    add_recorder(&far, &sender, 0);
    sender.mirror = near.units[0];

    push_disorder(&far, source);
    braid_flow_flush(near.flow);
    assert_contains(braid_buffer_string(&reader.log), ",1\n"); // A late row.
    assert_int_equal(reader.watermark_us, BRAID_END_OF_TIME);
    assert_same_logs(&reader, &sender);
    world_close(&far);
    world_close(&near);
}

static braid_status readmit_rows(void *twin, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    braid_value rows[BRAID_BATCH_ROWS * READ_WIDTH];
    for (size_t at = 0; at < batch->count; at++)
        braid_columns_gather(batch->columns, READ_WIDTH, at, rows + at * READ_WIDTH);
    braid_source_readmit(twin, rows, batch->count, braid_column_get(&batch->columns[READ_WIDTH + 1], 0).integer);
    return BRAID_OK;
}

static braid_status readmit_watermark(void *twin, int64_t watermark_us, BRAID_UNUSED braid_error *error)
{
    braid_source_readmit_watermark(twin, watermark_us);
    return BRAID_OK;
}

static braid_status refuse_rows(BRAID_UNUSED void *user, BRAID_UNUSED const braid_batch *batch, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_IO, "the disk is full");
}

static void test_what_a_tap_saw_runs_again_the_same_at_another_time(void **state BRAID_UNUSED)
{
    world first, second;
    recorder original, again;
    world_open(&first, 0);
    world_open(&second, 0);
    second.now_us += BRAID_HOUR_US;
    braid_unit *source = add_source(&first), *twin = add_source(&second);
    add_recorder(&first, &original, 0);
    add_recorder(&second, &again, 0);
    braid_source_set_tap(source, &(braid_tap){readmit_rows, readmit_watermark, twin});
    braid_source_set_tap(twin, &(braid_tap){.rows = refuse_rows});
    push_disorder(&first, source);
    assert_int_equal(braid_unit_rows_out(twin), 160);
    assert_same_logs(&again, &original);
    world_close(&first);
    world_close(&second);
}

static void test_rows_that_a_tap_refuses_do_not_run(void **state BRAID_UNUSED)
{
    world w;
    world_open(&w, 0);
    braid_unit *source = add_source(&w);
    braid_source_set_tap(source, &(braid_tap){.rows = refuse_rows});
    assert_int_equal(push(source, 1, 1), BRAID_OK);
    assert_true(braid_unit_look(source).failed);
    assert_int_equal(braid_unit_rows_out(source), 0);
    assert_int_equal(push(source, 2, 2), BRAID_ERR_STATE);
    world_close(&w);
}

static void test_a_thousand_inputs_give_the_least_of_their_watermarks(void **state BRAID_UNUSED)
{
    enum { INPUTS = 1001 };
    static braid_wire wires[INPUTS];
    static int64_t watermarks[INPUTS];
    world w;
    recorder out;
    braid_operator *all;
    world_open(&w, 0);
    for (size_t i = 0; i < INPUTS; i++) {
        assert_int_equal(braid_source_push_watermark(add_source(&w), 0), BRAID_OK);
        wires[i] = wire_from(&w, i);
    }
    assert_int_equal(braid_union_new(&(braid_site){.arena = &w.arena}, &(braid_union_spec){WIDTH}, &all), BRAID_OK);
    add_unit(&w, all, wires, INPUTS, false);
    add_recorder(&w, &out, INPUTS);
    uint64_t seed = 3;
    for (size_t turn = 0, least = 0; turn < 3 * (size_t)INPUTS; turn++) {
        assert_int_equal(out.watermark_us, watermarks[least]);
        const size_t moved = random_below(&seed, 4) ? least : random_below(&seed, INPUTS);
        watermarks[moved] += 1 + (int64_t)random_below(&seed, 1000);
        assert_int_equal(braid_source_push_watermark(w.units[moved], watermarks[moved]), BRAID_OK);
        for (size_t i = 0; i < INPUTS; i++)
            least = watermarks[i] < watermarks[least] ? i : least;
    }
    assert_true(out.watermark_us > 0);
    braid_buffer_fini(&out.log);
    world_close(&w);
}

static void *push_one(void *source)
{
    return push(source, 1, 1) == BRAID_OK ? source : NULL;
}

static braid_status do_nothing(BRAID_UNUSED void *user)
{
    return BRAID_OK;
}

static void test_a_blocked_sink_is_named_and_changes_give_up(void **state BRAID_UNUSED)
{
    world w;
    recorder out;
    sem_t entered, released;
    pthread_t pusher;
    braid_figures figures;
    world_open(&w, 1000);
    braid_unit *source = add_source(&w), *sink = add_recorder(&w, &out, 0);
    assert_false(sem_init(out.entered = &entered, 0, 0) || sem_init(out.released = &released, 0, 0));
    assert_int_equal(pthread_create(&pusher, NULL, push_one, source), 0);
    sem_wait(&entered);

    for (size_t reading = 0; reading < 2; reading++, w.now_us += BRAID_SECOND_US)
        assert_int_equal(braid_unit_read_figures(source, &w.arena, &figures), BRAID_OK);
    assert_int_equal(figures.waits_for, BRAID_WAITS_FOR_SINK);
    assert_string_equal(figures.culprit, "out");
    assert_int_equal(braid_flow_apply(w.flow, &(braid_change){.previous = sink}, 1), BRAID_ERR_STATE);
    assert_int_equal(braid_unit_set_paused(sink, true), BRAID_ERR_STATE);
    assert_int_equal(braid_flow_hold(w.flow, do_nothing, NULL), BRAID_ERR_STATE);

    sem_post(&released);
    assert_int_equal(pthread_join(pusher, NULL), 0);
    assert_int_equal(braid_flow_hold(w.flow, do_nothing, NULL), BRAID_OK);
    assert_int_equal(braid_unit_read_figures(sink, &w.arena, &figures), BRAID_OK);
    assert_int_equal(figures.state, BRAID_UNIT_RUNNING);
    assert_int_equal(figures.rows_in, 1);
    assert_int_not_equal(figures.waits_for, BRAID_WAITS_FOR_SINK);
    braid_buffer_fini(&out.log);
    world_close(&w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_mirrors_readers_see_what_the_originals_do),
        cmocka_unit_test(test_what_a_tap_saw_runs_again_the_same_at_another_time),
        cmocka_unit_test(test_rows_that_a_tap_refuses_do_not_run),
        cmocka_unit_test(test_a_thousand_inputs_give_the_least_of_their_watermarks),
        cmocka_unit_test(test_a_blocked_sink_is_named_and_changes_give_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
