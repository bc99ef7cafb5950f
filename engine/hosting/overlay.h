/// Overlay streams, whose rows a cluster carries. Other folders get this through "engine/engine.h".
#pragma once

#include "../engine.h"
#include "overlay/overlay.h"
#include "sql/sql.h"

/// The columns by which the cluster divides a stream, among those that are written to it.
typedef struct {
    size_t columns[BRAID_REGIONS_MAX_ATTRIBUTES];
    size_t count;
} braid_overlay_attributes;

/// It holds every row that some reader needs, and perhaps more. The extents past the stream's attributes are zero.
typedef struct braid_overlay_box {
    braid_extent extents[BRAID_REGIONS_MAX_ATTRIBUTES];
} braid_overlay_box;

typedef struct {
    const char *name;
    const char *declaration; ///< From braid_overlay_spell().
    braid_overlay_attributes attributes;
    braid_schema schema;                  ///< Of the rows that are written. This and `source` last until it is dropped.
    braid_unit *source;                   ///< For the rows that the cluster delivers.
    BRAID_ARRAY(braid_overlay_box) boxes; ///< Of the queries, tables and sinks that read it; none if it runs elsewhere.
} braid_overlay;

typedef BRAID_ARRAY(braid_overlay) braid_overlays;

braid_status braid_runtime_list_overlays(braid_runtime *runtime, braid_arena *arena, braid_overlays *out,
                                         braid_error *error);

/// The box of a subscription's condition, which may be empty text.
braid_status braid_overlay_bound(braid_runtime *runtime, const char *name, const char *condition,
                                 braid_overlay_box *out, braid_error *error);

bool braid_statement_declares_overlay(const braid_sql_statement *statement);

/// Such a statement in one spelling. NULL if memory ran out.
const char *braid_overlay_spell(const braid_sql_statement *create, braid_arena *arena);

/// Whether two of those mean the same: they differ at most in the letter case of names.
bool braid_overlay_spellings_agree(const char *a, const char *b);
