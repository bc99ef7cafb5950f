/// Numbers as people write them, with either decimal mark and with thousands marks.
#pragma once

#include "base/base.h"

typedef struct {
    bool is_whole;    ///< Written with no fraction and no exponent.
    bool has_integer; ///< Its value is exactly `integer`.
    int64_t integer;
    double real;
} braid_numeral;

/// Read all of the text, with `decimal` as its decimal mark. Thousands come in threes, after the other of '.' and ',',
/// a space of any width or an apostrophe.
bool braid_numeral_read(braid_value text, char decimal, braid_numeral *out);
