// Running a script's statements one after another.
#include "inside.h"
#include "plugin/secrets.h"

braid_status braid_runtime_apply_setting(braid_runtime *runtime, const braid_sql_option *option, braid_error *error)
{
    if (braid_name_equal(option->key.text, "checkpoint_interval"))
        return braid_home_set_interval(runtime, option, error);
    braid_settings settings = runtime->settings;
    const braid_zone *zone = settings.timezone ? runtime->zone : NULL;
    BRAID_TRY(braid_settings_apply(&settings, option, &runtime->arena, error));
    if (settings.timezone != runtime->settings.timezone)
        BRAID_TRY(braid_zone_load(&runtime->arena, settings.timezone ? settings.timezone : "UTC", &zone, error));
    runtime->settings = settings;
    runtime->zone = zone;
    return BRAID_OK;
}

static braid_status run_set(const braid_statement *statement)
{
    return braid_runtime_apply_setting(statement->runtime, statement->syntax->options.items, statement->error);
}

braid_status braid_runtime_set(braid_runtime *runtime, const char *key, const char *value, braid_error *error)
{
    BRAID_TRY(braid_runtime_lock(runtime, error));
    const braid_status status =
        braid_runtime_apply_setting(runtime, &(braid_sql_option){.key.text = key, .value.text = value}, error);
    braid_runtime_leave(runtime);
    return status;
}

static braid_status run(const braid_statement *statement)
{
    static braid_status (*const runners[])(const braid_statement *) = {
        [BRAID_SQL_CREATE] = braid_run_create,
        [BRAID_SQL_DROP] = braid_run_drop,
        [BRAID_SQL_INSERT] = braid_run_insert,
        [BRAID_SQL_DELETE] = braid_run_delete,
        [BRAID_SQL_SET] = run_set,
        [BRAID_SQL_SHOW] = braid_run_show,
        [BRAID_SQL_DESCRIBE] = braid_run_describe,
        [BRAID_SQL_EXPLAIN] = braid_run_explain,
        [BRAID_SQL_SELECT] = braid_run_select,
        [BRAID_SQL_SPARQL] = braid_run_sparql,
        [BRAID_SQL_PAUSE] = braid_run_pause,
        [BRAID_SQL_RESUME] = braid_run_pause,
        [BRAID_SQL_SHOW_HISTORY] = braid_run_show_history,
        [BRAID_SQL_CHECKPOINT] = braid_run_checkpoint,
    };
    braid_runtime *runtime = statement->runtime;
    braid_error *error = statement->error;
    braid_choosing_expect(runtime, statement->syntax);
    const uint64_t first_order = braid_runtime_begin(runtime, error);
    const braid_position position = statement->syntax->position; // The tree may go with an entry that is dropped.
    braid_status status = braid_statement_note_words(statement);
    if (status == BRAID_OK)
        status = runners[statement->syntax->kind](statement);
    status = braid_runtime_conclude(runtime, status, first_order, error);
    if (status == BRAID_ERR_DATA && !runtime->input_failed) // A bad value in the text is the statement's own fault.
        status = error->status = BRAID_ERR_INVALID;
    if (status != BRAID_OK)
        braid_error_place(error, position);
    return status;
}

static braid_status run_all(braid_runtime *runtime, const braid_script *script, braid_error *error)
{
    braid_sql_script cursor = {.text = script->text, .length = script->length};
    braid_status status = BRAID_OK;
    for (bool more = true; more;) {
        braid_arena arena = {.memory = &runtime->memory};
        braid_statement statement = {.runtime = runtime, .arena = &arena, .error = error};
        status = braid_sql_parse_next(&cursor, &arena, &statement.syntax, error);
        if (status == BRAID_OK && statement.syntax)
            status = braid_startup_review(&statement, run);
        more = status == BRAID_OK && statement.syntax && !atomic_load(&runtime->interrupted) &&
               !braid_flow_halted(runtime->flow);
        braid_arena_fini(&arena);
    }
    braid_choosing_expect(runtime, NULL);
    return status;
}

// What the statements before a refused one have made stands, so its files start all the same.
braid_status braid_runtime_exec(braid_runtime *runtime, const braid_script *script, braid_error *error)
{
    braid_startup_announce(runtime, script);
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_error later;
    runtime->script = script;
    braid_status status = run_all(runtime, script, error);
    const braid_status saved = braid_home_commit(runtime, status == BRAID_OK ? error : &later);
    status = status == BRAID_OK ? saved : status;
    const braid_status started = braid_runtime_start_listened(runtime, status == BRAID_OK ? error : &later);
    runtime->script = NULL;
    braid_runtime_leave(runtime);
    return status == BRAID_OK ? started : status;
}

void braid_runtime_notify(const braid_runtime *runtime, const char *text)
{
    if (text && runtime->script && runtime->script->on_notice)
        runtime->script->on_notice(text, runtime->script->user);
}
