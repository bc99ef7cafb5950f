/// Maps, as those outside the engine see them. Other folders get this through "engine/engine.h".
#pragma once

#include "mapcache/mapcache.h"

typedef struct {
    const char *name;
    const char *location; ///< The path or URL as it was written, with any ${NAME} and without a password.
    const char *state;    ///< "closed" until a query needs it, "open", "unreachable" or "failed".
    const char *trouble;  ///< What is wrong with its store; or NULL.
    uint64_t fetched;     ///< Features.
} braid_map_report;

typedef BRAID_ARRAY(braid_map_report) braid_map_reports;

/// Report on each map, in `arena`. It never waits for a store.
braid_status braid_runtime_report_maps(braid_runtime *runtime, braid_arena *arena, braid_map_reports *out,
                                       braid_error *error);

/// Fill a map file, or the store at a URL, from an OpenStreetMap file. `table` may be NULL.
braid_status braid_runtime_import_map(braid_runtime *runtime, const braid_osm_request *from, const char *location,
                                      const char *table, size_t counts[BRAID_LAYERS], braid_error *error);
