// Times, intervals and numbers, as SQL and as files spell them. A second line is a `time_format`.
#include "io/read/times.h"
#include "fuzz.h"

static void check_time(bool is_read, const braid_written_time *time)
{
    if (is_read)
        check_value(BRAID_TYPE_TIMESTAMP, braid_integer(time->us));
}

static void check_spellings(braid_value text, const char *format)
{
    static const int64_t units_ns[] = {0, 1, 1000, 1000000, 1000000000, BRAID_SPREADSHEET_DAY_NS};
    const braid_read_options options = {.time_format = format};
    braid_written_time time;
    check_time(braid_time_read(text, &options, BRAID_DAY_FIRST, &time), &time);
    check_time(braid_time_read(text, &options, BRAID_MONTH_FIRST, &time), &time);
    for (size_t i = 0; i < BRAID_COUNT(units_ns); i++)
        check_time(braid_time_read_number(text, units_ns[i], &time), &time);
    (void)braid_time_compact_format(text);
}

static void check_interval(braid_scan text)
{
    int64_t us, again_us;
    char printed[BRAID_TIME_CHARS];
    if (!braid_interval_parse(text.next, size_of(text), &us))
        return;
    assert_true(braid_interval_parse(printed, braid_interval_print(us, printed), &again_us));
    assert_int_equal(us, again_us);
}

void fuzz_times(braid_scan input)
{
    char format[101] = "";
    const char *line_end = memchr(input.next, '\n', size_of(input));
    if (line_end) {
        memcpy(format, line_end + 1, BRAID_MIN((size_t)(input.end - line_end - 1), sizeof format - 1));
        input.end = line_end;
    }
    check_spellings(braid_bytes(input.next, size_of(input)), strchr(format, '%') ? format : NULL);
    check_interval(input);
    for (braid_type type = BRAID_TYPE_BOOLEAN; type <= BRAID_TYPE_INTERVAL; type++)
        check_round_trip(type, input);
}
