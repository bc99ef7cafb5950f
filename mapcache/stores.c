// Choosing a store, and filling one.
#include "map_file.h"
#include "osm/osm.h"

#include <sys/stat.h>

static void *allocate(void *memory, size_t size)
{
    return braid_allocate_raw(memory, size);
}

static void release(void *memory BRAID_UNUSED, void *block, size_t size BRAID_UNUSED)
{
    braid_free(block);
}

braid_allocator braid_map_allocator(braid_memory *memory)
{
    return (braid_allocator){allocate, release, memory};
}

bool braid_layers_parse(const char *text, uint64_t *out)
{
    braid_scan in = {text, text + strlen(text)};
    *out = 0;
    do {
        braid_layer layer = 0;
        braid_scan_spaces(&in);
        while (layer < BRAID_LAYERS && !braid_scan_word(&in, braid_layer_name(layer)))
            layer++;
        if (layer == BRAID_LAYERS)
            return false;
        *out |= UINT64_C(1) << layer;
        braid_scan_spaces(&in);
    } while (braid_scan_char(&in, ','));
    return in.next == in.end;
}

braid_status braid_map_store_of_file(const char *path, const braid_map_store **out, braid_error *error)
{
    char start[256];
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return braid_fail(error, BRAID_ERR_IO, "\"%s\" is not a regular file, as a map has to be", path);
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return braid_fail_system(error, "open", path);
    const size_t length = gzfread(start, 1, sizeof start, file);
    int code;
    gzerror(file, &code);
    const bool is_packed = !gzdirect(file);
    const braid_status status = code == Z_ERRNO ? braid_fail_system(error, "read", path) : BRAID_OK;
    gzclose(file);
    BRAID_TRY(status);
    *out = !is_packed && braid_map_file_recognise(start, length) ? &braid_map_file_store : &braid_osm_store;
    // What cannot be unpacked is left for the reader, which says so.
    if (*out == &braid_osm_store && code == Z_OK && braid_osm_format_of(start, length) == BRAID_OSM_UNKNOWN)
        return braid_map_refuse_file(path, error);
    return BRAID_OK;
}

typedef struct {
    const braid_osm_request *from;
    const braid_map_store *store;
    void *writer;
    size_t *counts;
    braid_error *error;
} importer;

static braid_status add_feature(void *user, const braid_feature *feature)
{
    const importer *work = user;
    work->counts[feature->key.layer]++;
    return work->store->add(work->writer, feature, work->error);
}

static void pass_progress(void *user, double share)
{
    const braid_osm_request *from = ((const importer *)user)->from;
    if (from->on_progress)
        from->on_progress(from->user, share);
}

static braid_status copy_features(importer *work)
{
    const braid_osm_request *from = work->from;
    memset(work->counts, 0, BRAID_LAYERS * sizeof *work->counts);
    BRAID_TRY(braid_osm_read(
        &(braid_osm_request){from->path, from->layers, from->memory, pass_progress, add_feature, work}, work->error));
    return work->store->commit(work->writer, work->error);
}

braid_status braid_map_import(const braid_osm_request *from, const braid_map_store *store, const braid_map_request *to,
                              size_t counts[BRAID_LAYERS], braid_error *error)
{
    const braid_allocator allocator = braid_map_allocator(from->memory);
    braid_map_request request = *to;
    request.size = sizeof request;
    request.allocator = &allocator;
    request.user = store->user;
    importer work = {.from = from, .store = store, .error = error};
    work.counts = counts;
    if (!store->create)
        return braid_fail(error, BRAID_ERR_INVALID, "this kind of store cannot be filled");
    BRAID_TRY(store->create(&request, &work.writer, error));
    const braid_status status = copy_features(&work);
    store->finish(work.writer);
    return status;
}

// The file is read once into a temporary database, so that memory follows what is cached and not the size of the map.
static braid_status open_osm(const braid_map_request *request, void **store, braid_box *bounds, braid_error *error)
{
    braid_memory memory = {.allocator = request->allocator};
    const braid_osm_request from = {.path = request->location, .layers = request->layers, .memory = &memory};
    importer work = {&from, &braid_map_file_store, NULL, (size_t[BRAID_LAYERS]){0}, error};
    BRAID_TRY(braid_map_file_create_temporary(request, &work.writer, error));
    braid_status status = copy_features(&work);
    if (status == BRAID_OK)
        status = braid_map_file_start_reading(work.writer, bounds, error);
    if (status != BRAID_OK)
        braid_map_file_close(work.writer);
    *store = work.writer;
    return status;
}

const braid_map_store braid_osm_store = {.size = sizeof(braid_map_store),
                                         .open = open_osm,
                                         .find = braid_map_file_find,
                                         .fetch = braid_map_file_fetch,
                                         .close = braid_map_file_close};
