// The graph braid:stats, which is made of the live counters whenever a request reads it.
#include "../inside.h"

typedef struct {
    braid_runtime *runtime;
    braid_graph *edit;
    braid_arena arena;
    uint64_t next_order;

    // Of the entry that was read last.
    const char *subject; // NULL after the last.
    const char *state;
    braid_figures figures;
} survey;

// No rows pass through a map.
static bool is_listed(const braid_entry *entry)
{
    return entry->relation.kind != BRAID_SQL_MAP && !braid_name_is_reserved(entry->relation.name);
}

static const braid_entry *find_from(const braid_runtime *runtime, uint64_t order)
{
    size_t low = 0;
    for (size_t high = runtime->entries.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (runtime->entries.items[middle]->order < order)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < runtime->entries.count && !is_listed(runtime->entries.items[low]))
        low++;
    return low < runtime->entries.count ? runtime->entries.items[low] : NULL;
}

static braid_status read_next(survey *work)
{
    const braid_entry *entry = find_from(work->runtime, work->next_order);
    work->subject = NULL;
    if (!entry)
        return BRAID_OK;
    work->next_order = entry->order + 1;
    BRAID_TRY(braid_entry_look(entry, &work->arena, &work->figures, &work->state));
    work->subject = braid_plan_iri(&work->arena, entry->relation.kind, entry->relation.name);
    return work->subject ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void add_count(const survey *work, const char *subject, const char *property, uint64_t count)
{
    braid_graph_add_integer(work->edit, subject, property, (int64_t)count);
}

static void add_watermark(const survey *work, const char *subject, int64_t watermark_us)
{
    char text[BRAID_TIME_CHARS + 1];
    braid_graph *edit = work->edit;
    if (watermark_us == BRAID_NO_TIME || watermark_us == BRAID_END_OF_TIME)
        return;
    text[braid_timestamp_print(watermark_us, text)] = '\0';
    braid_graph_add(edit, braid_triple(braid_graph_intern(edit, braid_term_iri(subject)),
                                       braid_graph_intern(edit, braid_term_iri(BRAID_NS "watermark")),
                                       braid_graph_intern(edit, braid_term_literal(text, BRAID_NS_XSD "dateTime"))));
}

static braid_status add_operator(survey *work, size_t index)
{
    const braid_operator_figures *figures = &work->figures.operators[index];
    const char *subject = braid_arena_print(&work->arena, "%s/operator%zu", work->subject, index + 1);
    if (!subject)
        return BRAID_ERR_NO_MEMORY;
    braid_graph_add_iri(work->edit, work->subject, BRAID_NS "operator", subject);
    add_count(work, subject, BRAID_NS "position", index + 1);
    braid_graph_add_text(work->edit, subject, BRAID_NS "label", figures->label);
    add_count(work, subject, BRAID_NS "rowsIn", figures->rows_in);
    add_count(work, subject, BRAID_NS "rowsOut", figures->rows_out);
    add_count(work, subject, BRAID_NS "forks", figures->forks);
    add_watermark(work, subject, figures->watermark_us);
    return BRAID_OK;
}

static braid_status add_entry(survey *work)
{
    const braid_figures *figures = &work->figures;
    const char *subject = work->subject;
    braid_graph_add_text(work->edit, subject, BRAID_NS "state", work->state);
    add_count(work, subject, BRAID_NS "rowsIn", figures->rows_in);
    add_count(work, subject, BRAID_NS "rowsOut", figures->rows_out);
    add_count(work, subject, BRAID_NS "skipped", figures->skipped);
    add_count(work, subject, BRAID_NS "rejects", figures->rejects);
    add_count(work, subject, BRAID_NS "forks", figures->forks);
    add_count(work, subject, BRAID_NS "memoryBytes", figures->memory_bytes);
    add_watermark(work, subject, figures->watermark_us);
    if (figures->latency_p50_ns) {
        add_count(work, subject, BRAID_NS "latencyP50Ns", figures->latency_p50_ns);
        add_count(work, subject, BRAID_NS "latencyP99Ns", figures->latency_p99_ns);
    }
    if (figures->waiting && *figures->waiting)
        braid_graph_add_text(work->edit, subject, BRAID_NS "waitsFor", figures->waiting);
    for (size_t i = 0; !figures->is_sink && i < figures->operator_count; i++)
        BRAID_TRY(add_operator(work, i));
    return braid_graph_status(work->edit);
}

// A reader takes the lock for one entry at a time, so that a statement can come between any two.
static braid_status add_entries(survey *work, bool is_locked, braid_error *error)
{
    for (;;) {
        if (!is_locked)
            BRAID_TRY(braid_runtime_enter(work->runtime, error));
        const braid_status status = read_next(work);
        if (!is_locked)
            braid_runtime_leave(work->runtime);
        if (status != BRAID_OK || !work->subject)
            return status;
        BRAID_TRY(add_entry(work));
        braid_arena_rewind(&work->arena, (braid_arena_mark){0});
    }
}

static braid_status fill(braid_runtime *runtime, bool is_locked, braid_graph *edit, braid_error *error)
{
    survey work = {.runtime = runtime, .edit = edit, .arena.memory = &runtime->memory};
    const braid_status status = add_entries(&work, is_locked, error);
    braid_arena_fini(&work.arena);
    return status == BRAID_ERR_NO_MEMORY ? braid_fail_memory(error) : status;
}

static braid_status fill_for_writer(void *runtime, braid_graph *edit, braid_error *error)
{
    return fill(runtime, true, edit, error);
}

static braid_status fill_for_reader(void *runtime, braid_graph *edit, braid_error *error)
{
    return fill(runtime, false, edit, error);
}

braid_sparql_view braid_stats_view(braid_runtime *runtime, bool is_locked)
{
    return (braid_sparql_view){BRAID_NS "stats", is_locked ? fill_for_writer : fill_for_reader, runtime};
}
