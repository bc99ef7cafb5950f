// Which worker each entry runs in. What is connected stays together unless a query asks for a process, because rows
// keep one order, and survive a crash exactly once, only within a worker.
#include "inside.h"

#include "store/store.h"

static const braid_store_format format = {"BRAIDPLC", 1, "placement"};

size_t braid_placement_find(const braid_placement *placement, const char *name)
{
    return braid_outlines_find(&placement->outlines, name);
}

const char *braid_placement_host(const braid_placement *placement, size_t entry)
{
    if (entry == placement->outlines.count || placement->places[entry].home == BRAID_NOWHERE ||
        placement->places[entry].is_set_aside)
        return NULL;
    return placement->homes[placement->places[entry].home];
}

static int find_home(const braid_placement *placement, const char *name)
{
    for (size_t i = 0; i < placement->home_count; i++)
        if (strcmp(placement->homes[i], name) == 0)
            return (int)i;
    return BRAID_NOWHERE;
}

int braid_placement_home(braid_placement *placement, const char *name)
{
    const int found = find_home(placement, name);
    if (found != BRAID_NOWHERE)
        return found;
    const char *copy =
        placement->home_count < BRAID_MAX_PROCESSES ? braid_arena_print(&placement->arena, "%s", name) : NULL;
    if (!copy)
        return BRAID_NOWHERE;
    placement->homes[placement->home_count] = copy;
    return (int)placement->home_count++;
}

// ---- Placing

typedef struct {
    braid_placement *now;
    const braid_placement *before;
    bool moves_queries; // Those that ask for no process may leave theirs, to follow their sources.
    braid_error *error;
} placing;

static bool reaches(const braid_placement *placement, int from, int to)
{
    return placement->reaches[from] >> to & 1;
}

bool braid_outline_is_everywhere(const braid_outline *outline)
{
    return outline->kind == BRAID_SQL_MAP || strncmp(outline->name, "braid_", strlen("braid_")) == 0;
}

static int emptiest_general(const braid_placement *placement)
{
    size_t loads[BRAID_MAX_PROCESSES] = {0}, best = 0;
    for (size_t i = 0; placement->general_count > 1 && i < placement->outlines.count; i++)
        if (placement->places[i].home != BRAID_NOWHERE)
            loads[placement->places[i].home]++;
    for (size_t i = 1; i < placement->general_count; i++)
        best = loads[i] < loads[best] ? i : best;
    return (int)best;
}

// Of its sources' homes, the last whose rows reach none of the others.
static int last_home_of_sources(const braid_placement *placement, const braid_outline *outline)
{
    uint64_t homes = 0;
    for (size_t i = 0; i < outline->source_count; i++)
        if (placement->places[outline->sources[i]].home != BRAID_NOWHERE)
            homes |= UINT64_C(1) << placement->places[outline->sources[i]].home;
    int last = (int)placement->home_count - 1;
    while (last != BRAID_NOWHERE && (!(homes >> last & 1) || placement->reaches[last] & homes))
        last--;
    return last;
}

static braid_status connect_homes(const placing *work, const braid_outline *reader, int from, int to)
{
    braid_placement *placement = work->now;
    if (from == to || from == BRAID_NOWHERE)
        return BRAID_OK;
    if (reaches(placement, to, from)) {
        braid_error_set(work->error, BRAID_ERR_INVALID, (braid_position){0},
                        "the %s \"%s\" would take rows from the process \"%s\" back to \"%s\": the processes would "
                        "form a cycle",
                        braid_sql_object_name(reader->kind), reader->name, placement->homes[from],
                        placement->homes[to]);
        braid_error_hint(work->error, reader->kind == BRAID_SQL_QUERY
                                          ? "Give it a process of its own, or that of the query that it reads."
                                          : "It stays in the process that it was made in, so drop it first.");
        return BRAID_ERR_INVALID;
    }
    for (int i = 0; i < (int)placement->home_count; i++)
        if (i == from || reaches(placement, i, from))
            placement->reaches[i] |= UINT64_C(1) << to | placement->reaches[to];
    return BRAID_OK;
}

static braid_status claim_home(const placing *work, const char *name, int *out)
{
    if (!*name || strlen(name) > BRAID_PROCESS_NAME_BYTES)
        return braid_fail(work->error, BRAID_ERR_LIMIT, "the name of a process must have from 1 to %d bytes",
                          BRAID_PROCESS_NAME_BYTES);
    *out = braid_placement_home(work->now, name);
    if (*out == BRAID_NOWHERE)
        return braid_fail(work->error, BRAID_ERR_LIMIT, "more than the limit of %d processes", BRAID_MAX_PROCESSES);
    return BRAID_OK;
}

// An entry's place in the placement before, or the count of that. Catalogs change little, so it is nearly always the
// same.
static size_t find_former(const braid_placement *before, const braid_outline *outline, size_t at)
{
    if (at >= before->outlines.count || strcmp(before->outlines.items[at].name, outline->name) != 0)
        at = braid_placement_find(before, outline->name);
    return at < before->outlines.count && before->outlines.items[at].kind == outline->kind ? at
                                                                                           : before->outlines.count;
}

static braid_status recall(const placing *work, size_t at)
{
    const braid_outline *outline = &work->now->outlines.items[at];
    const braid_placement *before = work->before;
    braid_berth *place = &work->now->places[at];
    const char *home = outline->process;
    const size_t old = before ? find_former(before, outline, at) : 0;
    if (before && old < before->outlines.count) {
        *place = before->places[old];
        place->former_home = NULL;
        const bool is_free = place->is_asked || (work->moves_queries && outline->kind == BRAID_SQL_QUERY);
        if (!home && !is_free && place->home != BRAID_NOWHERE)
            home = before->homes[place->home];
    }
    place->home = BRAID_NOWHERE;
    place->is_asked = outline->process;
    home = outline->is_overlay ? BRAID_FIRST_WORKER : home;
    return home ? claim_home(work, home, &place->home) : BRAID_OK;
}

// A stream that has no place yet joins its first reader; but not in a process of its own, which may crash.
static braid_status place_reader(const placing *work, size_t at)
{
    braid_placement *placement = work->now;
    const braid_outline *outline = &placement->outlines.items[at];
    int *home = &placement->places[at].home;
    if (*home == BRAID_NOWHERE)
        *home = last_home_of_sources(placement, outline);
    if (*home == BRAID_NOWHERE)
        *home = outline->kind == BRAID_SQL_QUERY || outline->source_count ? emptiest_general(placement) : 0;
    int general = *home < (int)placement->general_count ? *home : BRAID_NOWHERE;
    for (size_t i = 0; i < outline->source_count; i++) {
        int *source = &placement->places[outline->sources[i]].home;
        if (*source == BRAID_NOWHERE && !braid_outline_is_everywhere(&placement->outlines.items[outline->sources[i]]))
            *source = general = general == BRAID_NOWHERE ? emptiest_general(placement) : general;
        BRAID_TRY(connect_homes(work, outline, *source, *home));
    }
    return BRAID_OK;
}

static braid_status place_all(const placing *work, const char *used)
{
    braid_placement *placement = work->now;
    const braid_outline *outlines = placement->outlines.items;
    const size_t count = placement->outlines.count;
    placement->home_count = placement->general_count;
    memset(placement->reaches, 0, sizeof placement->reaches);
    for (size_t i = 0; i < count; i++)
        BRAID_TRY(recall(work, i));
    for (size_t i = 0; i < count; i++)
        if (outlines[i].kind != BRAID_SQL_STREAM && !braid_outline_is_everywhere(&outlines[i]))
            BRAID_TRY(place_reader(work, i));
    for (size_t i = 0; i < count; i++)
        if (placement->places[i].home == BRAID_NOWHERE && !braid_outline_is_everywhere(&outlines[i]) &&
            (placement->general_count == 1 || outlines[i].is_wanted ||
             (used && braid_name_equal(used, outlines[i].name))))
            placement->places[i].home = emptiest_general(placement);
    return BRAID_OK;
}

static braid_status name_general_homes(braid_placement *placement)
{
    for (size_t i = 0; i < placement->general_count; i++) {
        placement->homes[i] = i ? braid_arena_print(&placement->arena, "main-%zu", i + 1) : BRAID_FIRST_WORKER;
        if (!placement->homes[i])
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static braid_status note_moves(const placing *work)
{
    braid_placement *now = work->now;
    for (size_t i = 0; work->before && i < now->outlines.count; i++) {
        const size_t old = find_former(work->before, &now->outlines.items[i], i);
        const char *from = braid_placement_host(work->before, old), *to = braid_placement_host(now, i);
        if (old == work->before->outlines.count || (from && to ? strcmp(from, to) == 0 : from == to))
            continue;
        now->has_moves = true;
        if (from && to && now->outlines.items[i].kind == BRAID_SQL_QUERY &&
            !(now->places[i].former_home = braid_arena_print(&now->arena, "%s", from)))
            return braid_fail_memory(work->error);
    }
    return BRAID_OK;
}

static braid_status fill(placing *work, braid_runtime *runtime, const char *used)
{
    braid_placement *placement = work->now;
    BRAID_TRY(braid_runtime_outline(runtime, &placement->arena, &placement->outlines, work->error));
    placement->places = BRAID_NEW(placement->arena.memory, braid_berth, placement->outlines.count);
    placement->capacity = placement->outlines.count;
    if (!placement->places || name_general_homes(placement) != BRAID_OK)
        return braid_fail_memory(work->error);
    work->moves_queries = place_all(work, used) != BRAID_OK;
    if (work->moves_queries)
        BRAID_TRY(place_all(work, used));
    return note_moves(work);
}

braid_status braid_placement_new(braid_runtime *runtime, const braid_placement *before, size_t general_count,
                                 const char *used, braid_placement **out, braid_error *error)
{
    braid_memory *memory = braid_runtime_memory(runtime);
    braid_placement *placement = BRAID_NEW(memory, braid_placement, 1);
    if (!placement)
        return braid_fail_memory(error);
    placement->arena.memory = memory;
    placement->general_count = general_count;
    const braid_status status = fill(&(placing){placement, before, false, error}, runtime, used);
    if (status == BRAID_OK)
        *out = placement;
    else
        braid_placement_free(placement);
    return status;
}

void braid_placement_free(braid_placement *placement)
{
    if (!placement)
        return;
    braid_outlines_fini(&placement->outlines);
    braid_free(placement->places);
    braid_arena_fini(&placement->arena);
    braid_free(placement);
}

// ---- Revising it, where placing all of it again would only add some queries

// Of a new query; BRAID_NOWHERE unless its sources' rows can get there already.
static int find_ready_home(const braid_placement *placement, const braid_outline *query)
{
    const int home = query->process ? find_home(placement, query->process) : last_home_of_sources(placement, query);
    for (size_t i = 0; home != BRAID_NOWHERE && i < query->source_count; i++) {
        const int from = placement->places[query->sources[i]].home;
        if (from == BRAID_NOWHERE || (from != home && !reaches(placement, from, home)))
            return BRAID_NOWHERE;
    }
    return home;
}

static bool are_placed_alike(const braid_outline *a, const braid_outline *b)
{
    return a->kind == b->kind && strcmp(a->name, b->name) == 0 && a->grain_us == b->grain_us && a->edits == b->edits &&
           (a->process && b->process ? strcmp(a->process, b->process) == 0 : a->process == b->process) &&
           a->source_count == b->source_count &&
           memcmp(a->sources, b->sources, a->source_count * sizeof *a->sources) == 0;
}

static bool all_fit(const braid_placement *placement, braid_outline_list queries)
{
    for (size_t i = 0; i < queries.count; i++) {
        const size_t at = braid_placement_find(placement, queries.items[i].name);
        if (at < placement->outlines.count ? !are_placed_alike(&placement->outlines.items[at], &queries.items[i])
                                           : find_ready_home(placement, &queries.items[i]) == BRAID_NOWHERE)
            return false;
    }
    return true;
}

// False if memory ran out.
static bool take_in(braid_placement *placement, const braid_outline *query)
{
    const size_t at = braid_placement_find(placement, query->name);
    if (at < placement->outlines.count) {
        placement->outlines.items[at].shape = query->shape;
        return true;
    }
    if (at == placement->capacity && !braid_array_grow(placement->arena.memory, (void *)&placement->places,
                                                       &placement->capacity, at + 1, sizeof *placement->places))
        return false;
    placement->places[at] = (braid_berth){.home = find_ready_home(placement, query), .is_asked = query->process};
    return braid_outlines_add(&placement->outlines, query);
}

bool braid_placement_revise(braid_placement *placement, braid_runtime *runtime, pthread_mutex_t *lock)
{
    const braid_arena_mark mark = braid_arena_here(&placement->arena);
    braid_outline_list queries = {0};
    bool fits = !placement->is_stale &&
                braid_runtime_outline_changes(runtime, &placement->outlines, &placement->arena, &queries) &&
                all_fit(placement, queries);
    pthread_mutex_lock(lock);
    placement->first_new = placement->outlines.count;
    placement->has_moves = false;
    for (size_t i = 0; fits && i < queries.count; i++)
        fits = take_in(placement, &queries.items[i]);
    pthread_mutex_unlock(lock);
    if (placement->outlines.count == placement->first_new)
        braid_arena_rewind(&placement->arena, mark);
    braid_free(queries.items);
    return fits;
}

// ---- The file, which lists a name and a home for each entry that is not in the first worker

static const char *path_in(const char *folder, braid_buffer *path)
{
    braid_buffer_print(path, "%s/placement", folder);
    return braid_buffer_string(path);
}

braid_status braid_placement_save(const braid_placement *placement, const char *folder, braid_buffer *last_saved,
                                  braid_error *error)
{
    braid_buffer list = {.memory = last_saved->memory}, path = list;
    for (size_t i = 0; i < placement->outlines.count; i++) {
        if (placement->places[i].home > 0) {
            braid_list_add(&list, placement->outlines.items[i].name);
            braid_list_add(&list, placement->homes[placement->places[i].home]);
        }
    }
    braid_status status = list.failed ? braid_fail_memory(error) : BRAID_OK;
    const bool is_same =
        list.length == last_saved->length && (!list.length || memcmp(list.bytes, last_saved->bytes, list.length) == 0);
    if (status == BRAID_OK && !is_same)
        status = braid_store_write(path_in(folder, &path), &format, list.bytes, list.length, error);
    braid_buffer_fini(status == BRAID_OK ? last_saved : &list);
    if (status == BRAID_OK)
        *last_saved = list;
    braid_buffer_fini(&path);
    return status;
}

braid_status braid_placement_restore(braid_placement *placement, const char *folder, braid_buffer *last_saved,
                                     braid_error *error)
{
    braid_buffer path = {.memory = last_saved->memory};
    const braid_status status = braid_store_read(path_in(folder, &path), &format, last_saved, error);
    braid_buffer_fini(&path);
    if (status != BRAID_OK && status != BRAID_ERR_NOT_FOUND)
        return status;
    for (size_t i = 0; i < placement->outlines.count; i++)
        if (placement->places[i].home != BRAID_NOWHERE)
            placement->places[i].home = 0;
    const char *entry = NULL;
    (void)braid_buffer_string(last_saved);
    BRAID_EACH_LISTED(name, braid_span_in(last_saved)) {
        const size_t at = entry ? braid_placement_find(placement, entry) : placement->outlines.count;
        if (at < placement->outlines.count)
            placement->places[at].home = braid_placement_home(placement, name);
        entry = entry ? NULL : name;
    }
    return BRAID_OK;
}
