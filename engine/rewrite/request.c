// A SPARQL request, bare or as a statement. An update is a transaction. A query takes a version of the graph, and runs
// without the runtime's lock.
#include "../inside.h"

typedef struct {
    braid_runtime *runtime;
    braid_memory memory;
    const braid_sparql *parsed;
    braid_sparql_runner *runner;
    braid_error *error;
} request;

// It may take half of the memory that is left, so that no standing query is stopped for its sake.
static braid_status open_request(request *self, const char *text, size_t length, const braid_sparql_options *options)
{
    braid_runtime *runtime = self->runtime;
    const size_t limit = runtime->options.memory_limit_bytes, used = atomic_load(&runtime->memory.used_bytes);
    braid_memory_init(&self->memory, &runtime->memory);
    self->memory.limit_bytes = BRAID_MAX((limit - BRAID_MIN(used, limit)) / 2, (size_t)BRAID_MAX_STATEMENT_BYTES);
    BRAID_TRY(braid_sparql_parse(&self->memory, text, length, options, &self->parsed, self->error));
    self->runner = braid_sparql_runner_new(&self->memory, self->parsed);
    return self->runner ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status close_request(request *self, braid_status status)
{
    braid_sparql_runner_free(self->runner);
    braid_sparql_free(self->parsed);
    if (status != BRAID_ERR_NO_MEMORY)
        return status;
    braid_error_set(self->error, status, (braid_position){0}, "out of memory");
    braid_error_hint(self->error, "A SPARQL request may use half of what is left of --memory.");
    return status;
}

static braid_status update(const request *self)
{
    const braid_sparql_input input = {.view = braid_stats_view(self->runtime, true)};
    braid_graph *edit = braid_runtime_edit(self->runtime);
    if (!edit)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_sparql_update(self->runner, edit, &input, self->error));
    return braid_runtime_rewrite(self->runtime, NULL, self->error);
}

// It is called with the lock, and returns without.
static braid_status query(const request *self, braid_sparql_answer *out)
{
    const braid_sparql_input input = {.view = braid_stats_view(self->runtime, false)};
    const braid_graph *version = NULL;
    braid_status status = braid_choosing_show(self->runtime, &version);
    self->runtime->script = NULL;
    braid_runtime_leave(self->runtime);
    if (status == BRAID_OK)
        status = braid_sparql_query(self->runner, version, &input, out, self->error);
    braid_graph_release(version);
    return status;
}

static braid_status run_statement(const request *self)
{
    braid_runtime *runtime = self->runtime;
    const braid_script *script = runtime->script;
    braid_sparql_answer answer;
    if (self->parsed->kind == BRAID_SPARQL_UPDATE)
        return update(self);
    braid_status status = query(self, &answer);
    if (status == BRAID_OK)
        status = braid_solutions_reply(runtime, script, &answer, self->error);
    (void)braid_runtime_lock(runtime, NULL); // This thread has had the lock, so it is in no callback.
    (void)braid_runtime_begin(runtime, &(braid_error){0});
    runtime->script = script;
    return status;
}

braid_status braid_run_sparql(const braid_statement *statement)
{
    const braid_sql_name body = statement->syntax->sparql;
    const braid_sparql_options options = {.folder = statement->runtime->script->folder, .start = body.position};
    request self = {.runtime = statement->runtime, .error = statement->error};
    const braid_status status = open_request(&self, body.text, strlen(body.text), &options);
    return close_request(&self, status == BRAID_OK ? run_statement(&self) : status);
}

static braid_status run_bare(const request *self, const braid_script *script, braid_sparql_format format,
                             braid_buffer *out)
{
    braid_sparql_answer answer;
    if (self->parsed->kind == BRAID_SPARQL_UPDATE) {
        BRAID_TRY(braid_runtime_open_transaction(self->runtime, script, self->error));
        return braid_runtime_close_transaction(self->runtime, update(self), self->error);
    }
    BRAID_TRY(braid_runtime_enter(self->runtime, self->error));
    BRAID_TRY(query(self, &answer));
    braid_sparql_write(out, &answer, format);
    return braid_buffer_status(out);
}

braid_status braid_runtime_sparql(braid_runtime *runtime, const braid_script *script, braid_sparql_format format,
                                  braid_buffer *out, braid_error *error)
{
    const braid_sparql_options options = {.folder = script->folder, .dataset = script->dataset};
    request self = {.runtime = runtime, .error = error};
    const braid_status status = open_request(&self, script->text, script->length, &options);
    return close_request(&self, status == BRAID_OK ? run_bare(&self, script, format, out) : status);
}
