// CREATE MAP and its options.
#include "../inside.h"

#include <unistd.h>

enum { USUAL_MESH_M = 50, USUAL_CACHE_BYTES = 64 << 20, USUAL_PATIENCE_S = 5, CONNECT_PAUSE_US = 100000 };
enum { PATH, URL, TABLE, ID_COLUMN, GEOMETRY_COLUMN, LAYERS, EXTENT, MESH, CACHE, PATIENCE, REFILL, OPTIONS };

static const char *const keys[OPTIONS + 1] = {"path",   "url",  "table", "id_column", "geometry_column", "layers",
                                              "extent", "mesh", "cache", "patience",  "refill"};

// NULL for each that was not given.
typedef struct {
    const braid_sql_option *given[OPTIONS];
    const char *values[OPTIONS];
} options;

static braid_status sort_options(braid_entry *entry, const braid_sql_statement *create, options *out,
                                 braid_error *error)
{
    for (size_t i = 0; i < create->options.count; i++) {
        const braid_sql_option *option = &create->options.items[i];
        size_t key = 0;
        while (key < OPTIONS && !braid_name_equal(keys[key], option->key.text))
            key++;
        if (key == OPTIONS)
            return braid_option_refuse(option, "map", keys, false, error);
        out->given[key] = option;
        BRAID_TRY(braid_option_expand(option, &entry->arena, &out->values[key], error));
    }
    return BRAID_OK;
}

static uint64_t hash_store(const braid_sql_statement *create)
{
    uint64_t hash = 0;
    for (size_t key = PATH; key <= GEOMETRY_COLUMN; key++) {
        const braid_sql_option *option = braid_option_find(create, keys[key]);
        const char *value = option ? option->value.text : "";
        hash = braid_hash_bytes(hash, value, strlen(value) + 1);
    }
    return hash;
}

bool braid_map_keeps_store(const braid_entry *entry, const braid_sql_statement *create)
{
    return entry->store_hash == hash_store(create);
}

static bool parse_extent(const char *text, braid_box *out)
{
    double *sides[] = {&out->west, &out->south, &out->east, &out->north};
    for (size_t i = 0; i < BRAID_COUNT(sides); i++) {
        text += strspn(text, " ");
        const size_t length = strcspn(text, ", ");
        if (!braid_real_parse(text, length, sides[i]))
            return false;
        text += length + strspn(text + length, " ");
        if (*text++ != (i + 1 < BRAID_COUNT(sides) ? ',' : '\0'))
            return false;
    }
    return -180 <= out->west && out->west <= out->east && out->east <= 180 && -90 <= out->south &&
           out->south <= out->north && out->north <= 90;
}

// NULL if the value will do, and otherwise what to give.
static const char *apply(size_t key, const char *value, braid_atlas_spec *spec)
{
    switch (key) {
    case LAYERS:
        return braid_layers_parse(value, &spec->request.layers) ? NULL : "'road', 'furniture' or 'road, furniture'";
    case EXTENT:
        return parse_extent(value, &spec->extent) ? NULL : "'west, south, east, north' in degrees";
    case MESH:
        return braid_real_parse(value, strlen(value), &spec->mesh_m) && spec->mesh_m >= 1 &&
                       spec->mesh_m <= BRAID_LARGEST_MESH_M
                   ? NULL
                   : "a number of metres from 1 to 100000";
    case CACHE:
        return braid_size_parse(value, &spec->cache_bytes) && spec->cache_bytes ? NULL : "a size, such as '16M'";
    case PATIENCE:
        return braid_interval_parse(value, strlen(value), &spec->patience_us) && spec->patience_us >= 0
                   ? NULL
                   : "a length of time, such as '5s'";
    case REFILL:
        spec->refills_inline = braid_name_equal(value, "inline");
        return spec->refills_inline || braid_name_equal(value, "background") ? NULL : "'background' or 'inline'";
    default:
        return *value ? NULL : "a name";
    }
}

static braid_status check_place(const braid_sql_statement *create, const options *all, braid_error *error)
{
    if (!all->given[PATH] == !all->given[URL]) {
        braid_error_set(error, BRAID_ERR_INVALID, create->name.position, "a map needs either a path or a url");
        braid_error_hint(error,
                         "Write WITH (path = 'town.osm.pbf'), or WITH (url = 'postgresql://...', table = 'roads').");
        return BRAID_ERR_INVALID;
    }
    for (size_t key = TABLE; key <= GEOMETRY_COLUMN && all->given[PATH]; key++)
        if (all->given[key])
            return braid_fail_at(error, BRAID_ERR_INVALID, all->given[key]->key.position,
                                 "the option \"%s\" is for a map with a url", keys[key]);
    return BRAID_OK;
}

braid_status braid_map_find_store(braid_runtime *runtime, const char *url, braid_map_store *out, braid_error *error)
{
    braid_connector connector;
    BRAID_TRY(braid_runtime_find_connector(runtime, url, &connector, error));
    const braid_map_store *store = connector.map_store;
    *out = (braid_map_store){0};
    if (store)
        memcpy(out, store, BRAID_MIN(store->size, sizeof *out));
    if (!out->add || !out->commit || !out->finish)
        out->create = NULL;
    if (out->open && out->find && out->fetch && out->close)
        return BRAID_OK;
    return braid_fail(error, BRAID_ERR_INVALID, "\"%.*s://\" holds no maps", (int)strcspn(url, ":"), url);
}

static braid_status choose_store(braid_entry *entry, const options *all, braid_atlas_spec *spec, braid_error *error)
{
    if (spec->is_remote)
        return braid_map_find_store(entry->runtime, spec->request.location, &spec->store, error);
    const braid_map_store *store;
    spec->request.location = braid_option_path(entry->runtime, all->values[PATH], &entry->arena);
    if (!spec->request.location)
        return braid_fail_memory(error);
    BRAID_TRY(braid_map_store_of_file(spec->request.location, &store, error));
    spec->store = *store;
    return BRAID_OK;
}

// A script has nothing else to do meanwhile, so it waits for a store that is out of reach. A live engine goes on.
static braid_status open_now(braid_entry *entry, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    braid_status status = braid_atlas_open(entry->relation.atlas, error);
    if (status == BRAID_ERR_STATE)
        braid_runtime_notify(runtime, braid_arena_print(&entry->arena, "%s; trying again", error->message));
    while (status == BRAID_ERR_STATE && runtime->options.mode == BRAID_SCRIPTED &&
           !atomic_load(&runtime->interrupted)) {
        usleep(CONNECT_PAUSE_US);
        status = braid_atlas_open(entry->relation.atlas, error);
    }
    if (status != BRAID_ERR_STATE)
        return status;
    *error = (braid_error){0};
    return BRAID_OK;
}

static braid_status make_atlas(braid_entry *entry, const options *all, braid_atlas_spec *spec, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    BRAID_TRY(choose_store(entry, all, spec, error));
    entry->relation.atlas = braid_atlas_new(&runtime->memory, spec);
    if (!entry->relation.atlas)
        return braid_fail_memory(error);
    // Of engines that share a catalog, only one whose rows need the map opens it.
    return runtime->options.mode == BRAID_PLANNING || runtime->options.hosting.hosts ? BRAID_OK
                                                                                     : open_now(entry, error);
}

braid_status braid_map_make(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    static const size_t key_columns[] = {BRAID_MAP_LAYER, BRAID_MAP_ID};
    options all = {0};
    BRAID_TRY(sort_options(entry, create, &all, error));
    BRAID_TRY(check_place(create, &all, error));
    const size_t limit_bytes = entry->runtime->options.memory_limit_bytes;
    braid_atlas_spec spec = {.name = entry->relation.name,
                             .request = {.location = all.values[URL],
                                         .table = all.values[TABLE],
                                         .id_column = all.values[ID_COLUMN],
                                         .geometry_column = all.values[GEOMETRY_COLUMN],
                                         .layers = 1 << BRAID_LAYER_ROAD},
                             .extent = BRAID_EMPTY_BOX,
                             .mesh_m = USUAL_MESH_M,
                             .cache_bytes = BRAID_MIN(limit_bytes / 4, USUAL_CACHE_BYTES),
                             .patience_us = USUAL_PATIENCE_S * BRAID_SECOND_US,
                             .is_remote = all.given[URL],
                             .start_thread = braid_thread_start};
    for (size_t key = 0; key < OPTIONS; key++) {
        const char *wanted = all.given[key] ? apply(key, all.values[key], &spec) : NULL;
        if (wanted)
            return braid_option_refuse_value(all.given[key], wanted, error);
    }
    const braid_sql_name place = all.given[spec.is_remote ? URL : PATH]->value;
    spec.shown_location = place.text;
    entry->store_hash = hash_store(create);
    entry->relation.schema = (braid_schema){braid_map_fields, BRAID_MAP_WIDTH};
    entry->relation.key = key_columns;
    entry->relation.key_count = BRAID_COUNT(key_columns);
    const braid_status status = make_atlas(entry, &all, &spec, error);
    entry->runtime->input_failed |= status == BRAID_ERR_DATA || status == BRAID_ERR_IO;
    if (status != BRAID_OK)
        braid_error_place(error, place.position);
    return status;
}
