#include "cell.h"

#include "numerals.h"
#include "times.h"

static bool spells(braid_value text, const char *word)
{
    return word && strlen(word) == text.length && memcmp(word, text.bytes, text.length) == 0;
}

bool braid_spells_null(const braid_read_options *options, braid_value text)
{
    if (!text.length || spells(text, options->null_spelling))
        return true;
    if (text.length > 4 || braid_is_digit(text.bytes[text.length - 1]))
        return false;
    return spells(text, "-") || braid_name_matches("NA", text.bytes, text.length) ||
           braid_name_matches("N/A", text.bytes, text.length) || braid_name_matches("NULL", text.bytes, text.length);
}

static size_t undouble(braid_value text, char *out)
{
    size_t length = 0;
    for (size_t i = 0; i < text.length; i += text.bytes[i] == '"' ? 2 : 1)
        out[length++] = text.bytes[i];
    return length;
}

bool braid_cell_text(braid_cell cell, braid_arena *arena, braid_value *out)
{
    const braid_value raw = cell.value;
    const bool is_string = braid_cell_is_json_string(cell);
    *out = is_string ? braid_bytes(raw.bytes + 1, raw.length - 2) : raw;
    if (is_string ? !memchr(raw.bytes, '\\', raw.length) : cell.kind != BRAID_CELL_DOUBLED)
        return true;
    char *text = braid_arena_take(arena, raw.length);
    if (!text)
        return false;
    *out = braid_bytes(text,
                       is_string ? braid_json_unquote((braid_json){raw.bytes, raw.length}, text) : undouble(raw, text));
    return true;
}

braid_conversion braid_cell_recode(const braid_layout *layout, braid_cell *cell, braid_arena *arena)
{
    const unsigned char *bytes = (const unsigned char *)cell->value.bytes;
    size_t high = 0, run = 0;
    for (size_t i = 0; i < cell->value.length; i++) {
        run = bytes[i] >= 0x80 ? run + 1 : 0;
        high += run > 0;
        // Western text has its accents among plain letters. Long runs of them are another script, in another encoding.
        if (run > 4 || (run && !layout->legacy[bytes[i] - 0x80][0]))
            return BRAID_NOT_OF_TYPE;
    }
    if (!high)
        return BRAID_CONVERTED;
    char *text = braid_arena_take(arena, cell->value.length + 2 * high + 1), *to = text;
    if (!text)
        return BRAID_OUT_OF_MEMORY;
    for (size_t i = 0; i < cell->value.length; i++)
        if (bytes[i] < 0x80)
            *to++ = (char)bytes[i];
        else
            to = stpcpy(to, layout->legacy[bytes[i] - 0x80]);
    cell->value = braid_bytes(text, (size_t)(to - text));
    return BRAID_CONVERTED;
}

static unsigned number_fits(braid_value text)
{
    braid_numeral point, comma;
    unsigned fits = 0;
    if (braid_numeral_read(text, '.', &point))
        fits |= BRAID_FITS_POINT | (point.is_whole && point.has_integer ? BRAID_FITS_POINT_INTEGER : 0);
    if (braid_numeral_read(text, ',', &comma))
        fits |= BRAID_FITS_COMMA | (comma.is_whole && comma.has_integer ? BRAID_FITS_COMMA_INTEGER : 0);
    if ((fits & BRAID_FITS_NUMBER) == BRAID_FITS_NUMBER && braid_real_compare(point.real, comma.real) != 0)
        fits |= BRAID_FITS_TWO_WAYS;
    return fits;
}

static unsigned time_fits(const braid_read_options *options, braid_value text)
{
    braid_written_time day_first, month_first;
    unsigned fits = braid_time_read(text, options, BRAID_DAY_FIRST, &day_first) ? BRAID_FITS_DAY_FIRST : 0;
    fits |= braid_time_read(text, options, BRAID_MONTH_FIRST, &month_first) ? BRAID_FITS_MONTH_FIRST : 0;
    return fits == BRAID_FITS_TIME && day_first.us != month_first.us ? fits | BRAID_FITS_TWO_WAYS : fits;
}

unsigned braid_text_fits(const braid_read_options *options, braid_value text)
{
    if (braid_name_matches("true", text.bytes, text.length) || braid_name_matches("false", text.bytes, text.length))
        return BRAID_FITS_BOOLEAN;
    const unsigned fits = number_fits(text);
    return fits && !options->time_format ? fits : fits | time_fits(options, text);
}

/// Whether a text with these fits means the same under both of two conventions, or nothing under either.
static bool is_indifferent(unsigned fits, unsigned both)
{
    return !(fits & both) || (fits & (both | BRAID_FITS_TWO_WAYS)) == both;
}

static braid_conversion convert_number(const braid_layout *layout, const braid_file_column *column, braid_value text,
                                       char decimal, braid_value *out)
{
    if (!decimal && !is_indifferent(number_fits(text), BRAID_FITS_NUMBER))
        return BRAID_UNSETTLED;
    braid_numeral number;
    if (!braid_numeral_read(text, decimal == ',' ? ',' : '.', &number))
        return BRAID_NOT_OF_TYPE;
    if (braid_is_null_number(layout->options, number.real)) {
        *out = braid_null();
        return BRAID_CONVERTED;
    }
    if (column->type == BRAID_TYPE_BIGINT) {
        *out = braid_integer(number.has_integer ? number.integer : 0);
        return number.has_integer ? BRAID_CONVERTED : BRAID_NOT_OF_TYPE;
    }
    *out = braid_real(number.real);
    const bool is_guess = layout->can_wait && !layout->request->column_count;
    const bool is_rounded = number.is_whole && number.has_integer && (__int128)number.real != number.integer;
    return is_guess && is_rounded ? BRAID_INEXACT : BRAID_CONVERTED;
}

/// Spares the commonest dates from being read both ways.
static bool may_need_order(braid_value text)
{
    const size_t digits = (size_t)(braid_skip_digits(text.bytes, text.bytes + text.length) - text.bytes);
    return digits <= 2 && digits < text.length && text.bytes[digits] != '.';
}

static braid_conversion read_time(const braid_read_options *options, const braid_file_column *column, braid_value text,
                                  braid_written_time *out)
{
    if (!options->time_format && braid_time_read_number(text, options->time_unit_ns, out))
        return BRAID_CONVERTED;
    const braid_date_order order = atomic_load_explicit(&column->date_order, memory_order_relaxed);
    if (!order && may_need_order(text) && !is_indifferent(time_fits(options, text), BRAID_FITS_TIME))
        return BRAID_UNSETTLED;
    return braid_time_read(text, options, order ? order : BRAID_DAY_FIRST, out) ? BRAID_CONVERTED : BRAID_NOT_OF_TYPE;
}

static braid_conversion convert_time(const braid_read_options *options, const braid_file_column *column,
                                     braid_value text, braid_value *out)
{
    braid_written_time time;
    const braid_conversion result = read_time(options, column, text, &time);
    if (result != BRAID_CONVERTED)
        return result;
    *out = braid_integer(time.us);
    if (time.has_offset || !options->zone)
        return BRAID_CONVERTED;
    const braid_instants instants = braid_zone_to_utc(options->zone, time.us);
    out->integer = instants.earlier_us;
    out->length = instants.count == 2 ? BRAID_TIME_OCCURS_TWICE : 0;
    if (!braid_time_is_in_range(out->integer))
        return BRAID_NOT_OF_TYPE;
    return instants.count ? BRAID_CONVERTED : BRAID_SKIPPED_TIME;
}

static braid_conversion convert_as_cast(braid_type type, braid_value text, braid_arena *arena, braid_value *out)
{
    const braid_status status = braid_value_parse(type, text.bytes, text.length, NULL, arena, out, NULL);
    if (status == BRAID_OK)
        return BRAID_CONVERTED;
    return status == BRAID_ERR_NO_MEMORY ? BRAID_OUT_OF_MEMORY : BRAID_NOT_OF_TYPE;
}

/// BYTES are base64, as Braid writes them, or \x and hexadecimal digits, as PostgreSQL does.
static braid_conversion convert_bytes(braid_value text, braid_arena *arena, braid_value *out)
{
    if (text.bytes[0] == '\\')
        return convert_as_cast(BRAID_TYPE_BYTES, text, arena, out);
    char *bytes = braid_arena_take(arena, text.length);
    size_t length;
    if (!bytes)
        return BRAID_OUT_OF_MEMORY;
    if (!braid_base64_decode(text.bytes, text.length, bytes, &length))
        return BRAID_NOT_OF_TYPE;
    *out = braid_bytes(bytes, length);
    return BRAID_CONVERTED;
}

braid_conversion braid_cell_convert(const braid_layout *layout, const braid_file_column *column, braid_cell cell,
                                    braid_arena *arena, braid_value *out)
{
    const bool is_json = cell.kind == BRAID_CELL_JSON;
    *out = braid_null();
    if (cell.kind == BRAID_CELL_VALUE || (is_json && column->type == BRAID_TYPE_JSON))
        *out = cell.value;
    if (cell.kind == BRAID_CELL_ABSENT || !out->is_null || cell.value.is_null)
        return BRAID_CONVERTED;
    braid_value text;
    if (!braid_cell_text(cell, arena, &text))
        return BRAID_OUT_OF_MEMORY;
    if (column->type == BRAID_TYPE_TEXT) {
        if (cell.kind != BRAID_CELL_BARE || (text.length && !spells(text, layout->options->null_spelling)))
            *out = text;
        return BRAID_CONVERTED;
    }
    text = braid_trim(text.bytes, text.bytes + text.length);
    if (braid_spells_null(layout->options, text))
        return BRAID_CONVERTED;
    switch (column->type) {
    case BRAID_TYPE_BIGINT:
    case BRAID_TYPE_DOUBLE:
        if (is_json && !braid_cell_is_json_string(cell))
            return convert_number(layout, column, text, '.', out);
        return convert_number(layout, column, text, atomic_load_explicit(&column->decimal, memory_order_relaxed), out);
    case BRAID_TYPE_TIMESTAMP:
        return convert_time(layout->options, column, text, out);
    case BRAID_TYPE_BYTES:
        return convert_bytes(text, arena, out);
    default:
        return convert_as_cast(column->type, text, arena, out);
    }
}
