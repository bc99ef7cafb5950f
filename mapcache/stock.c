// Filling meshes: the store gives the keys of what may touch each, and the features that are not held yet are fetched
// by key.
#include "cache.h"

#include <stdlib.h>

enum { BATCH_MESHES = 2048 };

typedef struct {
    braid_place place;
    braid_feature_key key;
    size_t mesh_count;
    braid_value row[];
} feature;

static uint64_t hash_of(braid_feature_key key)
{
    return braid_hash_word(key.layer, (uint64_t)key.id);
}

static feature *find_feature(const braid_stock *stock, braid_feature_key key)
{
    const uint64_t hash = hash_of(key);
    BRAID_DICT_EACH_MATCH(slot, &stock->features, hash)
        if (braid_feature_key_compare(&((feature *)slot->item)->key, &key) == 0)
            return slot->item;
    return NULL;
}

static void free_if_unused(braid_stock *stock, feature *held)
{
    if (!held || held->mesh_count)
        return;
    braid_dict_remove(&stock->features, hash_of(held->key), held);
    braid_free(held);
}

static braid_status note_finding(void *user, size_t box, braid_feature_key key)
{
    braid_stock *stock = user;
    braid_memory *memory = stock->features.memory;
    const bool noted = braid_array_push(memory, &stock->findings, (braid_finding){box, key}) &&
                       (find_feature(stock, key) || braid_array_push(memory, &stock->missing, key));
    return noted ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status hold_feature(void *user, const braid_value *row)
{
    braid_stock *stock = user;
    const braid_feature_key key = braid_map_row_key(row);
    if (find_feature(stock, key))
        return BRAID_OK;
    feature *held = braid_allocate_raw(stock->features.memory, sizeof *held + braid_row_size(row, BRAID_MAP_WIDTH));
    if (!held || !braid_dict_add(&stock->features, hash_of(key), held)) {
        braid_free(held);
        return BRAID_ERR_NO_MEMORY;
    }
    braid_row_copy(held->row, row, BRAID_MAP_WIDTH);
    *held = (feature){{held->row[BRAID_MAP_GEOM], held->row, 0}, key, 0};
    return BRAID_OK;
}

static bool add_pieces(braid_stock *stock, const braid_place *place, braid_box box)
{
    BRAID_EACH_PIECE(walk, place)
        if (braid_boxes_meet(walk.box, box) && !braid_array_push(stock->features.memory, &stock->pieces, walk.piece))
            return false;
    return true;
}

static bool add_if_touching(braid_stock *stock, feature *held, braid_box box)
{
    if (!held || !braid_geometry_touches_box(held->place.geometry, box))
        return true;
    return braid_array_push(stock->features.memory, &stock->places, &held->place) &&
           (!stock->makes_pieces || add_pieces(stock, &held->place, box));
}

static feature *feature_of(braid_place *place)
{
    return BRAID_OWNER(place, feature, place);
}

static bool hand_over(braid_stock *stock, braid_mesh *mesh)
{
    const size_t piece_bytes = stock->pieces.count * sizeof *mesh->pieces;
    mesh->pieces = braid_allocate_raw(stock->features.memory, piece_bytes + stock->places.count * sizeof(void *));
    if (!mesh->pieces)
        return false;
    if (piece_bytes)
        memcpy(mesh->pieces, stock->pieces.items, piece_bytes);
    mesh->piece_count = (uint32_t)stock->pieces.count;
    mesh->places = (void *)(mesh->pieces + mesh->piece_count);
    for (; mesh->place_count < stock->places.count; mesh->place_count++)
        feature_of(mesh->places[mesh->place_count] = stock->places.items[mesh->place_count])->mesh_count++;
    return true;
}

static int by_box(const void *a, const void *b)
{
    const braid_finding *x = a, *y = b;
    return x->box != y->box ? (x->box > y->box) - (x->box < y->box) : braid_feature_key_compare(&x->key, &y->key);
}

static braid_status fill_meshes(braid_stock *stock, braid_mesh **list)
{
    const braid_finding *findings = stock->findings.items;
    if (stock->findings.count)
        qsort(stock->findings.items, stock->findings.count, sizeof *findings, by_box);
    for (size_t box = 0, at = 0; *list && box < stock->boxes.count; box++) {
        braid_mesh *mesh = *list;
        stock->pieces.count = stock->places.count = 0;
        for (; at < stock->findings.count && findings[at].box == box; at++)
            if (!add_if_touching(stock, find_feature(stock, findings[at].key), stock->boxes.items[box]))
                return BRAID_ERR_NO_MEMORY;
        if (stock->places.count && !hand_over(stock, mesh))
            return BRAID_ERR_NO_MEMORY;
        *list = mesh->next_wanted;
        atomic_store_explicit(&mesh->is_filled, true, memory_order_release);
    }
    return BRAID_OK;
}

static braid_status fill(braid_stock *stock, braid_mesh **list, braid_error *error)
{
    for (const braid_mesh *mesh = *list; mesh && stock->boxes.count < BATCH_MESHES; mesh = mesh->next_wanted)
        if (!braid_array_push(stock->features.memory, &stock->boxes, mesh->box))
            return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_atlas_find(stock->atlas, stock->boxes.items, stock->boxes.count, note_finding, stock, error));
    BRAID_TRY(braid_atlas_fetch(stock->atlas, &stock->missing, hold_feature, stock, error));
    return fill_meshes(stock, list);
}

braid_status braid_stock_fill(braid_stock *stock, braid_mesh **list, braid_error *error)
{
    stock->boxes.count = stock->findings.count = stock->missing.count = 0;
    const braid_status status = fill(stock, list, error);
    for (size_t i = 0; i < stock->missing.count; i++)
        free_if_unused(stock, find_feature(stock, stock->missing.items[i]));
    return status == BRAID_ERR_NO_MEMORY ? braid_fail_memory(error) : status;
}

void braid_stock_free_mesh(braid_stock *stock, braid_mesh *mesh)
{
    for (size_t i = 0; i < mesh->place_count; i++) {
        feature *held = feature_of(mesh->places[i]);
        held->mesh_count--;
        free_if_unused(stock, held);
    }
    braid_free(mesh->pieces);
    braid_free(mesh);
}

// What is left was given by a store that had not been asked for it.
void braid_stock_fini(braid_stock *stock)
{
    BRAID_DICT_EACH(slot, &stock->features)
        braid_free(slot->item);
    braid_dict_fini(&stock->features);
    braid_free(stock->boxes.items);
    braid_free(stock->findings.items);
    braid_free(stock->missing.items);
    braid_free(stock->pieces.items);
    braid_free(stock->places.items);
}
