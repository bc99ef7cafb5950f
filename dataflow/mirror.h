/// A mirror is a source that stands for a stream, query or table of another flow, as in another process.
///
/// At the far end is an ordinary sink, made ready by braid_mirror_prepare_sink(), whose `process` sends rows and whose
/// `advance` sends watermarks. Here they are given, in that order, to braid_source_push() or braid_source_insert() and
/// to braid_source_push_watermark(). A mirror judges nothing: rows keep their time, lateness and delete mark.
///
/// A table is mirrored by a table of the same columns and key whose input is a mirror, so it replays as any other.
/// The far wire is BRAID_WIRE_CHANGES. Give it each batch by braid_source_insert(), so that no lookup comes between the
/// two halves of a replacement; and empty it with braid_unit_delete_where() before the far end starts again.
#pragma once

#include "source.h"

/// A mirror's row is the original's columns, hidden ones too, and then these two, which are BIGINTs.
enum { BRAID_MIRROR_TIME, BRAID_MIRROR_FLAGS, BRAID_MIRROR_STAMP_WIDTH };

typedef struct {
    const char *name; ///< This and the schema must outlive the unit.
    uint64_t order;
    braid_schema schema; ///< The columns that rejects show.
    size_t width;        ///< The original's braid_unit_width().
    bool is_query;       ///< Or a table. Where paths meet, its rows come after those straight from streams.
} braid_mirror_spec;

/// A source like any other, but for the rows that it takes.
braid_status braid_mirror_new(braid_flow *flow, const braid_mirror_spec *spec, braid_unit **out);

/// The width of a unit's rows: for a stream, its columns and then `_row` and `_time`.
size_t braid_unit_width(const braid_unit *unit);

/// Set the count of rows in that figures and checkpoints give, for a source or a query.
void braid_unit_set_rows_in(braid_unit *unit, uint64_t rows);

/// The coarsest grain that suits both. 0 stands for no need.
int64_t braid_common_grain(int64_t a, int64_t b);

/// The grain that a source's readers need now; 0 if none needs any.
int64_t braid_source_grain_us(braid_unit *source);

/// Have a sink's operator and wire ask for stamps, hidden columns and watermarks, before its unit is made. A grain of 1
/// suits any reader, but cuts batches wherever the watermark moves; braid_source_grain_us() of the mirror is enough.
static inline void braid_mirror_prepare_sink(braid_operator *sink, braid_wire *wire, int64_t grain_us)
{
    sink->reads_time = true;
    sink->grain_us = grain_us;
    wire->wants_all = true;
}
