// Functions of the calendar, in the builder's zone.
#include "calendar.h"

#include "zones.h"

static const char *const field_names[] = {
    "microsecond", "millisecond", "second", "minute",  "hour",     "day",           "week",
    "month",       "quarter",     "year",   "decade",  "century",  "millennium",    "epoch",
    "dow",         "isodow",      "doy",    "isoyear", "timezone", "timezone_hour", "timezone_minute",
};

// The length of each field up to DAY.
static const int64_t unit_us[] = {1, 1000, BRAID_SECOND_US, BRAID_MINUTE_US, BRAID_HOUR_US, BRAID_DAY_US};

static int64_t round_down(int64_t n, int64_t unit)
{
    return braid_floor_divide(n, unit) * unit;
}

braid_moment braid_moment_at(const braid_zone *zone, int64_t utc_us)
{
    const int64_t local_us = braid_zone_to_local(zone, utc_us);
    return (braid_moment){utc_us, local_us, braid_civil_from_us(local_us)};
}

static braid_value checked_time(const braid_call *call, int64_t us)
{
    return braid_time_is_in_range(us) ? braid_integer(us) : braid_call_fail(call, "timestamp out of range");
}

braid_value braid_call_local_time(const braid_call *call, int64_t local_us)
{
    return checked_time(call, braid_zone_to_utc(call->expr->zone, local_us).later_us);
}

static int64_t start_of_month_us(int year, int month)
{
    return braid_days_from_date(year, month, 1) * BRAID_DAY_US;
}

// 1970 began on a Thursday.
static int64_t start_of_week_us(int64_t local_us)
{
    return round_down(local_us + 3 * BRAID_DAY_US, 7 * BRAID_DAY_US) - 3 * BRAID_DAY_US;
}

// From 0.
static int day_of_week(int64_t local_us)
{
    return (int)((local_us - start_of_week_us(local_us)) / BRAID_DAY_US);
}

static int day_of_year(int64_t local_us)
{
    return (int)((local_us - start_of_month_us(braid_civil_from_us(local_us).year, 1)) / BRAID_DAY_US);
}

// An ISO week belongs to the year of its Thursday.
static int64_t thursday_us(int64_t local_us)
{
    return start_of_week_us(local_us) + 3 * BRAID_DAY_US;
}

// ---- Fields ---------------------------------------------------------------------------------------------------------

static braid_value find_field(const braid_call *call)
{
    const braid_value word = call->arguments[0];
    const bool is_plural = word.length && (word.bytes[word.length - 1] | 0x20) == 's';
    const bool truncates = call->expr->type != DOUBLE, of_interval = call->expr->arguments[1]->type == INTERVAL;
    const size_t last = !truncates ? FIELD_TIMEZONE_MINUTE : FIELD_MILLENNIUM;
    for (size_t field = 0; field <= last; field++)
        if (braid_slice_is(braid_slice(word, 0, word.length - is_plural), field_names[field]) &&
            (!of_interval || field <= FIELD_DAY || field == FIELD_EPOCH))
            return braid_prepared(&field_names[field]);
    const braid_value failure =
        braid_eval_fail(call->eval, "%s has no unit %s for %s", call->expr->name, braid_value_show(TEXT, word).text,
                        of_interval ? "INTERVAL" : "TIMESTAMP");
    braid_error_hint(call->eval->error, "Try second, minute, hour%s.",
                     of_interval ? " or day" : ", day, week, month or year");
    return failure;
}

static braid_time_field field_of(const braid_call *call)
{
    return (braid_time_field)((const char *const *)call->prepared - field_names);
}

// A field up to DAY of a span of time. Seconds and less include the fraction.
static double clock_field(int64_t us, braid_time_field field)
{
    if (field <= FIELD_SECOND)
        return (double)(us % BRAID_MINUTE_US) / (double)unit_us[field];
    const int64_t units = (field == FIELD_DAY ? us : us % unit_us[field + 1]) / unit_us[field];
    return (double)units;
}

static int date_field(const braid_moment *moment, braid_time_field field)
{
    const int year = moment->civil.year, offset = (int)((moment->local_us - moment->utc_us) / BRAID_SECOND_US);
    // clang-format off
    switch (field) {
    case FIELD_DAY:           return moment->civil.day;
    case FIELD_WEEK:          return day_of_year(thursday_us(moment->local_us)) / 7 + 1;
    case FIELD_MONTH:         return moment->civil.month;
    case FIELD_QUARTER:       return (moment->civil.month + 2) / 3;
    case FIELD_YEAR:          return year;
    case FIELD_DECADE:        return year / 10;
    case FIELD_CENTURY:       return (year + 99) / 100;
    case FIELD_MILLENNIUM:    return (year + 999) / 1000;
    case FIELD_DOW:           return (day_of_week(moment->local_us) + 1) % 7;
    case FIELD_ISODOW:        return day_of_week(moment->local_us) + 1;
    case FIELD_DOY:           return day_of_year(moment->local_us) + 1;
    case FIELD_ISOYEAR:       return braid_civil_from_us(thursday_us(moment->local_us)).year;
    case FIELD_TIMEZONE_HOUR: return offset / 3600;
    case FIELD_TIMEZONE:      return offset;
    default:                  return offset / 60 % 60;
    }
    // clang-format on
}

double braid_moment_field(const braid_moment *moment, braid_time_field field)
{
    if (field < FIELD_DAY)
        return clock_field(moment->local_us - round_down(moment->local_us, BRAID_DAY_US), field);
    return date_field(moment, field);
}

static braid_value extract(const braid_call *call)
{
    const braid_time_field field = field_of(call);
    const int64_t us = call->arguments[1].integer;
    if (field == FIELD_EPOCH)
        return braid_real((double)us / 1e6);
    if (call->expr->arguments[1]->type == INTERVAL)
        return braid_real(clock_field(us, field));
    const braid_moment moment = braid_moment_at(call->expr->zone, us);
    return braid_real(braid_moment_field(&moment, field));
}

// ---- Truncating -----------------------------------------------------------------------------------------------------

// The local time at which the day, or the longer unit, began.
static int64_t start_of(const braid_moment *moment, braid_time_field unit)
{
    const int year = moment->civil.year, month = moment->civil.month;
    // clang-format off
    switch (unit) {
    case FIELD_DAY:     return round_down(moment->local_us, BRAID_DAY_US);
    case FIELD_WEEK:    return start_of_week_us(moment->local_us);
    case FIELD_MONTH:   return start_of_month_us(year, month);
    case FIELD_QUARTER: return start_of_month_us(year, month - (month - 1) % 3);
    case FIELD_YEAR:    return start_of_month_us(year, 1);
    case FIELD_DECADE:  return start_of_month_us(year - year % 10, 1);
    case FIELD_CENTURY: return start_of_month_us(year - (year + 99) % 100, 1);
    default:            return start_of_month_us(year - (year + 999) % 1000, 1);
    }
    // clang-format on
}

// Below a day the offset is kept, so the two hours that share a clock reading stay apart.
static braid_value truncate_time(const braid_call *call)
{
    const braid_time_field unit = field_of(call);
    const int64_t us = call->arguments[1].integer;
    if (unit < FIELD_DAY) {
        const int64_t local_us = braid_zone_to_local(call->expr->zone, us);
        return checked_time(call, us - (local_us - round_down(local_us, unit_us[unit])));
    }
    const braid_moment moment = braid_moment_at(call->expr->zone, us);
    return braid_call_local_time(call, start_of(&moment, unit));
}

static braid_value truncate_interval(const braid_call *call)
{
    const int64_t us = call->arguments[1].integer;
    return braid_integer(us - us % unit_us[field_of(call)]);
}

static braid_value bin(const braid_call *call)
{
    const int64_t stride_us = call->arguments[0].integer, origin_us = call->count > 2 ? call->arguments[2].integer : 0;
    if (stride_us <= 0)
        return braid_call_fail(call, "the stride is not positive");
    const int64_t start_us = round_down(call->arguments[1].integer - origin_us, stride_us);
    return checked_time(call, braid_add_clamped(origin_us, start_us));
}

// ---- Making times ---------------------------------------------------------------------------------------------------

static braid_value now(BRAID_UNUSED const braid_expr *expr, braid_eval *eval)
{
    return braid_integer(eval->now_us);
}

// The fraction is scaled apart from the whole seconds, whose product with a million would round it off.
static braid_value from_epoch(const braid_call *call)
{
    const double seconds = call->arguments[0].real, whole = floor(seconds);
    if (!(fabs(seconds) < 1e12))
        return checked_time(call, INT64_MAX);
    return checked_time(call, (int64_t)whole * BRAID_SECOND_US + (int64_t)rint((seconds - whole) * 1e6));
}

// As in PostgreSQL, the clock may read 24:00:00, and a minute may end with second 60.
static bool read_clock(const braid_value *parts, int64_t *out_us)
{
    const int64_t hour = parts[0].integer, minute = parts[1].integer;
    const double second = parts[2].real;
    if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || !(second >= 0 && second <= 60))
        return false;
    *out_us = hour * BRAID_HOUR_US + minute * BRAID_MINUTE_US + (int64_t)rint(second * 1e6);
    return *out_us <= BRAID_DAY_US;
}

static int date_part_of(braid_value value)
{
    return value.integer > 0 && value.integer <= 9999 ? (int)value.integer : -1;
}

static braid_value from_parts(const braid_call *call)
{
    const braid_value *parts = call->arguments;
    const braid_civil date = {
        .year = date_part_of(parts[0]), .month = date_part_of(parts[1]), .day = date_part_of(parts[2])};
    int64_t midnight_us, clock_us = 0;
    if (!braid_civil_to_us(date, &midnight_us) || (call->count > 3 && !read_clock(parts + 3, &clock_us)))
        return braid_call_fail(call, "no such date or time");
    return braid_call_local_time(call, midnight_us + clock_us);
}

static braid_value load_zone(const braid_call *call)
{
    braid_arena *arena = call->eval->scratch;
    const char *name = braid_arena_string(arena, call->arguments[0].bytes, call->arguments[0].length);
    const braid_zone **zone = BRAID_ARENA_NEW(arena, const braid_zone *, 1);
    if (!name || !zone)
        return braid_eval_fail_memory(call->eval);
    const braid_status status = braid_zones_find(arena, name, zone, call->eval->error);
    if (status != BRAID_OK && status != BRAID_ERR_NO_MEMORY && call->eval->error)
        call->eval->error->status = BRAID_ERR_DATA;
    return status == BRAID_OK ? braid_prepared(zone) : braid_failure();
}

// There is no type for a time without a zone, so the result is the instant at which the builder's zone shows what the
// named one shows now. That is what PostgreSQL's result becomes when it is used as a timestamptz.
static braid_value at_zone(const braid_call *call)
{
    const braid_zone *const *zone = call->prepared;
    return braid_call_local_time(call, braid_zone_to_local(*zone, call->arguments[1].integer));
}

#define DATE_AND_CLOCK                                 \
    {                                                  \
        BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE \
    }
#define BY_FIELD .prepare = find_field, .settings = SETTING(0)

const braid_builtin braid_calendar_builtins[] = {
    {"now", TIMESTAMP, .kernel = now, .traits = BRAID_EXPR_IMPURE | BRAID_EXPR_READS_CLOCK},
    {"extract", DOUBLE, {TEXT, TIMESTAMP}, .body = extract, BY_FIELD, .zoned = true},
    {"extract", DOUBLE, {TEXT, INTERVAL}, .body = extract, BY_FIELD},
    {"date_part", DOUBLE, {TEXT, TIMESTAMP}, .body = extract, BY_FIELD, .zoned = true},
    {"date_part", DOUBLE, {TEXT, INTERVAL}, .body = extract, BY_FIELD},
    {"date_trunc", TIMESTAMP, {TEXT, TIMESTAMP}, .body = truncate_time, BY_FIELD, .zoned = true},
    {"date_trunc", INTERVAL, {TEXT, INTERVAL}, .body = truncate_interval, BY_FIELD},
    {"date_bin", TIMESTAMP, {INTERVAL, TIMESTAMP, TIMESTAMP}, .body = bin, .optional = 1},
    {"to_timestamp", TIMESTAMP, {DOUBLE}, .body = from_epoch},
    {"make_date", TIMESTAMP, {BIGINT, BIGINT, BIGINT}, .body = from_parts, .zoned = true},
    {"make_timestamp", TIMESTAMP, DATE_AND_CLOCK, .body = from_parts, .zoned = true},
    {"make_timestamptz", TIMESTAMP, DATE_AND_CLOCK, .body = from_parts, .zoned = true},
    {"timezone",
     TIMESTAMP,
     {TEXT, TIMESTAMP},
     .body = at_zone,
     .prepare = load_zone,
     .settings = SETTING(0),
     .zoned = true},
    {0},
};
