/// Maps: their stores, the meshes that are cached of them, and finding what is nearest.
///
/// No `error` here may be NULL.
#pragma once

#include "base/base.h"

#include <pthread.h>

/// A map's columns.
enum { BRAID_MAP_ID, BRAID_MAP_LAYER, BRAID_MAP_KIND, BRAID_MAP_NAME, BRAID_MAP_TAGS, BRAID_MAP_GEOM, BRAID_MAP_WIDTH };
extern const braid_field braid_map_fields[BRAID_MAP_WIDTH];

enum { BRAID_LARGEST_MESH_M = 100000, BRAID_LARGEST_SPAN = 101 };

// ---- Stores ---------------------------------------------------------------------------------------------------------

/// A map file, which is an SQLite database; and an OpenStreetMap file, which is read into a temporary one.
extern const braid_map_store braid_map_file_store, braid_osm_store;

/// Which of the two a file is for, from its first bytes.
braid_status braid_map_store_of_file(const char *path, const braid_map_store **out, braid_error *error);

/// Read a list such as "road, furniture". False if it names anything else, or nothing.
bool braid_layers_parse(const char *text, uint64_t *out);

/// An allocator that charges an account, for a braid_map_request.
braid_allocator braid_map_allocator(braid_memory *memory);

typedef struct {
    const char *path;
    uint64_t layers;
    braid_memory *memory;
    void (*on_progress)(void *user, double share); ///< May be NULL. A failure of `take` is the way to stop.
    braid_feature_taker *take;
    void *user;
} braid_osm_request;

/// Give the features of an OpenStreetMap file: PBF or XML, which may be gzipped. It holds the positions of the roads'
/// nodes meanwhile. A failure of `take` is returned as it is.
braid_status braid_osm_read(const braid_osm_request *request, braid_error *error);

/// Replace the map that `to` names with the features of `from`, whose `take` is not used. `counts` is by layer.
braid_status braid_map_import(const braid_osm_request *from, const braid_map_store *store, const braid_map_request *to,
                              size_t counts[BRAID_LAYERS], braid_error *error);

// ---- Atlases: one map, shared by its readers ------------------------------------------------------------------------

/// Threads: any.
typedef struct braid_atlas braid_atlas;

typedef struct {
    const char *name, *shown_location;
    braid_map_store store;
    braid_map_request request; ///< Its size, allocator and user are filled in.
    braid_box extent;          ///< Empty for the box of the features.
    double mesh_m;             ///< For searches of the whole map, and the default for ranges.
    size_t cache_bytes;        ///< Of each cache that searches the whole map.
    int64_t patience_us;       ///< Rows wait for a store that is out of reach until it has been so for this long.
    bool is_remote;            ///< It is asked now and then whether it is still there.
    bool refills_inline;       ///< On the data path, as the method was published.
    braid_status (*start_thread)(pthread_t *thread, const char *name, void *(*run)(void *), void *user,
                                 braid_error *error);
} braid_atlas_spec;

/// The spec is copied. The store is not opened until something needs it. NULL if memory ran out.
braid_atlas *braid_atlas_new(braid_memory *memory, const braid_atlas_spec *spec);

/// It lasts until its maker and each cache have released it. Accepts NULL.
void braid_atlas_release(braid_atlas *atlas);
braid_atlas *braid_atlas_retain(braid_atlas *atlas);

const braid_atlas_spec *braid_atlas_spec_of(const braid_atlas *atlas);

/// Open the store, unless it is open. BRAID_ERR_STATE if it is out of reach for now.
braid_status braid_atlas_open(braid_atlas *atlas, braid_error *error);

typedef struct {
    bool is_open;
    uint64_t fetched;    ///< Features.
    braid_error trouble; ///< Its status is BRAID_OK unless the last call of the store failed.
} braid_atlas_status;

/// It never waits for the store.
braid_atlas_status braid_atlas_look(braid_atlas *atlas);

/// Takes BRAID_MAP_WIDTH values, which are borrowed for the call.
typedef braid_status braid_map_row_taker(void *user, const braid_value *row);

/// Give every row, by `id` and then `layer`. `memory` is for its own work.
braid_status braid_atlas_each_row(braid_atlas *atlas, braid_memory *memory, braid_map_row_taker *take, void *user,
                                  braid_error *error);

// ---- Searches -------------------------------------------------------------------------------------------------------

/// Something that can be found. Its geometry is on the earth.
typedef struct {
    braid_value geometry;
    const braid_value *row;
    size_t mark; ///< For the use of the index or the range that it is in.
} braid_place;

typedef struct {
    const braid_place *place;
    double least_m;
} braid_candidate;

/// Finds the place that is nearest by braid_geometry_distance(), whatever the meshes are and whichever are cached.
/// Start with the first four fields, and the rest zero. Threads: one at a time.
typedef struct {
    braid_memory *memory;
    bool (*accepts)(void *user, const braid_place *place); ///< May be NULL. It may be asked more than once.
    bool (*precedes)(void *user, const braid_place *a, const braid_place *b); ///< Of two as near.
    void *user;

    braid_value geometry;
    braid_point centre;
    double radius_m, reach_m, bound_m, spread_m, cosine, error;
    braid_point degrees_a_metre; ///< At most, within the reach.
    double usual_reach_m;        ///< Would have been enough for most of the latest searches.
    BRAID_ARRAY(braid_candidate) candidates;
    bool failed;
} braid_near_search;

void braid_near_search_fini(braid_near_search *search);

/// Say what to search around, which is on the earth, and how far.
void braid_near_search_aim(braid_near_search *search, braid_value geometry, double radius_m);

// ---- Places that come and go ----------------------------------------------------------------------------------------

/// Threads: one at a time.
typedef struct braid_places braid_places;

/// `radius_m` is what searches will usually ask for. NULL if memory ran out.
braid_places *braid_places_new(braid_memory *memory, double radius_m);
void braid_places_free(braid_places *places);

/// The place is borrowed until it is removed. After a failure, which is for memory, it can only be freed.
braid_status braid_places_add(braid_places *places, braid_place *place);
void braid_places_remove(braid_places *places, const braid_place *place);

/// `*out` is NULL if nothing is in range. Fails only for memory.
braid_status braid_places_find(braid_places *places, braid_near_search *search, const braid_place **out);

// ---- Caches of meshes -----------------------------------------------------------------------------------------------

/// Some meshes of a map. Unless the map refills inline, a thread of the cache's own fetches and frees them, and its
/// owner waits only for one that it needs and that has not come.
///
/// A call that gives BRAID_ERR_STATE has lost patience with the store, and may be made again. Threads: one at a time.
typedef struct braid_mesh_cache braid_mesh_cache;

/// For searches of the whole map; or with a `span`, which is odd, for a range that follows a position. It touches no
/// store. NULL if memory ran out.
braid_mesh_cache *braid_mesh_cache_new(braid_memory *memory, braid_atlas *atlas, double mesh_m, size_t span);
void braid_mesh_cache_free(braid_mesh_cache *cache);

/// `*out` is NULL if nothing is in range, and otherwise lasts until the cache is trimmed.
braid_status braid_mesh_cache_find(braid_mesh_cache *cache, braid_near_search *search, const braid_place **out,
                                   braid_error *error);

/// Ask for the meshes around those that searches have come into. Call it once their answers have been given.
braid_status braid_mesh_cache_look_ahead(braid_mesh_cache *cache, braid_error *error);

/// Whether it is past the map's `cache_bytes`; and letting go of meshes that have not been used lately.
bool braid_mesh_cache_is_full(const braid_mesh_cache *cache);
void braid_mesh_cache_trim(braid_mesh_cache *cache);

/// Takes the row of a feature that has entered the range, with 1, or left it, with -1.
typedef braid_status braid_range_taker(void *user, const braid_value *row, int change);

/// If the position is in another mesh than the range's centre, set `*moved` and give the changes. A new cache's range
/// is empty. The caller then emits what has changed, and shifts the cache.
braid_status braid_mesh_cache_move(braid_mesh_cache *cache, braid_point position, braid_range_taker *take, void *user,
                                   bool *moved, braid_error *error);
braid_status braid_mesh_cache_shift(braid_mesh_cache *cache, braid_error *error);

/// Append lines for EXPLAIN.
void braid_mesh_cache_describe(const braid_mesh_cache *cache, bool analyze, braid_buffer *out);
