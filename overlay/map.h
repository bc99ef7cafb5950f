/// The subscription map: a space of numeric attributes, cut into one region for each node, and the balancers that move
/// the cuts. Everything here is a pure function of its arguments. Threads: any may read a map that none changes.
#pragma once

#include "base/base.h"

enum {
    BRAID_REGIONS_MAX_ATTRIBUTES = 8,
    BRAID_REGIONS_MAX_NODES = 1024,
    BRAID_REGIONS_MAX_NAME_BYTES = 63,
    BRAID_LOAD_SAMPLES = 256,
};

#define BRAID_REGIONS_NOBODY SIZE_MAX

/// A range with both ends included; an open end is -INFINITY or INFINITY. A box is an array of these, one for each
/// attribute. NaN counts as INFINITY, in a box as in a point. A box with a `low` above its `high` holds nothing.
typedef struct {
    double low, high;
} braid_extent;

/// Nodes are numbered from 0. Adding or removing one renumbers the others; balancing does not.
typedef struct braid_regions braid_regions;

/// A map without nodes. `memory` must outlive it.
braid_status braid_regions_new(braid_memory *memory, size_t attribute_count, braid_regions **out, braid_error *error);
braid_status braid_regions_copy(const braid_regions *map, braid_regions **out, braid_error *error);
void braid_regions_free(braid_regions *map);

size_t braid_regions_attribute_count(const braid_regions *map);
size_t braid_regions_count(const braid_regions *map);
const char *braid_regions_name(const braid_regions *map, size_t node);

/// The node with this name, or BRAID_REGIONS_NOBODY.
size_t braid_regions_find(const braid_regions *map, const char *name);

/// The one node whose region holds the point; BRAID_REGIONS_NOBODY only if there are no nodes. Pass NULL as NaN.
size_t braid_regions_owner(const braid_regions *map, const double *point);

/// Write the nodes whose regions overlap the box, in rising order, and return how many. `nodes` has room for all.
size_t braid_regions_overlapping(const braid_regions *map, const braid_extent *box, size_t *nodes);

/// A node's region, as a box.
void braid_regions_bounds(const braid_regions *map, size_t node, braid_extent *region);

bool braid_extents_overlap(const braid_extent *a, const braid_extent *b, size_t attribute_count);

/// Append a node's region in words, as "lon >= 7.4 and temp < 21", "everything" or "nothing".
void braid_regions_describe(const braid_regions *map, size_t node, const char *const *attributes, braid_buffer *out);

/// Append the map, with a magic number, a version and a checksum. Equal maps give equal bytes.
void braid_regions_encode(const braid_regions *map, braid_buffer *out);
braid_status braid_regions_decode(braid_memory *memory, const void *bytes, size_t length, braid_regions **out,
                                  braid_error *error);

// ---- Load

/// What a node says about its own region: how many boxes overlap it, and an even sample of them. It points to nothing.
/// Start with braid_load_init(), and add each of those boxes whole, not cut down to the region.
typedef struct {
    size_t attribute_count;
    uint64_t count;
    braid_extent ends; ///< The least and the greatest finite end that any box has in the first attribute.
    braid_extent samples[BRAID_LOAD_SAMPLES * BRAID_REGIONS_MAX_ATTRIBUTES]; ///< Boxes, one after another.
} braid_load;

void braid_load_init(braid_load *load, size_t attribute_count);
void braid_load_add(braid_load *load, const braid_extent *box);

/// At most 4 KiB for each attribute, and a few words.
void braid_load_encode(const braid_load *load, braid_buffer *out);
braid_status braid_load_decode(const void *bytes, size_t length, braid_load *out, braid_error *error);

// ---- Changes. Each leaves the map as it was if it fails.
// `loads` has an entry for each node of the map as it is before the call, measured under that map. An entry is NULL
// for a node that has not reported, and so may `loads` be.

/// The new node takes half the load of the heaviest node, and no other region changes.
braid_status braid_regions_add(braid_regions *map, const char *name, const braid_load *const *loads,
                               braid_error *error);

/// The regions across its last cut grow over the node's, and none shrinks.
void braid_regions_remove(braid_regions *map, size_t node);

/// Cut `span` of the first attribute into equal regions. The outer two go on without end.
void braid_regions_divide(braid_regions *map, braid_extent span);

typedef enum {
    BRAID_BALANCE_QUANTILES,  ///< Cuts at the quantiles of the load, in the attributes where they copy least.
    BRAID_BALANCE_NEIGHBOURS, ///< Along the first attribute, each two neighbours share out their difference.
    BRAID_BALANCE_EQUAL,      ///< Equal regions of the range that the boxes take up in the first attribute.
} braid_balancer;

/// One round. `*moved` is false, and the map the same, when it is balanced well enough, when no move would help, or
/// when a node has not reported.
braid_status braid_regions_balance(braid_regions *map, braid_balancer balancer, const braid_load *const *loads,
                                   bool *moved, braid_error *error);
