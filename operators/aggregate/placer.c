#include "placer.h"

// Every zone's offset is now a multiple of this. A window that ended at an odder time closes at the next multiple.
#define ZONE_GRAIN_US (15 * BRAID_MINUTE_US)

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

void braid_placer_init(braid_placer *placer, const braid_windows *windows)
{
    *placer = (braid_placer){.windows = *windows,
                             .grain_us = common_divisor(windows->slide_us, windows->size_us),
                             .open = INT64_MIN,
                             .closes_us = BRAID_FIRST_TIME_US};
    if (windows->slide_us % BRAID_DAY_US)
        placer->windows.zone = NULL;
    if (placer->windows.zone)
        placer->grain_us = common_divisor(placer->grain_us, ZONE_GRAIN_US);
}

// ---- Numbers and times ----------------------------------------------------------------------------------------------

/// When the windows' clocks first show a time, or skip it.
static int64_t instant(const braid_placer *placer, int64_t local_us)
{
    if (!placer->windows.zone || !braid_time_is_in_range(local_us))
        return local_us;
    const braid_instants instants = braid_zone_to_utc(placer->windows.zone, local_us);
    return instants.count ? instants.earlier_us : instants.later_us;
}

/// When window `number` is `into_us` old.
static int64_t edge(const braid_placer *placer, int64_t number, int64_t into_us)
{
    return instant(placer, number * placer->windows.slide_us + into_us);
}

/// The last window that is at least `into_us` old at a time.
static int64_t last_to_reach(const braid_placer *placer, int64_t into_us, int64_t time_us)
{
    int64_t number = braid_floor_divide(time_us - into_us, placer->windows.slide_us);
    while (edge(placer, number, into_us) > time_us)
        number--;
    while (edge(placer, number + 1, into_us) <= time_us)
        number++;
    return number;
}

braid_window braid_placer_window(const braid_placer *placer, int64_t number)
{
    return (braid_window){edge(placer, number, 0), edge(placer, number, placer->windows.size_us)};
}

/// With all of its windows, open or not.
static braid_slice slice_at(const braid_placer *placer, int64_t time_us)
{
    const int64_t size_us = placer->windows.size_us;
    const int64_t first = last_to_reach(placer, size_us, time_us) + 1, last = last_to_reach(placer, 0, time_us);
    const int64_t started_us = edge(placer, last, 0), ended_us = edge(placer, first - 1, size_us);
    const int64_t starts_us = edge(placer, last + 1, 0), ends_us = edge(placer, first, size_us);
    return (braid_slice){BRAID_MAX(started_us, ended_us), BRAID_MIN(starts_us, ends_us), first, last};
}

static bool fits_calendar(const braid_placer *placer, int64_t first, int64_t last)
{
    return edge(placer, first, 0) >= BRAID_FIRST_TIME_US &&
           edge(placer, last, placer->windows.size_us) <= BRAID_LAST_TIME_US;
}

/// Whether sums and products of a window's number cannot overflow.
static bool is_modest(const braid_placer *placer, int64_t number)
{
    const int64_t most = 2 * BRAID_LONGEST_WINDOW_US / placer->windows.slide_us + 2;
    return number >= -most && number <= most;
}

bool braid_placer_is_range(const braid_placer *placer, int64_t first, int64_t last)
{
    return is_modest(placer, first) && is_modest(placer, last) && placer->open <= first && first <= last &&
           last - first <= placer->windows.size_us / placer->windows.slide_us + 2 && fits_calendar(placer, first, last);
}

// ---- Rows and watermarks --------------------------------------------------------------------------------------------

const char *braid_window_closer(braid_window_time time)
{
    return time.watermarked ? "the watermark" : "the end of input";
}

braid_status braid_window_reject_timeless(braid_step *step, const braid_stamp *stamp)
{
    return step->reject(step, stamp, BRAID_REJECT_MALFORMED, "the time that it is windowed on is NULL");
}

braid_status braid_window_reject_out_of_range(braid_step *step, const braid_stamp *stamp)
{
    return step->reject(step, stamp, BRAID_REJECT_ERROR, "its window reaches outside the years 1 to 9999");
}

static braid_status move_to(braid_placer *placer, braid_value time, const braid_stamp *stamp, braid_step *step)
{
    if (time.is_null)
        return braid_window_reject_timeless(step, stamp);
    if (!braid_time_is_in_range(time.integer))
        return braid_window_reject_out_of_range(step, stamp);
    braid_slice slice = slice_at(placer, time.integer);
    if (slice.first > slice.last) {
        const bool late = placer->windows.time.watermarked && (stamp->flags & BRAID_ROW_LATE);
        return late ? braid_step_reject_late(step, stamp) : BRAID_OK;
    }
    if (slice.last < placer->open)
        return braid_step_reject_late(step, stamp);
    slice.first = BRAID_MAX(slice.first, placer->open);
    if (!fits_calendar(placer, slice.first, slice.last))
        return braid_window_reject_out_of_range(step, stamp);
    placer->slice = slice;
    return BRAID_OK;
}

BRAID_INLINE braid_value time_of(const braid_placer *placer, const braid_batch *batch, size_t i)
{
    const size_t at = braid_batch_at(batch, i);
    if (!placer->by_stamp)
        return braid_column_get(&batch->columns[placer->windows.time.column], at);
    return batch->stamps[at].time_us == BRAID_NO_TIME ? braid_null() : braid_integer(batch->stamps[at].time_us);
}

static bool holds(braid_slice slice, braid_value time)
{
    return !time.is_null && time.integer >= slice.from_us && time.integer < slice.until_us;
}

// The usual batch has no selection and its times in a column, and gets a loop that decides neither for each row.
static size_t end_of_run(const braid_placer *placer, const braid_batch *batch, size_t next)
{
    const braid_slice slice = placer->slice;
    const size_t count = batch->count;
    if (placer->by_stamp || batch->selection) {
        while (next < count && holds(slice, time_of(placer, batch, next)))
            next++;
        return next;
    }
    const braid_column times = batch->columns[placer->windows.time.column];
    while (next < count && holds(slice, braid_column_get(&times, next)))
        next++;
    return next;
}

braid_status braid_placer_take(braid_placer *placer, const braid_batch *batch, size_t first, braid_step *step,
                               size_t *end)
{
    const braid_value time = time_of(placer, batch, first);
    if (!holds(placer->slice, time))
        BRAID_TRY(move_to(placer, time, &batch->stamps[braid_batch_at(batch, first)], step));
    *end = end_of_run(placer, batch, first);
    return BRAID_OK;
}

static void open_from(braid_placer *placer, int64_t number)
{
    placer->open = number;
    placer->closes_us = number == INT64_MIN ? BRAID_FIRST_TIME_US : edge(placer, number, placer->windows.size_us);
    placer->slice = (braid_slice){0};
}

int64_t braid_placer_advance(braid_placer *placer, int64_t watermark)
{
    watermark = braid_window_watermark(placer->windows.time, watermark);
    if (watermark < placer->closes_us)
        return watermark;
    // Only whole grains count, since only at those does it not matter where batches were cut.
    const int64_t bounded_us = BRAID_MIN(watermark, BRAID_LAST_TIME_US + placer->grain_us);
    const int64_t reached_us = braid_floor_divide(bounded_us, placer->grain_us) * placer->grain_us;
    if (reached_us >= placer->closes_us)
        open_from(placer, last_to_reach(placer, placer->windows.size_us, reached_us) + 1);
    return watermark == BRAID_END_OF_TIME ? watermark : BRAID_MIN(watermark, placer->closes_us - 1);
}

// ---- State ----------------------------------------------------------------------------------------------------------

void braid_placer_save(const braid_placer *placer, braid_buffer *out)
{
    braid_save_word(out, (uint64_t)placer->open);
}

void braid_placer_restore(braid_placer *placer, braid_snapshot *in)
{
    const int64_t open = (int64_t)braid_load_word(in);
    in->damaged |= open != INT64_MIN && !is_modest(placer, open);
    if (!in->damaged)
        open_from(placer, open);
}

void braid_placer_adopt(braid_placer *placer, const braid_placer *old)
{
    open_from(placer, old->open);
}

uint64_t braid_placer_hash(uint64_t seed, const braid_placer *placer)
{
    const braid_windows *windows = &placer->windows;
    const char *zone = windows->zone ? braid_zone_name(windows->zone) : "UTC";
    seed = braid_hash_word(seed, placer->by_stamp ? UINT64_MAX : windows->time.column);
    seed = braid_hash_word(braid_hash_word(seed, (uint64_t)windows->slide_us), (uint64_t)windows->size_us);
    return braid_hash_bytes(seed, zone, strlen(zone));
}

static void add_interval(braid_buffer *out, const char *before, int64_t us)
{
    char text[BRAID_TIME_CHARS];
    braid_buffer_add_string(out, before);
    braid_buffer_add(out, text, braid_interval_print(us, text));
}

void braid_placer_describe(const braid_placer *placer, braid_buffer *out)
{
    const braid_windows *windows = &placer->windows;
    if (placer->by_stamp)
        braid_buffer_add_string(out, "the windows that its rows already have");
    else
        add_interval(out, "windows of ", windows->size_us);
    if (windows->slide_us != windows->size_us)
        add_interval(out, " every ", windows->slide_us);
    if (windows->zone)
        braid_buffer_print(out, " from midnight in %s", braid_zone_name(windows->zone));
    braid_buffer_print(out, ", closed by %s\n", braid_window_closer(windows->time));
}
