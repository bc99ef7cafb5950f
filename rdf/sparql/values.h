/// What terms mean: numbers, truths, times and text, with their order and their canonical spelling.
#pragma once

#include "../graph.h"

/// In the order of ORDER BY. Numbers are in the order in which they are promoted.
typedef enum {
    VALUE_ERROR, ///< Or unbound.
    VALUE_BLANK,
    VALUE_IRI,
    VALUE_INTEGER,
    VALUE_DECIMAL,
    VALUE_FLOAT,
    VALUE_DOUBLE,
    VALUE_BOOLEAN,
    VALUE_DATE_TIME,
    VALUE_DATE,
    VALUE_STRING,
    VALUE_TAGGED,
    VALUE_MALFORMED, ///< A number or boolean whose text is not one.
    VALUE_OTHER,
} value_type;

enum { NO_ZONE = INT16_MIN, MOST_SCALE = 18, VALUE_CHARS = 64 };

typedef struct {
    value_type type;
    uint8_t scale;          ///< An integer or a decimal is `digits` / 10^`scale`, with no needless zeros.
    bool is_atom;           ///< `term` lies in an atom, which has this value too.
    int16_t zone_minutes;   ///< Of a time, or NO_ZONE.
    int64_t digits;         ///< Also a boolean, and a time in microseconds. One without a zone counts as UTC.
    double real;            ///< Of every number.
    const braid_term *term; ///< NULL for a computed number, boolean or time that nothing has needed to spell.
} value;

static inline bool is_number(const value *of)
{
    return of->type >= VALUE_INTEGER && of->type <= VALUE_DOUBLE;
}

static inline bool is_exact(const value *of)
{
    return of->type == VALUE_INTEGER || of->type == VALUE_DECIMAL;
}

static inline bool is_text(const value *of)
{
    return of->type == VALUE_STRING || of->type == VALUE_TAGGED;
}

static inline value no_value(void)
{
    return (value){0};
}

static inline value truth_value(bool truth)
{
    return (value){.type = VALUE_BOOLEAN, .digits = truth};
}

static inline value integer_value(int64_t integer)
{
    return (value){.type = VALUE_INTEGER, .digits = integer, .real = (double)integer};
}

static inline value real_value(value_type type, double real)
{
    return (value){.type = type, .real = type == VALUE_FLOAT ? (double)(float)real : real};
}

static inline value time_value(int64_t us)
{
    return (value){.type = VALUE_DATE_TIME, .digits = us};
}

static inline int64_t zone_us(const value *time)
{
    return time->zone_minutes == NO_ZONE ? 0 : time->zone_minutes * BRAID_MINUTE_US;
}

static inline double combine_reals(char sign, double a, double b)
{
    if (sign == '+' || sign == '-')
        return sign == '+' ? a + b : a - b;
    return sign == '*' ? a * b : a / b;
}

// numbers.c

/// An integer or a decimal, rounded to the digits that fit. An error if the whole part does not.
value braid_number_exact(value_type type, __int128_t digits, unsigned scale);

/// Text as a number of this type; an error if it is none. An exact number too large for that becomes a double.
value braid_number_read(value_type type, const char *text, size_t length);
size_t braid_number_spell(const value *number, char out[VALUE_CHARS]);
size_t braid_number_spell_plainly(const value *number, char out[VALUE_CHARS]); ///< As a cast to a string does.
value braid_number_convert(value_type type, const value *number);

/// `sign` is one of + - * /. An error unless both are numbers.
value braid_number_combine(char sign, const value *a, const value *b);

typedef enum { ROUND_DOWN, ROUND_UP, ROUND_NEAREST, ROUND_TO_ZERO } rounding;
value braid_number_round(const value *number, rounding way);

typedef enum { LESS = -1, EQUAL, GREATER, UNORDERED, INCOMPARABLE } comparison;
comparison braid_number_compare(const value *a, const value *b);

// values.c

/// The term is normalised, and must outlive the value.
value braid_literal_decode(const braid_term *term);

/// Text as a boolean, a number or a time; an error if it is none.
value braid_literal_read(value_type type, const char *text, size_t length);

/// The canonical term of a value that has none. Its text is `text`, terminated.
braid_term braid_literal_spell(const value *computed, char text[VALUE_CHARS]);
size_t braid_literal_spell_zone(int zone_minutes, char *out);

/// The effective boolean value, or an error.
value braid_literal_truth(const value *of);

/// As `=` and `<` do, and as ORDER BY does.
value braid_literal_equal(const value *a, const value *b);
comparison braid_literal_compare(const value *a, const value *b);
int braid_literal_order(const value *a, const value *b);
