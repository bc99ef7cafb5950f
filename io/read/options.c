#include "../reader.h"
#include "source.h"

typedef struct {
    const char *word;
    int64_t meaning;
} choice;

/// What one setter is given.
typedef struct {
    braid_read_options *options;
    braid_arena *arena;
    const char *key, *value;
    braid_error *error;
} setting;

static braid_status refuse(const setting *s, const char *wanted)
{
    braid_error_set(s->error, BRAID_ERR_INVALID, (braid_position){0}, "option %s cannot be '%s'", s->key, s->value);
    braid_error_hint(s->error, "Give %s.", wanted);
    return BRAID_ERR_INVALID;
}

/// `choices` ends with one that has no word.
static bool choose(const setting *s, const choice *choices, int64_t *out)
{
    for (; choices->word; choices++)
        if (braid_name_equal(choices->word, s->value)) {
            *out = choices->meaning;
            return true;
        }
    return false;
}

static braid_status read_boolean(const setting *s, bool *out)
{
    braid_value value;
    if (braid_value_parse(BRAID_TYPE_BOOLEAN, s->value, strlen(s->value), NULL, s->arena, &value, NULL) != BRAID_OK)
        return refuse(s, "true or false");
    *out = value.integer;
    return BRAID_OK;
}

static braid_status keep(const setting *s, const char **out)
{
    *out = braid_arena_string(s->arena, s->value, strlen(s->value));
    return *out ? BRAID_OK : braid_fail_memory(s->error);
}

static braid_status set_format(const setting *s)
{
    static const choice formats[] = {
        {"csv", BRAID_READ_CSV}, {"json", BRAID_READ_JSON}, {"nmea", BRAID_READ_NMEA}, {"raw", BRAID_READ_RAW}, {0}};
    int64_t format;
    if (!choose(s, formats, &format))
        return refuse(s, "'csv', 'json', 'nmea' or 'raw'");
    s->options->format = (braid_read_format)format;
    return BRAID_OK;
}

static braid_status set_delimiter(const setting *s)
{
    static const choice names[] = {{"\\t", '\t'}, {"tab", '\t'}, {"space", ' '}, {0}};
    int64_t delimiter = (unsigned char)s->value[0];
    if (!choose(s, names, &delimiter) && (strlen(s->value) != 1 || delimiter > 0x7F || strpbrk(s->value, "\"\r\n")))
        return refuse(s, "one ASCII character other than a quote or a line end, or '\\t' for a tab");
    s->options->delimiter = (char)delimiter;
    return BRAID_OK;
}

static braid_status set_header(const setting *s)
{
    bool present;
    BRAID_TRY(read_boolean(s, &present));
    s->options->header = present ? BRAID_HEADER_PRESENT : BRAID_HEADER_ABSENT;
    return BRAID_OK;
}

static braid_status set_skip(const setting *s)
{
    int64_t lines;
    if (!braid_integer_parse(s->value, strlen(s->value), &lines) || lines < 0)
        return refuse(s, "a number of lines");
    s->options->has_skip = true;
    s->options->skip_lines = (uint64_t)lines;
    return BRAID_OK;
}

static braid_status set_encoding(const setting *s)
{
    iconv_t converter;
    // To iconv an empty name means the locale's encoding, and a slash starts options that drop bytes.
    if (!s->value[0] || strchr(s->value, '/') || !braid_converter_open(s->value, &converter))
        return refuse(s, "an IANA name, such as 'utf-8', 'utf-16le' or 'windows-1252'");
    iconv_close(converter);
    return keep(s, &s->options->encoding);
}

static braid_status set_decimal(const setting *s)
{
    if (strcmp(s->value, ".") != 0 && strcmp(s->value, ",") != 0)
        return refuse(s, "'.' or ','");
    s->options->decimal = s->value[0];
    return BRAID_OK;
}

static braid_status set_null(const setting *s)
{
    // Past 15 digits, a double would also match the neighbours of an integer.
    s->options->has_null_number =
        braid_real_parse(s->value, strlen(s->value), &s->options->null_number) && fabs(s->options->null_number) < 1e15;
    return keep(s, &s->options->null_spelling);
}

static braid_status set_timezone(const setting *s)
{
    const braid_status status = braid_zone_load(s->arena, s->value, &s->options->zone, s->error);
    if (status == BRAID_OK || status == BRAID_ERR_NO_MEMORY)
        return status;
    if (s->error)
        s->error->status = BRAID_ERR_INVALID;
    return BRAID_ERR_INVALID;
}

static braid_status set_date_order(const setting *s)
{
    static const choice orders[] = {{"dmy", BRAID_DAY_FIRST}, {"mdy", BRAID_MONTH_FIRST}, {0}};
    int64_t order;
    if (!choose(s, orders, &order))
        return refuse(s, "'dmy' or 'mdy'");
    s->options->date_order = (braid_date_order)order;
    return BRAID_OK;
}

static braid_status set_time_unit(const setting *s)
{
    static const choice units[] = {
        {"s", 1000000000}, {"ms", 1000000}, {"us", 1000}, {"ns", 1}, {"spreadsheet", BRAID_SPREADSHEET_DAY_NS}, {0}};
    return choose(s, units, &s->options->time_unit_ns) ? BRAID_OK : refuse(s, "'s', 'ms', 'us', 'ns' or 'spreadsheet'");
}

static braid_status set_time_format(const setting *s)
{
    if (!strchr(s->value, '%') || strlen(s->value) > 100)
        return refuse(s, "a format as for strptime, such as '%d.%m.%Y %H:%M', of at most 100 characters");
    return keep(s, &s->options->time_format);
}

static braid_status set_follow(const setting *s)
{
    return read_boolean(s, &s->options->follow);
}

static const struct {
    const char *key;
    braid_status (*set)(const setting *s);
} setters[] = {
    {"format", set_format},       {"delimiter", set_delimiter},
    {"header", set_header},       {"skip", set_skip},
    {"encoding", set_encoding},   {"decimal", set_decimal},
    {"null", set_null},           {"timezone", set_timezone},
    {"time_unit", set_time_unit}, {"date_order", set_date_order},
    {"follow", set_follow},       {"time_format", set_time_format},
};

const char *braid_read_option_key(size_t index)
{
    return index < BRAID_COUNT(setters) ? setters[index].key : NULL;
}

braid_status braid_read_options_set(braid_read_options *options, braid_arena *arena, const char *key, const char *value,
                                    braid_error *error)
{
    for (size_t i = 0; i < BRAID_COUNT(setters); i++)
        if (braid_name_equal(setters[i].key, key))
            return setters[i].set(&(setting){options, arena, setters[i].key, value, error});
    return braid_fail(error, BRAID_ERR_NOT_FOUND, "a file has no option \"%s\"", key);
}
