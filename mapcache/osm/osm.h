/// Reading the nodes and ways of an OpenStreetMap file, one pass at a time.
#pragma once

#include "../mapcache.h"

#include <zlib.h>

typedef struct {
    braid_value key, value;
} braid_osm_tag;

/// A node or a way. It is borrowed for one call.
typedef struct {
    int64_t id;
    braid_point position;
    BRAID_ARRAY(braid_osm_tag) tags;
    BRAID_ARRAY(int64_t) nodes;
} braid_osm_element;

typedef struct braid_osm_pass braid_osm_pass;

struct braid_osm_pass {
    const braid_osm_request *request;
    braid_error *error;
    /// A reader may pass over the kind of element whose taker is NULL.
    braid_status (*take_node)(braid_osm_pass *pass, const braid_osm_element *node);
    braid_status (*take_way)(braid_osm_pass *pass, const braid_osm_element *way);
    size_t number, count; ///< For progress: this is pass `number` of `count`, from 0.

    gzFile file;
    double file_bytes;
    braid_osm_element element; ///< For the reader to fill.
};

typedef enum { BRAID_OSM_UNKNOWN, BRAID_OSM_PBF, BRAID_OSM_XML } braid_osm_format;

/// From the first bytes of a file, after any gzip has been undone.
braid_osm_format braid_osm_format_of(const char *bytes, size_t length);

/// Open the file, read it through and close it.
braid_status braid_osm_pass_run(braid_osm_pass *pass);

/// Read up to `size` bytes; fewer only at the end of the file.
braid_status braid_osm_pass_read(braid_osm_pass *pass, void *out, size_t size, size_t *length);

/// Fail because the file is damaged in the way that `cause` says.
braid_status braid_osm_pass_fail(const braid_osm_pass *pass, const char *cause, ...) BRAID_PRINTF(2, 3);

braid_status braid_osm_read_pbf(braid_osm_pass *pass);
braid_status braid_osm_read_xml(braid_osm_pass *pass);

/// Refuse a file that is no kind of map.
braid_status braid_map_refuse_file(const char *path, braid_error *error);
