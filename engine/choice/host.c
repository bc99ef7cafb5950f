// What the planner asks of the engine for a Scan that is chosen by data, and which queries have one.
#include "follower.h"

static const braid_graph *version(void *runtime)
{
    return braid_runtime_newest_graph(runtime);
}

// One that is about to be compiled again cannot be wired yet. The refresh after the transaction takes it in.
static bool is_safe_to_read(braid_entry *entry, const char *query, uint64_t search)
{
    const braid_entry_marks marks = entry->marks;
    if (entry->search == search || (marks.is_visited && !marks.is_on_path && entry->next_program))
        return true;
    entry->search = search;
    if (braid_name_equal(entry->relation.name, query) || marks.is_changed || marks.is_on_path || marks.is_leaving)
        return false;
    for (size_t i = 0; braid_entry_source(entry, i); i++) {
        braid_entry *source = braid_entry_source(entry, i);
        if (source->marks.unsettles_readers || !is_safe_to_read(source, query, search))
            return false;
    }
    return true;
}

static bool may_read(void *user, const char *query, const char *other)
{
    braid_runtime *runtime = user;
    braid_entry *entry = braid_catalog_find(runtime, other);
    return !entry || (!braid_name_is_reserved(other) && is_safe_to_read(entry, query, ++runtime->searches));
}

static bool is_open_ended(void *runtime)
{
    return ((braid_runtime *)runtime)->options.mode == BRAID_EMBEDDED;
}

static braid_follower *find_follower(const braid_choosing *choosing, const char *query)
{
    for (size_t i = 0; i < choosing->followers.count; i++)
        if (braid_name_equal(choosing->followers.items[i]->name, query))
            return choosing->followers.items[i];
    return NULL;
}

static braid_inquiries *inquiries(void *runtime, const char *query)
{
    const braid_follower *follower = find_follower(&((braid_runtime *)runtime)->choosing, query);
    return follower ? follower->inquiries : NULL;
}

// The plan may be for a transaction that is then refused, or may leave a candidate out for now, so it is looked at
// again.
static braid_status enlist(void *user, const char *query)
{
    braid_runtime *runtime = user;
    braid_choosing *choosing = &runtime->choosing;
    if (!choosing->is_refreshing) {
        braid_graph_release(choosing->graph);
        choosing->graph = NULL;
    }
    if (find_follower(choosing, query))
        return BRAID_OK;
    braid_follower *follower = braid_allocate(&runtime->memory, sizeof *follower + strlen(query) + 1);
    if (!follower || !braid_array_push(&runtime->memory, &choosing->followers, follower)) {
        braid_free(follower);
        return BRAID_ERR_NO_MEMORY;
    }
    follower->said.memory = &runtime->memory;
    memcpy(follower->name, query, strlen(query) + 1);
    return BRAID_OK;
}

const braid_search_host braid_choosing_host = {version, may_read, is_open_ended, enlist, inquiries};

braid_program *braid_follower_program(const braid_runtime *runtime, const braid_follower *follower)
{
    const braid_entry *entry = braid_catalog_find(runtime, follower->name);
    return entry && entry->program && entry->program->compiled.searches.count ? entry->program : NULL;
}

void braid_follower_free(braid_follower *follower)
{
    braid_dict_fini(&follower->said);
    braid_free(follower);
}

void braid_choosing_fini(braid_choosing *choosing)
{
    for (size_t i = 0; i < choosing->followers.count; i++)
        braid_follower_free(choosing->followers.items[i]);
    braid_free(choosing->followers.items);
    braid_graph_release(choosing->graph);
    *choosing = (braid_choosing){0};
}

// A search has one wire to each of its candidates, so any wire beyond those is from a Scan that names the source.
static bool is_only_candidate(const braid_entry *source, const braid_entry *reader)
{
    size_t offers = 0, wires = 0;
    if (!reader->program)
        return false;
    const braid_searches searches = reader->program->compiled.searches;
    for (size_t i = 0; i < searches.count; i++)
        offers += braid_search_find(searches.items[i], source->relation.name) != NULL;
    for (size_t i = 0; offers && braid_entry_source(reader, i); i++)
        wires += braid_entry_source(reader, i) == source;
    return offers && offers == wires;
}

static braid_status compile_without(braid_entry *entry, braid_arena *arena, braid_error *error)
{
    braid_entry_list readers = {0};
    BRAID_RING_EACH(link, &entry->links.readers) {
        if (!is_only_candidate(entry, link->entry))
            return BRAID_OK;
        if (!braid_arena_push(arena, &readers, link->entry))
            return braid_fail_memory(error);
    }
    if (!readers.count)
        return BRAID_OK;
    braid_entry_set_named(entry, false);
    const braid_status status = braid_runtime_install(entry->runtime, readers.items, readers.count, error);
    braid_entry_set_named(entry, true);
    return status;
}

braid_status braid_choosing_let_go(braid_entry *entry, braid_error *error)
{
    if (entry->outlets || (entry->input && entry->input->writers))
        return BRAID_OK;
    braid_arena arena = {.memory = &entry->runtime->memory};
    const braid_status status = compile_without(entry, &arena, error);
    braid_arena_fini(&arena);
    return status;
}
