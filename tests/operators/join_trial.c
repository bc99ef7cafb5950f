#include "join_trial.h"

static const braid_field fields[JOIN_WIDTH] = {
    {"id", BRAID_TYPE_BIGINT}, {"ts", BRAID_TYPE_TIMESTAMP}, {"near", BRAID_TYPE_TIMESTAMP}, {"k", BRAID_TYPE_BIGINT},
    {"j", BRAID_TYPE_BIGINT},  {"name", BRAID_TYPE_TEXT},    {"x", BRAID_TYPE_DOUBLE},       {"v", BRAID_TYPE_BIGINT}};

static const braid_time_tie ties[JOIN_WIDTH] = {[JOIN_TS] = {true, 0, 0}, [JOIN_NEAR] = {true, 0, JOIN_NEAR_US}};

void join_trial_init(join_trial *trial, braid_arena *arena, size_t count)
{
    *trial = (join_trial){.arena = arena, .count = count};
    for (size_t i = 0; i < count; i++)
        trial->inputs[i] = (braid_join_input){
            .name = must(braid_arena_print(arena, "s%zu", i)), .schema = {fields, JOIN_WIDTH}, .ties = ties};
}

void join_trial_require(join_trial *trial, join_conjunct conjunct)
{
    assert_true(braid_arena_push(trial->arena, &trial->conjuncts, conjunct));
}

static braid_value name_of(braid_arena *arena, int64_t key)
{
    return braid_string(key ? must(braid_arena_print(arena, "%0*d", (int)(key % 5 * 9), (int)key)) : "");
}

// Keys 0 and 1 are the doubles that equal one another without having the same bits.
static braid_value real_of(int64_t key, size_t id)
{
    const double real = key == 1 ? NAN : (double)key;
    return braid_real(key < 2 && id % 2 ? -real : real);
}

braid_value *join_trial_add_row(join_trial *trial, size_t input, int64_t time_us, int64_t key, int64_t watermark_us)
{
    const size_t id = trial->events.count + 1;
    const braid_value values[JOIN_WIDTH] = {[JOIN_ID] = braid_integer((int64_t)id),
                                            [JOIN_TS] = braid_integer(time_us),
                                            [JOIN_NEAR] = braid_integer(time_us + (int64_t)id % (JOIN_NEAR_US + 1)),
                                            [JOIN_K] = braid_integer(key),
                                            [JOIN_J] = braid_integer(key),
                                            [JOIN_NAME] = name_of(trial->arena, key),
                                            [JOIN_X] = real_of(key, id),
                                            [JOIN_V] = braid_integer(key)};
    braid_value *row = must(braid_arena_copy(trial->arena, values, sizeof values));
    const rig_event event = {input, JOIN_WIDTH, {{id, time_us, 0}, row}, watermark_us};
    assert_true(braid_arena_push(trial->arena, &trial->events, event));
    return row;
}

// ---- Inventing

typedef enum { STAR, CHAIN, CYCLE, PATCHY, PRODUCT, SHAPES } shape;
typedef enum { INTERVAL, RANGE, ROWS, PARTITIONS, PLAIN, WINDOWS } window;

typedef struct {
    join_trial *trial;
    uint64_t seed;
    shape shape;
    window window;
    size_t keys, kept; // Distinct keys, and about how many rows an input keeps.
    bool in_step;      // The inputs take turns and agree on the key, or a very wide join would have no results.
} inventor;

static size_t below(inventor *in, size_t bound)
{
    return random_below(&in->seed, bound);
}

static int64_t about(inventor *in, size_t size)
{
    return (int64_t)(size + below(in, size / 2 + 1));
}

static void tie_inputs(inventor *in, size_t a, size_t b, join_form usual)
{
    const bool has_key = in->shape != PRODUCT && (in->shape != PATCHY || below(in, 2));
    for (size_t left = has_key ? 1 + !below(in, 2 * in->trial->count) : 0; left; left--) {
        const join_form form = left == 1 && below(in, 3) ? usual : (join_form)below(in, JOIN_OWN);
        join_trial_require(in->trial, (join_conjunct){form, a, b, 0, 1});
    }
    if (in->window != INTERVAL && (in->in_step || below(in, 8)))
        return;
    const size_t span = in->kept * in->trial->count;
    const int64_t shift = in->in_step || below(in, 4) ? 0 : (int64_t)span;
    join_trial_require(in->trial, (join_conjunct){below(in, 4) ? JOIN_UNTIL : JOIN_NEAR_UNTIL, a, b, 0,
                                                  about(in, span * 2 / 3) + shift});
    if (below(in, 10))
        join_trial_require(in->trial, (join_conjunct){JOIN_SINCE, a, b, 0, about(in, span * 2 / 3) - shift});
}

static void invent_condition(inventor *in)
{
    join_trial *trial = in->trial;
    const size_t count = trial->count;
    const join_form usual = (join_form)below(in, JOIN_OWN);
    for (size_t b = 1; b < count; b++)
        tie_inputs(in, in->shape == STAR ? 0 : in->shape == PATCHY ? below(in, b) : b - 1, b, usual);
    if (in->shape == CYCLE)
        tie_inputs(in, count - 1, 0, usual);
    for (size_t left = below(in, 5); left; left--) {
        const size_t a = below(in, count), b = (a + 1 + below(in, count - 1)) % count;
        const join_form form = (join_form)(JOIN_OWN + below(in, JOIN_UNTIL - JOIN_OWN));
        join_trial_require(trial, (join_conjunct){form, a, b, below(in, count), 1 + (int64_t)below(in, 4)});
    }
    join_conjunct *all = trial->conjuncts.items;
    for (size_t left = trial->conjuncts.count; left > 1; left--) {
        const size_t other = below(in, left);
        const join_conjunct last = all[left - 1];
        all[left - 1] = all[other];
        all[other] = last;
    }
    if (!below(in, 6))
        join_trial_require(trial, (join_conjunct){JOIN_IMPURE, 0, count - 1, 0, 0});
}

static void invent_window(inventor *in, braid_join_input *input)
{
    braid_arena *arena = in->trial->arena;
    input->keep = in->window == RANGE ? BRAID_KEEP_RANGE : BRAID_KEEP_ALL;
    input->range_us = about(in, in->kept * in->trial->count);
    if (in->window != ROWS && in->window != PARTITIONS)
        return;
    const braid_expr *by[] = {braid_expr_column(arena, BRAID_TYPE_TEXT, JOIN_NAME),
                              braid_expr_column(arena, BRAID_TYPE_BIGINT, JOIN_K)};
    input->keep = BRAID_KEEP_ROWS;
    input->partition = must(braid_arena_copy(arena, by, sizeof by));
    input->partition_count = in->window == PARTITIONS ? below(in, 3) : 0;
    input->rows = (size_t)about(in, input->partition_count ? (in->kept + in->keys - 1) / in->keys : in->kept);
}

static void vary_row(inventor *in, braid_value *row)
{
    if (!in->in_step && below(in, 2))
        row[JOIN_J].integer = (int64_t)below(in, in->keys);
    row[JOIN_V].integer = below(in, 24) ? (int64_t)below(in, 10) : INT64_MAX;
    for (size_t column = JOIN_NEAR; column < JOIN_WIDTH; column++)
        if (!below(in, 12 * in->trial->count))
            row[column] = braid_null();
}

static void invent_events(inventor *in)
{
    join_trial *trial = in->trial;
    const size_t count = trial->count, span = in->kept * count, disorder = below(in, 2) * (1 + span / 4);
    const size_t total = in->window == PLAIN ? span + count : BRAID_MIN(8 * span + 60, 400);
    int64_t watermarks[BRAID_MAX_JOIN_INPUTS];
    if (count < 2)
        stop_test("%zu inputs make no join", count);
    for (size_t i = 0; i < BRAID_COUNT(watermarks); i++)
        watermarks[i] = BRAID_NO_TIME;
    for (size_t i = 0, input = 0; i < total; i++) {
        const bool is_burst = in->window != PLAIN && !below(in, 3);
        input = in->in_step ? i * 7 % count : is_burst ? input : below(in, count);
        const int64_t time_us = (int64_t)i - (int64_t)below(in, below(in, 20 * count) ? disorder + 1 : 4 * span) - 50;
        const bool is_late = time_us < watermarks[input];
        if (in->window != PLAIN)
            watermarks[input] = BRAID_MAX(watermarks[input], time_us - (int64_t)disorder);
        const size_t key = in->in_step ? i / count : below(in, in->keys);
        vary_row(in, join_trial_add_row(trial, input, time_us, (int64_t)key, watermarks[input]));
        trial->events.items[i].row.stamp.flags = is_late ? BRAID_ROW_LATE : 0;
    }
}

void join_trial_invent(join_trial *trial, braid_arena *arena, uint64_t seed)
{
    static const size_t counts[] = {2, 3, 4, 2, 3, 5, 6, 2, 3, 4, 7, 8, BRAID_MAX_JOIN_INPUTS};
    static const size_t most_partners[] = {[2] = 90, 20, 6, 3, 2, 2, 2, [BRAID_MAX_JOIN_INPUTS] = 1};
    join_trial_init(trial, arena, counts[seed % BRAID_COUNT(counts)]);
    inventor in = {.trial = trial, .seed = trial->seed = seed, .in_step = trial->count == BRAID_MAX_JOIN_INPUTS};
    in.shape = (shape)below(&in, in.in_step ? PATCHY : SHAPES);
    in.window = (window)below(&in, WINDOWS);
    in.keys = in.shape >= PATCHY ? 1 + (in.shape == PATCHY) : 1 + below(&in, 4);
    in.kept = in.in_step ? 2 : (1 + below(&in, most_partners[trial->count])) * (in.shape >= PATCHY ? 1 : in.keys);
    invent_condition(&in);
    for (size_t i = 0; i < trial->count; i++)
        invent_window(&in, &trial->inputs[i]);
    for (size_t i = 0; i < 2; i++) // LEFT, RIGHT, FULL and inner take turns.
        trial->inputs[i].preserved =
            trial->count == 2 && trial->inputs[i].keep != BRAID_KEEP_ROWS && (seed + 1) >> i & 1;
    invent_events(&in);
}

// ---- The operator's spec

static const braid_expr *field(const braid_builder *builder, size_t input, size_t column)
{
    return braid_build_field(builder, fields[column].type, input, column);
}

static const braid_expr *number(const braid_builder *builder, braid_type type, int64_t n)
{
    return braid_build_constant(builder, type, braid_integer(n));
}

#define A(column) field(builder, test->a, JOIN_##column)
#define B(column) field(builder, test->b, JOIN_##column)
#define OP(left, name, right) braid_build_binary(builder, name, left, right)

static const braid_expr *build_conjunct(const braid_builder *builder, const join_conjunct *test)
{
    const braid_expr *n = number(builder, BRAID_TYPE_BIGINT, test->n), *s = braid_build_literal(builder, "s", 1);
    const braid_expr *interval = number(builder, BRAID_TYPE_INTERVAL, test->n), *sum = OP(A(ID), "+", B(ID));
    const braid_expr *const forms[] = {
        [JOIN_SAME_K] = OP(A(K), "=", B(K)),
        [JOIN_SAME_J] = OP(A(J), "=", B(J)),
        [JOIN_K_IS_J] = OP(A(K), "=", B(J)),
        [JOIN_SAME_SUM] = OP(OP(A(K), "+", n), "=", OP(B(J), "+", n)),
        [JOIN_SAME_NAME] = OP(A(NAME), "=", B(NAME)),
        [JOIN_SAME_SUFFIX] = OP(OP(A(NAME), "||", s), "=", OP(B(NAME), "||", s)),
        [JOIN_SAME_X] = OP(A(X), "=", B(X)),
        [JOIN_OWN] = OP(A(V), "<>", n),
        [JOIN_OWN_RATIO] = OP(OP(number(builder, BRAID_TYPE_BIGINT, 40), "/", A(V)), ">", n),
        [JOIN_BELOW] = OP(A(V), "<=", OP(B(V), "+", n)),
        [JOIN_X_BELOW] = OP(A(X), "<=", B(X)),
        [JOIN_NAME_BELOW] = OP(A(NAME), "<=", B(NAME)),
        [JOIN_RATIO] = OP(OP(number(builder, BRAID_TYPE_BIGINT, 12), "/", OP(A(V), "-", B(V))), "<", n),
        [JOIN_TRIANGLE] = OP(OP(A(V), "+", B(V)), ">=", field(builder, test->c, JOIN_V)),
        [JOIN_UNTIL] = OP(B(TS), "<=", OP(A(TS), "+", interval)),
        [JOIN_SINCE] = OP(B(TS), ">", OP(A(TS), "-", interval)),
        [JOIN_NEAR_UNTIL] = OP(OP(B(NEAR), "-", A(TS)), "<", interval),
        [JOIN_IMPURE] = braid_build_call(builder, "impure", &sum, 1),
    };
    return must(forms[test->form]);
}

static braid_status impure(const braid_value *arguments, braid_value *result, void *calls,
                           braid_error *error BRAID_UNUSED)
{
    ++*(size_t *)calls;
    *result = braid_integer(arguments[0].integer % 4);
    return BRAID_OK;
}

braid_join_spec join_trial_spec(const join_trial *trial, braid_arena *arena, size_t *impure_calls)
{
    braid_error error;
    braid_registry registry = {.arena.memory = arena->memory};
    const braid_builder builder = {.arena = arena, .registry = &registry, .error = &error};
    const braid_function function = {
        sizeof function, "impure", &fields[JOIN_ID].type, 1, impure, impure_calls, .result_type = BRAID_TYPE_BOOLEAN};
    assert_ok(braid_registry_add(&registry, &function, &error), error);
    const size_t count = trial->conjuncts.count;
    const braid_expr **conjuncts = must(BRAID_ARENA_NEW(arena, const braid_expr *, count));
    for (size_t i = 0; i < count; i++)
        conjuncts[i] = build_conjunct(&builder, &trial->conjuncts.items[i]);
    braid_registry_fini(&registry);

    braid_join_column *columns = must(BRAID_ARENA_NEW(arena, braid_join_column, 2 * trial->count));
    for (uint32_t i = 0; i < 2 * trial->count; i++)
        columns[i] = (braid_join_column){i / 2, i % 2 ? JOIN_NAME : JOIN_ID};
    return (braid_join_spec){.inputs = trial->inputs,
                             .input_count = trial->count,
                             .condition = count ? must(braid_build_and(&builder, conjuncts, count)) : NULL,
                             .columns = columns,
                             .column_count = 2 * trial->count};
}
