// braid map import: OpenStreetMap into a store.
#include "cli.h"

#include <sys/stat.h>

static void show_progress(void *file_bytes, double share)
{
    const uint64_t total = *(const uint64_t *)file_bytes;
    braid_progress_show(NULL,
                        (braid_read_progress){.done_bytes = (uint64_t)(share * (double)total), .total_bytes = total});
}

static braid_status import(const braid_arguments *arguments, size_t counts[BRAID_LAYERS], braid_error *error)
{
    const char *in = arguments->files.items[0], *out = arguments->files.items[1];
    struct stat facts;
    uint64_t file_bytes = stat(in, &facts) == 0 ? (uint64_t)facts.st_size : 0;
    braid_runtime *runtime;
    BRAID_TRY(
        braid_runtime_new(&(braid_runtime_options){.mode = BRAID_PLANNING, .scheduler.cores = 1}, &runtime, error));
    const braid_osm_request from = {.path = in,
                                    .layers = (1 << BRAID_LAYERS) - 1,
                                    .memory = braid_runtime_memory(runtime),
                                    .on_progress = show_progress,
                                    .user = &file_bytes};
    const braid_status status = braid_runtime_import_map(runtime, &from, out, arguments->table, counts, error);
    braid_runtime_free(runtime);
    return status;
}

static int run(braid_arguments *arguments)
{
    if (!arguments->name || strcmp(arguments->name, "import") != 0 || arguments->files.count != 2) {
        braid_say("map takes \"import\", a file to read and a place to write; try \"braid map import town.osm.pbf "
                  "town.map\"");
        return EXIT_REFUSED;
    }
    size_t counts[BRAID_LAYERS];
    braid_error error;
    const braid_status status = import(arguments, counts, &error);
    if (status == BRAID_OK) {
        braid_say("imported roads: %zu; signals, signs and crossings: %zu", counts[BRAID_LAYER_ROAD],
                  counts[BRAID_LAYER_FURNITURE]);
        return EXIT_DONE;
    }
    const int exit_status = braid_say_error(&error, NULL, NULL, 0);
    return status == BRAID_ERR_STATE ? EXIT_FAILED : exit_status;
}

const braid_command braid_map_command = {
    .name = "map",
    .summary = "Import OpenStreetMap data into a map file or PostgreSQL",
    .usage = "import IN OUT [--table NAME]",
    .flags_help = "  IN            An .osm.pbf, .osm or .osm.gz file\n"
                  "  OUT           A map file, or a postgresql:// URL. An earlier import there is replaced\n"
                  "  --table NAME  The table in PostgreSQL; by default roads\n",
    .takes = TAKES_NAME | TAKES_FILES | TAKES_TABLE,
    .run = run,
};
