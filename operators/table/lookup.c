#include "../roster.h"
#include "../rowwise.h"
#include "table.h"

enum { STREAM, TABLE };

/// A member of `index` is the table's side of each equality, followed by the table's row.
///
/// A side of an equality may fail for a row that an earlier part of the condition would have ruled out. So a failure
/// there is no error: the whole condition is tried on every row of the table instead, in its own order.
typedef struct {
    braid_operator op;
    braid_lookup_spec spec;
    const braid_expr **sides[2]; ///< Of the equalities, by input.
    size_t key_count;
    const braid_expr *rest; ///< The condition without the equalities, or NULL.

    braid_value *stream_row, *member_values; ///< Room for one of each.
    BRAID_ARRAY(const braid_value *) matches;
    braid_outbox outbox;
    braid_roster index;
    uint64_t index_hash;  ///< Of its keys and of the columns that it holds.
    size_t unkeyed_count; ///< Members whose keys failed.
} lookup;

// ---- Keys -----------------------------------------------------------------------------------------------------------

/// Put one input's key at the start of `member_values`. It is all NULL if that fails, with the error's status.
static braid_status fill_key(lookup *self, size_t input, braid_eval *eval)
{
    for (size_t i = 0; i < self->key_count; i++) {
        self->member_values[i] = braid_expr_evaluate(self->sides[input][i], eval);
        if (braid_failed(self->member_values[i])) {
            for (size_t j = 0; j < self->key_count; j++)
                self->member_values[j] = braid_null();
            return eval->error->status;
        }
    }
    return BRAID_OK;
}

static const braid_member *first_with_key(const lookup *self)
{
    for (size_t i = 0; i < self->key_count; i++)
        if (self->member_values[i].is_null)
            return NULL;
    return braid_roster_find(&self->index, self->member_values);
}

// ---- The table's changes --------------------------------------------------------------------------------------------

static braid_status take_change(braid_operator *op, braid_eval *eval, const braid_stamp *stamp,
                                braid_step *step BRAID_UNUSED)
{
    lookup *self = (lookup *)op;
    const braid_roster_layout *layout = &self->index.layout;
    braid_value *row = self->member_values + self->key_count;
    braid_columns_gather(eval->columns, self->spec.table.count, eval->at, row);
    braid_eval on_row = *eval;
    on_row.rows = (const braid_value *[]){NULL, row};
    const braid_status keyed = fill_key(self, TABLE, &on_row);
    if (keyed == BRAID_ERR_NO_MEMORY)
        return keyed;

    if (!(stamp->flags & BRAID_ROW_DELETE)) {
        self->unkeyed_count += keyed != BRAID_OK;
        return braid_roster_add(&self->index, self->member_values) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    braid_member *member = braid_roster_find(&self->index, self->member_values);
    while (member && !braid_row_same(layout->types, member->values, self->member_values, layout->width))
        member = member->next_twin;
    if (member) {
        self->unkeyed_count -= keyed != BRAID_OK;
        braid_roster_remove(&self->index, member);
    }
    return BRAID_OK;
}

// ---- The stream's rows ----------------------------------------------------------------------------------------------

/// All are found before any is emitted, so that a row whose condition fails gives nothing but its reject.
static braid_status find_matches(lookup *self, braid_eval eval)
{
    const braid_value *rows[] = {self->stream_row, NULL};
    eval.rows = rows;
    const braid_status keyed = fill_key(self, STREAM, &eval);
    if (keyed == BRAID_ERR_NO_MEMORY)
        return keyed;
    const bool scans = keyed != BRAID_OK || self->unkeyed_count;
    const braid_expr *condition = scans ? self->spec.condition : self->rest;

    self->matches.count = 0;
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    const braid_member *member = scans ? self->index.first : first_with_key(self);
    for (; member; member = scans ? member->next : member->next_twin) {
        rows[TABLE] = member->values + self->key_count;
        const braid_value met = condition ? braid_expr_evaluate(condition, &eval) : braid_integer(true);
        braid_arena_rewind(eval.scratch, mark);
        if (braid_failed(met))
            return eval.error->status;
        if (braid_is_true(met) && !braid_array_push(self->index.pool.arena.memory, &self->matches, rows[TABLE]))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

/// `match` is NULL for an unmatched row.
static braid_status emit_pair(lookup *self, const braid_value *match, const braid_stamp *stamp, braid_step *step)
{
    braid_value *row = braid_outbox_row(&self->outbox);
    for (size_t i = 0; i < self->spec.stream_width; i++)
        *row++ = self->stream_row[i];
    for (size_t i = 0; i < self->spec.table.count; i++)
        *row++ = match ? match[i] : braid_null();
    return braid_outbox_commit(&self->outbox, *stamp, step);
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    lookup *self = (lookup *)op;
    braid_columns_gather(eval->columns, self->spec.stream_width, eval->at, self->stream_row);
    const braid_status status = find_matches(self, *eval);
    if (status != BRAID_OK)
        return status == BRAID_ERR_NO_MEMORY ? status : braid_step_reject_failed(step, stamp);
    for (size_t i = 0; i < self->matches.count; i++)
        BRAID_TRY(emit_pair(self, self->matches.items[i], stamp, step));
    return !self->matches.count && self->spec.keep_unmatched ? emit_pair(self, NULL, stamp, step) : BRAID_OK;
}

// ---- The operator ---------------------------------------------------------------------------------------------------

static size_t stream_input(const braid_operator *op)
{
    return ((const lookup *)op)->spec.table_first;
}

static braid_status lookup_process(braid_operator *op, size_t input, const braid_batch *batch, braid_step *step)
{
    if (input != stream_input(op))
        return braid_rowwise_process(op, batch, step, NULL, take_change);
    return braid_rowwise_process(op, batch, step, &((lookup *)op)->outbox, take_row);
}

static braid_status lookup_advance(braid_operator *op, const int64_t *watermarks, int64_t *passed,
                                   braid_step *step BRAID_UNUSED)
{
    *passed = watermarks[stream_input(op)];
    return BRAID_OK;
}

static bool lookup_adopt_copy(braid_operator *op, braid_operator *old_op)
{
    lookup *self = (lookup *)op, *old = (lookup *)old_op;
    if (self->index_hash != old->index_hash || !braid_roster_adopt(&self->index, &old->index))
        return false;
    self->unkeyed_count = old->unkeyed_count;
    return true;
}

static void lookup_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const lookup *self = (const lookup *)op;
    if (self->key_count)
        braid_buffer_print(out, "hash index on %zu %s\n", self->key_count, self->key_count == 1 ? "key" : "keys");
    else
        braid_buffer_add_string(out, "tries every row of the table\n");
    if (analyze)
        braid_buffer_print(out, "holds %zu rows\n", self->index.count);
}

static void lookup_fini(braid_operator *op)
{
    lookup *self = (lookup *)op;
    braid_free(self->matches.items);
    braid_roster_fini(&self->index);
}

static const braid_operator_class lookup_class = {.name = "Lookup",
                                                  .process = lookup_process,
                                                  .advance = lookup_advance,
                                                  .adopt_copy = lookup_adopt_copy,
                                                  .describe = lookup_describe,
                                                  .fini = lookup_fini};

// ---- Planning -------------------------------------------------------------------------------------------------------

static bool reads(const braid_expr *expr, unsigned input)
{
    return braid_expr_inputs(expr) >> input & 1;
}

/// Make a key of a part of the condition, if it equates something of the table's alone with something that is not.
static bool add_key(lookup *self, const braid_expr *part)
{
    if (part->kind != BRAID_EXPR_EQUAL || part->traits & BRAID_EXPR_IMPURE)
        return false;
    const bool table_first = reads(part->arguments[0], TABLE);
    const braid_expr *stream_side = part->arguments[table_first], *table_side = part->arguments[!table_first];
    if (reads(stream_side, TABLE) || reads(table_side, STREAM) || !reads(table_side, TABLE))
        return false;
    self->sides[STREAM][self->key_count] = stream_side;
    self->sides[TABLE][self->key_count++] = table_side;
    return true;
}

static braid_status split_condition(lookup *self, braid_arena *arena)
{
    const braid_expr *const *parts;
    const size_t count = braid_expr_conjuncts(&self->spec.condition, &parts);
    const braid_expr **room = BRAID_ARENA_NEW(arena, const braid_expr *, 3 * count);
    if (!room)
        return BRAID_ERR_NO_MEMORY;
    self->sides[STREAM] = room + count;
    self->sides[TABLE] = room + 2 * count;

    size_t rest_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!add_key(self, parts[i]))
            room[rest_count++] = parts[i];
    if (!rest_count)
        return BRAID_OK;
    braid_error error;
    self->rest = braid_build_and(&(braid_builder){.arena = arena, .error = &error}, room, rest_count);
    return self->rest ? BRAID_OK : error.status;
}

static braid_status init_index(lookup *self, const braid_site *site)
{
    const size_t keys = self->key_count, width = keys + self->spec.table.count;
    braid_type *types = BRAID_ARENA_NEW(site->arena, braid_type, width);
    self->member_values = BRAID_ARENA_NEW(site->arena, braid_value, width);
    self->stream_row = BRAID_ARENA_NEW(site->arena, braid_value, self->spec.stream_width);
    if (!types || !self->member_values || !self->stream_row)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < width; i++)
        types[i] = i < keys ? self->sides[TABLE][i]->type : self->spec.table.fields[i - keys].type;
    self->index_hash = braid_hash_bytes(site->lineage, (const char *)types, width * sizeof *types);
    for (size_t i = 0; i < keys; i++)
        self->index_hash = braid_expr_hash(self->index_hash, self->sides[TABLE][i]);
    braid_roster_init(&self->index, site->memory, (braid_roster_layout){types, keys, width, 0});
    return BRAID_OK;
}

braid_status braid_lookup_new(const braid_site *site, const braid_lookup_spec *spec, braid_operator **out)
{
    lookup *self = BRAID_ARENA_NEW(site->arena, lookup, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->op = (braid_operator){.class = &lookup_class,
                                .width = spec->stream_width + spec->table.count,
                                .reads_clock = braid_expr_reads_clock(spec->condition)};
    self->spec = *spec;
    if (spec->condition)
        BRAID_TRY(split_condition(self, site->arena));
    BRAID_TRY(init_index(self, site));
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, self->op.width));
    *out = &self->op;
    return BRAID_OK;
}
