/// NMEA 0183: a row for each RMC sentence that has a fix.
#include "layout.h"

enum { SLOT_TIME, SLOT_LONGITUDE, SLOT_LATITUDE, SLOT_SPEED, SLOT_COURSE, SLOT_COUNT };
enum { NAME, CLOCK, STATUS, LATITUDE, NORTH_SOUTH, LONGITUDE, EAST_WEST, KNOTS, COURSE, DATE, FIELD_COUNT };

static const braid_field outputs[SLOT_COUNT] = {{"ts", BRAID_TYPE_TIMESTAMP},
                                                {"lon", BRAID_TYPE_DOUBLE},
                                                {"lat", BRAID_TYPE_DOUBLE},
                                                {"speed", BRAID_TYPE_DOUBLE},
                                                {"course", BRAID_TYPE_DOUBLE}};

static uint32_t slot_of(const char *name, braid_type type)
{
    uint32_t slot = 0;
    while (slot < SLOT_COUNT && !(braid_name_equal(outputs[slot].name, name) && outputs[slot].type == type))
        slot++;
    return slot;
}

braid_status braid_nmea_check_columns(const braid_read_request *request, braid_error *error)
{
    for (size_t i = 0; i < request->column_count; i++) {
        const braid_declared_column *column = &request->columns[i];
        if (slot_of(column->name, column->type) < SLOT_COUNT)
            continue;
        (void)braid_fail(error, BRAID_ERR_INVALID, "NMEA has no %s column \"%s\"", braid_type_name(column->type),
                         column->name);
        braid_error_hint(error, "Its columns are ts TIMESTAMP, and lon, lat, speed and course, all DOUBLE.");
        return BRAID_ERR_INVALID;
    }
    return BRAID_OK;
}

static braid_status settle(braid_layout *layout, braid_sample *sample, braid_error *error)
{
    const bool infers = !layout->columns.count;
    for (size_t slot = 0; infers && slot < SLOT_COUNT; slot++)
        BRAID_TRY(braid_layout_add_column(layout, braid_string(outputs[slot].name), outputs[slot].type, slot, error));
    for (size_t i = 0; i < layout->columns.count; i++)
        layout->columns.items[i].slot = slot_of(layout->columns.items[i].name, layout->columns.items[i].type);
    sample->is_settled = true;
    return braid_layout_link_slots(layout, SLOT_COUNT, error);
}

static bool has_right_checksum(const char *body, const char *star, const char *stop)
{
    int sum = 0;
    while (body < star)
        sum ^= (unsigned char)*body++;
    return stop - star == 3 && braid_hex_digit(star[1]) == sum >> 4 && braid_hex_digit(star[2]) == (sum & 15);
}

static size_t split_fields(const char *at, const char *end, braid_value fields[FIELD_COUNT])
{
    for (size_t count = 0;;) {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        fields[count++] = braid_bytes(at, (size_t)((comma ? comma : end) - at));
        if (!comma || count == FIELD_COUNT)
            return count;
        at = comma + 1;
    }
}

/// The count of digits in a field of the form 123 or 123.45, or 0 if it has another form.
static size_t whole_digits(braid_value field)
{
    const char *end = field.bytes + field.length, *point = braid_skip_digits(field.bytes, end);
    const bool is_decimal = point == end || (*point == '.' && braid_skip_digits(point + 1, end) == end);
    return is_decimal ? (size_t)(point - field.bytes) : 0;
}

static int two_digits(const char *at)
{
    return (at[0] - '0') * 10 + at[1] - '0';
}

static bool read_time(braid_value date, braid_value clock, braid_value *out)
{
    if (date.length != 6 || whole_digits(date) != 6 || whole_digits(clock) != 6)
        return false;
    const int year = two_digits(date.bytes + 4);
    const braid_civil minute = {.year = year + (year >= 80 ? 1900 : 2000),
                                .month = two_digits(date.bytes + 2),
                                .day = two_digits(date.bytes),
                                .hour = two_digits(clock.bytes),
                                .minute = two_digits(clock.bytes + 2)};
    const int second = two_digits(clock.bytes + 4);
    braid_scan fraction = {clock.bytes + BRAID_MIN(clock.length, 7), clock.bytes + clock.length};
    int64_t us;
    if (second > 60 || !braid_civil_to_us(minute, &us))
        return false;
    *out = braid_integer(us + second * BRAID_SECOND_US + braid_scan_fraction(&fraction, BRAID_SECOND_US));
    return true;
}

/// Degrees and minutes run together, as in 4807.038. `sides` has the positive side's letter, then the other's.
static bool read_angle(braid_value field, braid_value side, const char *sides, double most, braid_value *out)
{
    const size_t digits = whole_digits(field);
    int64_t degrees;
    double minutes;
    if (digits < 3 || side.length != 1 || !memchr(sides, side.bytes[0], 2) ||
        !braid_integer_parse(field.bytes, digits - 2, &degrees) ||
        !braid_real_parse(field.bytes + digits - 2, field.length - digits + 2, &minutes))
        return false;
    const double angle = (double)degrees + minutes / 60;
    *out = braid_real(side.bytes[0] == sides[0] ? angle : -angle);
    return minutes < 60 && angle <= most;
}

static bool read_optional(braid_value field, braid_value *out)
{
    *out = field.length ? braid_real(0) : braid_null();
    return !field.length || (braid_real_parse(field.bytes, field.length, &out->real) && isfinite(out->real));
}

static braid_split read_fix(const braid_value *fields, braid_text_record *record)
{
    braid_cell *cells = record->cells;
    for (size_t slot = 0; slot < SLOT_COUNT; slot++)
        cells[slot].kind = BRAID_CELL_VALUE;
    if (!read_time(fields[DATE], fields[CLOCK], &cells[SLOT_TIME].value))
        return braid_record_fail(record, "the RMC sentence has no valid date and time");
    if (!read_angle(fields[LONGITUDE], fields[EAST_WEST], "EW", 180, &cells[SLOT_LONGITUDE].value) ||
        !read_angle(fields[LATITUDE], fields[NORTH_SOUTH], "NS", 90, &cells[SLOT_LATITUDE].value))
        return braid_record_fail(record, "the RMC sentence has no valid position");
    braid_value *speed = &cells[SLOT_SPEED].value;
    if (!read_optional(fields[KNOTS], speed) || !read_optional(fields[COURSE], &cells[SLOT_COURSE].value))
        return braid_record_fail(record, "the RMC sentence has a speed or a course that is not a number");
    speed->real = speed->real * 1852 / 3600;
    return BRAID_SPLIT_RECORD;
}

/// The sentence of a line, without any \tag block\ before it.
static braid_value sentence_of(const braid_text_record *record)
{
    const braid_value line = braid_trim(record->start, record->stop);
    const char *tag_end = line.length && line.bytes[0] == '\\' ? memchr(line.bytes + 1, '\\', line.length - 1) : NULL;
    return tag_end ? braid_trim(tag_end + 1, record->stop) : line;
}

static braid_split split(BRAID_UNUSED const braid_layout *layout, braid_text_record *record)
{
    if (!braid_record_take_line(record))
        return BRAID_SPLIT_UNFINISHED;
    const braid_value sentence = sentence_of(record);
    if (!sentence.length || sentence.bytes[0] == '#')
        return BRAID_SPLIT_NOTHING;
    if (sentence.bytes[0] != '$' && sentence.bytes[0] != '!')
        return braid_record_fail(record, "the line is not an NMEA sentence");
    const char *body = sentence.bytes + 1, *stop = sentence.bytes + sentence.length;
    const char *star = memchr(body, '*', (size_t)(stop - body));
    if (star && !has_right_checksum(body, star, stop))
        return braid_record_fail(record, "the sentence has a bad checksum");

    braid_value fields[FIELD_COUNT];
    const size_t count = split_fields(body, star ? star : stop, fields);
    // Names that start with P are a maker's own, such as Garmin's PGRMC.
    if (fields[NAME].length != 5 || body[0] == 'P' || memcmp(body + 2, "RMC", 3) != 0)
        return BRAID_SPLIT_NOTHING;
    if (!star)
        return braid_record_fail(record, "the RMC sentence has no checksum");
    const char status = (char)(count > STATUS && fields[STATUS].length == 1 ? fields[STATUS].bytes[0] : 0);
    if (status == 'V')
        return BRAID_SPLIT_NOTHING;
    if (count < FIELD_COUNT || status != 'A')
        return braid_record_fail(record, "the RMC sentence lacks its status or other fields");
    return read_fix(fields, record);
}

const braid_format_reader braid_nmea_reader = {
    .settle = settle, .split = split, .guess_boundary = braid_guess_line_boundary, .knows_types = true};
