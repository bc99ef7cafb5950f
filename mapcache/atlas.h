/// What a cache asks of an atlas. A failure of the store names the map, and one of a taker is for memory.
#pragma once

#include "mapcache.h"

typedef BRAID_ARRAY(braid_feature_key) braid_feature_keys;

/// Whether the store has been opened; and after that, the box of its features and where meshes count from.
bool braid_atlas_is_open(const braid_atlas *atlas);
braid_box braid_atlas_bounds(const braid_atlas *atlas);
braid_point braid_atlas_origin(const braid_atlas *atlas);

/// As the store's own calls, opening it if need be. While a back-off lasts they fail without trying.
braid_status braid_atlas_find(braid_atlas *atlas, const braid_box *boxes, size_t count, braid_key_taker *take,
                              void *user, braid_error *error);

/// Sort the keys and drop repeats, and give the checked row of each feature, in batches.
braid_status braid_atlas_fetch(braid_atlas *atlas, braid_feature_keys *keys, braid_map_row_taker *take, void *user,
                               braid_error *error);

/// BRAID_ERR_STATE if the store has been out of reach for longer than the map's patience.
braid_status braid_atlas_check_patience(braid_atlas *atlas, braid_error *error);

/// How long to leave it before asking a store that is out of reach again.
enum { BRAID_RETRY_PAUSE_US = 50000 };

/// The most keys that a store is asked for at once.
enum { BRAID_FETCH_KEYS = 1024 };

/// By `id` and then by the name of the layer. Sorting drops repeats.
int braid_feature_key_compare(const void *a, const void *b);
void braid_feature_keys_sort(braid_feature_keys *keys);

static inline braid_feature_key braid_map_row_key(const braid_value *row)
{
    const bool is_road = row[BRAID_MAP_LAYER].bytes[0] == braid_layer_name(BRAID_LAYER_ROAD)[0];
    return (braid_feature_key){row[BRAID_MAP_ID].integer, is_road ? BRAID_LAYER_ROAD : BRAID_LAYER_FURNITURE, 0};
}

/// On CLOCK_MONOTONIC.
static inline int64_t braid_map_clock_us(void)
{
    return braid_steady_clock_ns() / 1000;
}
