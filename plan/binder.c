// Starting a binder, and bounding its work.
#include "binder.h"

enum { MOST_WORK = 1 << 22 };

braid_binder braid_binder_over(const braid_builder *builder)
{
    builder->error->status = BRAID_OK;
    return (braid_binder){.builder = *builder, .scratch = builder->arena};
}

braid_binder braid_binder_for(const braid_planner *planner, const char *query, braid_arena *lasting,
                              braid_arena *scratch, braid_error *error)
{
    braid_binder binder =
        braid_binder_over(&(braid_builder){.arena = lasting, .registry = planner->registry, .error = error});
    binder.scratch = scratch;
    binder.catalog = &planner->catalog;
    binder.query = query;
    return binder;
}

braid_status braid_binder_use_zone(braid_binder *binder, const char *name)
{
    braid_builder *builder = &binder->builder;
    return name ? braid_zone_load(builder->arena, name, &builder->zone, builder->error) : BRAID_OK;
}

const char *braid_binder_keep(braid_binder *binder, const char *text)
{
    return braid_arena_string(binder->builder.arena, text, strlen(text));
}

braid_status braid_binder_spend(braid_binder *binder, size_t work)
{
    binder->spent += work;
    if (binder->spent <= MOST_WORK)
        return BRAID_OK;
    braid_error *error = binder->builder.error;
    braid_error_set(error, BRAID_ERR_LIMIT, (braid_position){0}, "the plan is past the limit on its size");
    braid_error_hint(error, "A query of a WITH is copied for each use. Give it a CREATE QUERY of its own.");
    return BRAID_ERR_LIMIT;
}
