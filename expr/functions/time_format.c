// to_char and to_timestamp with PostgreSQL's templates, such as 'YYYY-MM-DD HH24:MI:SS'.
#include "calendar.h"

typedef enum {
    LITERAL,
    NUMBER,
    HOUR_OF_12,
    FRACTION,
    DAY_FROM_SUNDAY,
    MONTH_NAME,
    DAY_NAME,
    MERIDIEM,
    OFFSET,
} style;

typedef struct {
    const char *name;
    style style;
    braid_time_field field; ///< Of a NUMBER.
    int width;              ///< Digits; or letters, of which 9 is the whole name.
} pattern;

// A name comes before those that it starts with.
static const pattern patterns[] = {
    {"YYYY", NUMBER, FIELD_YEAR, 4},  {"YY", NUMBER, FIELD_YEAR, 2},      {"IYYY", NUMBER, FIELD_ISOYEAR, 4},
    {"IW", NUMBER, FIELD_WEEK, 2},    {"ID", NUMBER, FIELD_ISODOW, 1},    {"Q", NUMBER, FIELD_QUARTER, 1},
    {"MM", NUMBER, FIELD_MONTH, 2},   {"MONTH", MONTH_NAME, .width = 9},  {"MON", MONTH_NAME, .width = 3},
    {"DDD", NUMBER, FIELD_DOY, 3},    {"DD", NUMBER, FIELD_DAY, 2},       {"DAY", DAY_NAME, .width = 9},
    {"DY", DAY_NAME, .width = 3},     {"D", DAY_FROM_SUNDAY, .width = 1}, {"HH24", NUMBER, FIELD_HOUR, 2},
    {"HH12", HOUR_OF_12, .width = 2}, {"HH", HOUR_OF_12, .width = 2},     {"MI", NUMBER, FIELD_MINUTE, 2},
    {"SS", NUMBER, FIELD_SECOND, 2},  {"MS", FRACTION, .width = 3},       {"US", FRACTION, .width = 6},
    {"AM", MERIDIEM, .width = 2},     {"PM", MERIDIEM, .width = 2},       {"OF", OFFSET, .width = 0},
};

static const char *const month_names[] = {"January", "February", "March",     "April",   "May",      "June",
                                          "July",    "August",   "September", "October", "November", "December"};
static const char *const day_names[] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
static const char *const meridiems[] = {"AM", "PM"};
static const int powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

// ---- Templates ------------------------------------------------------------------------------------------------------

typedef struct {
    pattern is;
    braid_value text; ///< As it is written.
    bool unpadded;    ///< It follows FM.
} token;

typedef struct {
    size_t count;
    token tokens[];
} time_template;

// Whether the text has the first `length` letters of `word` at `at`, in any case.
static bool has_word(braid_value text, size_t at, const char *word, size_t length)
{
    if (length > text.length - at)
        return false;
    for (size_t i = 0; i < length; i++)
        if (braid_character_lower((unsigned char)text.bytes[at + i]) != braid_character_lower((unsigned char)word[i]))
            return false;
    return true;
}

static token read_token(braid_value text, size_t *at)
{
    token read = {.unpadded = has_word(text, *at, "FM", 2)};
    const size_t from = *at + (read.unpadded ? 2 : 0);
    if (from < text.length && text.bytes[from] == '"') {
        const size_t closing = BRAID_MIN(braid_slice_find(text, from + 1, braid_string("\"")), text.length);
        *at = closing + 1;
        return (token){.text = braid_slice(text, from + 1, closing)};
    }
    *at = braid_slice_skip(text, from, 1);
    for (size_t i = 0; i < BRAID_COUNT(patterns) && !read.is.name; i++) {
        if (has_word(text, from, patterns[i].name, strlen(patterns[i].name))) {
            read.is = patterns[i];
            *at = from + strlen(patterns[i].name);
        }
    }
    read.text = braid_slice(text, from, *at);
    return read;
}

static braid_value prepare_template(const braid_call *call)
{
    const braid_value text = call->arguments[1];
    time_template *made = braid_arena_take(call->eval->scratch, sizeof *made + text.length * sizeof(token));
    if (!made)
        return braid_eval_fail_memory(call->eval);
    made->count = 0;
    for (size_t at = 0; at < text.length;)
        made->tokens[made->count++] = read_token(text, &at);
    return braid_prepared(made);
}

// ---- Writing --------------------------------------------------------------------------------------------------------

// The name takes its case from the token's: MON, Mon or mon.
static void write_name(braid_buffer *out, const token *wanted, const char *name)
{
    const size_t width = (size_t)wanted->is.width, length = BRAID_MIN(strlen(name), width);
    for (size_t i = 0; i < length; i++)
        braid_buffer_add_char(out, (char)((name[i] & ~0x20) | (wanted->text.bytes[i > 0] & 0x20)));
    if (!wanted->unpadded)
        braid_buffer_add(out, "         ", width - length);
}

static int number_of(const pattern *wanted, const braid_moment *moment)
{
    if (wanted->style == HOUR_OF_12)
        return (moment->civil.hour + 11) % 12 + 1;
    if (wanted->style == FRACTION)
        return moment->civil.microsecond / powers_of_ten[6 - wanted->width];
    if (wanted->style == DAY_FROM_SUNDAY)
        return (int)braid_moment_field(moment, FIELD_DOW) + 1;
    return (int)braid_moment_field(moment, wanted->field) % powers_of_ten[wanted->width];
}

static void write_token(braid_buffer *out, const token *wanted, const braid_moment *moment)
{
    const style kind = wanted->is.style;
    if (kind == LITERAL)
        braid_slice_add(out, wanted->text);
    else if (kind == MONTH_NAME)
        write_name(out, wanted, month_names[moment->civil.month - 1]);
    else if (kind == DAY_NAME)
        write_name(out, wanted, day_names[(int)braid_moment_field(moment, FIELD_DOW)]);
    else if (kind == MERIDIEM)
        write_name(out, wanted, meridiems[moment->civil.hour / 12]);
    else if (kind == OFFSET)
        braid_offset_spell(out, (moment->local_us - moment->utc_us) / BRAID_MINUTE_US * BRAID_MINUTE_US);
    else
        braid_buffer_print(out, "%0*d", wanted->unpadded && kind != FRACTION ? 1 : wanted->is.width,
                           number_of(&wanted->is, moment));
}

static braid_value write_time(const braid_call *call)
{
    const time_template *form = call->prepared;
    if (!call->arguments[1].length)
        return braid_null();
    const braid_moment moment = braid_moment_at(call->expr->zone, call->arguments[0].integer);
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, call->eval);
    for (size_t i = 0; i < form->count; i++)
        write_token(out, &form->tokens[i], &moment);
    return braid_draft_finish(&draft, call->expr);
}

// ---- Reading --------------------------------------------------------------------------------------------------------

typedef struct {
    braid_value text;
    size_t at;
    braid_civil civil;
    int hour_of_12; ///< -1 unless it has been read.
    int meridiem;   ///< 1 after noon.
} reading;

static void skip_spaces(reading *in)
{
    while (in->at < in->text.length && in->text.bytes[in->at] == ' ')
        in->at++;
}

static bool read_name(reading *in, const token *wanted, const char *const *names, int count, int *index)
{
    for (*index = 0; *index < count; ++*index) {
        const size_t length = BRAID_MIN(strlen(names[*index]), (size_t)wanted->is.width);
        if (has_word(in->text, in->at, names[*index], length)) {
            in->at += length;
            return true;
        }
    }
    return false;
}

// The member that a pattern of digits fills; NULL if it cannot be read.
static int *target_of(reading *in, const pattern *wanted)
{
    int *const members[] = {
        [FIELD_SECOND] = &in->civil.second, [FIELD_MINUTE] = &in->civil.minute, [FIELD_HOUR] = &in->civil.hour,
        [FIELD_DAY] = &in->civil.day,       [FIELD_MONTH] = &in->civil.month,   [FIELD_YEAR] = &in->civil.year,
    };
    if (wanted->style == NUMBER)
        return wanted->field < BRAID_COUNT(members) ? members[wanted->field] : NULL;
    return wanted->style == HOUR_OF_12 ? &in->hour_of_12 : wanted->style == FRACTION ? &in->civil.microsecond : NULL;
}

static bool read_number(reading *in, const pattern *wanted)
{
    int number = 0, digits = 0, *target = target_of(in, wanted);
    for (; digits < wanted->width && in->at < in->text.length && braid_is_digit(in->text.bytes[in->at]); digits++)
        number = 10 * number + in->text.bytes[in->at++] - '0';
    if (wanted->style == FRACTION)
        number *= powers_of_ten[6 - digits];
    if (wanted->field == FIELD_YEAR && wanted->width == 2)
        number += number < 70 ? 2000 : 1900;
    if (target)
        *target = number;
    return target && digits;
}

// The text's spaces have been skipped, so those that the literal starts with are too.
static bool read_literal(reading *in, braid_value literal)
{
    while (literal.length && literal.bytes[0] == ' ')
        literal = braid_slice(literal, 1, literal.length);
    const size_t start = in->at;
    in->at += literal.length;
    return in->at <= in->text.length && braid_value_same(TEXT, braid_slice(in->text, start, in->at), literal);
}

static bool read_part(reading *in, const token *wanted)
{
    int index;
    skip_spaces(in);
    switch (wanted->is.style) {
    case LITERAL:
        return read_literal(in, wanted->text);
    case MONTH_NAME:
        return read_name(in, wanted, month_names, 12, &index) && (in->civil.month = index + 1);
    case DAY_NAME:
        return read_name(in, wanted, day_names, 7, &index);
    case MERIDIEM:
        return read_name(in, wanted, meridiems, 2, &in->meridiem);
    default:
        return read_number(in, &wanted->is);
    }
}

/// The time, rounded down on the clocks of the zone to a multiple of `unit_us`.
static braid_value read_down_to(const braid_call *call, int64_t unit_us)
{
    const time_template *form = call->prepared;
    reading in = {call->arguments[0], .civil = {.year = 1970, .month = 1, .day = 1}, .hour_of_12 = -1};
    bool fits = true;
    for (size_t i = 0; i < form->count && fits; i++)
        fits = read_part(&in, &form->tokens[i]);
    skip_spaces(&in);
    if (!fits || in.at < in.text.length)
        return braid_call_fail(call, "the text does not fit the template");
    if (in.hour_of_12 >= 0)
        in.civil.hour = in.hour_of_12 % 12 + 12 * in.meridiem;
    int64_t local_us;
    if (in.hour_of_12 == 0 || in.hour_of_12 > 12 || !braid_civil_to_us(in.civil, &local_us))
        return braid_call_fail(call, "no such date or time");
    return braid_call_local_time(call, braid_floor_divide(local_us, unit_us) * unit_us);
}

static braid_value read_time(const braid_call *call)
{
    return read_down_to(call, 1);
}

static braid_value read_date(const braid_call *call)
{
    return read_down_to(call, BRAID_DAY_US);
}

#define BY_TEMPLATE .prepare = prepare_template, .settings = SETTING(1), .zoned = true, .cost_ns = 300

const braid_builtin braid_time_format_builtins[] = {
    {"to_char", TEXT, {TIMESTAMP, TEXT}, .body = write_time, BY_TEMPLATE},
    {"to_timestamp", TIMESTAMP, {TEXT, TEXT}, .body = read_time, BY_TEMPLATE},
    {"to_date", TIMESTAMP, {TEXT, TEXT}, .body = read_date, BY_TEMPLATE},
    {0},
};
