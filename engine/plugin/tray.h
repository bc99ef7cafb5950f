/// What a source has delivered, as rows and rejects that wait to be admitted together.
#pragma once

#include "endpoint.h"

/// Where a column's value comes from: that place among the connector's metadata, or else among the rest of the row.
typedef struct {
    size_t place;
    bool is_metadata;
} braid_column_origin;

typedef struct {
    size_t rows_before;
    const char *cause;
    braid_value raw;
} braid_tray_fault;

/// Threads: the endpoint's.
typedef struct {
    braid_schema schema;
    braid_column_origin *origins;
    size_t content_width;   ///< Of the columns that are not METADATA.
    braid_column *content;  ///< Room for as many.
    braid_decoder *decoder; ///< NULL if the source gives rows, or no column is read from its messages.

    braid_arena bytes; ///< Of the rows and faults.
    BRAID_ARRAY(braid_value) values;
    BRAID_ARRAY(braid_tray_fault) faults;
    size_t row_count, byte_count;
} braid_tray;

/// Add all of a delivery, or if memory runs out none of it.
braid_status braid_tray_add(braid_tray *tray, const braid_incoming *delivery);

/// Whether it holds enough to be worth admitting.
bool braid_tray_is_full(const braid_tray *tray);

/// Admit what it holds to a source that the caller has entered.
void braid_tray_admit(const braid_tray *tray, braid_unit *source);

/// The same for a table, whose other rows go. A key that stays is never missing meanwhile.
braid_status braid_tray_replace_table(const braid_tray *tray, const braid_entry *table, braid_error *error);

void braid_tray_clear(braid_tray *tray);
void braid_tray_fini(braid_tray *tray);
