/// Entries that run in another engine, as the rest of this one sees them. It is a part of "../inside.h".
#pragma once

#include "../engine.h"

typedef struct braid_program braid_program;
typedef struct braid_statement braid_statement;

/// What runs here in place of a query or table that runs elsewhere.
typedef struct braid_mirror_plan braid_mirror_plan;

/// Whether an entry should run here. Its `is_remote` says what was so when it was last built.
bool braid_entry_is_hosted(const braid_entry *entry);

/// Give a stream or table whose input is described its source: its own, or a mirror.
braid_status braid_input_make_source(braid_entry *entry, braid_error *error);

/// Give a compiled program a unit that is fed by a mirror; and free that mirror, after the unit.
braid_status braid_program_mirror(braid_entry *entry, braid_program *program, braid_error *error);
void braid_program_free_mirror(braid_program *program);
braid_unit *braid_program_find_mirror(const braid_program *program); ///< NULL if it runs here.

extern const braid_operator_class braid_relay_class;

/// Between two rows of a `url` stream: have its relay say whether it is connected. It does nothing to other operators.
void braid_relay_catch_up(braid_operator *op);

/// Give a statement to the running script's delegate, or if that has none to `run`.
braid_status braid_statement_dispatch(const braid_statement *statement,
                                      braid_status (*run)(const braid_statement *statement));

/// As in a braid_outline: the hash of an entry's columns; and the grain that suits it and also `grain_us`.
uint64_t braid_entry_hash_shape(const braid_entry *entry);
int64_t braid_entry_refine_grain(const braid_entry *entry, int64_t grain_us);

/// The figures of a stream, table, query or sink, wherever it runs.
braid_status braid_entry_read_figures(const braid_entry *entry, braid_arena *arena, braid_figures *out);

/// Before an input's options are read: refuse an overlay where there can be none. And once it has its shape: find the
/// overlay's attributes, if it has one.
braid_status braid_overlay_check(const braid_entry *entry, const braid_sql_statement *create, braid_error *error);
braid_status braid_overlay_bind(braid_entry *entry, const braid_sql_statement *create, braid_error *error);
bool braid_entry_is_overlay(const braid_entry *entry);

/// One box around those of a stream's readers that a search has met, of which there is one. NULL if memory ran out.
const braid_overlay_box *braid_overlay_bound_readers(const braid_entry *stream, uint64_t search, braid_arena *arena);
