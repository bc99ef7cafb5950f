#include "repeats.h"

static void note(braid_repeats *history, int64_t time_us)
{
    if (time_us != history->last_us || !history->last_count) {
        history->before_us = history->last_us;
        history->before_count = history->last_count;
        history->last_us = time_us;
        history->last_count = 0;
    }
    history->last_count++;
}

/// In hourly data the repeated hour shows as more rows with one time than the hour before had, as when each of three
/// sensors has a row an hour and a fourth row comes.
static bool repeats_hourly(const braid_repeats *history, int64_t time_us, int64_t shift_us)
{
    if (time_us != history->last_us)
        return false;
    if (!history->before_count)
        return time_us % shift_us == 0;
    return time_us - history->before_us >= shift_us && history->last_count >= history->before_count;
}

static int64_t resolve(braid_repeats *history, const braid_zone *zone, int64_t time_us)
{
    const braid_instants instants = braid_zone_to_utc(zone, braid_zone_to_local(zone, time_us));
    const int64_t shift_us = instants.later_us - instants.earlier_us, step_us = time_us - history->repeated_us;
    if (!history->is_in_repeat || step_us >= shift_us || step_us <= -shift_us)
        history->is_later = false;
    else if (step_us < 0 || repeats_hourly(history, time_us, shift_us))
        history->is_later = true;
    history->is_in_repeat = true;
    history->repeated_us = time_us;
    return history->is_later ? instants.later_us : time_us;
}

void braid_repeats_resolve(braid_repeats *history, const braid_zone *zone, braid_value *times, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (times[i].is_null)
            continue;
        const int64_t time_us = times[i].integer;
        if (times[i].length == BRAID_TIME_OCCURS_TWICE)
            times[i] = braid_integer(resolve(history, zone, time_us));
        else if (time_us < history->repeated_us)
            history->is_in_repeat = false; // A file sorted by sensor goes through the night once for each.
        note(history, time_us);
    }
}
