/// The inside of a cache of meshes.
///
/// Its owner keeps the index of meshes, and says which it wants and which it is done with. The refiller, which is a
/// thread of its own or the owner again, keeps the features and fills and frees the meshes.
#pragma once

#include "atlas.h"
#include "search.h"

typedef struct braid_mesh braid_mesh;

struct braid_mesh {
    /// The refiller's release, after it has written the next four fields, pairs with the owner's acquire.
    _Atomic bool is_filled;
    uint32_t piece_count, place_count;
    braid_place_piece *pieces; ///< One block holds these and then the places.
    braid_place **places;      ///< In a range, each one's mark is the owner's count of its meshes there.

    // The owner's.
    bool was_used;       ///< Since the last trim went by.
    uint64_t surrounded; ///< The epoch in which its neighbours were last asked for.
    braid_mesh_cell cell;
    braid_box box;

    // Of whoever has the list.
    braid_mesh *next_wanted, *next_dropped;
    bool is_dropped;
};

typedef struct {
    braid_mesh *wanted, *last_wanted, *dropped;
} braid_orders;

typedef struct {
    size_t box;
    braid_feature_key key;
} braid_finding;

/// The refiller's.
typedef struct {
    braid_atlas *atlas;
    bool makes_pieces;
    braid_dict features; ///< Each is held once, for as long as some mesh has it.
    BRAID_ARRAY(braid_box) boxes;
    BRAID_ARRAY(braid_finding) findings;
    braid_feature_keys missing;
    BRAID_ARRAY(braid_place_piece) pieces;
    BRAID_ARRAY(braid_place *) places;
} braid_stock;

struct braid_mesh_cache {
    braid_memory memory; ///< Of all that it holds.
    braid_atlas *atlas;
    double mesh_m;
    size_t span, limit_bytes;

    // The owner's.
    bool has_grids, has_thread;
    braid_grid grids[BRAID_GRID_LEVELS];
    braid_dict meshes;
    braid_orders unsent;
    uint64_t epoch;                      ///< Moves on whenever meshes are dropped.
    size_t hand;                         ///< The slot of `meshes` that the next trim starts at.
    BRAID_ARRAY(braid_box) surroundings; ///< Of the meshes that searches have come into, and not yet asked for.
    braid_mesh_cell centre, heading;
    braid_box output, cached; ///< Of a range: the meshes that it has given, and those that it has asked for.
    size_t shift_count, sweep_at;
    uint64_t wanted_count, wait_count;
    int64_t waited_us, longest_wait_us;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t has_orders, has_news;
    braid_orders sent;
    braid_error failure; ///< After one, no more meshes are filled.
    bool is_stopping;
    size_t dozes_left;        ///< Unless this is zero, the refiller will soon look for orders by itself.
    _Atomic bool is_trimming; ///< Meshes have been dropped and not yet freed. It orders nothing.

    // The refiller's.
    braid_orders taken;
    braid_stock stock;
};

// cache.c

/// Wait until the store is open, and lay the grids out.
braid_status braid_mesh_cache_prepare(braid_mesh_cache *cache, braid_error *error);

/// The mesh of a cell, which is put on order if it is new. NULL if memory ran out.
braid_mesh *braid_mesh_cache_want(braid_mesh_cache *cache, braid_mesh_cell cell);

/// The same for the finest meshes that `box` meets, leaving out those that `known` does.
braid_status braid_mesh_cache_want_box(braid_mesh_cache *cache, braid_box box, braid_box known, braid_error *error);

/// Drop the meshes that have not been used since this last went by them, until it has seen `slot_count` slots.
void braid_mesh_cache_sweep(braid_mesh_cache *cache, size_t slot_count);

/// A filled mesh, waiting for it if need be.
braid_status braid_mesh_cache_need(braid_mesh_cache *cache, braid_mesh_cell cell, braid_mesh **out, braid_error *error);

// refill.c

/// Hand the orders to the refiller. Inline, it also carries them out.
braid_status braid_refill_send(braid_mesh_cache *cache, braid_error *error);

/// Wait until a mesh is filled; or with none, until the store is open.
braid_status braid_refill_await(braid_mesh_cache *cache, const braid_mesh *mesh, braid_error *error);

/// Stop the refiller, and free every mesh that has been dropped.
void braid_refill_stop(braid_mesh_cache *cache);

// stock.c

/// Fill the first meshes of a list, as many as make a batch, and move `*list` past those that were filled.
braid_status braid_stock_fill(braid_stock *stock, braid_mesh **list, braid_error *error);
void braid_stock_free_mesh(braid_stock *stock, braid_mesh *mesh);
void braid_stock_fini(braid_stock *stock);

static inline bool braid_mesh_is_filled(const braid_mesh *mesh)
{
    return atomic_load_explicit(&mesh->is_filled, memory_order_acquire);
}
