/// An image is a runtime as bytes: its catalog, and in a checkpoint the state of each entry.
#pragma once

#include "../inside.h"

/// What an entry had got to. The sections that it lacks are empty.
typedef struct {
    bool is_present;
    bool was_hosted, was_wanted;
    bool has_gap;      ///< Rows may have come since, which are not in the log.
    bool is_edited;    ///< It is for another edition of the entry.
    bool reads_edited; ///< It, or something that it reads, has been made anew from an edited script.
    braid_snapshot place, source, unit, sink;
} braid_saved_state;

typedef struct {
    braid_sql_object kind;
    const char *name;
    const char *title;
    uint64_t order;
    bool is_file_name, is_paused;
    braid_origin origin;
    braid_schema inferred;
    braid_saved_state state;

    /// Of an edit that has yet to be made: what its statement says replaces what the graph says.
    const braid_sql_statement *edit;
    braid_entry *made; ///< If it has been made anew from this.
} braid_recipe;

/// All of it points into its arena, or into the bytes that it was read from.
struct braid_image {
    braid_arena arena;
    braid_settings settings;
    int64_t checkpoint_interval_us;
    uint64_t next_order;
    const braid_graph *graph; ///< NULL to keep the runtime's, and its history.
    braid_snapshot history;
    braid_buffer carried;              ///< The state of what has been taken down for an edit.
    BRAID_ARRAY(braid_recipe) recipes; ///< Each after those that it reads.
    braid_dict names;
    bool is_partial;          ///< It speaks only of `subjects`, and its history follows the runtime's.
    braid_name_list subjects; ///< Those that have no recipe are gone.
};

typedef BRAID_ARRAY(int) braid_descriptors;

// ---- catalog.c

void braid_save_text(braid_buffer *out, const char *text);
const char *braid_load_text(braid_snapshot *in); ///< It points into the bytes, or is NULL.

/// Whether an entry is one of those that images hold.
bool braid_entry_is_kept(const braid_entry *entry);

/// Append the catalog, and list its entries, in `arena`, in the order in which it has them.
braid_status braid_catalog_save(braid_runtime *runtime, braid_arena *arena, braid_entry_list *entries,
                                braid_buffer *out);

/// Read a catalog. Damaged bytes give BRAID_ERR_DATA. Release the image whatever this gives.
braid_status braid_image_load(braid_runtime *runtime, braid_snapshot *in, braid_image *out, braid_error *error);
void braid_image_fini(braid_image *image);
braid_image braid_image_blank(braid_runtime *runtime);

/// The same for what a ledger holds, which is read as a partial image.
braid_status braid_amendment_save(braid_runtime *runtime, const braid_ledger *ledger, braid_buffer *out);
braid_status braid_amendment_load(braid_runtime *runtime, braid_snapshot *in, braid_image *out, braid_error *error);

/// Recipes alone. With a `count` of UINT64_MAX they are read to the end of the bytes.
void braid_recipe_save(const braid_entry *entry, braid_buffer *out);
braid_status braid_image_load_recipes(braid_image *image, braid_snapshot *in, uint64_t count);

braid_recipe *braid_image_find(const braid_image *image, const char *name);

/// The recipe from which an entry is being made; NULL if a statement is making it.
const braid_recipe *braid_entry_recipe(const braid_entry *entry);

/// The working directory, in `arena`. NULL if it cannot be had.
const char *braid_working_folder(braid_arena *arena);

// ---- graph.c

braid_status braid_graph_save(const braid_graph *graph, braid_memory *memory, braid_buffer *out);
braid_status braid_graph_load(braid_snapshot *in, braid_memory *memory, const braid_graph **out);

/// The same for what leads from one version to another.
braid_status braid_graph_save_difference(braid_difference difference, const braid_graph *before,
                                         const braid_graph *after, braid_memory *memory, braid_buffer *out);
braid_status braid_graph_load_difference(braid_snapshot *in, const braid_graph *before, braid_memory *memory,
                                         const braid_graph **out);

/// A hash of the triples that describe a query, which is the same in any graph that has the same ones.
braid_status braid_graph_hash_plan(const braid_graph *graph, const char *query, braid_memory *memory, uint64_t *out);

// ---- ledger.c and amendment.c

bool braid_ledger_has(const braid_ledger *ledger, const char *name);
braid_status braid_amendment_replay(braid_runtime *runtime, braid_snapshot *in, braid_error *error);

// ---- state.c

typedef struct {
    braid_entry_list entries;
    braid_buffer *out;
    bool is_last;                  ///< No row will come after it.
    braid_descriptors *files;      ///< Gets a copy of each sink's descriptor. May be NULL.
    void (*meanwhile)(void *user); ///< Called while no row runs. May be NULL.
    void *user;
    int64_t pause_us; ///< Set to how long the rows were held up.
} braid_capture;

/// Append the state of the entries, as it is between two rows.
braid_status braid_state_capture(braid_runtime *runtime, braid_capture *capture, braid_error *error);

/// Read the next entry's.
braid_saved_state braid_state_load(braid_snapshot *in);

/// Give the entries that have been made from an image the state that their recipes have.
braid_status braid_state_restore(braid_runtime *runtime, const braid_image *image, braid_error *error);

/// While an image is applied: whether rows may have reached an entry since the checkpoint that will not come again.
bool braid_entry_follows_gap(braid_entry *entry);

// ---- inputs.c

/// Whether it reads something that cannot be read again, such as standard input.
bool braid_input_is_pipe(const braid_entry *entry);

// ---- reconcile.c

/// Make the runtime's entries and graph those of an image, and with `takes_settings` its settings. After a
/// failure it can be applied again, with the recipes changed that have not been `made`.
braid_status braid_image_apply(braid_runtime *runtime, braid_image *image, bool takes_settings, braid_error *error);
