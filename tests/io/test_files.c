/// Whole files: the line formats, gzip, options, limits, memory, and the shared data.
#include "reading.h"

#include <glob.h>
#include <stdio.h>
#include <zlib.h>

static braid_memory heap;

static void repeat(braid_buffer *text, const char *part, size_t times)
{
    while (times--)
        braid_buffer_add_string(text, part);
}

/// Write the text to a file, and release it.
static const char *save(const char *name, braid_buffer *text)
{
    const char *path = scratch_file(name, text->bytes, text->length);
    braid_buffer_fini(text);
    return path;
}

static const char *ending(const char *text, size_t length)
{
    return text + strlen(text) - BRAID_MIN(length, strlen(text));
}

#define assert_ends_with(text, end) assert_string_equal(ending(text, strlen(end)), end)

static void test_raw_keeps_every_line_as_it_is(BRAID_UNUSED void **state)
{
    assert_reads("a.log", " a,\"b \r\n\r\n\nNULL\r\n0123456789abcd\r\ncaf\xE9", NULL, "format=raw",
                 "line TEXT\n a,\"b \n\n\nNULL\n0123456789abcd\ncaf\u00E9\n");
    assert_reads("a.log", "\xFF\xFE\n\0\n", "data BYTES", "format=raw", "//4=\nAA==\n");
    assert_reads_part("a.log", "", "a TEXT, b TEXT", "format=raw", "fills one TEXT or BYTES column");
}

static void add_sentence(braid_buffer *text, const char *body)
{
    unsigned sum = 0;
    for (const char *at = body; *at; at++)
        sum ^= (unsigned char)*at;
    braid_buffer_print(text, "$%s*%02X\r\n", body, sum);
}

static void test_nmea_gives_a_row_for_each_fix(BRAID_UNUSED void **state)
{
    braid_buffer text = {.memory = &heap};
    braid_buffer_add_string(&text, "# log\n");
    add_sentence(&text, "GPRMC,235959.25,A,3330.000,S,07115.000,W,36.0,,311280,,");
    add_sentence(&text, "GPRMC,000000,V,,,,,,,010179,,");
    add_sentence(&text, "PGRMC,A,218.8,100");
    add_sentence(&text, "GNRMC,000001,A,0030.000,N,00045.000,E,,90.5,010179,,");
    add_sentence(&text, "GPRMC,000001,A,9130.000,N,00045.000,E,,,010179,,");
    braid_buffer_add_string(&text, "$GPRMC,000001,A,0030.000,N,00045.000,E,,,010179,,*00\n$GPRMC,0000");
    const char *path = save("a.log", &text);
    assert_string_equal(transcript_of(path, (reading){0}),
                        "ts TIMESTAMP, lon DOUBLE, lat DOUBLE, speed DOUBLE, course DOUBLE\n"
                        "1980-12-31T23:59:59.250Z|-71.25|-33.5|18.52|~\n2079-01-01T00:00:01Z|0.75|0.5|~|90.5\n"
                        "!6: the RMC sentence has no valid position\n!7: the sentence has a bad checksum\n"
                        "!8: the RMC sentence has no checksum\n");
    assert_contains(transcript_of(path, (reading){.columns = "lat DOUBLE, LON DOUBLE"}), "-33.5|-71.25\n0.5|0.75\n");
    assert_contains(transcript_of(path, (reading){.columns = "depth DOUBLE"}), "NMEA has no DOUBLE column \"depth\"");
}

static void add_gzip_member(const char *path, const char *text)
{
    gzFile file = must(gzopen(path, "ab"));
    assert_true(gzputs(file, text) > 0);
    assert_int_equal(gzclose(file), Z_OK);
}

static void test_gzip_members_are_joined_and_damage_is_an_error(BRAID_UNUSED void **state)
{
    const char *path = scratch_path("two.csv.gz");
    add_gzip_member(path, "a,b\n1,2\n3,");
    add_gzip_member(path, "4\n");
    assert_string_equal(transcript_of(path, (reading){0}), "a BIGINT, b BIGINT\n1|2\n3|4\n");

    braid_arena arena = {.memory = &heap};
    size_t length;
    char *bytes = read_whole_file(&arena, path, &length);
    for (size_t lost = 1; lost < 20; lost++)
        assert_contains(transcript_of(scratch_file("cut", bytes, length - lost), (reading){0}), "is truncated");
    bytes[length - 6] ^= 1;
    assert_contains(transcript_of(scratch_file("bad", bytes, length), (reading){0}), "is damaged");
    braid_arena_fini(&arena);
}

static void test_options_are_checked(BRAID_UNUSED void **state)
{
    braid_arena arena = {.memory = &heap};
    braid_read_options options = {0};
    braid_error error;
    size_t count = 0;
    for (const char *key; (key = braid_read_option_key(count)); count++)
        assert_int_equal(braid_read_options_set(&options, &arena, key, "nonsense", &error),
                         strcmp(key, "null") == 0 ? BRAID_OK : BRAID_ERR_INVALID);
    assert_int_equal(count, 12);
    assert_int_equal(braid_read_options_set(&options, &arena, "speed", "1", &error), BRAID_ERR_NOT_FOUND);
    assert_ok(braid_read_options_set(&options, &arena, "Delimiter", "\\t", &error), error);
    assert_int_equal(options.delimiter, '\t');
    braid_arena_fini(&arena);
    assert_contains(transcript_of(scratch_path("absent.csv"), (reading){0}), "cannot open");
    assert_contains(transcript_of("/", (reading){0}), "Is a directory");
}

static void test_the_last_row_of_a_long_file_can_settle_it(BRAID_UNUSED void **state)
{
    braid_buffer text = {.memory = &heap};
    braid_buffer_add_string(&text, "day;n;v;t\n");
    repeat(&text, ";7;1;a\n", 12000);
    repeat(&text, "01/02/2024;1.234;1;a\n", 8000);
    braid_buffer_add_string(&text, "02/13/2024;1;0,5;caf\xE9\n");
    const char *path = save("a.csv", &text);
    static const char end[] = "2024-01-02T00:00:00Z|1234|1.0|a\n2024-02-13T00:00:00Z|1|0.5|caf\u00E9\n";
    assert_ends_with(transcript_of(path, (reading){.columns = "day TIMESTAMP, n BIGINT, v DOUBLE, t TEXT"}), end);
    assert_ends_with(transcript_of(path, (reading){0}), end);
}

/// Reads on an account that fails past `limit_bytes`.
static const char *transcript_within(const char *path, const char *columns, size_t limit_bytes)
{
    braid_memory account = {.limit_bytes = limit_bytes};
    return transcript_of(path, (reading){columns, .memory = &account});
}

static void test_a_row_past_the_limit_is_rejected(BRAID_UNUSED void **state)
{
    char block[4097] = "";
    memset(block, 'x', sizeof block - 1);
    braid_buffer text = {.memory = &heap};
    braid_buffer_add_string(&text, "{\"n\":1}\n{\"t\":\"");
    repeat(&text, block, 2 * BRAID_MAX_ROW_BYTES / 4096);
    braid_buffer_add_string(&text, "\"}\n{\"n\":2}\nx");
    assert_contains(transcript_within(save("a.jsonl", &text), "n BIGINT", 24 << 20),
                    "1\n!2: the row is longer than the limit of 16 MiB\n2\n!4: ");
}

static void test_wide_rows_take_bounded_memory(BRAID_UNUSED void **state)
{
    braid_buffer text = {.memory = &heap};
    for (size_t i = 0; i < BRAID_MAX_COLUMNS; i++)
        braid_buffer_print(&text, "%c\"k%zu\":%zu", i ? ',' : '{', i, i);
    repeat(&text, "}\n{", 40);
    braid_buffer_add_string(&text, "\"k8191\":5}\n");
    assert_ends_with(transcript_within(save("a.jsonl", &text), NULL, 12 << 20), "~|~|5\n");

    repeat(&text, "1,", BRAID_MAX_COLUMNS);
    braid_buffer_add_string(&text, "1\n");
    assert_contains(transcript_of(save("a.csv", &text), (reading){0}), "limit of 8192 columns");
}

static void test_progress_ends_at_the_size_of_the_file(BRAID_UNUSED void **state)
{
    braid_buffer text = {.memory = &heap};
    repeat(&text, "1,2\n", 50000);
    reading r = {0};
    reading_open(&r, save("a.csv", &text));
    assert_false(braid_reader_can_wait(r.reader));
    assert_int_equal(braid_reader_progress(r.reader).done_bytes, 0);
    reading_drain(&r);
    assert_int_equal(r.rows, 50000);
    assert_int_equal(braid_reader_progress(r.reader).done_bytes, 200000);
    assert_int_equal(braid_reader_progress(r.reader).total_bytes, 200000);
    reading_close(&r);
}

typedef struct {
    const char *path, *columns;
    size_t rows;
} attempt;

static braid_status read_with(braid_memory *memory, void *user)
{
    const attempt *a = user;
    reading r = {a->columns, .memory = memory, .request.chunk_bytes = 32};
    reading_open(&r, a->path);
    reading_drain(&r);
    if (r.status == BRAID_OK)
        assert_int_equal(r.rows, a->rows);
    reading_close(&r);
    return r.status;
}

static void test_any_allocation_may_fail(BRAID_UNUSED void **state)
{
    static const char csv[] = "Title\nt;d\xE9\n\"a\"\"\nb\";1,5\nc;2\nbad\n\xE9;1.234\nd;4\n";
    const char *json = scratch_path("failing.jsonl.gz");
    add_gzip_member(json, "{\"a\":{\"b\":\"x\\n\"}}\n{\"a\":{\"b\":\"y\"}}\nbad\n{\"a\":{\"b\":\"z\"},\"c\":1}\n");
    fail_each_allocation(read_with, &(attempt){scratch_file("failing.csv", csv, sizeof csv - 1), NULL, 4});
    fail_each_allocation(read_with, &(attempt){scratch_path("failing.csv"), "d\u00E9 DOUBLE", 4});
    fail_each_allocation(read_with, &(attempt){json, NULL, 3});
    const char *odd = scratch_path("odd.csv.gz");
    add_gzip_member(odd, "k,v\n,kW\na,1\nb,2\nc,#REF!\n");
    fail_each_allocation(read_with, &(attempt){odd, NULL, 3});
    fail_each_allocation(read_with, &(attempt){json, "b TEXT $.a.b", 3});
}

static glob_t shared_files(const char *folder, const char *pattern, size_t count)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", shared_path(folder), pattern);
    glob_t found;
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, count);
    return found;
}

/// Each expected row is an object of strings, so both files are read as TEXT under the names that the JSON has.
static void test_csv_spectrum(BRAID_UNUSED void **state)
{
    glob_t csvs = shared_files("data/formats/csv-spectrum", "csvs/*", 11);
    glob_t jsons = shared_files("data/formats/csv-spectrum", "json/*", 11);
    for (size_t i = 0; i < csvs.gl_pathc; i++) {
        reading json = {0};
        reading_open(&json, jsons.gl_pathv[i]);
        const char *expected = (char *)must(strchr(reading_drain(&json), '\n')) + 1;
        const braid_schema schema = braid_reader_schema(json.reader);
        braid_declared_column columns[8];
        for (size_t c = 0; c < schema.count; c++)
            columns[c] = (braid_declared_column){schema.fields[c].name, BRAID_TYPE_TEXT, NULL};
        assert_string_equal(
            transcript_of(csvs.gl_pathv[i], (reading){.request = {.columns = columns, .column_count = schema.count}}),
            expected);
        reading_close(&json);
    }
    globfree(&csvs);
    globfree(&jsons);
}

static bool is_accepted(const char *path, size_t chunk_bytes)
{
    reading r = {.request.chunk_bytes = chunk_bytes};
    reading_open(&r, path);
    reading_drain(&r);
    reading_close(&r);
    return r.status == BRAID_OK && !r.malformed;
}

static void test_json_test_suite(BRAID_UNUSED void **state)
{
    glob_t files = shared_files("data/formats/json-test-suite", "[yn]_*", 95 + 186);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i], *name = strrchr(path, '/') + 1;
        // A file may hold one document after another.
        const bool is_valid = name[0] == 'y' || strcmp(name, "n_structure_double_array.json") == 0;
        if (is_accepted(path, 0) != is_valid || is_accepted(path, 16) != is_valid)
            stop_test("%s gave %s", name, transcript_of(path, (reading){0}));
    }
    globfree(&files);
}

static void test_real_files(BRAID_UNUSED void **state)
{
    static const struct {
        const char *name, *options, *part;
        size_t rows, malformed;
    } files[] = {
        {"data/sensors/Realisierte_Erzeugung_202401010000_202501010000_Viertelstunde.csv", "timezone=Europe/Berlin",
         "\n2023-12-31T23:00:00Z|2023-12-31T23:15:00Z|981.0|491.0|1459.75|7445.0|0.75|", 35136, 0},
        {"data/sensors/household_power_consumption.txt", NULL, "\n2006-12-16T00:00:00Z|17:24:00|4.216|0.418|234.84|",
         1544, 1},
        {"data/sensors/occupancy-datatraining.txt", NULL, "BIGINT\n2015-02-04T17:51:00Z|23.18|27.272|", 8143, 0},
        {"data/sensors/machine_temperature_system_failure.csv", NULL, "\n2013-12-02T21:20:00Z|74.93588199999998\n",
         22695, 0},
        {"data/series/Stationinfo.dat", NULL, "c3 DOUBLE\n3804.0|39.349998|-81.433334\n", 328, 0},
        {"data/maps/helsinki-bus-510/link.csv", NULL, "\n11055859|true|{\"bus\"}|Hermannin rantatie|", 547, 0},
        {"data/maps/helsinki-hfp-5000.txt", "format=raw", "\n2018-10-09T04:32:52.549043+0000 /hfp/", 5000, 0},
        {"data/maps/bundg_zeus_9.nmea", NULL, "\n2018-08-20T09:47:37Z|5.3136166", 146, 0},
    };
    for (size_t i = 0; i < BRAID_COUNT(files); i++) {
        reading r = {.options = files[i].options};
        reading_open(&r, shared_path(files[i].name));
        assert_non_null(strstr(reading_drain(&r), files[i].part));
        assert_int_equal(r.rows, files[i].rows);
        assert_int_equal(r.malformed, files[i].malformed);
        reading_close(&r);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_raw_keeps_every_line_as_it_is),
        cmocka_unit_test(test_nmea_gives_a_row_for_each_fix),
        cmocka_unit_test(test_gzip_members_are_joined_and_damage_is_an_error),
        cmocka_unit_test(test_options_are_checked),
        cmocka_unit_test(test_the_last_row_of_a_long_file_can_settle_it),
        cmocka_unit_test(test_a_row_past_the_limit_is_rejected),
        cmocka_unit_test(test_wide_rows_take_bounded_memory),
        cmocka_unit_test(test_progress_ends_at_the_size_of_the_file),
        cmocka_unit_test(test_any_allocation_may_fail),
        cmocka_unit_test(test_csv_spectrum),
        cmocka_unit_test(test_json_test_suite),
        cmocka_unit_test(test_real_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
