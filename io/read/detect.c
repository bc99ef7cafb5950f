/// Which format a file has, and what its text is when it is not UTF-8.
#include "layout.h"
#include "source.h"

#include <strings.h>

enum { LINES_TO_LOOK_AT = 32 };

static bool strip_ending(const char *path, size_t *length, const char *ending)
{
    const size_t size = strlen(ending);
    const bool has_it = *length >= size && strncasecmp(path + *length - size, ending, size) == 0;
    *length -= has_it ? size : 0;
    return has_it;
}

static const braid_declared_column *first_with_path(const braid_read_request *request)
{
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i].path)
            return &request->columns[i];
    return NULL;
}

/// What the options, the file's name or the columns say.
static braid_read_format stated_format(const braid_read_request *request)
{
    static const struct {
        const char *ending;
        braid_read_format format;
    } endings[] = {{".csv", BRAID_READ_CSV},    {".tsv", BRAID_READ_CSV},     {".json", BRAID_READ_JSON},
                   {".jsonl", BRAID_READ_JSON}, {".ndjson", BRAID_READ_JSON}, {".nmea", BRAID_READ_NMEA}};
    if (request->options.format)
        return request->options.format;
    size_t length = strlen(request->path);
    strip_ending(request->path, &length, ".gz");
    for (size_t i = 0; i < BRAID_COUNT(endings); i++)
        if (strip_ending(request->path, &length, endings[i].ending))
            return endings[i].format;
    if (first_with_path(request))
        return BRAID_READ_JSON;
    return request->options.delimiter || request->options.header ? BRAID_READ_CSV : BRAID_READ_AUTO;
}

static braid_status check_format(const braid_read_request *request, braid_read_format format, braid_error *error)
{
    const braid_declared_column *with_path = first_with_path(request);
    if (with_path && format != BRAID_READ_JSON) {
        const braid_status status =
            braid_fail(error, BRAID_ERR_INVALID, "column \"%s\" has a PATH, but \"%s\" is not JSON", with_path->name,
                       braid_read_request_name(request));
        braid_error_hint(error, "Leave the PATH out, or set format = 'json'.");
        return status;
    }
    if ((request->options.delimiter || request->options.header) && format != BRAID_READ_CSV)
        return braid_fail(error, BRAID_ERR_INVALID, "option %s is for CSV, which \"%s\" is not",
                          request->options.delimiter ? "delimiter" : "header", braid_read_request_name(request));
    if (format == BRAID_READ_JSON)
        return braid_json_check_columns(request, error);
    if (format == BRAID_READ_NMEA)
        return braid_nmea_check_columns(request, error);
    return format == BRAID_READ_RAW ? braid_raw_check_columns(request, error) : BRAID_OK;
}

braid_status braid_read_request_check(const braid_read_request *request, braid_error *error)
{
    return check_format(request, stated_format(request), error);
}

/// A header such as `[time],[value]` or `[s];[V]` also starts with a bracket.
static bool starts_json(const char *at, const char *end)
{
    const char *inside = braid_skip_white(at + 1, end);
    if (*at != '[' || inside == end || *inside == '{')
        return *at == '{' || *at == '[';
    const char *closer = memchr(at, ']', (size_t)(braid_line_stop(at, end) - at));
    return *inside == '[' || *inside == '"' || !closer || braid_json_skip(at, closer + 1, NULL);
}

static bool is_sentence(const char *at, const char *stop)
{
    return stop - at >= 10 && (*at == '$' || *at == '!') && braid_is_letter(at[1]) && stop[-3] == '*';
}

/// A log may start in the middle of a line, or with a banner, so any of its first lines can show what it is.
static braid_read_format format_by_content(const braid_sample *sample)
{
    bool has_text = false;
    const char *at = braid_skip_white(sample->text, sample->end);
    for (size_t i = 0; i < LINES_TO_LOOK_AT && at < sample->end; i++) {
        const char *stop = braid_line_stop(at, sample->end);
        if (!has_text && starts_json(at, sample->end))
            return BRAID_READ_JSON;
        if (is_sentence(at, stop))
            return BRAID_READ_NMEA;
        if (i == 1 && stop - at > 2 && *at == '{' && braid_json_skip(at, stop, NULL) == stop)
            return BRAID_READ_JSON;
        has_text |= *at != '#' && stop < sample->end;
        at = braid_skip_white(stop, sample->end);
    }
    return has_text || sample->is_all ? BRAID_READ_CSV : BRAID_READ_AUTO;
}

static braid_status refuse_other_formats(const braid_layout *layout, const braid_sample *sample, braid_error *error)
{
    static const struct {
        const char *mark, *what;
    } others[] = {{"PK\3\4", "a zip archive or a spreadsheet"}, {"\xD0\xCF\x11\xE0", "a spreadsheet"},
                  {"\x28\xB5\x2F\xFD", "compressed with zstd"}, {"\xFD\x37zXZ", "compressed with xz"},
                  {"BZh91AY&", "compressed with bzip2"},        {"PAR1\x15", "a Parquet file"}};
    for (size_t i = 0; i < BRAID_COUNT(others); i++) {
        const size_t length = strlen(others[i].mark);
        if ((size_t)(sample->end - sample->text) < length || memcmp(sample->text, others[i].mark, length) != 0)
            continue;
        const braid_status status = braid_fail(error, BRAID_ERR_DATA, "%s is %s", layout->name, others[i].what);
        braid_error_hint(error, "Save it as CSV or JSON, plain or compressed with gzip.");
        return status;
    }
    return BRAID_OK;
}

static bool is_mostly_utf8(const char *at, const char *end)
{
    ptrdiff_t lead = 0;
    while (at < end) {
        const char *start = at;
        if ((unsigned char)*at < 0x80)
            at++;
        else if (braid_utf8_next(&at, end) != 0xFFFD || at - start == 3)
            lead += 2;
        else
            lead--;
    }
    return lead > 0;
}

/// Text that starts as ASCII may show only much later that it is Windows-1252, so that is read row by row.
static braid_status allow_legacy_text(braid_layout *layout, braid_error *error)
{
    char(*table)[4] = braid_arena_zeroed(&layout->arena, 128 * sizeof *table);
    iconv_t converter;
    if (!table)
        return braid_fail_memory(error);
    if (!braid_converter_open("WINDOWS-1252", &converter))
        return BRAID_OK;
    for (size_t i = 0; i < 128; i++) {
        char byte = (char)(0x80 + i), *from = &byte, *to = table[i];
        size_t left = 1, room = 3;
        (void)iconv(converter, &from, &left, &to, &room);
    }
    iconv_close(converter);
    layout->legacy = (const char(*)[4])table;
    return BRAID_OK;
}

braid_status braid_layout_settle(braid_layout *layout, braid_sample *sample, braid_error *error)
{
    static const braid_format_reader *const readers[] = {[BRAID_READ_CSV] = &braid_csv_reader,
                                                         [BRAID_READ_JSON] = &braid_json_reader,
                                                         [BRAID_READ_NMEA] = &braid_nmea_reader,
                                                         [BRAID_READ_RAW] = &braid_raw_reader};
    sample->data = sample->text;
    if (!sample->is_rotated) {
        braid_read_format format = stated_format(layout->request);
        if (format != BRAID_READ_RAW)
            BRAID_TRY(refuse_other_formats(layout, sample, error));
        format = format ? format : format_by_content(sample);
        if (!format)
            return BRAID_OK;
        BRAID_TRY(check_format(layout->request, format, error));
        layout->format = readers[format];
        const bool may_be_legacy = format != BRAID_READ_JSON && !sample->states_encoding;
        if (!may_be_legacy || is_mostly_utf8(sample->text, sample->end))
            layout->legacy = NULL;
        else if (!layout->legacy)
            BRAID_TRY(allow_legacy_text(layout, error));
    }
    return layout->format->settle(layout, sample, error);
}
