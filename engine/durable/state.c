// What each entry has got to: the place in its file, its source, its operators, and how far its sink has written.
#include "image.h"

#include <fcntl.h>
#include <unistd.h>

static bool runs_here(const braid_entry *entry)
{
    return !entry->is_remote && !(entry->program && entry->program->mirror_plan);
}

// ---- Saving

static bool is_stream_from_file(const braid_entry *entry)
{
    return entry->input && entry->relation.kind == BRAID_SQL_STREAM && entry->input->request.path && !entry->is_remote;
}

static void save_place(const braid_entry *entry, braid_buffer *out)
{
    const braid_snapshot earlier = entry->keeping.place;
    const size_t section = braid_section_begin(out);
    if (is_stream_from_file(entry) && entry->input->reader && entry->input->started)
        braid_reader_save(entry->input->reader, out);
    else if (earlier.next)
        braid_buffer_add(out, earlier.next, (size_t)(earlier.end - earlier.next));
    braid_section_end(out, section);
}

static braid_status save_unit(braid_unit *unit, braid_buffer *out)
{
    const size_t section = braid_section_begin(out);
    if (unit)
        BRAID_TRY(braid_unit_save(unit, out));
    braid_section_end(out, section);
    return BRAID_OK;
}

static braid_status keep_file(braid_descriptors *files, braid_memory *memory, int descriptor)
{
    if (!braid_array_reserve(memory, files, files->count + 1))
        return BRAID_ERR_NO_MEMORY;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        files->items[files->count++] = copy;
    return copy >= 0 || fdatasync(descriptor) == 0 ? BRAID_OK : BRAID_ERR_IO; // Short of descriptors, rows do wait.
}

static braid_status save_sink(const braid_entry *entry, const braid_capture *capture)
{
    braid_buffer *out = capture->out;
    const size_t section = braid_section_begin(out);
    const int descriptor = entry->keeping.sink && entry->outlet ? braid_sink_save(entry->keeping.sink, out) : -1;
    if (entry->endpoint && entry->outlet)
        braid_sender_save(entry, out);
    braid_section_end(out, section);
    return descriptor >= 0 && capture->files ? keep_file(capture->files, out->memory, descriptor) : BRAID_OK;
}

static braid_status save_entry(const braid_entry *entry, const braid_capture *capture)
{
    const braid_input *input = entry->input;
    braid_buffer *out = capture->out;
    braid_save_word(out, runs_here(entry));
    braid_save_word(out, input && input->is_wanted);
    braid_save_word(out, entry->keeping.has_unlogged_rows && !capture->is_last);
    save_place(entry, out);
    BRAID_TRY(save_unit(input ? input->source : NULL, out));
    BRAID_TRY(save_unit(entry->program ? entry->program->unit : NULL, out));
    return save_sink(entry, capture);
}

static braid_status save_entries(void *user)
{
    const braid_capture *capture = user;
    for (size_t i = 0; i < capture->entries.count; i++)
        BRAID_TRY(save_entry(capture->entries.items[i], capture));
    if (capture->meanwhile)
        capture->meanwhile(capture->user);
    return braid_buffer_status(capture->out);
}

static braid_status hold_and_save(braid_runtime *runtime, braid_capture *capture)
{
    if (!braid_runtime_try_lock_pump(runtime))
        return BRAID_ERR_STATE;
    const int64_t began_ns = braid_steady_clock_ns();
    const braid_status status = braid_flow_hold(runtime->flow, save_entries, capture);
    capture->pause_us = (braid_steady_clock_ns() - began_ns) / 1000;
    braid_runtime_unlock_pump(runtime);
    return status;
}

braid_status braid_state_capture(braid_runtime *runtime, braid_capture *capture, braid_error *error)
{
    const braid_status status = hold_and_save(runtime, capture);
    if (status == BRAID_ERR_IO)
        return braid_fail(error, status, "a sink's file cannot be synced");
    if (status == BRAID_ERR_STATE)
        return braid_fail(error, status, "the rows are held up, as by a sink that is blocked");
    return status == BRAID_OK ? status : braid_fail_memory(error);
}

// ---- Restoring

braid_saved_state braid_state_load(braid_snapshot *in)
{
    braid_saved_state state = {.is_present = true};
    state.was_hosted = braid_load_word(in);
    state.was_wanted = braid_load_word(in);
    state.has_gap = braid_load_word(in);
    state.place = braid_section_load(in);
    state.source = braid_section_load(in);
    state.unit = braid_section_load(in);
    state.sink = braid_section_load(in);
    return state;
}

static bool has_gap(const braid_entry *entry)
{
    const braid_recipe *recipe = braid_entry_recipe(entry);
    const bool is_logged = entry->keeping.is_durable && !entry->input->request.path;
    return entry->relation.kind != BRAID_SQL_TABLE &&
           ((recipe && recipe->state.has_gap) || !(runs_here(entry) || is_logged));
}

bool braid_entry_follows_gap(braid_entry *entry)
{
    return braid_entry_find_upstream(entry, has_gap);
}

typedef struct {
    braid_runtime *runtime;
    braid_arena arena;
    BRAID_ARRAY(braid_saved_unit) units;
    BRAID_ARRAY(braid_entry *) owners;
} restoration;

static braid_status list_unit(restoration *work, braid_entry *entry, braid_unit *unit, braid_snapshot bytes)
{
    const braid_saved_unit saved = {unit, bytes.next, (size_t)(bytes.end - bytes.next), false};
    return !saved.length || (braid_arena_push(&work->arena, &work->units, saved) &&
                             braid_arena_push(&work->arena, &work->owners, entry))
               ? BRAID_OK
               : BRAID_ERR_NO_MEMORY;
}

static braid_status keep_place(braid_entry *entry, braid_snapshot place)
{
    const size_t length = (size_t)(place.end - place.next);
    const char *copy = length ? braid_arena_copy(&entry->arena, place.next, length) : NULL;
    if (copy)
        entry->keeping.place = (braid_snapshot){copy, copy + length, false};
    return copy || !length ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status list_entry(restoration *work, braid_entry *entry, const braid_saved_state *state)
{
    braid_input *input = entry->input;
    if (input) {
        input->is_wanted = state->was_wanted;
        if (input->is_wanted)
            braid_entry_await_start(entry);
        BRAID_TRY(keep_place(entry, state->place));
        BRAID_TRY(list_unit(work, entry, input->source, state->source));
    }
    return entry->program ? list_unit(work, entry, entry->program->unit, state->unit) : BRAID_OK;
}

static void report_loss(void *user, const braid_unit *unit, const char *label)
{
    const restoration *work = user;
    size_t at = 0;
    while (work->units.items[at].unit != unit)
        at++;
    braid_entry *entry = work->owners.items[at];
    entry->keeping.is_emptied = entry->relation.kind == BRAID_SQL_TABLE;
    const braid_mention it = braid_entry_mention(entry);
    if (runs_here(entry)) // Each process of a server that has a copy of a table finds the same.
        braid_runtime_tell(work->runtime,
                           "state of %s%s%s was reset, since its sources, keys, window or aggregates changed: %s",
                           it.quote, it.name, it.quote, label);
}

static void report_input(braid_entry *entry, const braid_saved_state *state)
{
    braid_input *input = entry->input;
    const braid_unit_status status = braid_unit_look(input->source);
    braid_read_request request = input->request;
    request.place = state->place;
    if (is_stream_from_file(entry) && status.ended) {
        input->started = true;
        braid_runtime_tell(entry->runtime, "\"%s\" was read to its end in an earlier run, and is not read again%s",
                           braid_read_request_name(&request),
                           braid_read_place_is_outdated(&request) ? ", although it has changed since" : "");
    } else if (state->has_gap && !status.ended) {
        braid_runtime_tell(entry->runtime,
                           "the %s \"%s\" has a gap: any rows that it took after the last checkpoint are lost%s",
                           braid_sql_object_name(entry->relation.kind), entry->relation.name,
                           request.path || entry->program ? "" : "; WITH (durable = true) would keep them");
    }
}

static bool takes_state(const braid_recipe *recipe)
{
    const braid_entry *entry = recipe->made;
    const bool is_read_again = entry && entry->program && entry->input &&
                               (entry->input->request.path || entry->endpoint) && recipe->state.is_edited;
    return entry && recipe->state.is_present && recipe->state.was_hosted == runs_here(entry) && !is_read_again;
}

static braid_status restore(restoration *work, const braid_image *image, braid_error *error)
{
    const braid_recipe *first = image->recipes.items;
    for (size_t i = 0; i < image->recipes.count; i++)
        if (takes_state(&first[i]) && list_entry(work, first[i].made, &first[i].state) != BRAID_OK)
            return braid_fail_memory(error);
    if (work->units.count)
        BRAID_TRY(
            braid_flow_restore(work->runtime->flow, work->units.items, work->units.count, report_loss, work, error));
    for (size_t i = 0; i < image->recipes.count; i++)
        if (takes_state(&first[i]) && first[i].made->input)
            report_input(first[i].made, &first[i].state);
    return BRAID_OK;
}

braid_status braid_state_restore(braid_runtime *runtime, const braid_image *image, braid_error *error)
{
    restoration work = {.runtime = runtime, .arena.memory = &runtime->memory};
    const braid_status status = restore(&work, image, error);
    braid_arena_fini(&work.arena);
    return status;
}
