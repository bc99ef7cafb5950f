// What has become of the catalog since a mark: enough to describe that in an amendment, or to take it back.
#include "home.h"

static void clear(braid_ledger *ledger)
{
    braid_memory *memory = ledger->arena.memory;
    braid_graph_release(ledger->graph);
    braid_arena_fini(&ledger->arena);
    braid_dict_fini(&ledger->noted);
    braid_buffer_fini(&ledger->recipes);
    *ledger = (braid_ledger){.arena.memory = memory, .noted.memory = memory, .recipes.memory = memory};
}

static void mark(braid_runtime *runtime)
{
    braid_ledger *ledger = &runtime->keeping.ledger;
    ledger->arena.memory = &runtime->memory;
    clear(ledger);
    ledger->graph = braid_graph_retain(runtime->graph);
    ledger->settings = runtime->settings;
    ledger->checkpoint_interval_us = runtime->keeping.checkpoint_interval_us;
    ledger->last_record = braid_history_last_number(&runtime->history);
}

braid_status braid_runtime_open_ledger(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    mark(runtime);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}

void braid_ledger_close(braid_runtime *runtime)
{
    clear(&runtime->keeping.ledger);
}

// ---- Notes

bool braid_ledger_has(const braid_ledger *ledger, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &ledger->noted, hash)
        if (braid_name_equal(slot->item, name))
            return true;
    return false;
}

void braid_ledger_note_entry(braid_runtime *runtime, const char *name)
{
    braid_ledger *ledger = &runtime->keeping.ledger;
    if (!ledger->graph || braid_ledger_has(ledger, name))
        return;
    const braid_entry *entry = braid_catalog_find(runtime, name);
    const char *copy = braid_arena_string(&ledger->arena, name, strlen(name));
    if (!copy || !braid_arena_push(&ledger->arena, &ledger->names, copy) ||
        !braid_dict_add(&ledger->noted, braid_name_hash(name), (void *)copy))
        ledger->has_gaps = true;
    else if (entry && braid_entry_is_kept(entry))
        braid_recipe_save(entry, &ledger->recipes);
}

void braid_ledger_note_quads(braid_runtime *runtime, const braid_graph_change *changes, size_t count)
{
    braid_ledger *ledger = &runtime->keeping.ledger;
    for (size_t i = 0; ledger->graph && i < count; i++)
        ledger->has_gaps |= !braid_arena_push(&ledger->arena, &ledger->quads, changes[i]);
}

// ---- Keeping it

braid_status braid_runtime_draft_amendment(braid_runtime *runtime, braid_buffer *out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_ledger *ledger = &runtime->keeping.ledger;
    braid_choosing_expect(runtime, NULL); // What the queries read decides where they can run.
    braid_difference_condense(&ledger->quads);
    const braid_status status =
        ledger->has_gaps || ledger->recipes.failed ? BRAID_ERR_NO_MEMORY : braid_amendment_save(runtime, ledger, out);
    braid_runtime_leave(runtime);
    return status == BRAID_OK ? status : braid_fail_memory(error);
}

// An amendment fits only the graph that it starts from, and a checkpoint may have saved a later one.
braid_status braid_runtime_ratify(braid_runtime *runtime, const char *bytes, size_t length, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_home *home = runtime->keeping.home;
    if (home && home->graph != runtime->keeping.ledger.graph)
        braid_home_owe_checkpoint(home);
    braid_journal_amend(home, bytes, length);
    mark(runtime);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}

// ---- Taking it back

static braid_status recall(const braid_ledger *ledger, braid_image *image)
{
    braid_snapshot in = {ledger->recipes.bytes, ledger->recipes.bytes + ledger->recipes.length, false};
    image->is_partial = true;
    image->subjects = ledger->names;
    image->graph = braid_graph_retain(ledger->graph);
    image->settings = ledger->settings;
    image->checkpoint_interval_us = ledger->checkpoint_interval_us;
    return ledger->recipes.failed ? BRAID_ERR_NO_MEMORY : braid_image_load_recipes(image, &in, UINT64_MAX);
}

// The ledger is put aside, so that nothing is added to it while it is read.
braid_status braid_runtime_take_back(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_ledger ledger = runtime->keeping.ledger;
    braid_image image = braid_image_blank(runtime);
    runtime->keeping.ledger = (braid_ledger){0};
    const braid_status status = recall(&ledger, &image) == BRAID_OK ? braid_image_apply(runtime, &image, true, error)
                                                                    : braid_fail_memory(error);
    braid_history_cut_after(&runtime->history, ledger.last_record);
    braid_image_fini(&image);
    clear(&ledger);
    mark(runtime);
    braid_home_owe_checkpoint(runtime->keeping.home);
    braid_runtime_leave(runtime);
    return status;
}
