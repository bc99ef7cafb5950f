// A store behind a lock: opened when it is first needed, tried again with back-off, and trusted in nothing.
#include "atlas.h"

#include <stdlib.h>

enum { LONGEST_BACK_OFF_US = 2000000 };

const braid_field braid_map_fields[BRAID_MAP_WIDTH] = {{"id", BRAID_TYPE_BIGINT}, {"layer", BRAID_TYPE_TEXT},
                                                       {"kind", BRAID_TYPE_TEXT}, {"name", BRAID_TYPE_TEXT},
                                                       {"tags", BRAID_TYPE_JSON}, {"geom", BRAID_TYPE_GEOMETRY}};

struct braid_atlas {
    braid_atlas_spec spec;
    braid_arena arena;
    braid_allocator allocator;
    _Atomic size_t users;
    _Atomic uint64_t fetched;
    _Atomic bool is_open; // Set after `store` and `bounds`, which then never change.

    pthread_mutex_t store_lock; // Held for a call of the store, and for the fields down to the next lock.
    void *store;
    braid_box bounds;
    int64_t retry_at_us, back_off_us;

    pthread_mutex_t trouble_lock; // Never held for long.
    braid_error trouble;
    int64_t trouble_since_us;
};

static bool keep_text(braid_arena *arena, const char **text)
{
    return !*text || (*text = braid_arena_string(arena, *text, strlen(*text)));
}

braid_atlas *braid_atlas_new(braid_memory *memory, const braid_atlas_spec *spec)
{
    braid_atlas *atlas = BRAID_NEW(memory, braid_atlas, 1);
    if (!atlas)
        return NULL;
    *atlas = (braid_atlas){.spec = *spec,
                           .arena.memory = memory,
                           .allocator = braid_map_allocator(memory),
                           .users = 1,
                           .store_lock = PTHREAD_MUTEX_INITIALIZER,
                           .trouble_lock = PTHREAD_MUTEX_INITIALIZER};
    braid_map_request *request = &atlas->spec.request;
    request->size = sizeof *request;
    request->allocator = &atlas->allocator;
    request->user = spec->store.user;
    braid_arena *arena = &atlas->arena;
    if (keep_text(arena, &atlas->spec.name) && keep_text(arena, &atlas->spec.shown_location) &&
        keep_text(arena, &request->location) && keep_text(arena, &request->table) &&
        keep_text(arena, &request->id_column) && keep_text(arena, &request->geometry_column))
        return atlas;
    braid_atlas_release(atlas);
    return NULL;
}

braid_atlas *braid_atlas_retain(braid_atlas *atlas)
{
    atomic_fetch_add_explicit(&atlas->users, 1, memory_order_relaxed);
    return atlas;
}

void braid_atlas_release(braid_atlas *atlas)
{
    // Each user's release pairs with the last one's acquire: all are done with the store before it is closed.
    if (!atlas || atomic_fetch_sub_explicit(&atlas->users, 1, memory_order_acq_rel) > 1)
        return;
    if (braid_atlas_is_open(atlas))
        atlas->spec.store.close(atlas->store);
    braid_arena_fini(&atlas->arena);
    braid_free(atlas);
}

const braid_atlas_spec *braid_atlas_spec_of(const braid_atlas *atlas)
{
    return &atlas->spec;
}

bool braid_atlas_is_open(const braid_atlas *atlas)
{
    return atomic_load_explicit(&atlas->is_open, memory_order_acquire); // Pairs with the release in open_store().
}

braid_box braid_atlas_bounds(const braid_atlas *atlas)
{
    return atlas->bounds;
}

braid_point braid_atlas_origin(const braid_atlas *atlas)
{
    const braid_box box = braid_box_is_empty(atlas->spec.extent) ? atlas->bounds : atlas->spec.extent;
    return braid_box_is_empty(box) ? (braid_point){0} : (braid_point){box.west, box.south};
}

// ---- Trouble --------------------------------------------------------------------------------------------------------

braid_atlas_status braid_atlas_look(braid_atlas *atlas)
{
    pthread_mutex_lock(&atlas->trouble_lock);
    const braid_atlas_status status = {braid_atlas_is_open(atlas),
                                       atomic_load_explicit(&atlas->fetched, memory_order_relaxed), atlas->trouble};
    pthread_mutex_unlock(&atlas->trouble_lock);
    return status;
}

braid_status braid_atlas_check_patience(braid_atlas *atlas, braid_error *error)
{
    pthread_mutex_lock(&atlas->trouble_lock);
    const bool is_lost = atlas->trouble.status == BRAID_ERR_STATE &&
                         braid_map_clock_us() - atlas->trouble_since_us >= atlas->spec.patience_us;
    if (is_lost)
        *error = atlas->trouble;
    pthread_mutex_unlock(&atlas->trouble_lock);
    return is_lost ? BRAID_ERR_STATE : BRAID_OK;
}

static braid_status note_outcome(braid_atlas *atlas, braid_status status, braid_error *error)
{
    const int64_t now_us = braid_map_clock_us();
    if (status == BRAID_ERR_NO_MEMORY)
        return braid_fail_memory(error);
    if (status != BRAID_OK)
        braid_error_prefix(error, "map \"%s\"", atlas->spec.name);
    error->status = status;
    atlas->back_off_us =
        status == BRAID_ERR_STATE ? BRAID_MIN(2 * atlas->back_off_us + BRAID_RETRY_PAUSE_US, LONGEST_BACK_OFF_US) : 0;
    atlas->retry_at_us = now_us + atlas->back_off_us;
    pthread_mutex_lock(&atlas->trouble_lock);
    if (atlas->trouble.status != BRAID_ERR_STATE)
        atlas->trouble_since_us = now_us;
    atlas->trouble = status == BRAID_OK ? (braid_error){0} : *error;
    pthread_mutex_unlock(&atlas->trouble_lock);
    return status;
}

// ---- Calls of the store ---------------------------------------------------------------------------------------------

static braid_status open_store(braid_atlas *atlas, braid_error *error)
{
    const braid_box *box = &atlas->bounds;
    BRAID_TRY(atlas->spec.store.open(&atlas->spec.request, &atlas->store, &atlas->bounds, error));
    if (!braid_box_is_empty(*box) && !(braid_point_is_on_earth((braid_point){box->west, box->south}) &&
                                       braid_point_is_on_earth((braid_point){box->east, box->north}))) {
        atlas->spec.store.close(atlas->store);
        braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "its coordinates are not longitudes and latitudes");
        braid_error_hint(error, "Give the geometries their SRID, or transform them to 4326.");
        return BRAID_ERR_DATA;
    }
    atomic_store_explicit(&atlas->is_open, true, memory_order_release);
    return BRAID_OK;
}

typedef braid_status store_call(braid_atlas *atlas, void *arguments, braid_error *error);

static braid_status call_locked(braid_atlas *atlas, store_call *call, void *arguments, braid_error *error)
{
    if (braid_map_clock_us() < atlas->retry_at_us) {
        *error = atlas->trouble;
        return BRAID_ERR_STATE;
    }
    *error = (braid_error){0};
    if (!braid_atlas_is_open(atlas))
        BRAID_TRY(note_outcome(atlas, open_store(atlas, error), error));
    return call ? note_outcome(atlas, call(atlas, arguments, error), error) : BRAID_OK;
}

static braid_status call_store(braid_atlas *atlas, store_call *call, void *arguments, braid_error *error)
{
    pthread_mutex_lock(&atlas->store_lock);
    const braid_status status = call_locked(atlas, call, arguments, error);
    pthread_mutex_unlock(&atlas->store_lock);
    return status;
}

braid_status braid_atlas_open(braid_atlas *atlas, braid_error *error)
{
    return braid_atlas_is_open(atlas) ? BRAID_OK : call_store(atlas, NULL, NULL, error);
}

typedef struct {
    const braid_box *boxes;
    size_t count;
    uint64_t layers;
    braid_key_taker *take;
    void *user;
} finding;

static bool is_among(uint64_t layers, braid_layer layer)
{
    return layer < BRAID_LAYERS && layers >> layer & 1;
}

static braid_status pass_key(void *user, size_t box, braid_feature_key key)
{
    const finding *work = user;
    return box < work->count && is_among(work->layers, key.layer) ? work->take(work->user, box, key) : BRAID_OK;
}

static braid_status find(braid_atlas *atlas, void *arguments, braid_error *error)
{
    finding *work = arguments;
    return atlas->spec.store.find(atlas->store, work->boxes, work->count, pass_key, work, error);
}

braid_status braid_atlas_find(braid_atlas *atlas, const braid_box *boxes, size_t count, braid_key_taker *take,
                              void *user, braid_error *error)
{
    return call_store(atlas, find, &(finding){boxes, count, atlas->spec.request.layers, take, user}, error);
}

typedef struct {
    const braid_feature_key *keys;
    size_t count;
    braid_map_row_taker *take;
    void *user;
    braid_error *error;
} fetching;

static braid_value tidy(braid_value value)
{
    return value.is_null ? braid_null() : value;
}

static const char *fault_of(const braid_value *row)
{
    const braid_value kind = row[BRAID_MAP_KIND], name = row[BRAID_MAP_NAME], tags = row[BRAID_MAP_TAGS];
    if (!braid_geometry_is_on_earth(row[BRAID_MAP_GEOM]))
        return "its geometry is not one of longitudes and latitudes";
    if (!braid_utf8_valid(kind.bytes, kind.length) || !braid_utf8_valid(name.bytes, name.length))
        return "its text is not UTF-8";
    return tags.is_null || braid_json_valid(tags.bytes, tags.length, NULL) ? NULL : "its tags are not JSON";
}

static braid_status pass_feature(void *user, const braid_feature *feature)
{
    const fetching *work = user;
    const braid_value row[] = {braid_integer(feature->key.id),
                               braid_string(braid_layer_name(feature->key.layer)),
                               tidy(feature->kind),
                               tidy(feature->name),
                               tidy(feature->tags),
                               tidy(feature->geom)};
    if (feature->geom.is_null)
        return BRAID_OK;
    const char *fault = fault_of(row);
    if (fault)
        return braid_fail(work->error, BRAID_ERR_DATA, "feature %lld cannot be read: %s", (long long)feature->key.id,
                          fault);
    return work->take(work->user, row);
}

static braid_status fetch(braid_atlas *atlas, void *arguments, braid_error *error)
{
    fetching *work = arguments;
    BRAID_TRY(atlas->spec.store.fetch(atlas->store, work->keys, work->count, pass_feature, work, error));
    atomic_fetch_add_explicit(&atlas->fetched, work->count, memory_order_relaxed);
    return BRAID_OK;
}

int braid_feature_key_compare(const void *a, const void *b)
{
    const braid_feature_key *x = a, *y = b;
    return x->id != y->id ? (x->id > y->id) - (x->id < y->id) : (int)y->layer - (int)x->layer;
}

void braid_feature_keys_sort(braid_feature_keys *keys)
{
    size_t kept = 0;
    if (keys->count)
        qsort(keys->items, keys->count, sizeof *keys->items, braid_feature_key_compare);
    for (size_t i = 0; i < keys->count; i++)
        if (!kept || braid_feature_key_compare(&keys->items[kept - 1], &keys->items[i]) != 0)
            keys->items[kept++] = keys->items[i];
    keys->count = kept;
}

braid_status braid_atlas_fetch(braid_atlas *atlas, braid_feature_keys *keys, braid_map_row_taker *take, void *user,
                               braid_error *error)
{
    braid_feature_keys_sort(keys);
    for (size_t first = 0; first < keys->count; first += BRAID_FETCH_KEYS) {
        fetching work = {keys->items + first, BRAID_MIN(keys->count - first, BRAID_FETCH_KEYS), take, user, error};
        BRAID_TRY(call_store(atlas, fetch, &work, error));
    }
    return BRAID_OK;
}
