/// What the files that run a request share.
///
/// A solution is one array of bindings that steps write in place, noting what they overwrite on a trail. Asking a step
/// for its next solution first undoes the trail to where that step left off. So solutions are made one at a time, and
/// only sorting, grouping and subqueries store any.
///
/// All that a run allocates belongs to the runner, so a failure jumps straight back to where the run began, and no
/// function here returns one. An error in an expression is a value, and no failure.
#pragma once

#include "syntax.h"
#include "values.h"

#include <setjmp.h>

typedef braid_sparql_runner runner;

/// A term that a variable can be bound to. Its text and its id are worked out when first needed.
typedef struct {
    value value;
    braid_term term;
    braid_term_id id; ///< In the runner's graph; BRAID_NO_TERM if that does not have it.
    bool knows_id;
    const braid_graph *origin; ///< With `origin_id`, where it was read from.
    braid_term_id origin_id;
} atom;

typedef BRAID_ARRAY(atom *) atom_list;

typedef struct set_entry {
    struct set_entry *same_bucket;
    uint64_t hash;
    void *payload;
    atom *atoms[];
} set_entry;

/// Distinct rows of atoms, in an arena. It starts as zero, but for its first two fields.
typedef struct {
    braid_arena *arena;
    size_t width;
    BRAID_ARRAY(set_entry *) entries; ///< In the order in which they were added.
    set_entry **buckets;              ///< As many as the capacity of `entries`.
} row_set;

typedef struct {
    atom **cells; ///< Row after row; NULL where unbound.
    size_t width, row_count;
} table;

typedef struct {
    atom *parts[QUAD_PARTS]; ///< The graph is NULL for the default one.
} atom_quad;

typedef BRAID_ARRAY(atom_quad) quad_list;

/// One of the graphs that patterns are matched in.
typedef struct {
    const braid_graph *store;
    braid_term_id id;
} source;

/// A walk over the triples of the active graph that match a pattern.
typedef struct {
    atom *wanted[TRIPLE_PARTS]; ///< NULL for any.
    size_t source_index;
    source source;
    braid_matches matches;
} triple_scan;

/// Where a step is among its solutions. No step is ever open twice at once.
typedef struct {
    size_t mark;          ///< The length of the trail when it was opened.
    size_t solution_mark; ///< Its length when the steps inside gave their last solution.
    size_t position;
    bool is_started, has_matched, is_backward;
    triple_scan scan;
    atom_list atoms;           ///< On the heap: what a group hides, the ends of paths, the names of graphs.
    BRAID_ARRAY(step *) order; ///< On the heap: a group's children, as they are being taken.
    atom_list starts;          ///< On the heap: where a path has yet to be followed from.
    atom *start;               ///< Of the paths in `atoms`.
    atom *outer_graph;         ///< The one that was active outside a GRAPH.

    table table;
    uint64_t table_run; ///< The run that `table` and `index` were made in,
    atom *table_graph;  ///< and the active graph then.
    row_set index;      ///< From a term in `indexed_column` to the rows that have it.
    size_t indexed_column;
    const size_t *candidates; ///< The rows to try, or NULL for all.
    size_t candidate_count;
} cursor;

/// The variables of the query being run.
typedef struct {
    const query *query;
    atom **bindings;
    atom **pinned; ///< What was bound when the innermost EXISTS began, which no group can hide.
} frame;

typedef struct {
    atom **slot;
    atom *old;
} trail_entry;

typedef struct {
    braid_arena arena;
    const void *code;
    braid_term pattern;
    uint32_t options;
} compiled_regex;

struct braid_sparql_runner {
    braid_memory *memory;
    const parsed_request *request;
    cursor *cursors;
    compiled_regex *regexes;
    atom **constants;

    // These last while the version does.
    const braid_graph *version; ///< Retained, once all that is kept for it is ready.
    braid_arena_mark kept_mark; ///< `arena` up to here.
    braid_dict kept_atoms;

    // These last for one run.
    uint64_t run_number;
    const braid_graph *graph;
    const braid_sparql_input *input;
    const operation *operation;
    braid_arena arena;
    braid_arena scratch; ///< Rewound by whoever starts on an expression or a path.
    braid_dict atoms;
    braid_buffer text; ///< For whoever is building one; never held across an evaluation.
    BRAID_ARRAY(trail_entry) trail;
    frame frame;
    atom *active_graph; ///< NULL for the default one.
    braid_graph *view, *draft;
    const braid_graph *constructed;
    uint64_t blank_count;
    uint64_t solution_blank; ///< What BNODE(text) makes its labels from, or 0 at a new solution.
    int64_t now_us, deadline_ns, work_left;
    uint64_t random;

    jmp_buf escape;
    braid_status status;
    braid_error *error;
};

// runner.c

_Noreturn void braid_runner_stop(runner *self, braid_status status);
_Noreturn void braid_runner_stop_for_memory(runner *self);
bool braid_runner_is_late(runner *self);
void braid_runner_check_time(runner *self);

/// Count some work, in units of about one match, and now and then look at the clock.
static inline void spend(runner *self, size_t work)
{
    self->work_left -= (int64_t)work;
    if (BRAID_UNLIKELY(self->work_left < 0))
        braid_runner_check_time(self);
}

static inline void need(runner *self, bool had_memory)
{
    if (BRAID_UNLIKELY(!had_memory))
        braid_runner_stop_for_memory(self);
}

static inline void *take(runner *self, braid_arena *arena, size_t size)
{
    void *piece = braid_arena_take(arena, size);
    need(self, piece);
    return piece;
}

#define ZEROED(self, arena, type, count) \
    ((type *)memset(take(self, arena, sizeof(type) * (count)), 0, sizeof(type) * (count)))

static inline void assign(runner *self, atom **slot, atom *bound)
{
    need(self, braid_array_push(self->memory, &self->trail, (trail_entry){slot, *slot}));
    *slot = bound;
}

static inline void undo(runner *self, size_t mark)
{
    for (size_t i = self->trail.count; i > mark; i--)
        *self->trail.items[i - 1].slot = self->trail.items[i - 1].old;
    self->trail.count = mark;
}

/// NULL for an unbound variable, and for nothing.
static inline atom *atom_at(const runner *self, place at)
{
    if (at.kind == PLACE_VARIABLE)
        return self->frame.bindings[at.index];
    return at.kind == PLACE_CONSTANT ? self->constants[at.index] : NULL;
}

// atoms.c

atom *braid_atom_of_term(runner *self, braid_term term);  ///< Its strings are not copied.
atom *braid_atom_of_value(runner *self, const value *of); ///< NULL for an error.
atom *braid_atom_of_id(runner *self, const braid_graph *store, braid_term_id id);
atom *braid_atom_new_blank(runner *self);
const braid_term *braid_atom_term(runner *self, atom *of);
braid_term_id braid_atom_id(runner *self, const braid_graph *store, atom *of);
bool braid_atom_same(runner *self, atom *a, atom *b); ///< Accepts NULL.

/// The entry with these atoms, or NULL; and the same, adding it if it is new.
set_entry *braid_atoms_find(runner *self, const row_set *set, atom *const *row);
set_entry *braid_atoms_enter(runner *self, row_set *set, atom *const *row);

/// False if the set had the row already.
bool braid_atoms_add(runner *self, row_set *set, atom *const *row);

/// Bind a variable, unless it is bound: then say whether to the same term. NULL agrees with anything.
static inline bool unify(runner *self, size_t index, atom *bound)
{
    atom **slot = &self->frame.bindings[index];
    if (*slot && bound)
        return braid_atom_same(self, *slot, bound);
    if (bound)
        assign(self, slot, bound);
    return true;
}

// dataset.c

bool braid_dataset_is_view(runner *self, atom *name);
source braid_dataset_source(runner *self, atom *name); ///< NULL names the store's default graph.
bool braid_dataset_has(runner *self, atom *name);      ///< Whether GRAPH can match it.
void braid_dataset_list(runner *self, atom_list *out); ///< All that GRAPH can match, onto the heap.

/// Open a scan whose `wanted` is set. Returns about how many triples it has: exactly, if there is one source.
size_t braid_dataset_scan(runner *self, triple_scan *scan);
bool braid_dataset_next(runner *self, triple_scan *scan);

/// The present triple, and one part of it.
atom_quad braid_dataset_triple(runner *self, const triple_scan *scan);
atom *braid_dataset_part(runner *self, const triple_scan *scan, size_t part);

// steps.c, groups.c, tables.c and paths.c

void braid_pattern_open(runner *self, const step *opened);

/// False at the end, when all that the step bound is undone. It must then be opened again.
bool braid_pattern_next(runner *self, const step *opened);
bool braid_pattern_exists(runner *self, const step *pattern);

/// Put the step's `hidden` variables out of sight, into its cursor's `atoms`.
void braid_pattern_hide(runner *self, const step *hider, cursor *at);

void braid_pattern_open_group(runner *self, const step *group, cursor *at);
bool braid_pattern_next_in_group(runner *self, const step *group, cursor *at);

/// These two return how many solutions to expect.
size_t braid_pattern_open_triple(runner *self, const step *triple, cursor *at);
size_t braid_pattern_open_table(runner *self, const step *rows, cursor *at);

bool braid_pattern_next_in_table(runner *self, const step *rows, cursor *at);
void braid_pattern_keep(runner *self, const step *kept);
void braid_pattern_open_path(runner *self, const step *route, cursor *at);
bool braid_pattern_next_in_path(runner *self, const step *route, cursor *at);

static inline cursor *cursor_of(const runner *self, const step *of)
{
    return &self->cursors[of->number];
}

static inline void restart(const runner *self, cursor *at)
{
    at->mark = self->trail.count;
    at->position = 0;
    at->is_started = at->has_matched = false;
}

static inline bool is_first_call(cursor *at)
{
    const bool is_first = !at->is_started;
    at->is_started = true;
    return is_first;
}

// evaluate.c

/// What it points to may be in `scratch`.
value braid_solution_evaluate(runner *self, const expression *evaluated);

/// These leave `scratch` as it was.
atom *braid_solution_atom(runner *self, const expression *evaluated);
bool braid_solution_passes(runner *self, const expression *condition);

/// Give a computed value its term, in `scratch`.
const braid_term *braid_solution_spell(runner *self, value *of);

// select.c, aggregates.c, construct.c and update.c

table braid_solutions_select(runner *self, const query *selected);

/// Run the present query's pattern to its end. Each entry is a group, which the other call binds.
row_set braid_solutions_group(runner *self);
void braid_solutions_bind_group(runner *self, const set_entry *group);

/// The legal quads that templates give for each row of a table of all the operation's variables.
quad_list braid_solutions_instantiate(runner *self, const template_list *templates, const table *rows);
void braid_solutions_insert(runner *self, braid_graph *edit, const atom_quad *quad);

/// Run a CONSTRUCT or a DESCRIBE into `constructed`.
void braid_solutions_construct(runner *self);
void braid_solutions_update(runner *self, braid_graph *edit);
