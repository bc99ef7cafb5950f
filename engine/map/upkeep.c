// Looking after maps: how their stores are, and filling one.
#include "../inside.h"
#include "../plugin/secrets.h"

// ---- Reports --------------------------------------------------------------------------------------------------------

static const char *show_location(const braid_atlas_spec *spec, braid_arena *arena)
{
    return spec->is_remote ? braid_hide_in_url(spec->shown_location, arena)
                           : braid_arena_print(arena, "%s", spec->shown_location);
}

static bool add_report(braid_atlas *atlas, braid_arena *arena, braid_map_reports *out)
{
    const braid_atlas_status status = braid_atlas_look(atlas);
    const bool is_well = status.trouble.status == BRAID_OK;
    const char *ailment = status.trouble.status == BRAID_ERR_STATE ? "unreachable" : "failed";
    const braid_map_report report = {.name = braid_arena_print(arena, "%s", braid_atlas_spec_of(atlas)->name),
                                     .location = show_location(braid_atlas_spec_of(atlas), arena),
                                     .state = !is_well         ? ailment
                                              : status.is_open ? "open"
                                                               : "closed",
                                     .trouble = is_well ? NULL : braid_arena_print(arena, "%s", status.trouble.message),
                                     .fetched = status.fetched};
    return report.name && report.location && (is_well || report.trouble) && braid_arena_push(arena, out, report);
}

static braid_status report_maps(const braid_runtime *runtime, braid_arena *arena, braid_map_reports *out,
                                braid_error *error)
{
    *out = (braid_map_reports){0};
    for (size_t i = 0; i < runtime->entries.count; i++) {
        braid_atlas *atlas = runtime->entries.items[i]->relation.atlas;
        if (atlas && !add_report(atlas, arena, out))
            return braid_fail_memory(error);
    }
    return BRAID_OK;
}

braid_status braid_runtime_report_maps(braid_runtime *runtime, braid_arena *arena, braid_map_reports *out,
                                       braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = report_maps(runtime, arena, out, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_run_show_maps(const braid_statement *statement)
{
    static const braid_field fields[] = {{"name", BRAID_TYPE_TEXT},
                                         {"state", BRAID_TYPE_TEXT},
                                         {"fetched", BRAID_TYPE_BIGINT},
                                         {"path", BRAID_TYPE_TEXT},
                                         {"trouble", BRAID_TYPE_TEXT}};
    braid_runtime *runtime = statement->runtime;
    braid_map_reports reports;
    BRAID_TRY(report_maps(runtime, statement->arena, &reports, statement->error));
    braid_reply out =
        braid_reply_begin(runtime, runtime->script, (braid_schema){fields, BRAID_COUNT(fields)}, statement->error);
    for (size_t i = 0; i < reports.count; i++) {
        const braid_map_report *map = &reports.items[i];
        braid_reply_add(&out, (braid_value[]){braid_string(map->name), braid_string(map->state),
                                              braid_integer((int64_t)map->fetched), braid_string(map->location),
                                              braid_string(map->trouble)});
    }
    return braid_reply_end(&out);
}

// ---- Importing ------------------------------------------------------------------------------------------------------

static braid_status find_target(braid_runtime *runtime, const char *location, const char *table, braid_map_store *out,
                                braid_error *error)
{
    *out = braid_map_file_store;
    if (!strstr(location, "://"))
        return table ? braid_fail(error, BRAID_ERR_INVALID, "a map file has no table to name") : BRAID_OK;
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = braid_map_find_store(runtime, location, out, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_runtime_import_map(braid_runtime *runtime, const braid_osm_request *from, const char *location,
                                      const char *table, size_t counts[BRAID_LAYERS], braid_error *error)
{
    const braid_map_store *source;
    braid_map_store target;
    BRAID_TRY(braid_map_store_of_file(from->path, &source, error));
    if (source != &braid_osm_store)
        return braid_fail(error, BRAID_ERR_DATA, "\"%s\" is a map file already, and not OpenStreetMap data",
                          from->path);
    BRAID_TRY(find_target(runtime, location, table, &target, error));
    return braid_map_import(from, &target,
                            &(braid_map_request){.location = location, .table = table, .layers = from->layers}, counts,
                            error);
}
