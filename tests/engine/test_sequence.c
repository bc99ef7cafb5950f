// Random joins against a brute-force model, among other queries on the same streams. One sequence of rows must give
// the same text however it is cut into batches and whichever cores run it. Runs under ThreadSanitizer.
#include "rig.h"

#include <stdlib.h>

enum { TRIALS = 32, MOST = 6, EVENTS = 90, KEYS = 3, DELAY_S = 4, MOST_MATCHES = 1 << 18 };
enum { TS, K, V, ID, WIDTH };
typedef enum { INTERVAL, RANGE, ROWS, PLAIN, FORMS } join_form;

typedef struct {
    size_t stream;
    int64_t second, k, v;
    bool late;
} event;

typedef struct {
    size_t stream;
    bool filtered; // It reads the stream through a named query.
    int64_t bound; // Seconds, or rows.
    size_t kept[EVENTS], kept_count;
} join_input;

typedef struct {
    uint64_t seed;
    join_form form;
    size_t stream_count, input_count;
    join_input inputs[MOST];
    event events[EVENTS];
    uint64_t matches[MOST_MATCHES]; // The numbers of their events, a byte each.
    size_t match_count;
} trial;

typedef struct {
    size_t cores, batch;
    bool queued;
    const char *parallel, *strategy;
} manner;

static void invent(trial *t, uint64_t seed)
{
    int64_t newest[MOST] = {0};
    t->seed = seed;
    t->form = (join_form)(seed % FORMS);
    t->match_count = 0;
    t->input_count = 2 + random_below(&seed, MOST - 1);
    t->stream_count = random_below(&seed, 2) ? t->input_count : 1 + random_below(&seed, t->input_count);
    for (size_t i = 0; i < t->input_count; i++)
        t->inputs[i] = (join_input){.stream = i < t->stream_count ? i : random_below(&seed, t->stream_count),
                                    .filtered = random_below(&seed, 3) == 0,
                                    .bound = 1 + (int64_t)random_below(&seed, 2 + t->stream_count * 2)};
    for (size_t i = 0, stream = 0; i < EVENTS; i++) {
        stream = random_below(&seed, 2) ? stream : random_below(&seed, t->stream_count);
        const size_t keys = t->form == PLAIN ? EVENTS / t->stream_count / 2 : KEYS;
        event *e = &t->events[i];
        *e = (event){stream, (int64_t)(i / 2 + random_below(&seed, DELAY_S + 3)), (int64_t)random_below(&seed, keys),
                     (int64_t)random_below(&seed, 6), false};
        e->late = t->form <= RANGE && e->second < newest[stream] - DELAY_S;
        newest[stream] = BRAID_MAX(newest[stream], e->second);
    }
}

// ---- The model

static bool is_match(const trial *t, const size_t *chosen)
{
    int64_t newest = 0;
    for (size_t i = 0; i < t->input_count; i++)
        newest = BRAID_MAX(newest, t->events[chosen[i]].second);
    for (size_t i = 0; i < t->input_count; i++) {
        const int64_t second = t->events[chosen[i]].second, bound = t->inputs[i].bound;
        if (t->form == RANGE && newest - second > bound)
            return false;
        const int64_t ahead = i ? second - t->events[chosen[i - 1]].second : 0;
        if (t->form == INTERVAL && (ahead < -bound || ahead > 2))
            return false;
    }
    return t->events[chosen[0]].v + t->events[chosen[t->input_count - 1]].v != 5;
}

static void find_matches(trial *t, size_t *chosen, size_t arriving, size_t at)
{
    if (at == t->input_count) {
        uint64_t match = 0;
        for (size_t i = 0; i < t->input_count; i++)
            match = match << 8 | chosen[i];
        assert_true(t->match_count < MOST_MATCHES);
        t->matches[t->match_count] = match;
        t->match_count += is_match(t, chosen);
        return;
    }
    const join_input *input = &t->inputs[at];
    const size_t count = input->kept_count;
    if (at == arriving) {
        find_matches(t, chosen, arriving, at + 1);
        return;
    }
    for (size_t i = t->form == ROWS ? count - BRAID_MIN(count, (size_t)input->bound) : 0; i < count; i++) {
        chosen[at] = input->kept[i];
        if (t->events[chosen[at]].k == t->events[chosen[arriving]].k)
            find_matches(t, chosen, arriving, at + 1);
    }
}

// A row enters the inputs that read its stream from left to right, and then those behind the named query.
static void run_model(trial *t)
{
    for (size_t id = 0; id < EVENTS; id++) {
        const event *e = &t->events[id];
        for (size_t turn = 0; turn < 2 * t->input_count && !e->late; turn++) {
            const size_t at = turn < t->input_count ? turn : turn - t->input_count;
            join_input *input = &t->inputs[at];
            size_t chosen[MOST] = {0};
            if (input->stream != e->stream || input->filtered != (turn >= t->input_count) || (input->filtered && !e->v))
                continue;
            chosen[at] = id;
            find_matches(t, chosen, at, 0);
            input->kept[input->kept_count++] = id;
        }
    }
}

// ---- The engine

static void write_join(const trial *t, braid_buffer *sql)
{
    for (size_t i = 0; i < t->input_count; i++)
        braid_buffer_print(sql, "%s a%zu.id AS id%zu", i ? "," : "SELECT", i, i);
    for (size_t i = 0; i < t->input_count; i++) {
        const join_input *input = &t->inputs[i];
        braid_buffer_print(sql, " %s %c%zu", i ? "JOIN" : "FROM", input->filtered ? 'f' : 's', input->stream);
        if (t->form == RANGE || t->form == ROWS)
            braid_buffer_print(sql, t->form == RANGE ? " [RANGE %d SECONDS]" : " [ROWS %d]", (int)input->bound);
        braid_buffer_print(sql, " a%zu", i);
        if (i)
            braid_buffer_print(sql, " ON a%zu.k = a%zu.k", i, i / 2);
        if (i && t->form == INTERVAL)
            braid_buffer_print(sql, " AND a%zu.ts BETWEEN a%zu.ts - INTERVAL '%ds' AND a%zu.ts + INTERVAL '2s'", i,
                               i - 1, (int)input->bound, i - 1);
    }
    braid_buffer_print(sql, " WHERE a0.v + a%zu.v <> 5", t->input_count - 1);
}

static void declare(rig *r, const trial *t)
{
    static const char *const heard_names[] = {"looked", "j", "rolled", "every", "J", "paired", "s0", "braid_rejects"};
    braid_buffer sql = {.memory = &r->memory};
    for (size_t i = 0; i < t->stream_count; i++) {
        run(r, "CREATE STREAM s%zu (ts TIMESTAMP, k BIGINT, v BIGINT, id BIGINT%s)", i,
            t->form <= RANGE ? ", WATERMARK FOR ts AS ts - INTERVAL '4s'" : "");
        run(r, "CREATE QUERY f%zu AS SELECT * FROM s%zu WHERE v <> 0 AND id + 1 > 0", i, i);
        braid_buffer_print(&sql, "%sSELECT ts, k, 60 / v AS share FROM s%zu", i ? " UNION ALL " : "", i);
    }
    run(r, "CREATE QUERY every AS %s", braid_buffer_string(&sql));
    sql.length = 0;
    write_join(t, &sql);
    run(r, "CREATE QUERY j AS %s", braid_buffer_string(&sql));
    braid_buffer_fini(&sql);
    run(r, "CREATE TABLE latest (k BIGINT PRIMARY KEY, id BIGINT) FROM f0;"
           "CREATE QUERY looked AS SELECT s0.id, latest.id AS last FROM s0 LEFT JOIN latest ON latest.k = s0.k;"
           "CREATE QUERY rolled AS SELECT window_end, k, sum(share) AS total"
           "  FROM HOP(every, ts, INTERVAL '3s', INTERVAL '6s') GROUP BY window_end, k;"
           "CREATE QUERY paired AS SELECT a.id, b.share FROM f0 a LEFT JOIN every b"
           "  ON b.k = a.k AND b.ts BETWEEN a.ts + INTERVAL '1s' AND a.ts + INTERVAL '2s'");
    for (size_t i = 0; i < BRAID_COUNT(heard_names); i++)
        listen_to(r, heard_names[i]);
}

static void push_all(rig *r, const trial *t, size_t batch)
{
    braid_inlet inlets[MOST] = {0};
    braid_value rows[EVENTS][WIDTH];
    for (size_t i = 0; i < t->stream_count; i++)
        assert_ok(braid_inlet_open(r->runtime, (char[]){'s', (char)('0' + i), 0}, &inlets[i], &r->error), r->error);
    for (size_t i = 0, first = 0; i < EVENTS; i++) {
        const event *e = &t->events[i];
        rows[i][TS] = braid_integer(START_US + e->second * BRAID_SECOND_US);
        rows[i][K] = braid_integer(e->k);
        rows[i][V] = braid_integer(e->v);
        rows[i][ID] = braid_integer((int64_t)i);
        if (i + 1 == EVENTS || e[1].stream != e->stream || i + 1 - first == batch) {
            assert_int_equal(braid_source_push(inlets[e->stream].source, rows[first], i + 1 - first), BRAID_OK);
            first = i + 1;
        }
    }
    for (size_t i = 0; i < t->stream_count; i++)
        assert_int_equal(braid_source_push_watermark(inlets[i].source, BRAID_END_OF_TIME), BRAID_OK);
}

static char *run_engine(const trial *t, const manner *how, braid_arena *arena)
{
    rig *r = rig_open((braid_runtime_options){.mode = t->form <= RANGE ? BRAID_EMBEDDED : BRAID_SCRIPTED,
                                              .scheduler.cores = how->cores,
                                              .queued = how->queued});
    r->wall_offset_us += BRAID_DAY_US;
    run(r, "SET parallel = '%s'; SET join_strategy = '%s'", how->parallel, how->strategy);
    declare(r, t);
    push_all(r, t, how->batch);
    char *text = must(braid_arena_print(arena, "%s", heard(r)));
    rig_close(r);
    return text;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

// Each match comes at once, so the newest event of each never goes back.
static void check_against_model(trial *t, char *text)
{
    static uint64_t found[MOST_MATCHES];
    size_t count = 0;
    uint64_t cause = 0;
    for (char *line = text; *line; line = (char *)rawmemchr(line, '\n') + 1) {
        uint64_t match = 0, newest = 0;
        if (line[0] != 'j')
            continue;
        for (char *next = line + 2; *next != '\n';) {
            const uint64_t id = strtoull(next + 1, &next, 10);
            match = match << 8 | id;
            newest = BRAID_MAX(newest, id);
        }
        if (newest < cause || count == t->match_count)
            stop_test("seed %d: a match is out of order, or too many", (int)t->seed);
        cause = newest;
        found[count++] = match;
    }
    qsort(found, count, sizeof *found, by_value);
    qsort(t->matches, t->match_count, sizeof *found, by_value);
    if (count != t->match_count || memcmp(found, t->matches, count * sizeof *found) != 0)
        stop_test("seed %d: its %zu matches are not the model's %zu", (int)t->seed, count, t->match_count);
}

static void check_same(const trial *t, const manner *how, const char *text, const char *expected)
{
    size_t at = 0;
    while (text[at] && text[at] == expected[at])
        at++;
    const size_t from = at - BRAID_MIN(at, 60);
    if (text[at] != expected[at])
        stop_test("seed %d, %zu cores, batches of %zu, %s, %s:\n%.200s\ninstead of\n%.200s", (int)t->seed, how->cores,
                  how->batch, how->parallel, how->strategy, text + from, expected + from);
}

static void test_one_sequence_gives_the_models_rows_in_one_order(BRAID_UNUSED void **state)
{
    static const manner manners[] = {
        {1, 1, false, "never", "mjoin"},  {1, EVENTS, false, "never", "mjoin"}, {2, 1, false, "always", "mjoin"},
        {3, 3, false, "always", "trees"}, {2, 1, true, "auto", "auto"},         {1, EVENTS, true, "never", "trees"},
    };
    static trial t;
    size_t matches[FORMS] = {0};
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        invent(&t, seed);
        run_model(&t);
        braid_memory memory = {0};
        braid_arena arena = {.memory = &memory};
        char *expected = run_engine(&t, manners, &arena);
        check_against_model(&t, expected);
        for (size_t i = 1; i < BRAID_COUNT(manners); i++)
            check_same(&t, &manners[i], run_engine(&t, &manners[i], &arena), expected);
        braid_arena_fini(&arena);
        matches[t.form] += t.match_count;
    }
    for (size_t form = 0; form < FORMS; form++)
        assert_true(matches[form] > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_one_sequence_gives_the_models_rows_in_one_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
