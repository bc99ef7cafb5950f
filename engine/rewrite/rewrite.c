// From an edit of the graph to the queries that it makes, changes and drops. SPARQL Update, CREATE QUERY and loaded
// plans all come this way.
#include "../inside.h"

typedef struct {
    braid_runtime *runtime;
    braid_transaction *transaction;
    braid_entry_list changed, leaving;
    braid_error *error;
} rewrite;

static braid_status blame(const rewrite *work, braid_graph_change change, braid_status status)
{
    const braid_graph *graph = change.added ? braid_runtime_newest_graph(work->runtime) : work->runtime->graph;
    if (status != BRAID_OK && status != BRAID_ERR_NO_MEMORY)
        braid_error_prefix(work->error, "%s%s", change.added ? "" : "deleting ",
                           braid_graph_describe_triple(graph, change.quad).text);
    return status;
}

void braid_error_drop_subject(braid_error *error)
{
    const char *end = strchr(error->message, ' ');
    if (end && end > error->message && end[-1] == ':')
        memmove(error->message, end + 1, strlen(end));
}

// ---- What may be said

// Only a statement that has just made a stream, as FROM 'path' does, describes it.
static braid_status check_description(const rewrite *work, const braid_touch *touch)
{
    const braid_entry *entry = braid_catalog_find(work->runtime, touch->name);
    if ((!touch->was && !touch->is) || (entry && entry->is_file_name && entry->order >= work->transaction->first_order))
        return BRAID_OK;
    braid_error_set(work->error, BRAID_ERR_INVALID, (braid_position){0},
                    "the description of the %s \"%s\" would be untrue", braid_sql_object_name(touch->kind),
                    touch->name);
    braid_error_hint(work->error, "Only CREATE and DROP change that. Keep your own facts outside "
                                  "the braid: vocabulary, and in a named graph if you want to clear them at once.");
    return BRAID_ERR_INVALID;
}

static braid_status check_class(const rewrite *work, const braid_graph *graph, braid_quad triple)
{
    for (braid_sql_object kind = 0; kind <= BRAID_SQL_SINK; kind++) {
        if (strcmp(braid_graph_term(graph, triple.object)->text, braid_object_class(kind)) != 0)
            continue;
        braid_sql_object named_kind;
        const char *name;
        BRAID_TRY(braid_plan_read_iri(&work->transaction->arena, braid_graph_term(graph, triple.subject), &named_kind,
                                      &name));
        if (name && named_kind == kind)
            break;
        braid_error_set(work->error, BRAID_ERR_INVALID, (braid_position){0}, "this is not the IRI of a %s",
                        braid_sql_object_name(kind));
        braid_error_hint(work->error, kind == BRAID_SQL_QUERY
                                          ? "A query's IRI is query: and its name, as in query:warm."
                                          : "Make it with CREATE.");
        return BRAID_ERR_INVALID;
    }
    return BRAID_OK;
}

static braid_status check_classes(const rewrite *work)
{
    const braid_graph *graph = braid_runtime_newest_graph(work->runtime);
    const braid_term_id type = braid_graph_find_iri(graph, BRAID_RDF_TYPE);
    for (size_t i = 0; i < work->transaction->difference.count; i++) {
        const braid_graph_change change = work->transaction->difference.items[i];
        if (change.added && change.quad.predicate == type && braid_quad_describes(graph, change.quad))
            BRAID_TRY(blame(work, change, check_class(work, graph, change.quad)));
    }
    return BRAID_OK;
}

static braid_status check_query(const rewrite *work, const char *name)
{
    const braid_graph *graph = braid_runtime_newest_graph(work->runtime);
    braid_arena *arena = &work->transaction->arena;
    const char *iri = braid_plan_iri(arena, BRAID_SQL_QUERY, name);
    braid_name_list names = {0};
    if (!iri)
        return BRAID_ERR_NO_MEMORY;
    const braid_term_id subject = braid_graph_find_iri(graph, iri);
    if (!braid_graph_is_a(graph, subject, braid_object_class(BRAID_SQL_QUERY))) {
        braid_error_set(work->error, BRAID_ERR_INVALID, (braid_position){0},
                        "%s is described, but not as a braid:Query", braid_graph_describe(graph, subject).text);
        braid_error_hint(work->error, "Give it that class; or to drop it, delete all of its triples.");
        return BRAID_ERR_INVALID;
    }
    BRAID_TRY(braid_plan_list_query(graph, subject, arena, &names, work->error));
    return braid_touch_check_unshared(graph, name, arena, work->error);
}

// ---- The entries

braid_status braid_catalog_find_or_add_query(braid_runtime *runtime, const char *name, braid_entry **out,
                                             braid_error *error)
{
    *out = braid_catalog_find(runtime, name);
    if (*out && ((*out)->relation.kind != BRAID_SQL_QUERY || strcmp((*out)->relation.name, name) != 0))
        return braid_fail(error, BRAID_ERR_INVALID, "there is a %s \"%s\" already",
                          braid_sql_object_name((*out)->relation.kind), (*out)->relation.name);
    *out = *out ? *out : braid_entry_new(runtime, BRAID_SQL_QUERY, name, true);
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status find_entry(const rewrite *work, const char *name, braid_entry **out)
{
    if (braid_name_is_reserved(name) && !braid_catalog_find(work->runtime, name))
        return braid_fail(work->error, BRAID_ERR_INVALID, "names that start with braid_ are kept for the engine's own");
    return braid_catalog_find_or_add_query(work->runtime, name, out, work->error);
}

static braid_status take_in(rewrite *work, const braid_touch *touch)
{
    braid_entry *entry;
    if (touch->kind != BRAID_SQL_QUERY)
        return blame(work, touch->cause, check_description(work, touch));
    if (!touch->was && !touch->is) // Nodes may be written before their query is.
        return BRAID_OK;
    if (touch->is)
        BRAID_TRY(check_query(work, touch->name));
    BRAID_TRY(blame(work, touch->cause, find_entry(work, touch->name, &entry)));
    if (entry->title && !touch->is)
        return blame(work, touch->cause,
                     braid_fail(work->error, BRAID_ERR_INVALID, "%s cannot be dropped", entry->title));
    braid_entry_list *list = touch->is ? &work->changed : &work->leaving;
    return braid_arena_push(&work->transaction->arena, list, entry) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status sweep(const rewrite *work, const braid_entry *entry)
{
    braid_graph *edit = braid_runtime_edit(work->runtime);
    return edit ? braid_touch_sweep(edit, work->runtime->graph, entry->relation.name, &work->transaction->arena)
                : BRAID_ERR_NO_MEMORY;
}

// Count the triples that are added to plans, and give the last. A `message` leaves only those of its first word.
static size_t count_suspects(const rewrite *work, const char *message, braid_graph_change *last)
{
    const braid_graph *graph = braid_runtime_newest_graph(work->runtime);
    const braid_difference difference = work->transaction->difference;
    size_t count = 0;
    for (const braid_graph_change *change = difference.items; change < difference.items + difference.count; change++) {
        if (!change->added || !braid_quad_describes(graph, change->quad))
            continue;
        const braid_description subject = braid_graph_describe(graph, change->quad.subject);
        const size_t length = strlen(subject.text);
        if (*message && (strncmp(message, subject.text, length) != 0 || message[length] != ':'))
            continue;
        *last = *change;
        count++;
    }
    return count;
}

// The planner may know only the node that is wrong, or the reader that breaks. The difference often knows the triple.
static braid_status blame_suspect(const rewrite *work, braid_status status)
{
    const braid_graph *graph = braid_runtime_newest_graph(work->runtime);
    const braid_touches *touched = &work->transaction->touched;
    char *message = work->error->message;
    braid_graph_change suspect;
    if (status == BRAID_OK || status == BRAID_ERR_NO_MEMORY || status == BRAID_ERR_STATE)
        return status;
    if (count_suspects(work, message, &suspect) == 1) {
        braid_error_drop_subject(work->error);
        return blame(work, suspect, status);
    }
    const size_t added = count_suspects(work, "", &suspect);
    if (touched->count != 1 || added > 1 ||
        (added && strstr(message, braid_graph_describe_triple(graph, suspect.quad).text)))
        return status;
    return blame(work, added ? suspect : touched->items->cause, status);
}

// A misspelt IRI would otherwise change nothing, in silence.
static void notify_of_strays(const rewrite *work)
{
    braid_graph_change stray;
    if (work->changed.count || work->leaving.count || !count_suspects(work, "", &stray))
        return;
    const braid_graph *graph = braid_runtime_newest_graph(work->runtime);
    braid_runtime_notify(work->runtime, braid_arena_print(&work->transaction->arena,
                                                          "no plan has changed, since %s belongs to no query",
                                                          braid_graph_describe(graph, stray.quad.subject).text));
}

braid_status braid_runtime_rewrite(braid_runtime *runtime, braid_entry *forced, braid_error *error)
{
    braid_transaction *transaction = &runtime->transaction;
    rewrite work = {.runtime = runtime, .transaction = transaction, .error = error};
    BRAID_TRY(braid_runtime_seal(runtime));
    if (forced && !braid_arena_push(&transaction->arena, &work.changed, forced))
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(check_classes(&work));
    for (size_t i = 0; i < transaction->touched.count; i++)
        BRAID_TRY(take_in(&work, &transaction->touched.items[i]));
    for (size_t i = 0; i < work.leaving.count; i++)
        BRAID_TRY(sweep(&work, work.leaving.items[i]));
    notify_of_strays(&work);
    const braid_status status = braid_runtime_exchange(runtime, work.changed, work.leaving, error);
    return forced ? status : blame_suspect(&work, status);
}
