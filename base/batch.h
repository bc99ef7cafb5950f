/// Rows on their way from one operator to the next. A batch owns nothing, and is borrowed for one call.
#pragma once

#include "value.h"

enum { BRAID_BATCH_ROWS = 1024 };

/// As a row's time: it has none. As a watermark: nothing is known yet.
#define BRAID_NO_TIME INT64_MIN
/// The watermark of an input that has ended.
#define BRAID_END_OF_TIME INT64_MAX

typedef struct {
    const char *name;
    braid_type type;
} braid_field;

typedef struct {
    const braid_field *fields;
    size_t count;
} braid_schema;

/// The value at position `at` is `values[at * stride]`. So a stride of 0 repeats one value, 1 is a column of its own,
/// and a row's width views rows that lie one after another.
typedef struct {
    const braid_value *values;
    size_t stride;
} braid_column;

enum {
    BRAID_ROW_LATE = 1,   ///< Its time was before its stream's watermark when it was admitted.
    BRAID_ROW_DELETE = 2, ///< It withdraws an earlier row.
};

/// What a row carries beside its columns.
typedef struct {
    uint64_t sequence; ///< Of the admitted row that caused it. Never decreases along an edge.
    int64_t time_us;
    uint32_t flags;
} braid_stamp;

typedef struct {
    size_t count;              ///< Rows, at most BRAID_BATCH_ROWS.
    const uint16_t *selection; ///< Their positions, ascending; NULL for 0 to count - 1.
    const braid_column *columns;
    const braid_stamp *stamps; ///< By position.
} braid_batch;

/// The position of the batch's row `i`.
static inline size_t braid_batch_at(const braid_batch *batch, size_t i)
{
    return batch->selection ? batch->selection[i] : i;
}

/// One past the last position in use. The batch is not empty.
static inline size_t braid_batch_extent(const braid_batch *batch)
{
    return braid_batch_at(batch, batch->count - 1) + 1;
}

static inline braid_value braid_column_get(const braid_column *column, size_t at)
{
    return column->values[at * column->stride];
}

/// Rows `first` to `first + count - 1` of a batch, at their old positions.
braid_batch braid_batch_slice(const braid_batch *batch, size_t first, size_t count);

/// Point `width` columns at rows that start `stride` values apart.
static inline void braid_columns_view(braid_column *columns, size_t width, const braid_value *rows, size_t stride)
{
    for (size_t i = 0; i < width; i++)
        columns[i] = (braid_column){rows + i, stride};
}

/// Gather the values at one position. Their bytes are not copied.
static inline void braid_columns_gather(const braid_column *columns, size_t width, size_t at, braid_value *row)
{
    for (size_t i = 0; i < width; i++)
        row[i] = braid_column_get(&columns[i], at);
}
