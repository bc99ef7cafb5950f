/// Seeded files against what was written into them, and each fast path against a slower one.
#include "io/read/scan.h"
#include "reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PICK(seed, ...) \
    ((const char *[]){__VA_ARGS__}[random_below(seed, BRAID_COUNT(((const char *[]){__VA_ARGS__})))])

static braid_memory heap;

static void test_every_scanner_marks_the_bytes_of_its_set(BRAID_UNUSED void **state)
{
    uint64_t seed = 1, marks[8];
    char text[sizeof marks * 8];
    for (size_t round = 0; round < 200; round++) {
        const braid_mark_set set = {PICK(&seed, ",", "\t", " ", "\\")[0], '"', round & 1};
        const size_t range = round & 2 ? 256 : 128;
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (char)random_below(&seed, range);
        braid_scanner *scan;
        for (size_t form = 0; (scan = braid_scanner_at(form)); form++) {
            assert_int_equal(scan(text, BRAID_COUNT(marks), set, marks), range > 128);
            for (size_t i = 0; i < sizeof text; i++) {
                const unsigned char c = (unsigned char)text[i];
                assert_int_equal(marks[i / 64] >> i % 64 & 1,
                                 text[i] == set.first || c == '"' || c < ' ' || (set.high && c > 127));
            }
        }
    }
}

typedef struct {
    uint64_t seed;
    braid_buffer text, expected;
    bool is_json;
    char delimiter, decimal;
    const char *line_end, *between; ///< `between` stands between JSON members.
    size_t oddness;                 ///< One cell in this many is unusual.
    uint64_t line;
    time_t clock;
} generator;

static bool is_odd(generator *g)
{
    return !random_below(&g->seed, g->oddness);
}

static void add(generator *g, const char *text)
{
    braid_buffer_add_string(&g->text, text);
    for (const char *at = text; *at; at++)
        g->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/// Quoted if it must be, and now and then if it need not be.
static void add_cell(generator *g, const char *text, bool is_string)
{
    if (g->is_json && is_string) {
        braid_json_quote(&g->text, text, strlen(text));
        return;
    }
    const bool quotes =
        is_odd(g) ||
        (!g->is_json && (strchr(text, g->delimiter) || strpbrk(text, "\"\r\n\t") || *text == ' ' || !*text));
    add(g, quotes ? "\"" : "");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1)
        braid_buffer_print(&g->text, "%.*s\"\"", (int)(quote - text), text);
    add(g, text);
    add(g, quotes ? "\"" : "");
}

static void add_time(generator *g)
{
    g->clock += (time_t)random_below(&g->seed, is_odd(g) ? 200000 : 3);
    const int offset_hours = is_odd(g) ? (int)random_below(&g->seed, 12) : 0;
    const time_t local = g->clock + offset_hours * 3600;
    struct tm fields;
    char text[64], fraction[16] = "";
    const size_t length = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&local, &fields));
    const int digits = (int)random_below(&g->seed, 7);
    if (digits)
        (void)snprintf(fraction, (size_t)digits + 2, ".%06zu", random_below(&g->seed, 1000000));
    (void)snprintf(text + length, sizeof text - length,
                   offset_hours ? "%s+%02d:00"
                   : is_odd(g)  ? "%s"
                                : "%sZ",
                   fraction, offset_hours);
    add_cell(g, text, true);
    braid_value_print(&g->expected, BRAID_TYPE_TIMESTAMP,
                      braid_integer(g->clock * BRAID_SECOND_US + llround(strtod(fraction, NULL) * 1e6)));
}

static void add_real(generator *g)
{
    char text[64];
    const double size = pow(10, (double)random_below(&g->seed, is_odd(g) ? 12 : 4));
    const double real = ((double)random_below(&g->seed, 1 << 30) / (1 << 29) - 0.5) * size;
    (void)snprintf(text, sizeof text, is_odd(g) ? "%.*e" : "%.*f", (int)random_below(&g->seed, is_odd(g) ? 18 : 3),
                   real);
    braid_value_print(&g->expected, BRAID_TYPE_DOUBLE, braid_real(strtod(text, NULL)));
    char *point = strchr(text, '.');
    if (point)
        *point = g->decimal;
    add_cell(g, text, false);
}

static void add_integer(generator *g)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%lld", (long long)random_next(&g->seed) >> random_below(&g->seed, 64));
    add_cell(g, text, false);
    braid_buffer_add_string(&g->expected, text);
}

static void add_text(generator *g)
{
    const char *text = is_odd(g) ? PICK(&g->seed, "a,b;c|d", "say \"hi\"", "one\ntwo", "x\r\n1,2,3,4\r\n", " padded ",
                                        "", "\\", "},{\"ts\"", "tab\there")
                                 : PICK(&g->seed, "k1", "pump-17", "K\u00FCche", "two words",
                                        "a-rather-long-name-that-goes-on-for-more-than-one-word-of-marks");
    add_cell(g, text, true);
    braid_buffer_add_string(&g->expected, text);
}

static void add_row(generator *g)
{
    static void (*const adders[])(generator *) = {add_time, add_text, add_real, add_integer};
    static const char *const keys[] = {"\"ts\":", "\"t\": ", "\"v\":", "\"n\":"};
    braid_buffer_print(&g->expected, "%llu: ", (unsigned long long)g->line);
    add(g, g->is_json ? "{" : "");
    for (size_t i = 0; i < BRAID_COUNT(adders); i++) {
        add(g, !i ? "" : g->is_json ? g->between : (char[]){g->delimiter, 0});
        add(g, g->is_json ? keys[i] : "");
        if (i && is_odd(g) && g->delimiter != ' ') {
            add(g, g->is_json ? "null" : "");
            braid_buffer_add_char(&g->expected, '~');
        } else {
            adders[i](g);
        }
        braid_buffer_add_char(&g->expected, i + 1 < BRAID_COUNT(adders) ? '|' : '\n');
    }
    add(g, !g->is_json ? "" : is_odd(g) ? ",\"more\":[1,{\"n\":2}]}" : "}");
}

static void generate(generator *g, size_t rows)
{
    const bool is_array = g->is_json && random_below(&g->seed, 2);
    if (g->is_json)
        add(g, is_array ? "[" : "");
    else
        braid_buffer_print(&g->text, "ts%ct%cv%cn", g->delimiter, g->delimiter, g->delimiter);
    for (size_t row = 0; row < rows; row++) {
        add(g, is_array && row ? "," : "");
        add(g, g->is_json && !row ? "" : g->line_end);
        add(g, is_odd(g) ? g->line_end : "");
        add_row(g);
    }
    add(g, is_array ? "]" : random_below(&g->seed, 2) ? g->line_end : "");
}

static generator new_generator(uint64_t seed)
{
    generator g = {.seed = seed, .text.memory = &heap, .expected.memory = &heap, .line = 1, .clock = 1700000000};
    g.is_json = random_below(&g.seed, 2);
    g.delimiter = (char)(g.is_json ? 0 : PICK(&g.seed, ",", ";", "\t", "|", " ")[0]);
    g.decimal = (char)(g.is_json ? '.' : PICK(&g.seed, ".", ",")[0]);
    g.line_end = PICK(&g.seed, "\n", "\n", "\r\n", "\r");
    g.between = PICK(&g.seed, ",", ", ", ",\n  ");
    g.oddness = (size_t)4 << random_below(&g.seed, 10);
    return g;
}

static void assert_same_lines(const char *actual, const char *expected, uint64_t seed)
{
    size_t line = 0, at = 0;
    for (; actual[at] && actual[at] == expected[at]; at++)
        line = actual[at] == '\n' ? at + 1 : line;
    if (actual[at] != expected[at])
        stop_test("seed %llu gave\n%.200s\ninstead of\n%.200s", (unsigned long long)seed, actual + line,
                  expected + line);
}

static const char columns[] = "ts TIMESTAMP, t TEXT, v DOUBLE, n BIGINT";

static void test_rows_come_back_in_any_dialect_and_chunk_size(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 120; seed++) {
        generator g = new_generator(seed);
        // The longer files pass the first sample, so that their chunks read for themselves.
        generate(&g, seed % 6 ? 100 : 1500);
        const char *path = scratch_file("random", g.text.bytes, g.text.length);
        const size_t chunk_bytes = (size_t)16 << random_below(&g.seed, 12);
        reading settings = {columns, .request.chunk_bytes = chunk_bytes + seed, .shows_lines = true};
        assert_same_lines(transcript_of(path, settings), braid_buffer_string(&g.expected), seed);
        settings.columns = NULL;
        if (!g.is_json)
            assert_same_lines(strchr(transcript_of(path, settings), '\n') + 1, g.expected.bytes, seed);
        braid_buffer_fini(&g.text);
        braid_buffer_fini(&g.expected);
    }
}

static void test_long_decimals_are_rounded_as_strtod_does(BRAID_UNUSED void **state)
{
    generator g = new_generator(1);
    add(&g, "v\n");
    for (size_t i = 0; i < 20000; i++) {
        // Close to the middle between two doubles, where rounding is hardest.
        const double real = ldexp((double)(random_next(&g.seed) >> 11), (int)random_below(&g.seed, 60) - 58);
        const long double middle = ((long double)real + nextafter(real, INFINITY)) / 2;
        char text[64];
        (void)snprintf(text, 17 + random_below(&g.seed, 7), "%.22Lf", middle);
        braid_buffer_print(&g.text, "%s\n", text);
        braid_value_print(&g.expected, BRAID_TYPE_DOUBLE, braid_real(strtod(text, NULL)));
        braid_buffer_add_char(&g.expected, '\n');
    }
    const char *path = scratch_file("long.csv", g.text.bytes, g.text.length);
    assert_same_lines(transcript_of(path, (reading){.columns = "v DOUBLE"}), braid_buffer_string(&g.expected), 1);
    braid_buffer_fini(&g.text);
    braid_buffer_fini(&g.expected);
}

/// No two rows fit in the smallest chunk, so there every row is read by the general parser alone.
static void test_damage_gives_the_same_rows_and_rejects_in_any_chunk_size(BRAID_UNUSED void **state)
{
    static const char damage[] = "\"\"\\\n\r,;:.-+0159eZT {}[]\t\xFF\xC3";
    for (uint64_t seed = 1; seed <= 200; seed++) {
        generator g = new_generator(seed);
        generate(&g, 80);
        for (size_t hits = 0; hits < 12; hits++)
            g.text.bytes[400 + random_below(&g.seed, g.text.length - 400)] =
                damage[random_below(&g.seed, sizeof damage)];
        const char *path = scratch_file("damaged", g.text.bytes, g.text.length);
        reading settings = {columns, g.decimal == '.' ? "decimal=.&date_order=dmy" : "decimal=,&date_order=dmy",
                            .shows_lines = true};
        settings.wanted = seed % 3 ? NULL : (const bool[]){true, false, false, true};
        char *whole = must(strdup(transcript_of(path, settings)));
        settings.request.chunk_bytes = seed % 4 ? 16 : 300;
        assert_same_lines(transcript_of(path, settings), whole, seed);
        free(whole);
        braid_buffer_fini(&g.text);
        braid_buffer_fini(&g.expected);
    }
}

static const char *any_member(generator *g)
{
    if (is_odd(g))
        return PICK(&g->seed, "\"V\":7", "\"\\u0076\":8", "\"v\" :9", "\"v\":1x", "\"x\":tru", "\"v\":", "\"n\":01", "",
                    "\"n\":1 2", "\"t\":\"a", "\"x\":[1,", "\"t\":\"\xFF\"", "\"x\":}", "\"v\":\t1", "\"late\":1");
    return PICK(&g->seed, "\"ts\":\"2024-01-01T00:00:00Z\"", "\"t\":\"a,}\"", "\"t\":\"\\n\"", "\"t\":12", "\"v\": 2.5",
                "\"v\":null", "\"n\":-3 ", "\"x\":true", "\"y\":{\"v\":[1, 2]}", "\"z\":\"\"");
}

static void test_json_keys_in_any_order_give_what_the_general_parser_does(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        generator g = new_generator(seed);
        add(&g, "{\"n\":1}\n");
        for (size_t row = 0; row < 300; row++) {
            add(&g, "{\"padding\":\"past the smallest chunk\"");
            for (size_t left = random_below(&g.seed, 4); left; left--)
                braid_buffer_print(&g.text, "%s%s", PICK(&g.seed, ",", ", "), any_member(&g));
            braid_buffer_print(&g.text, "}%s", g.line_end);
        }
        const char *path = scratch_file("shuffled.jsonl", g.text.bytes, g.text.length);
        reading settings = {seed % 2 ? columns : NULL, .shows_lines = true};
        char *whole = must(strdup(transcript_of(path, settings)));
        settings.request.chunk_bytes = 16;
        assert_same_lines(whole, transcript_of(path, settings), seed);
        free(whole);
        braid_buffer_fini(&g.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_scanner_marks_the_bytes_of_its_set),
        cmocka_unit_test(test_rows_come_back_in_any_dialect_and_chunk_size),
        cmocka_unit_test(test_long_decimals_are_rounded_as_strtod_does),
        cmocka_unit_test(test_damage_gives_the_same_rows_and_rejects_in_any_chunk_size),
        cmocka_unit_test(test_json_keys_in_any_order_give_what_the_general_parser_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
