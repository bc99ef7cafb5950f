// Following the catalog of another engine: whole, or by an amendment, which costs only what it changes.
#include "home.h"

static void forward_notice(const char *text, void *runtime)
{
    braid_runtime_tell(runtime, "%s", text);
}

static braid_status apply_and_tell(braid_runtime *runtime, braid_image *image, braid_error *error)
{
    const braid_script script = {.on_notice = forward_notice, .user = runtime};
    runtime->script = &script;
    const braid_status status = braid_image_apply(runtime, image, true, error);
    runtime->script = NULL;
    return status;
}

braid_status braid_runtime_import(braid_runtime *runtime, const char *bytes, size_t length, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_image image;
    braid_status status = braid_image_load(runtime, &(braid_snapshot){bytes, bytes + length, false}, &image, error);
    if (status == BRAID_OK) {
        braid_home_owe_checkpoint(runtime->keeping.home);
        status = apply_and_tell(runtime, &image, error);
    }
    braid_image_fini(&image);
    if (status == BRAID_OK)
        status = braid_home_commit(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}

// ---- Whether its place in the log says all that a restart needs

// A file is read again from the checkpoint, and a url's rows are logged by a thread of their own.
static bool is_unordered(const braid_entry *entry)
{
    const bool is_read_here = entry->relation.kind == BRAID_SQL_STREAM && entry->input && !entry->is_remote;
    return is_read_here && (braid_entry_has_file(entry, true) || (entry->endpoint && entry->keeping.is_durable));
}

// A query that others have read is left out, since a restart does not know where it ran once it has been dropped.
static bool is_replayable(braid_entry *entry)
{
    return entry->relation.kind == BRAID_SQL_QUERY && !entry->keeping.was_read && !entry->program->takes_snapshots &&
           !braid_entry_find_upstream(entry, is_unordered);
}

static bool are_replayable(const braid_runtime *runtime, braid_name_list names)
{
    for (size_t i = 0; i < names.count; i++) {
        braid_entry *entry = braid_catalog_find(runtime, names.items[i]);
        if (entry && !is_replayable(entry))
            return false;
    }
    return !runtime->choosing.followers.count;
}

// A restart decides whether to cut a sink's file back by the sources that its query has in the checkpoint. So those of
// a query that is read must stay the same.
static uint64_t hash_sources_of_those_read(const braid_runtime *runtime, braid_name_list names)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < names.count; i++) {
        const braid_entry *entry = braid_catalog_find(runtime, names.items[i]);
        for (size_t k = 0; entry && braid_entry_find_reader(entry) && braid_entry_source(entry, k); k++)
            hash += braid_hash_word(braid_hash_word(1, entry->order), braid_entry_source(entry, k)->order);
    }
    return hash;
}

// ---- Amending

// Rows that wait in the log were accepted before it, so they run before it.
static braid_status amend(braid_runtime *runtime, braid_snapshot in, braid_image *image, braid_error *error)
{
    braid_home *home = runtime->keeping.home;
    const braid_snapshot whole = in;
    BRAID_TRY(braid_amendment_load(runtime, &in, image, error));
    if (home)
        BRAID_TRY(braid_journal_replay(home, error));
    const bool were_replayable = are_replayable(runtime, image->subjects);
    const uint64_t sources = hash_sources_of_those_read(runtime, image->subjects);
    const braid_status status = apply_and_tell(runtime, image, error);
    if (status == BRAID_OK && were_replayable && are_replayable(runtime, image->subjects) &&
        sources == hash_sources_of_those_read(runtime, image->subjects))
        braid_journal_amend(home, whole.next, (size_t)(whole.end - whole.next));
    else
        braid_home_owe_checkpoint(home);
    return status;
}

braid_status braid_runtime_amend(braid_runtime *runtime, const char *bytes, size_t length, bool *owes_checkpoint,
                                 braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_image image;
    const braid_status status = amend(runtime, (braid_snapshot){bytes, bytes + length, false}, &image, error);
    braid_image_fini(&image);
    if (runtime->keeping.home)
        braid_keeper_follow_interval(runtime->keeping.home);
    *owes_checkpoint = runtime->keeping.home && runtime->keeping.home->owes_checkpoint;
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_amendment_replay(braid_runtime *runtime, braid_snapshot *in, braid_error *error)
{
    braid_image image;
    braid_status status = braid_amendment_load(runtime, in, &image, error);
    if (status == BRAID_OK)
        status = braid_image_apply(runtime, &image, true, error);
    braid_image_fini(&image);
    return status;
}
