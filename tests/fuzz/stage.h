/// An engine with two streams, a table and a map's file, for the targets that run statements. Use it while confined.
#pragma once

#include "engine/engine.h"
#include "fuzz.h"

/// s and u (ts, k, v, name, doc), with a watermark; and t (k, w, place).
#define STAGE_SCRIPT                                                                                   \
    "CREATE STREAM s (ts TIMESTAMP, k BIGINT, v DOUBLE, name TEXT, doc JSON, WATERMARK FOR ts AS ts);" \
    "CREATE STREAM u (ts TIMESTAMP, k BIGINT, v DOUBLE, name TEXT, doc JSON, WATERMARK FOR ts AS ts);" \
    "CREATE TABLE t (k BIGINT PRIMARY KEY, w BIGINT, place GEOMETRY);"                                 \
    "INSERT INTO t VALUES (0, 5, 'POINT(1 1)'), (1, NULL, 'LINESTRING(0 0, 2 2)');"

/// The scratch folder, with `map.osm` in it. The first call must come before the confinement.
const char *stage_folder(void);

/// NULL if the folder, which may be NULL, is refused.
braid_runtime *stage_open(braid_runtime_mode mode, const char *directory);

/// Whether all of the statements ran. Relative paths are in stage_folder().
bool stage_run(braid_runtime *runtime, const char *text, size_t length);

/// Have the rows of the query `q` printed, if there is one.
void stage_listen(braid_runtime *runtime);

/// Push a row into each stream for each of these seconds.
void stage_feed(braid_runtime *runtime, int first, int end);

/// End both streams, which closes their windows.
void stage_end(braid_runtime *runtime);
