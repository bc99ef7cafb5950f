// Terms to values and back, and how values compare.
#include "values.h"

#include <stdio.h>
#include <stdlib.h>

#define ANY_SIZE INT64_MIN, INT64_MAX

// The first of each type is the one that computed values get.
static const struct {
    const char *iri;
    value_type type;
    int64_t least, most; // Of an integer.
} datatypes[] = {
    {BRAID_NS_XSD "integer", VALUE_INTEGER, ANY_SIZE},
    {BRAID_NS_XSD "decimal", VALUE_DECIMAL, ANY_SIZE},
    {BRAID_NS_XSD "double", VALUE_DOUBLE, ANY_SIZE},
    {BRAID_NS_XSD "float", VALUE_FLOAT, ANY_SIZE},
    {BRAID_NS_XSD "boolean", VALUE_BOOLEAN, ANY_SIZE},
    {BRAID_NS_XSD "dateTime", VALUE_DATE_TIME, ANY_SIZE},
    {BRAID_NS_XSD "date", VALUE_DATE, ANY_SIZE},
    {BRAID_NS_XSD "dateTimeStamp", VALUE_DATE_TIME, ANY_SIZE},
    {BRAID_NS_XSD "long", VALUE_INTEGER, ANY_SIZE},
    {BRAID_NS_XSD "int", VALUE_INTEGER, INT32_MIN, INT32_MAX},
    {BRAID_NS_XSD "short", VALUE_INTEGER, INT16_MIN, INT16_MAX},
    {BRAID_NS_XSD "byte", VALUE_INTEGER, INT8_MIN, INT8_MAX},
    {BRAID_NS_XSD "unsignedLong", VALUE_INTEGER, 0, INT64_MAX},
    {BRAID_NS_XSD "unsignedInt", VALUE_INTEGER, 0, UINT32_MAX},
    {BRAID_NS_XSD "unsignedShort", VALUE_INTEGER, 0, UINT16_MAX},
    {BRAID_NS_XSD "unsignedByte", VALUE_INTEGER, 0, UINT8_MAX},
    {BRAID_NS_XSD "positiveInteger", VALUE_INTEGER, 1, INT64_MAX},
    {BRAID_NS_XSD "negativeInteger", VALUE_INTEGER, INT64_MIN, -1},
    {BRAID_NS_XSD "nonPositiveInteger", VALUE_INTEGER, INT64_MIN, 0},
    {BRAID_NS_XSD "nonNegativeInteger", VALUE_INTEGER, 0, INT64_MAX},
};

// ---- Reading --------------------------------------------------------------------------------------------------------

// -1 unless exactly `count` digits come next, followed by `then` if that is not zero.
static int scan_field(braid_scan *scan, size_t count, char then)
{
    int field = 0;
    for (; count && braid_is_digit(braid_scan_peek(scan)); count--)
        field = field * 10 + (*scan->next++ - '0');
    return count || (then && !braid_scan_char(scan, then)) ? -1 : field;
}

static bool scan_zone(braid_scan *scan, int16_t *out_minutes)
{
    *out_minutes = scan->next == scan->end ? NO_ZONE : 0;
    if (scan->next == scan->end || braid_scan_char(scan, 'Z'))
        return scan->next == scan->end;
    const bool is_west = braid_scan_char(scan, '-');
    if (!is_west && !braid_scan_char(scan, '+'))
        return false;
    const int hours = scan_field(scan, 2, ':'), minutes = scan_field(scan, 2, 0);
    *out_minutes = (int16_t)((hours * 60 + minutes) * (is_west ? -1 : 1));
    return hours >= 0 && hours <= 14 && minutes >= 0 && minutes < 60 && scan->next == scan->end;
}

// Negative if no time of day comes next.
static int64_t scan_time_of_day(braid_scan *scan)
{
    const int hour = scan_field(scan, 2, ':'), minute = scan_field(scan, 2, ':'), second = scan_field(scan, 2, 0);
    if (hour < 0 || minute < 0 || minute > 59 || second < 0 || second > 59)
        return -1;
    const int64_t us = hour * BRAID_HOUR_US + minute * BRAID_MINUTE_US + second * BRAID_SECOND_US +
                       (braid_scan_char(scan, '.') ? braid_scan_fraction(scan, BRAID_SECOND_US) : 0);
    return us <= BRAID_DAY_US ? us : -1;
}

static value read_time(value_type type, const char *text, size_t length)
{
    braid_scan scan = {text, text + length};
    braid_civil day = {.year = scan_field(&scan, 4, '-')};
    day.month = scan_field(&scan, 2, '-');
    day.day = scan_field(&scan, 2, type == VALUE_DATE ? '\0' : 'T');
    const int64_t time_us = type == VALUE_DATE ? 0 : scan_time_of_day(&scan);
    value made = {.type = type};
    if (time_us < 0 || !braid_civil_to_us(day, &made.digits) || !scan_zone(&scan, &made.zone_minutes))
        return no_value();
    made.digits += time_us - zone_us(&made);
    return made;
}

value braid_literal_read(value_type type, const char *text, size_t length)
{
    if (type == VALUE_DATE_TIME || type == VALUE_DATE)
        return read_time(type, text, length);
    if (type != VALUE_BOOLEAN)
        return braid_number_read(type, text, length);
    bool truth;
    const braid_term term = {BRAID_TERM_LITERAL, text, length, BRAID_NS_XSD "boolean", NULL};
    return braid_term_to_boolean(&term, &truth) ? truth_value(truth) : no_value();
}

static value decode_typed(const braid_term *term)
{
    for (size_t i = 0; i < BRAID_COUNT(datatypes); i++) {
        if (strcmp(term->datatype, datatypes[i].iri) != 0)
            continue;
        const value read = braid_literal_read(datatypes[i].type, term->text, term->length);
        if (read.type == VALUE_INTEGER && (read.digits < datatypes[i].least || read.digits > datatypes[i].most))
            return (value){.type = VALUE_MALFORMED};
        return read.type ? read : (value){.type = datatypes[i].type <= VALUE_BOOLEAN ? VALUE_MALFORMED : VALUE_OTHER};
    }
    return (value){.type = VALUE_OTHER};
}

value braid_literal_decode(const braid_term *term)
{
    value decoded = {.type = term->language ? VALUE_TAGGED : VALUE_STRING};
    if (term->kind != BRAID_TERM_LITERAL)
        decoded.type = term->kind == BRAID_TERM_IRI ? VALUE_IRI : VALUE_BLANK;
    else if (term->datatype)
        decoded = decode_typed(term);
    decoded.term = term;
    return decoded;
}

// ---- Spelling -------------------------------------------------------------------------------------------------------

size_t braid_literal_spell_zone(int zone_minutes, char *out)
{
    if (zone_minutes == NO_ZONE || !zone_minutes)
        return (size_t)(stpcpy(out, zone_minutes ? "" : "Z") - out);
    const int size = abs(zone_minutes);
    return (size_t)snprintf(out, sizeof "+000:00", "%c%02d:%02d", zone_minutes < 0 ? '-' : '+', size / 60 % 100,
                            size % 60);
}

static size_t spell_time(const value *time, char *out)
{
    const size_t local_length = braid_timestamp_print(time->digits + zone_us(time), out) - strlen("Z");
    const size_t length = time->type == VALUE_DATE ? strlen("2000-01-01") : local_length;
    return length + braid_literal_spell_zone(time->zone_minutes, out + length);
}

braid_term braid_literal_spell(const value *computed, char text[VALUE_CHARS])
{
    braid_term term = {.kind = BRAID_TERM_LITERAL, .text = text};
    if (is_number(computed))
        term.length = braid_number_spell(computed, text);
    else if (computed->type == VALUE_BOOLEAN)
        term.length = (size_t)(stpcpy(text, computed->digits ? "true" : "false") - text);
    else
        term.length = spell_time(computed, text);
    text[term.length] = '\0';
    for (size_t i = 0; !term.datatype; i++)
        term.datatype = datatypes[i].type == computed->type ? datatypes[i].iri : NULL;
    return term;
}

// ---- Comparing ------------------------------------------------------------------------------------------------------

value braid_literal_truth(const value *of)
{
    if (of->type == VALUE_BOOLEAN || of->type == VALUE_MALFORMED)
        return truth_value(of->digits);
    if (is_number(of))
        return truth_value(islessgreater(of->real, 0));
    return is_text(of) ? truth_value(of->term->length) : no_value();
}

static comparison compare_texts(const braid_term *a, const braid_term *b)
{
    const int order =
        braid_value_compare(BRAID_TYPE_TEXT, braid_bytes(a->text, a->length), braid_bytes(b->text, b->length));
    return (comparison)((order > 0) - (order < 0));
}

comparison braid_literal_compare(const value *a, const value *b)
{
    if (is_number(a) && is_number(b))
        return braid_number_compare(a, b);
    if (a->type != b->type || a->type < VALUE_BOOLEAN || a->type > VALUE_STRING)
        return INCOMPARABLE;
    if (a->type == VALUE_STRING)
        return compare_texts(a->term, b->term);
    return (comparison)((a->digits > b->digits) - (a->digits < b->digits));
}

// Literals that are not understood may stand for the same thing, however they are written.
value braid_literal_equal(const value *a, const value *b)
{
    const comparison order = braid_literal_compare(a, b);
    if (order != INCOMPARABLE)
        return truth_value(order == EQUAL);
    if (!a->type || !b->type)
        return no_value();
    if (a->term && b->term && braid_term_same(a->term, b->term))
        return truth_value(true);
    const bool are_typed =
        a->type > VALUE_IRI && b->type > VALUE_IRI && a->type != VALUE_TAGGED && b->type != VALUE_TAGGED;
    return are_typed && BRAID_MAX(a->type, b->type) >= VALUE_MALFORMED ? no_value() : truth_value(false);
}

static const char *tag_of(const braid_term *term)
{
    const char *tag = term->language ? term->language : term->datatype;
    return tag ? tag : "";
}

int braid_literal_order(const value *a, const value *b)
{
    if (a->type == b->type && is_number(a) && islessgreater(a->real, b->real) && !a->scale && !b->scale)
        return a->real < b->real ? LESS : GREATER;
    const comparison order = braid_literal_compare(a, b);
    if (order == UNORDERED)
        return braid_real_compare(a->real, b->real);
    if (order != INCOMPARABLE)
        return order;
    if (!a->type || (a->type != b->type && !(is_text(a) && is_text(b))))
        return (int)a->type - (int)b->type;
    const comparison by_text = compare_texts(a->term, b->term);
    return by_text ? by_text : strcmp(tag_of(a->term), tag_of(b->term));
}
