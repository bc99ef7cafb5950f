#include "stage.h"

#include <stdlib.h>

#define START_US (INT64_C(1930000000) * BRAID_SECOND_US)

static const char *const streams[] = {"s", "u"};

typedef struct {
    braid_schema schema;
    braid_memory memory;
    braid_buffer text;
} printer;

static braid_status print_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    printer *self = user;
    for (size_t row = 0; row < batch->count; row++)
        for (size_t i = 0; i < self->schema.count; i++) {
            const braid_value value = braid_column_get(&batch->columns[i], braid_batch_at(batch, row));
            self->text.length = 0;
            braid_value_print_json(&self->text, self->schema.fields[i].type, value);
        }
    return BRAID_OK;
}

static void close_printer(void *user)
{
    braid_buffer_fini(&((printer *)user)->text);
    free(user);
}

static braid_status open_printer(BRAID_UNUSED void *user, braid_schema schema, BRAID_UNUSED bool deletes,
                                 braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    printer *self = calloc(1, sizeof *self);
    assert_non_null(self);
    self->schema = schema;
    self->text.memory = &self->memory;
    *out = (braid_receiver){.write = print_rows, .close = close_printer, .user = self};
    return BRAID_OK;
}

static int64_t stopped_clock(BRAID_UNUSED void *user)
{
    return START_US;
}

// It unloads its plug-ins with its last topology, and loading them again takes longer than a whole input.
static void keep_hwloc_loaded(void)
{
    static braid_memory memory;
    static braid_topology topology;
    if (!topology.hwloc)
        assert_int_equal(braid_topology_init(&topology, &memory, "pu:1", NULL), BRAID_OK);
}

braid_runtime *stage_open(braid_runtime_mode mode, const char *directory)
{
    const braid_runtime_options options = {.mode = mode,
                                           .scheduler = {.cores = 1, .synthetic = "pu:1"},
                                           .memory_limit_bytes = FUZZ_MEMORY_BYTES,
                                           .directory = directory,
                                           .clock = {stopped_clock, stopped_clock, NULL}};
    braid_runtime *runtime;
    braid_error error;
    keep_hwloc_loaded();
    return check_outcome(braid_runtime_new(&options, &runtime, &error), &error) ? runtime : NULL;
}

const char *stage_folder(void)
{
    static const char *folder;
    if (!folder) {
        braid_memory memory = {0};
        braid_arena arena = {.memory = &memory};
        size_t length;
        const char *map = read_whole_file(&arena, BRAID_SOURCE_DIR "/tests/samples/map.osm", &length);
        scratch_file("map.osm", map, length);
        braid_arena_fini(&arena);
        folder = scratch_path("");
    }
    return folder;
}

bool stage_run(braid_runtime *runtime, const char *text, size_t length)
{
    const braid_script script = {.text = text, .length = length, .folder = stage_folder(), .open_rows = open_printer};
    braid_error error;
    return check_outcome(braid_runtime_exec(runtime, &script, &error), &error);
}

void stage_listen(braid_runtime *runtime)
{
    braid_outlet *outlet;
    braid_error error;
    (void)check_outcome(braid_outlet_open(runtime, "q", open_printer, NULL, &outlet, &error), &error);
}

// A script may have replaced the stream by one of another shape.
static bool open_stream(braid_runtime *runtime, const char *name, braid_inlet *out)
{
    static const braid_type types[] = {BRAID_TYPE_TIMESTAMP, BRAID_TYPE_BIGINT, BRAID_TYPE_DOUBLE, BRAID_TYPE_TEXT,
                                       BRAID_TYPE_JSON};
    braid_error error;
    if (!check_outcome(braid_inlet_open(runtime, name, out, &error), &error))
        return false;
    bool fits = out->schema.count == BRAID_COUNT(types) && out->has_watermark;
    for (size_t i = 0; fits && i < BRAID_COUNT(types); i++)
        fits = out->schema.fields[i].type == types[i];
    if (!fits)
        (void)braid_inlet_close(runtime, out);
    return fits;
}

static void push_row(const braid_inlet *inlet, int second)
{
    static const char *const names[] = {"a", "Größe 7", "", NULL};
    static const char *const documents[] = {"[1,\"x\",null]", "{\"a\":{\"b\":2.5}}", NULL};
    const braid_value row[] = {braid_integer(START_US + second * BRAID_SECOND_US), braid_integer(second % 2),
                               second % 7 == 6 ? braid_null() : braid_real(second * 5 % 7 - 1.0),
                               braid_string(names[second % 4]), braid_string(documents[second % 3])};
    (void)braid_source_push(inlet->source, row, 1);
}

void stage_feed(braid_runtime *runtime, int first, int end)
{
    for (int second = first; second < end; second++)
        for (size_t i = 0; i < BRAID_COUNT(streams); i++) {
            braid_inlet inlet;
            if (open_stream(runtime, streams[i], &inlet)) {
                push_row(&inlet, second);
                (void)braid_inlet_close(runtime, &inlet);
            }
        }
}

void stage_end(braid_runtime *runtime)
{
    for (size_t i = 0; i < BRAID_COUNT(streams); i++) {
        braid_inlet inlet;
        if (open_stream(runtime, streams[i], &inlet)) {
            braid_source_end(inlet.source);
            (void)braid_inlet_close(runtime, &inlet);
        }
    }
}
