#include "rows.h"

typedef struct {
    braid_operator op;
    braid_atlas *atlas;
    braid_memory *memory;
} map_scan;

typedef struct {
    const braid_stamp *stamp;
    braid_step *step;
} emission;

static braid_status emit_row(void *user, const braid_value *row)
{
    const emission *out = user;
    braid_column columns[BRAID_MAP_WIDTH];
    braid_columns_view(columns, BRAID_MAP_WIDTH, row, 0);
    return braid_step_emit(out->step, &(braid_batch){1, NULL, columns, out->stamp});
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    const map_scan *self = (map_scan *)op;
    return braid_atlas_each_row(self->atlas, self->memory, emit_row, &(emission){stamp, step}, eval->error);
}

static braid_status scan_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                 braid_step *step)
{
    return braid_rowwise_process(op, batch, step, NULL, take_row);
}

static void scan_fini(braid_operator *op)
{
    map_scan *self = (map_scan *)op;
    braid_atlas_release(self->atlas);
    self->atlas = NULL;
}

static const braid_operator_class scan_class = {.name = "MapScan", .process = scan_process, .fini = scan_fini};

braid_status braid_map_scan_new(const braid_site *site, braid_atlas *atlas, braid_operator **out)
{
    map_scan *self = BRAID_ARENA_NEW(site->arena, map_scan, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    *self = (map_scan){{.class = &scan_class, .width = BRAID_MAP_WIDTH}, braid_atlas_retain(atlas), site->memory};
    *out = &self->op;
    return BRAID_OK;
}
