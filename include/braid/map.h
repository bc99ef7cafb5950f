/// What a map's features are kept in. Braid's own stores implement this, and a plug-in can add one for a URL scheme.
#ifndef BRAID_MAP_H
#define BRAID_MAP_H

#include <braid/types.h>

/// Degrees of WGS 84 longitude and latitude. It is empty if `west` is greater than `east`.
typedef struct {
    double west, south, east, north;
} braid_box;

typedef enum { BRAID_LAYER_ROAD, BRAID_LAYER_FURNITURE, BRAID_LAYERS } braid_layer;

/// As a map's `layer` column has it.
static inline const char *braid_layer_name(braid_layer layer)
{
    return layer == BRAID_LAYER_ROAD ? "road" : "furniture";
}

typedef struct {
    int64_t id;
    braid_layer layer;
    uint32_t reserved; ///< Leave zero.
} braid_feature_key;

/// `kind` and `name` are TEXT and `tags` is JSON, and each may be NULL. `geom` is a GEOMETRY.
typedef struct {
    braid_feature_key key;
    braid_value kind, name, tags, geom;
} braid_feature;

/// Which map is meant. It and its strings last until the store or the writer is closed.
typedef struct {
    size_t size;          ///< sizeof(braid_map_request), as the caller compiled it.
    const char *location; ///< The path or the URL, which may hold a password and so stays out of messages.
    const char *table;    ///< These three are options of CREATE MAP, and NULL where they were not given.
    const char *id_column;
    const char *geometry_column;
    const braid_allocator *allocator; ///< For the store's own memory.
    void *user;                       ///< As in braid_map_store.
    uint64_t layers;                  ///< Bit `1 << layer` is set for each that is wanted.
} braid_map_request;

/// A store hands these what it finds, which is borrowed for the call. It stops at a failure, and returns that.
typedef braid_status braid_key_taker(void *user, size_t box, braid_feature_key key);
typedef braid_status braid_feature_taker(void *user, const braid_feature *feature);

/// A kind of store. Calls for one map come one at a time, from any thread. They may block, but not for ever.
///
/// A call that fails fills `error`. BRAID_ERR_STATE says that the store is out of reach for now: the call is made again
/// later, and then the store connects again by itself. Any other failure stops the queries that needed the answer.
typedef struct {
    size_t size; ///< sizeof(braid_map_store), as the store's author compiled it.
    void *user;

    /// Also give the box of the wanted layers' features. If it fails, it leaves nothing to close.
    braid_status (*open)(const braid_map_request *request, void **store, braid_box *bounds, braid_error *error);
    /// Give the key of each feature whose own box meets `boxes[box]`; a few more do no harm. With no boxes, it only
    /// checks that the store can be reached.
    braid_status (*find)(void *store, const braid_box *boxes, size_t count, braid_key_taker *take, void *user,
                         braid_error *error);
    /// Give the features that have these keys, in any order, leaving out any that have gone.
    braid_status (*fetch)(void *store, const braid_feature_key *keys, size_t count, braid_feature_taker *take,
                          void *user, braid_error *error);
    void (*close)(void *store);

    /// For `braid map import`, and NULL if the store cannot be filled. The map is replaced by `commit`, all at once.
    /// `finish` releases the writer, committed or not.
    braid_status (*create)(const braid_map_request *request, void **writer, braid_error *error);
    braid_status (*add)(void *writer, const braid_feature *feature, braid_error *error);
    braid_status (*commit)(void *writer, braid_error *error);
    void (*finish)(void *writer);
} braid_map_store;

#endif
