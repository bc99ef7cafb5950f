/// A column that is only tied to its row's time, such as one side's time after an interval join, may be behind the
/// watermark by as much as the tie allows. This operator makes the column the time, and moves the watermark to match.
#pragma once

#include "operator.h"

typedef struct {
    size_t width;
    size_t column;    ///< A TIMESTAMP. A row where it is NULL has no time.
    int64_t shift_us; ///< Added to the watermark.
} braid_retime_spec;

braid_status braid_retime_new(const braid_site *site, const braid_retime_spec *spec, braid_operator **out);
