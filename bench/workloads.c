// The queries that the latency benchmarks run, each in an engine of its own and through the public calls.
#include "bench.h"

#include <stdlib.h>

enum { MOST_BATCH_ROWS = 1024 };

typedef struct {
    bench_contender base;
    braid_engine *engine;
    braid_writer *writers[BRAID_MAX_JOIN_INPUTS];
    bench_branches branches;
    bench_star star;
    braid_value *batch;
    alignas(BRAID_CACHE_LINE) uint64_t steps; // Workers read it, so nothing that changes is beside it.
} embedded;

BRAID_NOINLINE double bench_work(double x, uint64_t steps)
{
    uint64_t state = steps;
    for (uint64_t i = 0; i < steps; i++) {
        state = state * 0x9E3779B97F4A7C15ULL + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return x;
}

uint64_t bench_steps_for(double cost_ns)
{
    enum { STEPS = 100000 };
    static double step_ns;
    double samples[31];
    for (size_t i = 0; step_ns == 0 && i < BRAID_COUNT(samples); i++) {
        const int64_t began_ns = braid_steady_clock_ns();
        bench_work(0, STEPS);
        samples[i] = (double)(braid_steady_clock_ns() - began_ns) / STEPS;
    }
    if (step_ns == 0)
        step_ns = bench_quantile(samples, BRAID_COUNT(samples), 0.25);
    return (uint64_t)(cost_ns / step_ns);
}

static _Atomic uint64_t allocations;

uint64_t bench_allocations(void)
{
    return allocations;
}

static void *count_and_allocate(BRAID_UNUSED void *user, size_t size)
{
    allocations++;
    return malloc(size);
}

static void release_block(BRAID_UNUSED void *user, void *block, BRAID_UNUSED size_t size)
{
    free(block);
}

static braid_status call_work(const braid_value *arguments, braid_value *result, void *steps,
                              BRAID_UNUSED braid_error *error)
{
    *result = braid_real(bench_work(arguments[0].real, *(const uint64_t *)steps));
    return BRAID_OK;
}

static void on_result(const braid_row *row, void *user)
{
    bench_answer(user, (uint64_t)braid_get_int(row, 0));
}

static void release(bench_contender *self)
{
    braid_close(((embedded *)self)->engine);
    braid_free(((embedded *)self)->batch);
    braid_free(self);
}

// The script makes streams s0, s1 and so on, and a query q whose first column identifies a result.
static embedded *start(bench_mode mode, double cost_ns, braid_buffer *sql, size_t streams)
{
    static const braid_type real = BRAID_TYPE_DOUBLE;
    static const braid_allocator counting = {count_and_allocate, release_block, NULL};
    const braid_options options = {
        .size = sizeof options, .cores = mode.cores, .allocator = bench.counting ? &counting : NULL};
    embedded *self = bench_allocate(sizeof *self);
    braid_arena arena = {.memory = &bench_memory};
    self->base.release = release;
    self->steps = bench_steps_for(cost_ns);
    const braid_function work = {sizeof work, "work", &real, 1, call_work, &self->steps, real, .pure = true};
    BENCH_CHECK(braid_open(&options, &self->engine, &error));
    BENCH_CHECK(braid_register_function(self->engine, &work, &error));
    BENCH_CHECK(braid_exec(self->engine,
                           braid_arena_print(&arena, "SET parallel = '%s'; SET join_strategy = '%s'; %s", mode.parallel,
                                             mode.strategy ? mode.strategy : "auto", braid_buffer_string(sql)),
                           &error));
    BENCH_CHECK(braid_subscribe(self->engine, "q", on_result, self, NULL, &error));
    for (size_t i = 0; i < streams; i++)
        BENCH_CHECK(braid_writer_open(self->engine, braid_arena_print(&arena, "s%zu", i), &self->writers[i], &error));
    braid_arena_fini(&arena);
    braid_buffer_fini(sql);
    return self;
}

// ---- Branches of one row

// Each branch reads its own digits of x, so that conjuncts pass independently.
static void write_branch(braid_buffer *sql, bench_branches shape, size_t i)
{
    const char *function = shape.cost_ns > 0 ? "work" : "";
    if (i && shape.pass < 1)
        braid_buffer_print(sql, "%s(x * %zu - floor(x * %zu))", function, 1009 * i, 1009 * i);
    else
        braid_buffer_print(sql, "%s(x)", function);
    if (shape.kind != BENCH_COLUMNS_OF_ONE)
        braid_buffer_print(sql, " < %f", shape.pass < 1 ? shape.pass : 1 + (double)i);
}

static void push_branching(bench_contender *contender, uint64_t row)
{
    braid_writer *writer = ((embedded *)contender)->writers[0];
    braid_set_int(writer, 0, (int64_t)row);
    braid_set_double(writer, 1, bench_fraction(row));
    braid_push(writer, NULL);
}

static void push_branching_batch(bench_contender *contender, uint64_t row)
{
    embedded *self = (embedded *)contender;
    const size_t at = row % self->branches.batch;
    self->batch[2 * at] = braid_integer((int64_t)row);
    self->batch[2 * at + 1] = braid_real(bench_fraction(row));
    if (at + 1 == self->branches.batch)
        braid_push_batch(self->writers[0], self->batch, self->branches.batch, NULL);
}

// Of separate queries the last is timed, which has to wait for all the others on one core.
bench_contender *bench_branching_engine(bench_branches shape, bench_mode mode)
{
    braid_buffer sql = {.memory = &bench_memory};
    braid_buffer_add_string(&sql, "CREATE STREAM s0 (id BIGINT, x DOUBLE)");
    for (size_t i = 0; i < shape.count; i++) {
        if (shape.kind == BENCH_SEPARATE_QUERIES && i + 1 < shape.count)
            braid_buffer_print(&sql, "; CREATE QUERY q%zu AS SELECT id FROM s0 WHERE ", i);
        else if (shape.kind == BENCH_SEPARATE_QUERIES || i == 0)
            braid_buffer_print(&sql, "; CREATE QUERY q AS SELECT id%s",
                               shape.kind == BENCH_COLUMNS_OF_ONE ? ", " : " FROM s0 WHERE ");
        else
            braid_buffer_add_string(&sql, shape.kind == BENCH_CONJUNCTS ? " AND " : ", ");
        write_branch(&sql, shape, i);
    }
    braid_buffer_add_string(&sql, shape.kind == BENCH_COLUMNS_OF_ONE ? " FROM s0" : "");
    embedded *self = start(mode, shape.cost_ns, &sql, 1);
    self->branches = shape;
    self->batch = bench_allocate(2 * MOST_BATCH_ROWS * sizeof *self->batch);
    self->base.push = shape.batch ? push_branching_batch : push_branching;
    return &self->base;
}

// ---- Stars

uint64_t bench_star_filling(const bench_star *star)
{
    return (bench_star_has_hub(star) ? star->inputs - 1 : star->inputs) * star->window;
}

static bench_star_row row_of(const bench_star *star, size_t input, uint64_t turn)
{
    const uint64_t place = turn & (star->window - 1), key = place & (star->window / star->candidates - 1);
    return (bench_star_row){input, (int64_t)bench_random(key), bench_fraction(2 * place),
                            bench_fraction(2 * place + 1)};
}

// Each input goes round the same `window` places, so it always holds one row for each. A hub's rows pick a place.
bench_star_row bench_star_row_at(const bench_star *star, uint64_t n)
{
    const uint64_t filling = bench_star_filling(star), others = star->inputs - 1;
    if (star->inputs < 2)
        bench_fail("a star needs two inputs");
    if (!bench_star_has_hub(star))
        return row_of(star, n % star->inputs, n / star->inputs);
    if (n >= filling && (n - filling) % 2)
        return row_of(star, 0, bench_random(n));
    n = n < filling ? n : filling + (n - filling) / 2;
    bench_star_row row = row_of(star, 1 + n % others, n / others);
    if (star->pass > 0)
        row.y = bench_fraction(~n);
    return row;
}

static void push_star_row(embedded *self, uint64_t n)
{
    const bench_star_row row = bench_star_row_at(&self->star, n);
    braid_writer *writer = self->writers[row.input];
    braid_set_int(writer, 0, (int64_t)n);
    braid_set_int(writer, 1, row.key);
    if (bench_star_has_hub(&self->star)) {
        braid_set_double(writer, 2, row.x);
        braid_set_double(writer, 3, row.y);
    }
    braid_push(writer, NULL);
}

static void push_star(bench_contender *contender, uint64_t row)
{
    embedded *self = (embedded *)contender;
    push_star_row(self, bench_star_filling(&self->star) + (contender->prepare ? 2 * row + 1 : row));
}

static void push_between(bench_contender *contender, uint64_t row)
{
    embedded *self = (embedded *)contender;
    push_star_row(self, bench_star_filling(&self->star) + 2 * row);
}

static void write_star(braid_buffer *sql, bench_star star)
{
    const bool has_hub = bench_star_has_hub(&star);
    for (size_t i = 0; i < star.inputs; i++)
        braid_buffer_print(sql, "CREATE STREAM s%zu (id BIGINT, k BIGINT%s);", i,
                           has_hub ? ", x DOUBLE, y DOUBLE" : "");
    braid_buffer_print(sql, "CREATE QUERY q AS SELECT s0.id");
    for (size_t i = 1; i < star.inputs; i++)
        braid_buffer_print(sql, ", s%zu.id AS id%zu", i, i);
    braid_buffer_print(sql, " FROM s0 [ROWS %zu]", has_hub ? 1 : star.window);
    for (size_t i = 1; i < star.inputs; i++) {
        braid_buffer_print(sql, " JOIN s%zu [ROWS %zu] ON s%zu.k = s0.k", i, star.window, i);
        if (star.cost_ns > 0)
            braid_buffer_print(sql, " AND work(s%zu.y + 0 * s0.x) < %f", i, star.pass > 0 ? star.pass : 1);
        else if (has_hub)
            braid_buffer_print(sql, " AND abs(s%zu.x - s0.x) + abs(s%zu.y - s0.y) < %g", i, i, BENCH_NEAR);
    }
}

bench_contender *bench_star_engine(bench_star star, bench_mode mode)
{
    braid_buffer sql = {.memory = &bench_memory};
    write_star(&sql, star);
    embedded *self = start(mode, star.cost_ns, &sql, star.inputs);
    self->star = star;
    self->base.prepare = bench_star_has_hub(&star) ? push_between : NULL;
    self->base.push = push_star;
    for (uint64_t n = 0; n < bench_star_filling(&star); n++)
        push_star_row(self, n);
    return &self->base;
}

// ---- A drifting chain
//
// Half of b's rows share a few values of x and have a y each, and half the other way round. In one phase nine rows in
// ten are a's and meet 256 of b's, while the rest are c's and meet one. In the next, a and c change places.

enum { HOT_KEYS = 16, FAN_OUT = 256, HALF_OF_B = HOT_KEYS * FAN_OUT };

static void push_link(embedded *self, size_t stream, uint64_t id, uint64_t x, uint64_t y)
{
    braid_set_int(self->writers[stream], 0, (int64_t)id);
    braid_set_int(self->writers[stream], 1, (int64_t)x);
    braid_set_int(self->writers[stream], 2, (int64_t)y);
    braid_push(self->writers[stream], NULL);
}

static void push_chain(bench_contender *contender, uint64_t row)
{
    const bool a_is_frequent = row / BENCH_PHASE_ROWS % 2 == 0, is_frequent = bench_random(row) % 10;
    const uint64_t pick = bench_random(row + 0x10000000),
                   key = is_frequent ? pick % HOT_KEYS : HOT_KEYS + pick % HALF_OF_B;
    push_link((embedded *)contender, is_frequent == a_is_frequent ? 0 : 2, row, key, key);
}

bench_contender *bench_drifting_chain(const char *order, bench_mode mode)
{
    braid_buffer sql = {.memory = &bench_memory};
    for (size_t i = 0; i < 3; i++)
        braid_buffer_print(&sql, "CREATE STREAM s%zu (id BIGINT, x BIGINT, y BIGINT);", i);
    braid_buffer_add_string(&sql, "CREATE QUERY q AS SELECT a.id + b.id + c.id FROM ");
    for (size_t i = 0; i < 3; i++)
        braid_buffer_print(&sql, "%ss%d [ROWS %d] %c", i ? ", " : "", order[i] - 'a',
                           order[i] == 'b' ? 2 * HALF_OF_B : HOT_KEYS, order[i]);
    braid_buffer_add_string(&sql, " WHERE a.x = b.x AND b.y = c.y");
    embedded *self = start(mode, 0, &sql, 3);
    for (uint64_t i = 0; i < HALF_OF_B; i++) {
        push_link(self, 1, i, i % HOT_KEYS, HOT_KEYS + i);
        push_link(self, 1, i, HOT_KEYS + i, i % HOT_KEYS);
    }
    self->base.push = push_chain;
    return &self->base;
}
