// A row through ten thousand range rules, beside a row through ten that match as often, and beside asking each rule.
#include "ipc.h"

#include "engine/engine.h"

#include <signal.h>
#include <time.h>

enum { FEW = 10, MANY = 10000, ATTRIBUTES = 3, BATCH = 128, SLOW_ROWS = 6, FAST_ROWS = 400 * BATCH, MOST_ROUNDS = 5 };
enum { TIMED_FIRST_ROWS = 16 }; // An engine times each operator on these, so they are no measure of it.
enum { TIME, ID, FIRST_ATTRIBUTE, WIDTH = FIRST_ATTRIBUTE + ATTRIBUTES };

#define STREAM_SQL "CREATE STREAM s (ts TIMESTAMP, id BIGINT, a0 DOUBLE, a1 DOUBLE, a2 DOUBLE, WATERMARK FOR ts AS ts)"

typedef struct {
    size_t attributes;
    bool is_subscribed; ///< A rule is a subscription's condition, in place of a query with a subscriber.
} shape;

static const shape shapes[] = {{1, false}, {ATTRIBUTES, false}, {1, true}, {ATTRIBUTES, true}};

typedef struct {
    const char *title, *rows; ///< `rows` names it in targets; NULL if it has none.
    size_t batch;
    bool drifts; ///< Its rows move slowly, in place of jumping at random.
} traffic;

static const traffic traffics[] = {
    {"Rows that jump at random, in nanoseconds", "rows that jump", 1, false},
    {"Rows that drift by a tenth of a rule's width, in nanoseconds", "rows that drift", 1, true},
    {"Batches of 128 rows that jump, in nanoseconds a row", NULL, BATCH, false}};

enum { SHAPES = BRAID_COUNT(shapes), TRAFFICS = BRAID_COUNT(traffics) };

typedef struct {
    double low[ATTRIBUTES], high[ATTRIBUTES];
} rule;

// A row matches one rule on average.
static double side_of(shape how, size_t count)
{
    return 100 * pow(1 / (double)count, 1 / (double)how.attributes);
}

// Rules lie at random in a cube.
static rule make_rule(shape how, size_t count, size_t number)
{
    const double side = side_of(how, count);
    rule made = {0};
    for (size_t i = 0; i < how.attributes; i++) {
        made.low[i] = (100 - side) * bench_fraction(~(number * ATTRIBUTES + i));
        made.high[i] = made.low[i] + side;
    }
    return made;
}

// A row that jumps meets rules that have long left the processor's cache. One that drifts goes to and fro through the
// whole cube, by `step` in all, and so mostly meets those of the row before.
static void make_row(uint64_t number, double step, braid_value *row)
{
    static const double paces[ATTRIBUTES] = {1, M_SQRT1_2, 1.2599};
    row[TIME] = braid_integer(bench_reading_at(0).time_us + (int64_t)number);
    row[ID] = braid_integer((int64_t)number);
    for (size_t i = 0; i < ATTRIBUTES; i++) {
        const double laps = 0.3 + step * paces[i] * (double)number / 200;
        const double place =
            step > 0 ? fabs(2 * (laps - (double)(int64_t)laps) - 1) : bench_fraction(number * ATTRIBUTES + i);
        row[FIRST_ATTRIBUTE + i] = braid_real(100 * place);
    }
}

static const char *spell_rule(shape how, size_t count, size_t number, braid_buffer *out)
{
    const rule ranges = make_rule(how, count, number);
    out->length = 0;
    if (!how.is_subscribed)
        braid_buffer_print(out, "CREATE QUERY r%zu AS SELECT ts, id FROM s WHERE ", number);
    for (size_t i = 0; i < how.attributes; i++) {
        braid_buffer_print(out, "%sa%zu BETWEEN ", i ? " AND " : "", i);
        braid_value_print(out, BRAID_TYPE_DOUBLE, braid_real(ranges.low[i]));
        braid_buffer_add_string(out, " AND ");
        braid_value_print(out, BRAID_TYPE_DOUBLE, braid_real(ranges.high[i]));
    }
    return braid_buffer_string(out);
}

// ---- Rows

typedef struct contender contender;

typedef struct {
    contender *owner;
    uint64_t number;
} listener;

struct contender {
    shape how;
    size_t count;
    braid_runtime *runtime; ///< NULL for the loop by hand.
    braid_inlet inlet;
    listener *listeners;
    rule *rules;
    uint64_t next_row, results, digest;
    double making_seconds, longest_hold_ms;
};

static void answer(contender *self, uint64_t rule_number, int64_t id)
{
    self->results++;
    self->digest += braid_hash_word(rule_number, (uint64_t)id);
}

static braid_status take_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    const listener *by = user;
    for (size_t i = 0; i < batch->count; i++)
        answer(by->owner, by->number, braid_column_get(&batch->columns[ID], braid_batch_at(batch, i)).integer);
    return BRAID_OK;
}

static braid_status open_listener(void *user, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                  braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = take_rows, .user = user};
    return BRAID_OK;
}

static double seconds_since(int64_t began_ns)
{
    return (double)(braid_steady_clock_ns() - began_ns) / 1e9;
}

static void note_hold(contender *self)
{
    const int64_t hold_ns = braid_flow_last_hold_ns(braid_runtime_flow(self->runtime));
    self->longest_hold_ms = fmax(self->longest_hold_ms, (double)hold_ns / 1e6);
}

static void execute(contender *self, const char *sql)
{
    BENCH_CHECK(braid_runtime_exec(self->runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error));
    note_hold(self);
}

static void open_engine(contender *self, bool without_index)
{
    const braid_runtime_options options = {.scheduler.cores = 1, .without_index = without_index};
    braid_buffer text = {.memory = &bench_memory};
    BENCH_CHECK(braid_runtime_new(&options, &self->runtime, &error));
    execute(self, STREAM_SQL);
    BENCH_CHECK(braid_inlet_open(self->runtime, "s", &self->inlet, &error));
    self->listeners = bench_allocate(self->count * sizeof *self->listeners);
    const int64_t began_ns = braid_steady_clock_ns();
    for (size_t i = 0; i < self->count; i++) {
        const char *name = "s", *condition = spell_rule(self->how, self->count, i, &text);
        braid_outlet *outlet;
        if (!self->how.is_subscribed) {
            execute(self, condition);
            text.length = 0;
            braid_buffer_print(&text, "r%zu", i);
            name = braid_buffer_string(&text);
            condition = NULL;
        }
        self->listeners[i] = (listener){self, i};
        BENCH_CHECK(braid_outlet_open_where(self->runtime, name, condition, open_listener, NULL, &self->listeners[i],
                                            &outlet, &error));
        note_hold(self);
    }
    self->making_seconds = seconds_since(began_ns);
    braid_buffer_fini(&text);
}

static void open_by_hand(contender *self)
{
    self->rules = bench_allocate(self->count * sizeof *self->rules);
    for (size_t i = 0; i < self->count; i++)
        self->rules[i] = make_rule(self->how, self->count, i);
}

static void ask_each_by_hand(contender *self, const braid_value *row)
{
    const size_t attributes = self->how.attributes;
    for (const rule *each = self->rules, *end = each + self->count; each < end; each++) {
        unsigned holds = 1;
        for (size_t i = 0; i < attributes; i++) {
            const double value = row[FIRST_ATTRIBUTE + i].real;
            holds &= (unsigned)(value >= each->low[i]) & (value <= each->high[i]);
        }
        if (holds)
            answer(self, (uint64_t)(each - self->rules), row[ID].integer);
    }
}

static double thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// Gives the nanoseconds for each, without those of making it.
static double push(contender *self, const traffic *kind, size_t count)
{
    static braid_value rows[BRAID_BATCH_ROWS][WIDTH];
    const double step = kind->drifts ? side_of(self->how, MANY) / 10 / (double)self->how.attributes : 0;
    double spent_ns = 0;
    for (size_t done = 0, size; done < count; done += size) {
        size = BRAID_MIN(count - done, BRAID_BATCH_ROWS);
        for (size_t i = 0; i < size; i++)
            make_row(self->next_row++, step, rows[i]);
        const double began_ns = thread_ns();
        for (size_t i = 0; !self->runtime && i < size; i++)
            ask_each_by_hand(self, rows[i]);
        for (size_t i = 0; self->runtime && i < size; i += kind->batch)
            if (braid_source_push(self->inlet.source, rows[i], kind->batch) != BRAID_OK)
                bench_fail("a push has failed");
        spent_ns += thread_ns() - began_ns;
    }
    return spent_ns / (double)count;
}

enum { FEW_RULES, INDEXED, UNINDEXED, BY_HAND, CONTENDERS };
enum { FEW_MATCHES = CONTENDERS, MANY_MATCHES, SLOWDOWN, SPEED_UP, SPEED_UP_BY_HAND, FIGURES };
enum { EMBEDDED_SECONDS, LONGEST_HOLD_MS, SERVER_SECONDS, ONE_MORE_MS, MAKING_FIGURES };

// Each round begins with rows that all contenders get, and on which those with many rules have to agree. Asking
// each rule about a whole batch takes so long that one round of it has to do.
static void race(contender *all, const traffic *kind, double *figures)
{
    const size_t rounds = bench.quick ? 3 : MOST_ROUNDS;
    const size_t slow_rounds = kind->batch > 1 ? 1 : rounds;
    double samples[CONTENDERS][MOST_ROUNDS], matches[INDEXED + 1] = {0};
    for (size_t round = 0; round < rounds; round++) {
        const uint64_t first_row = all[INDEXED].next_row;
        for (size_t i = 0; round < slow_rounds && i < CONTENDERS; i++) {
            all[i].next_row = first_row;
            all[i].digest = 0;
            samples[i][round] = push(&all[i], kind, BRAID_MAX(kind->batch, SLOW_ROWS));
            if (i > INDEXED && all[i].digest != all[INDEXED].digest)
                bench_fail("the index gives other answers than asking each rule");
        }
        for (size_t i = 0; i <= INDEXED; i++) {
            all[i].results = 0;
            samples[i][round] = push(&all[i], kind, FAST_ROWS);
            matches[i] += (double)all[i].results / FAST_ROWS / (double)rounds;
        }
    }
    for (size_t i = 0; i < CONTENDERS; i++)
        figures[i] = bench_quantile(samples[i], i > INDEXED ? slow_rounds : rounds, 0.5);
    figures[FEW_MATCHES] = matches[FEW_RULES];
    figures[MANY_MATCHES] = matches[INDEXED];
    figures[SLOWDOWN] = figures[INDEXED] / figures[FEW_RULES];
    figures[SPEED_UP] = figures[UNINDEXED] / figures[INDEXED];
    figures[SPEED_UP_BY_HAND] = figures[BY_HAND] / figures[INDEXED];
}

typedef struct {
    double rows[TRAFFICS][FIGURES], making[MAKING_FIGURES];
} findings;

static void measure(shape how, findings *out)
{
    contender all[CONTENDERS];
    for (size_t i = 0; i < CONTENDERS; i++) {
        all[i] = (contender){.how = how, .count = i == FEW_RULES ? FEW : MANY};
        if (i == BY_HAND)
            open_by_hand(&all[i]);
        else
            open_engine(&all[i], i == UNINDEXED);
        (void)push(&all[i], traffics, TIMED_FIRST_ROWS);
    }
    out->making[EMBEDDED_SECONDS] = all[INDEXED].making_seconds;
    out->making[LONGEST_HOLD_MS] = all[INDEXED].longest_hold_ms;
    for (size_t i = 0; i < TRAFFICS; i++)
        if (!bench.only || strstr(traffics[i].title, bench.only))
            race(all, &traffics[i], out->rows[i]);
    for (size_t i = 0; i < CONTENDERS; i++) {
        braid_runtime_free(all[i].runtime);
        braid_free(all[i].listeners);
        braid_free(all[i].rules);
    }
}

// Making the engines takes longest, so all that is wanted of a shape is measured when a table first needs it.
static findings *findings_of(size_t at)
{
    static findings all[SHAPES];
    static bool is_measured[SHAPES];
    if (!is_measured[at])
        measure(shapes[at], &all[at]);
    is_measured[at] = true;
    return &all[at];
}

static void add_row(bench_table *table, shape how, const double *figures)
{
    bench_table_add(table, figures, "%s, %zu", how.is_subscribed ? "subscriptions" : "queries", how.attributes);
}

static void time_rows(size_t kind, braid_arena *arena)
{
    static bench_table table;
    table = (bench_table){.title = traffics[kind].title,
                          .label = "Rules, attributes",
                          .columns = {"10 rules", "10,000", "no index", "by hand", "matches/10", "/10,000", "times 10",
                                      "speed-up", "over hand"}};
    double slowdown = 0, speed_up = INFINITY;
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < SHAPES; i++) {
        const double *figures = findings_of(i)->rows[kind];
        add_row(&table, shapes[i], figures);
        slowdown = fmax(slowdown, figures[SLOWDOWN]);
        speed_up = fmin(speed_up, figures[SPEED_UP]);
    }
    bench_table_end(&table);
    const char *rows = traffics[kind].rows;
    if (!rows)
        return;
    bench_target(braid_arena_print(arena, "times the cost of 10 rules, for %s (the worst shape)", rows), slowdown,
                 BENCH_AT_MOST, 3);
    bench_target(braid_arena_print(arena, "times less than Braid asking each rule, for %s (the worst shape)", rows),
                 speed_up, BENCH_AT_LEAST, 50);
}

// ---- Making rules

static void ignore_row(BRAID_UNUSED const braid_row *row, BRAID_UNUSED void *user)
{
}

enum { MORE_RULES = 20, PATIENCE_SECONDS = 6 };

// Gives the seconds for each. It stops early when its patience runs out.
static double call_for_each(braid_engine *engine, shape how, size_t first, size_t count)
{
    braid_buffer text = {.memory = &bench_memory};
    const int64_t began_ns = braid_steady_clock_ns();
    size_t made = 0;
    do {
        const char *sql = spell_rule(how, MANY, first + made, &text);
        BENCH_CHECK(how.is_subscribed ? braid_subscribe_where(engine, "s", sql, ignore_row, NULL, NULL, &error)
                                      : braid_exec(engine, sql, &error));
    } while (++made < count && seconds_since(began_ns) < PATIENCE_SECONDS);
    braid_buffer_fini(&text);
    if (made < count)
        bench_note("  Only %zu of %zu calls were made in %d s. The next figure is scaled up from those.", made, count,
                   PATIENCE_SECONDS);
    return seconds_since(began_ns) / (double)made;
}

// Gives the seconds.
static double send_script(braid_engine *engine, shape how)
{
    braid_buffer text = {.memory = &bench_memory}, script = {.memory = &bench_memory};
    for (size_t i = 0; i < MANY; i++)
        braid_buffer_print(&script, "%s;\n", spell_rule(how, MANY, i, &text));
    const int64_t began_ns = braid_steady_clock_ns();
    BENCH_CHECK(braid_exec(engine, braid_buffer_string(&script), &error));
    const double seconds = seconds_since(began_ns);
    braid_buffer_fini(&text);
    braid_buffer_fini(&script);
    return seconds;
}

static void make_in_server(shape how, const char *home, double *figures)
{
    braid_engine *engine;
    const pid_t server = ipc_serve(home, false, false, &engine);
    BENCH_CHECK(braid_exec(engine, STREAM_SQL, &error));
    figures[SERVER_SECONDS] = how.is_subscribed ? MANY * call_for_each(engine, how, 0, MANY) : send_script(engine, how);
    figures[ONE_MORE_MS] = 1000 * call_for_each(engine, how, MANY, MORE_RULES);
    braid_close(engine);
    ipc_stop(server, SIGTERM);
}

static void time_making(braid_arena *arena)
{
    static bench_table table = {.title = "Making 10,000 rules",
                                .label = "Rules, attributes",
                                .columns = {"embedded, s", "longest hold, ms", "server, s", "one more, ms"}};
    double worst[MAKING_FIGURES] = {0};
    if (!bench_table_begin(&table))
        return;
    ipc_make_folder();
    for (size_t i = 0; i < SHAPES; i++) {
        double *figures = findings_of(i)->making;
        figures[SERVER_SECONDS] = figures[ONE_MORE_MS] = NAN;
        if (shapes[i].attributes == ATTRIBUTES)
            make_in_server(shapes[i], braid_arena_print(arena, "%s/rules%zu", ipc_folder, i), figures);
        add_row(&table, shapes[i], figures);
        for (size_t k = 0; k < MAKING_FIGURES; k++)
            worst[k] = fmax(worst[k], figures[k]);
    }
    bench_table_end(&table);
    bench_note(
        "Embedded, each rule is a call, and a query gets a subscriber too. A hold is the time for which a change\n"
        "keeps rows waiting; the longest is that of building the index afresh. A server gets the queries as one\n"
        "script, and the subscriptions one by one. One more rule is then a call of its own.");
    bench_target("seconds to make 10,000 rules, embedded (the worst shape)", worst[EMBEDDED_SECONDS], BENCH_AT_MOST, 5);
    bench_target("seconds to make 10,000 rules in a server (the worst shape)", worst[SERVER_SECONDS], BENCH_AT_MOST, 5);
    bench_target("seconds for 10,000 calls to a server at the cost of one more (the worst shape)",
                 worst[ONE_MORE_MS] * MANY / 1000, BENCH_AT_MOST, 5);
}

void bench_rules(void)
{
    braid_arena arena = {.memory = &bench_memory};
    for (size_t i = 0; i < TRAFFICS; i++)
        time_rows(i, &arena);
    time_making(&arena);
    braid_arena_fini(&arena);
}
