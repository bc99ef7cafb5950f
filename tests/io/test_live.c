/// Pipes and followed files. Writer and reader take turns on one thread, so nothing depends on timing.
#include "reading.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    reading r;
    const char *path;
    int writer;
    const char *const *script; ///< What to write each time that opening waits, up to a NULL.
} live;

static void put(const live *l, const char *text)
{
    assert_int_equal(write(l->writer, text, strlen(text)), strlen(text));
}

#define assert_answers(l, text, expected)                      \
    do {                                                       \
        put(l, text);                                          \
        assert_string_equal(reading_drain(&(l)->r), expected); \
    } while (0)

static bool write_next(void *user)
{
    live *l = user;
    if (!*l->script)
        return false;
    put(l, *l->script++);
    return true;
}

static void open_pipe(live *l)
{
    l->path = scratch_path("pipe");
    (void)unlink(l->path);
    assert_int_equal(mkfifo(l->path, 0600), 0);
    l->writer = open(l->path, O_RDWR);
    l->r.request.keep_waiting = write_next;
    l->r.request.user = l;
    reading_open(&l->r, l->path);
}

static void end_pipe(live *l, const char *expected)
{
    close(l->writer);
    assert_string_equal(reading_drain(&l->r), expected);
    assert_true(l->r.status != BRAID_OK || l->r.last_cut == BRAID_CUT_ENDED);
    reading_close(&l->r);
}

static void test_a_csv_row_is_answered_when_its_line_ends(BRAID_UNUSED void **state)
{
    live l = {.r = {"n BIGINT, t TEXT", .shows_lines = true}};
    open_pipe(&l);
    assert_true(braid_reader_can_wait(l.r.reader));
    assert_answers(&l, "", "");
    assert_int_equal(l.r.last_cut, BRAID_CUT_POLL);
    assert_answers(&l, "Logger export\n", "");
    assert_answers(&l, "Serial 20417\n", "");
    assert_answers(&l, "t;n\r", "");
    assert_answers(&l, "\na;", "");
    assert_answers(&l, "1\r", "4: 1|a\n");
    assert_answers(&l, "\n\"b\r\n", "");
    assert_answers(&l, "c\";2\r\nd\r\ne;", "5: 2|b\r\nc\n!7: the row has too few cells: 1 instead of 2 <d>\n");
    assert_answers(&l, "3", "");
    end_pipe(&l, "8: 3|e\n");
}

static void test_a_first_row_without_a_header_is_answered_at_once(BRAID_UNUSED void **state)
{
    live l = {.r.columns = "n BIGINT"};
    open_pipe(&l);
    assert_answers(&l, "7\n", "7\n");
    end_pipe(&l, "");
    l = (live){.r = {"line TEXT", .options = "format=raw"}};
    open_pipe(&l);
    assert_answers(&l, "\n", "\n");
    end_pipe(&l, "");
}

static void test_a_broken_json_line_holds_nothing_back(BRAID_UNUSED void **state)
{
    live l = {.r.columns = "n BIGINT"};
    open_pipe(&l);
    assert_answers(&l, "{\"n\":1}\n", "1\n");
    put(&l, "{\"n\":\n");
    assert_contains(reading_drain(&l.r), "!2: ");
    assert_answers(&l, "{\"n\":2}\n{\n\"n\":", "2\n");
    assert_answers(&l, "3\n}\n", "3\n");
    end_pipe(&l, "");
}

static void test_inference_waits_for_one_row_and_leaves_room_for_fractions(BRAID_UNUSED void **state)
{
    live l = {.script = (const char *[]){"Title\nn,t\n", "1,a\n", NULL}};
    open_pipe(&l);
    assert_answers(&l, "", "n DOUBLE, t TEXT\n1.0|a\n");
    assert_answers(&l, "2.5,b\n", "2.5|b\n");
    put(&l, "9007199254740993,c\n");
    assert_contains(reading_drain(&l.r), "declare the column as BIGINT");
    end_pipe(&l, "");

    l = (live){.script = (const char *[]){"{\"id\":9007199254740993}\n", NULL}};
    open_pipe(&l);
    end_pipe(&l, "id BIGINT\n9007199254740993\n");

    l = (live){.script = (const char *[]){NULL}};
    open_pipe(&l);
    assert_int_equal(l.r.status, BRAID_ERR_STATE);
    assert_contains(reading_drain(&l.r), "stopped while waiting");
    end_pipe(&l, "");
}

static void test_conventions_are_settled_by_the_first_rows_that_need_them(BRAID_UNUSED void **state)
{
    live l = {.r.columns = "v DOUBLE, day TIMESTAMP"};
    open_pipe(&l);
    assert_answers(&l, "v;day\n1;\n", "1.0|~\n");
    assert_answers(&l, "1,5;\n", "1.5|~\n");
    assert_answers(&l, "1.234;\n2.5;\n", "1234.0|~\n!5: \"2.5\" in column \"v\" is not a valid DOUBLE\n");
    put(&l, "1;03/04/2024\n");
    assert_contains(reading_drain(&l.r), "line 6: \"03/04/2024\" in column \"day\"");
    end_pipe(&l, "");
}

static void test_a_stray_quote_does_not_silence_a_pipe(BRAID_UNUSED void **state)
{
    live l = {.r.columns = "n BIGINT, t TEXT"};
    open_pipe(&l);
    assert_answers(&l, "n,t\n1,a\n2,\"b\n", "1|a\n");
    for (size_t i = 0; i < 15; i++)
        assert_answers(&l, "3,c\n", "");
    put(&l, "3,c\n");
    assert_contains(reading_drain(&l.r), "!3: a quote is never closed\n3|c\n");
    assert_int_equal(l.r.rows, 17);
    end_pipe(&l, "");
}

static void test_standard_input_is_read_from_where_it_stands(BRAID_UNUSED void **state)
{
    static const char text[] = "gone\na,b\n1,2\n";
    const int saved = dup(STDIN_FILENO), file = open(scratch_file("in", text, sizeof text - 1), O_RDONLY);
    assert_int_equal(lseek(file, 5, SEEK_SET), 5);
    assert_int_equal(dup2(file, STDIN_FILENO), STDIN_FILENO);
    assert_string_equal(transcript_of("-", (reading){.options = "skip=0"}), "a BIGINT, b BIGINT\n1|2\n");
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(file);
}

static void start_log(live *l, int flags)
{
    l->path = scratch_path("log.csv");
    l->writer = open(l->path, O_WRONLY | O_CREAT | O_TRUNC | flags, 0600);
}

static void follow_log(live *l, int flags)
{
    *l = (live){.r = {"n BIGINT, t TEXT", "follow=true", .shows_lines = true}};
    start_log(l, flags);
    reading_open(&l->r, l->path);
    assert_answers(l, "n,t\n1,a\n2,", "2: 1|a\n");
    assert_int_equal(l->r.last_cut, BRAID_CUT_LATER);
    assert_answers(l, "b\n", "3: 2|b\n");
}

static void stop_following(live *l)
{
    close(l->writer);
    reading_close(&l->r);
}

static void test_follow_finishes_a_renamed_file_before_its_successor(BRAID_UNUSED void **state)
{
    live l;
    follow_log(&l, O_APPEND);
    assert_int_equal(rename(l.path, scratch_path("log.1")), 0);
    assert_answers(&l, "3,c\n", "4: 3|c\n");
    const live old = l;
    start_log(&l, O_APPEND);
    assert_answers(&l, "", "");
    put(&old, "4,d\n5,e");
    close(old.writer);
    assert_answers(&l, "t;n\nf;6\n", "5: 4|d\n6: 5|e\n2: 6|f\n");
    assert_answers(&l, "g;7\n", "3: 7|g\n");
    stop_following(&l);
}

static void test_follow_starts_again_on_a_truncated_file(BRAID_UNUSED void **state)
{
    live l;
    follow_log(&l, O_APPEND);
    assert_int_equal(ftruncate(l.writer, 0), 0);
    assert_answers(&l, "", "");
    assert_answers(&l, "3,c\n4,", "1: 3|c\n");
    assert_int_equal(ftruncate(l.writer, 0), 0);
    assert_answers(&l, "n,t\n5,longer than before\n",
                   "!2: the file was truncated in the middle of the row <4,>\n2: 5|longer than before\n");
    stop_following(&l);
}

static void test_follow_skips_the_hole_left_by_a_writer_that_kept_its_place(BRAID_UNUSED void **state)
{
    live l;
    follow_log(&l, 0);
    assert_int_equal(ftruncate(l.writer, 0), 0);
    assert_answers(&l, "3,c\n", "1: 3|c\n");
    stop_following(&l);
}

static void test_units_are_rejected_when_they_arrive_alone(BRAID_UNUSED void **state)
{
    live l = {.script = (const char *[]){"k,v\n", ",[kW]\n", "a,1\n", NULL}};
    open_pipe(&l);
    end_pipe(&l, "k TEXT, v DOUBLE\n!2: the row under the header holds units, not values\na|1.0\n");

    follow_log(&l, O_APPEND);
    assert_int_equal(ftruncate(l.writer, 0), 0);
    assert_answers(&l, "n,t\n", "");
    assert_answers(&l, "-,\n", "!2: the row under the header holds units, not values <-,>\n");
    assert_answers(&l, "3,c\n", "3: 3|c\n");
    stop_following(&l);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_csv_row_is_answered_when_its_line_ends),
        cmocka_unit_test(test_a_first_row_without_a_header_is_answered_at_once),
        cmocka_unit_test(test_a_broken_json_line_holds_nothing_back),
        cmocka_unit_test(test_inference_waits_for_one_row_and_leaves_room_for_fractions),
        cmocka_unit_test(test_conventions_are_settled_by_the_first_rows_that_need_them),
        cmocka_unit_test(test_a_stray_quote_does_not_silence_a_pipe),
        cmocka_unit_test(test_standard_input_is_read_from_where_it_stands),
        cmocka_unit_test(test_follow_finishes_a_renamed_file_before_its_successor),
        cmocka_unit_test(test_follow_starts_again_on_a_truncated_file),
        cmocka_unit_test(test_follow_skips_the_hole_left_by_a_writer_that_kept_its_place),
        cmocka_unit_test(test_units_are_rejected_when_they_arrive_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
