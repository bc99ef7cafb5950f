// After the graph has changed: each search gets the new version between two rows, and only a query whose candidates
// have changed is compiled again.
#include "follower.h"

enum { MOST_REMEMBERED = 1 << 14 };

typedef struct {
    braid_runtime *runtime;
    braid_follower *follower;
    braid_entry *entry;
    braid_arena arena;
    braid_inquiries inquiries;
    braid_error error;
} refresher;

// The same thing is said once, however often it is found. Past the bound, some may be said again.
static bool is_news(braid_follower *follower, const char *text)
{
    const uint64_t hash = braid_hash_bytes(0, text, strlen(text));
    if (braid_dict_find(&follower->said, hash))
        return false;
    if (follower->said.count == MOST_REMEMBERED)
        braid_dict_clear(&follower->said);
    (void)braid_dict_add(&follower->said, hash, follower);
    return true;
}

// Outside a statement, only a script's own listener is left, and only while it lasts.
static const braid_script *listener(const braid_runtime *runtime)
{
    return runtime->script ? runtime->script : &runtime->choosing.script;
}

static void report(refresher *r, const char *complaint)
{
    const braid_entry *entry = r->entry;
    const braid_script *script = listener(r->runtime);
    if (!script->on_notice || !is_news(r->follower, complaint))
        return;
    const char *text = entry->title ? braid_arena_print(&r->arena, "in %s, %s", entry->title, complaint)
                                    : braid_arena_print(&r->arena, "in \"%s\", %s", entry->relation.name, complaint);
    script->on_notice(text ? text : complaint, script->user);
}

static braid_status review(refresher *r, bool *is_outdated)
{
    const braid_planner planner = braid_runtime_planner(r->runtime, &r->entry->memory);
    braid_name_list complaints = {0};
    const braid_searches searches = r->entry->program->compiled.searches;
    for (size_t i = 0; i < searches.count; i++)
        BRAID_TRY(braid_search_review(searches.items[i], &planner, &r->arena, &complaints, is_outdated, &r->error));
    // Each process of a server finds the same, so the one that runs the query speaks.
    for (size_t i = 0; !r->entry->program->mirror_plan && i < complaints.count; i++)
        report(r, complaints.items[i]);
    return BRAID_OK;
}

static braid_status move_to(braid_operator *op, void *runtime, braid_error *error)
{
    return braid_search_move_to(op, ((braid_runtime *)runtime)->graph, error);
}

// A choice that fails stops the query, which is reported as any such failure is.
static braid_status hand_over_graph(refresher *r)
{
    const braid_program *program = r->entry->program;
    for (size_t i = 0; !program->mirror_plan && i < program->compiled.searches.count; i++) {
        const braid_stream_search *search = program->compiled.searches.items[i];
        if (braid_search_is_behind(search, r->runtime->graph) &&
            braid_unit_call(program->unit, braid_search_part(search), move_to, r->runtime) == BRAID_ERR_LIMIT &&
            braid_search_is_behind(search, r->runtime->graph))
            return braid_fail(&r->error, BRAID_ERR_STATE, "its rows are held up, as by a sink that is blocked");
    }
    return BRAID_OK;
}

// If the plan is refused with the new candidates, it goes on choosing among the old.
static braid_status follow(refresher *r)
{
    bool is_outdated = false;
    BRAID_TRY(review(r, &is_outdated));
    const braid_status status = is_outdated ? braid_runtime_recompile(r->runtime, &r->entry, 1, &r->error) : BRAID_OK;
    if (status == BRAID_ERR_NO_MEMORY || status == BRAID_ERR_STATE)
        return status;
    if (status != BRAID_OK) {
        braid_error_prefix(&r->error, "the streams that are newly on offer are passed over, since with them");
        report(r, r->error.message);
    }
    return hand_over_graph(r);
}

// Gives whether it follows the graph now.
static bool refresh(braid_runtime *runtime, braid_follower *follower, bool has_changed)
{
    braid_entry *entry = braid_catalog_find(runtime, follower->name);
    refresher r = {.runtime = runtime, .follower = follower, .entry = entry, .arena.memory = &entry->memory};
    follower->inquiries = &r.inquiries;
    const bool is_behind = has_changed && follow(&r) != BRAID_OK;
    follower->inquiries = NULL;
    braid_inquiries_fini(&r.inquiries);
    if (is_behind) {
        braid_error_prefix(&r.error, "the choice of sources in \"%s\" has not followed the graph", follower->name);
        braid_runtime_note_failure(runtime, &r.error);
    }
    const braid_searches searches = r.entry->program->compiled.searches;
    for (size_t i = 0; i < searches.count && listener(runtime)->on_notice; i++)
        for (const char *text; (text = braid_search_take_complaint(searches.items[i]));)
            report(&r, text);
    braid_arena_fini(&r.arena);
    return !is_behind;
}

static void forget_the_gone(braid_runtime *runtime)
{
    braid_choosing *choosing = &runtime->choosing;
    size_t kept = 0;
    for (size_t i = 0; i < choosing->followers.count; i++) {
        braid_follower *follower = choosing->followers.items[i];
        if (braid_follower_program(runtime, follower))
            choosing->followers.items[kept++] = follower;
        else
            braid_follower_free(follower);
    }
    choosing->followers.count = kept;
}

void braid_choosing_refresh(braid_runtime *runtime)
{
    braid_choosing *choosing = &runtime->choosing;
    if (!choosing->followers.count || choosing->is_refreshing || choosing->may_wait)
        return;
    if (runtime->script && runtime->options.mode != BRAID_EMBEDDED)
        choosing->script = *runtime->script;
    const bool has_changed = choosing->graph != runtime->graph, input_failed = runtime->input_failed;
    bool all_follow = true;
    forget_the_gone(runtime);
    choosing->is_refreshing = true;
    for (size_t i = 0; i < choosing->followers.count; i++)
        all_follow &= refresh(runtime, choosing->followers.items[i], has_changed);
    choosing->is_refreshing = false;
    runtime->input_failed = input_failed;
    braid_graph_release(choosing->graph);
    choosing->graph = all_follow && choosing->followers.count ? braid_graph_retain(runtime->graph) : NULL;
}

// No row can tell: a new stream has none before the script ends or inserts one, and unless the engine is embedded no
// other stream has either.
static bool lets_no_row_in(const braid_runtime *runtime, const braid_sql_statement *statement)
{
    if (statement->kind == BRAID_SQL_SPARQL)
        return runtime->options.mode != BRAID_EMBEDDED;
    return statement->kind == BRAID_SQL_CREATE && statement->object == BRAID_SQL_STREAM && !statement->or_replace;
}

void braid_choosing_expect(braid_runtime *runtime, const braid_sql_statement *next)
{
    braid_choosing *choosing = &runtime->choosing;
    const bool has_waited = choosing->may_wait;
    choosing->may_wait = next && lets_no_row_in(runtime, next);
    // SPARQL sees to it itself: a query before it reads, and an update when it ends.
    if (has_waited && !(next && next->kind == BRAID_SQL_SPARQL))
        braid_choosing_refresh(runtime);
}
