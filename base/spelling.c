#include "spelling.h"

#include "geometry.h"
#include "json.h"
#include "number.h"

static const char base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void print_base64(braid_buffer *out, const unsigned char *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += 3) {
        const size_t count = BRAID_MIN(length - at, 3);
        uint32_t bits = 0;
        char group[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            group[i] = base64_digits[bits >> (18 - 6 * i) & 63];
        braid_buffer_add(out, group, sizeof group);
    }
}

static int base64_digit(char c)
{
    if (braid_is_letter(c))
        return c >= 'a' ? c - 'a' + 26 : c - 'A';
    if (braid_is_digit(c))
        return c - '0' + 52;
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

// White space is passed over, and the padding may be left out.
bool braid_base64_decode(const char *text, size_t length, char *out, size_t *out_length)
{
    size_t digits = 0, padding = 0, written = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < length; i++) {
        padding += text[i] == '=';
        if (text[i] == '=' || braid_is_space(text[i]))
            continue;
        const int digit = base64_digit(text[i]);
        if (digit < 0 || padding)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        if (digits % 4)
            out[written++] = (char)(bits >> (6 - 2 * (digits % 4)));
        digits++;
    }
    *out_length = written;
    return digits % 4 != 1 && (!padding || padding == (4 - digits % 4) % 4);
}

// A whole number gets ".0", so that whoever reads it back sees a DOUBLE.
static size_t print_real(double real, char *out)
{
    size_t length = braid_real_print(real, out);
    if (fabs(real) < 1e15 && real == (double)(int64_t)real) {
        out[length++] = '.';
        out[length++] = '0';
    }
    return length;
}

static size_t print_seconds(int64_t us, char *out)
{
    const uint64_t size = us < 0 ? -(uint64_t)us : (uint64_t)us;
    out[0] = '-';
    char *end = out + (us < 0);
    end += braid_integer_print((int64_t)(size / BRAID_SECOND_US), end);
    *end++ = '.';
    end = braid_digits_print(size % BRAID_SECOND_US, 6, end);
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    return (size_t)(end - out);
}

static inline size_t print_scalar(braid_type type, braid_value value, char out[BRAID_TIME_CHARS])
{
    switch (type) {
    case BRAID_TYPE_BOOLEAN:
        return (size_t)(stpcpy(out, value.integer ? "true" : "false") - out);
    case BRAID_TYPE_DOUBLE:
        return print_real(value.real, out);
    case BRAID_TYPE_TIMESTAMP:
        return braid_timestamp_print(value.integer, out);
    case BRAID_TYPE_INTERVAL:
        return print_seconds(value.integer, out);
    default:
        return braid_integer_print(value.integer, out);
    }
}

void braid_value_print(braid_buffer *out, braid_type type, braid_value value)
{
    if (!braid_type_has_bytes(type)) {
        char *room = braid_buffer_room(out, BRAID_TIME_CHARS);
        if (room)
            out->length += print_scalar(type, value, room);
    } else if (type == BRAID_TYPE_TEXT) {
        braid_buffer_add(out, value.bytes, value.length);
    } else if (type == BRAID_TYPE_JSON) {
        braid_json_compact(out, (braid_json){value.bytes, value.length});
    } else if (type == BRAID_TYPE_BYTES || !braid_geometry_print(out, value.bytes, value.length)) {
        print_base64(out, (const unsigned char *)value.bytes, value.length); // A damaged geometry is shown, not lost.
    }
}

void braid_value_print_json(braid_buffer *out, braid_type type, braid_value value)
{
    if (value.is_null || (type == BRAID_TYPE_DOUBLE && !isfinite(value.real))) {
        braid_buffer_add_string(out, "null");
    } else if (type == BRAID_TYPE_TEXT) {
        braid_json_quote(out, value.bytes, value.length);
    } else if (type == BRAID_TYPE_TIMESTAMP || type == BRAID_TYPE_BYTES || type == BRAID_TYPE_GEOMETRY) {
        braid_buffer_add_char(out, '"');
        braid_value_print(out, type, value);
        braid_buffer_add_char(out, '"');
    } else {
        braid_value_print(out, type, value);
    }
}

static bool parse_boolean(const char *text, size_t length, int64_t *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    size_t matches = 0; // Any beginning will do that only one word has.
    for (size_t i = 0; i < BRAID_COUNT(words); i++) {
        size_t same = 0;
        while (same < length && words[i][same] && braid_character_lower((uint8_t)text[same]) == (uint8_t)words[i][same])
            same++;
        if (same == length) {
            *out = (int64_t)(i % 2);
            matches++;
        }
    }
    return matches == 1;
}

// As in PostgreSQL, a local time that is skipped or occurs twice is the later of its two readings.
static bool parse_timestamp(const char *text, size_t length, const braid_zone *zone, int64_t *out_us)
{
    bool has_offset;
    if (!braid_timestamp_parse(text, length, out_us, &has_offset))
        return false;
    if (!has_offset)
        *out_us = braid_zone_to_utc(zone, *out_us).later_us;
    return braid_time_is_in_range(*out_us);
}

static bool parse_scalar(braid_type type, braid_scan scan, const braid_zone *zone, braid_value *out)
{
    braid_scan_spaces(&scan);
    while (scan.end > scan.next && braid_is_space(scan.end[-1]))
        scan.end--;
    const size_t length = (size_t)(scan.end - scan.next);
    *out = braid_integer(0);
    switch (type) {
    case BRAID_TYPE_BOOLEAN:
        return parse_boolean(scan.next, length, &out->integer);
    case BRAID_TYPE_BIGINT:
        return braid_integer_parse(scan.next, length, &out->integer);
    case BRAID_TYPE_DOUBLE:
        return braid_real_parse(scan.next, length, &out->real);
    case BRAID_TYPE_TIMESTAMP:
        return parse_timestamp(scan.next, length, zone, &out->integer);
    case BRAID_TYPE_INTERVAL:
        return braid_interval_parse(scan.next, length, &out->integer);
    default:
        return false;
    }
}

static braid_status parse_hex(braid_scan scan, braid_arena *arena, braid_value *out)
{
    char *bytes = braid_arena_take(arena, (size_t)(scan.end - scan.next) / 2);
    if (!bytes)
        return BRAID_ERR_NO_MEMORY;
    size_t length = 0;
    for (braid_scan_spaces(&scan); scan.next < scan.end; braid_scan_spaces(&scan)) {
        const int high = braid_hex_digit(*scan.next++), low = braid_hex_digit(braid_scan_peek(&scan));
        if (high < 0 || low < 0)
            return BRAID_ERR_DATA;
        scan.next++;
        bytes[length++] = (char)(high * 16 + low);
    }
    *out = braid_bytes(bytes, length);
    return BRAID_OK;
}

static braid_status parse_geometry(const char *text, size_t length, braid_arena *arena, braid_value *out)
{
    const size_t size = braid_geometry_parse(text, length, NULL);
    if (!size)
        return BRAID_ERR_DATA;
    char *bytes = braid_arena_take(arena, size);
    if (!bytes)
        return BRAID_ERR_NO_MEMORY;
    *out = braid_bytes(bytes, braid_geometry_parse(text, length, bytes));
    return BRAID_OK;
}

static braid_status parse_bytes_type(braid_type type, const char *text, size_t length, braid_arena *arena,
                                     braid_value *out, const char **fault)
{
    *out = braid_bytes(text, length);
    if (type == BRAID_TYPE_GEOMETRY)
        return parse_geometry(text, length, arena, out);
    if (type == BRAID_TYPE_BYTES) {
        const bool is_hex = length >= 2 && text[0] == '\\' && text[1] == 'x';
        return is_hex ? parse_hex((braid_scan){text + 2, text + length}, arena, out) : BRAID_OK;
    }
    const bool valid = type == BRAID_TYPE_JSON ? braid_json_valid(text, length, fault) : braid_utf8_valid(text, length);
    return valid ? BRAID_OK : BRAID_ERR_DATA;
}

static const char *const hints[] = {
    [BRAID_TYPE_NULL] = "Name a type.",
    [BRAID_TYPE_BOOLEAN] = "Write true or false.",
    [BRAID_TYPE_BIGINT] = "Write a whole number in the range of 64 bits, or use DOUBLE.",
    [BRAID_TYPE_DOUBLE] = "Write a number such as 21.5 or 1e-3, in the range of 1e308.",
    [BRAID_TYPE_TIMESTAMP] = "Write a time such as 2024-12-31 23:45:00 or 2024-12-31T23:45:00+01:00.",
    [BRAID_TYPE_INTERVAL] = "Write a length such as '5 seconds' or '01:30:00'. Months and years have none: use days.",
    [BRAID_TYPE_TEXT] = "Text must be UTF-8. Use BYTES for anything else.",
    [BRAID_TYPE_BYTES] = "Write two hexadecimal digits for each byte after \\x.",
    [BRAID_TYPE_JSON] = "Write one JSON value, with keys and strings in double quotes.",
    [BRAID_TYPE_GEOMETRY] = "Write a POINT(7.42 43.73), a LINESTRING, a closed POLYGON or one of their MULTI forms.",
};

// The message quotes the text's beginning, on one line and as UTF-8 whatever the text holds.
static braid_status refuse(braid_type type, braid_scan text, const char *fault, braid_error *error)
{
    char quoted[104];
    size_t length = 0;
    while (text.next < text.end && length + 4 <= sizeof quoted) {
        const uint32_t character = braid_utf8_next(&text.next, text.end);
        length += braid_utf8_put(character < ' ' ? 0xFFFD : character, quoted + length);
    }
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "cannot read \"%.*s%s\" as %s%s%s", (int)length, quoted,
                    text.next < text.end ? "..." : "", braid_type_name(type), fault ? ": " : "", fault ? fault : "");
    braid_error_hint(error, "%s", hints[type]);
    return BRAID_ERR_DATA;
}

braid_status braid_value_parse(braid_type type, const char *text, size_t length, const braid_zone *zone,
                               braid_arena *arena, braid_value *out, braid_error *error)
{
    const braid_scan whole = {text, text + length};
    const char *fault = NULL;
    if (!braid_type_has_bytes(type))
        return parse_scalar(type, whole, zone, out) ? BRAID_OK : refuse(type, whole, NULL, error);
    const braid_status status = parse_bytes_type(type, text, length, arena, out, &fault);
    if (status == BRAID_ERR_NO_MEMORY)
        return braid_fail_memory(error);
    return status == BRAID_OK ? BRAID_OK : refuse(type, whole, fault, error);
}
