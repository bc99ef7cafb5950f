// What an entry's rows come from, directly or through others.
#include "inside.h"

braid_entry *braid_entry_source(const braid_entry *entry, size_t i)
{
    if (entry->relation.kind != BRAID_SQL_QUERY)
        return i ? NULL : entry->feeder;
    return entry->program && i < entry->program->sources.count ? entry->program->sources.items[i] : NULL;
}

braid_status braid_entry_search_upstream(braid_entry *entry, uint64_t search, braid_entry_visitor *visit, void *user)
{
    if (entry->search == search)
        return BRAID_OK;
    entry->search = search;
    for (size_t i = 0; braid_entry_source(entry, i); i++)
        BRAID_TRY(braid_entry_search_upstream(braid_entry_source(entry, i), search, visit, user));
    return visit(entry, user);
}

braid_status braid_entry_visit_upstream(braid_entry *entry, braid_entry_visitor *visit, void *user)
{
    return braid_entry_search_upstream(entry, ++entry->runtime->searches, visit, user);
}

typedef struct {
    bool (*test)(const braid_entry *entry);
    const braid_entry *found;
} finding;

static braid_status stop_at_first(braid_entry *entry, void *user)
{
    finding *work = user;
    work->found = work->test(entry) ? entry : NULL;
    return work->found ? BRAID_ERR_STATE : BRAID_OK;
}

const braid_entry *braid_entry_find_upstream(braid_entry *entry, bool (*test)(const braid_entry *entry))
{
    finding work = {test, NULL};
    (void)braid_entry_visit_upstream(entry, stop_at_first, &work);
    return work.found;
}

static bool is_stopped(const braid_entry *entry)
{
    return braid_unit_look(braid_entry_unit(entry)).failed ||
           (entry->input && braid_unit_look(entry->input->source).failed);
}

const braid_entry *braid_entry_find_stopped(braid_entry *entry)
{
    return braid_entry_find_upstream(entry, is_stopped);
}

bool braid_entry_has_file(const braid_entry *entry, bool started)
{
    return entry->input && entry->input->request.path && entry->input->started == started;
}

static bool is_started_stream(const braid_entry *entry)
{
    return entry->relation.kind == BRAID_SQL_STREAM && braid_entry_has_file(entry, true);
}

static bool is_unstarted_stream(const braid_entry *entry)
{
    return entry->relation.kind == BRAID_SQL_STREAM && braid_entry_has_file(entry, false);
}

bool braid_entry_reads_file(braid_entry *entry, bool started)
{
    return braid_entry_find_upstream(entry, started ? is_started_stream : is_unstarted_stream);
}
