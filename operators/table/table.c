#include "table.h"

#include "../roster.h"
#include "../rowwise.h"
#include "../shape.h"

/// A member is the primary key followed by the row. With no primary key it is the row alone, which is all key.
typedef struct {
    braid_operator op;
    braid_table_spec spec;
    braid_value *member_values; ///< Room for one member.
    braid_outbox outbox;
    braid_roster rows;
} table;

/// Where the row goes in `member_values`.
static braid_value *incoming_row(const table *self)
{
    return self->member_values + self->spec.key_count;
}

/// Put the key in front of the incoming row. Returns the name of a column of it that is NULL, if there is one.
static const char *fill_key(table *self)
{
    for (size_t i = 0; i < self->spec.key_count; i++) {
        self->member_values[i] = incoming_row(self)[self->spec.key[i]];
        if (self->member_values[i].is_null)
            return self->spec.schema.fields[self->spec.key[i]].name;
    }
    return NULL;
}

static braid_value *stage(table *self, const braid_value *member_values)
{
    const braid_value *row = member_values + self->spec.key_count;
    return memcpy(braid_outbox_row(&self->outbox), row, self->op.width * sizeof *row);
}

static braid_status delete_member(table *self, braid_member *member, const braid_stamp *cause, braid_step *step)
{
    braid_value *row = stage(self, member->values);
    for (size_t i = 0; i < self->op.width; i++)
        BRAID_TRY(braid_value_detach(&row[i], &step->turn->scratch));
    braid_roster_remove(&self->rows, member);
    return braid_outbox_commit(&self->outbox, (braid_stamp){cause->sequence, cause->time_us, BRAID_ROW_DELETE}, step);
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    table *self = (table *)op;
    if (stamp->flags & BRAID_ROW_LATE)
        return braid_step_reject_late(step, stamp);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it supposes that the address of the outbox is NULL.
    braid_columns_gather(eval->columns, op->width, eval->at, incoming_row(self));
    const char *null_column = fill_key(self);
    if (null_column) {
        braid_error_set(eval->error, BRAID_ERR_DATA, (braid_position){0}, "primary key \"%s\" is NULL", null_column);
        return braid_step_reject_failed(step, stamp);
    }

    const bool deletes = stamp->flags & BRAID_ROW_DELETE;
    braid_member *old = deletes || self->spec.key_count ? braid_roster_find(&self->rows, self->member_values) : NULL;
    if (old)
        BRAID_TRY(delete_member(self, old, stamp, step));
    if (deletes)
        return BRAID_OK;
    if (!braid_roster_add(&self->rows, self->member_values))
        return BRAID_ERR_NO_MEMORY;
    stage(self, self->member_values);
    return braid_outbox_commit(&self->outbox, (braid_stamp){stamp->sequence, stamp->time_us, 0}, step);
}

static braid_status table_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                  braid_step *step)
{
    return braid_rowwise_process(op, batch, step, &((table *)op)->outbox, take_row);
}

static braid_status table_replay(braid_operator *op, braid_step *step)
{
    table *self = (table *)op;
    for (const braid_member *member = self->rows.first; member; member = member->next) {
        stage(self, member->values);
        BRAID_TRY(braid_outbox_commit(&self->outbox, (braid_stamp){step->turn->sequence, BRAID_NO_TIME, 0}, step));
    }
    return braid_outbox_flush(&self->outbox, step);
}

static braid_status table_save(braid_operator *op, braid_buffer *out)
{
    const table *self = (table *)op;
    const size_t skipped = self->spec.key_count;
    braid_save_word(out, self->rows.count);
    for (braid_dict_walk walk = {.of = &self->rows.oldest_twins}; braid_dict_walk_on(&walk);)
        for (size_t i = 0; i < walk.count; i++)
            for (const braid_member *member = walk.items[i]; member; member = member->next_twin)
                braid_save_record(out, &member->turn, 1, self->rows.layout.types + skipped, member->values + skipped,
                                  op->width);
    return braid_buffer_status(out);
}

static braid_status load_row(void *user, braid_snapshot *in, bool keeps)
{
    table *self = user;
    braid_load_row(in, self->rows.layout.types + self->spec.key_count, incoming_row(self), self->op.width);
    if (in->damaged || fill_key(self))
        return BRAID_ERR_DATA;
    return !keeps || braid_roster_add(&self->rows, self->member_values) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status table_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn BRAID_UNUSED)
{
    return braid_load_in_order(in, ((table *)op)->rows.pool.arena.memory, load_row, op);
}

static bool table_adopt(braid_operator *op, braid_operator *old)
{
    return braid_roster_adopt(&((table *)op)->rows, &((table *)old)->rows);
}

// A table's columns never change: only the way in which its source computes them has.
static braid_status table_inherit(braid_operator *op, braid_operator *old, const braid_transfer *transfer BRAID_UNUSED,
                                  braid_turn *turn)
{
    return braid_operator_take_over(op, old, turn);
}

static void table_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const table *self = (const table *)op;
    braid_buffer_add_string(out, self->spec.key_count ? "keeps the latest row of each key\n" : "keeps every row\n");
    if (analyze)
        braid_buffer_print(out, "holds %zu rows\n", self->rows.count);
}

static void table_fini(braid_operator *op)
{
    braid_roster_fini(&((table *)op)->rows);
}

static const braid_operator_class table_class = {.name = "Table",
                                                 .process = table_process,
                                                 .replay = table_replay,
                                                 .save = table_save,
                                                 .restore = table_restore,
                                                 .adopt = table_adopt,
                                                 .inherit = table_inherit,
                                                 .describe = table_describe,
                                                 .fini = table_fini};

braid_status braid_table_new(const braid_site *site, const braid_table_spec *spec, braid_operator **out)
{
    const size_t keys = spec->key_count, width = keys + spec->schema.count;
    table *self = BRAID_ARENA_NEW(site->arena, table, 1);
    braid_type *types = BRAID_ARENA_NEW(site->arena, braid_type, width);
    braid_value *values = BRAID_ARENA_NEW(site->arena, braid_value, width);
    if (!self || !types || !values)
        return BRAID_ERR_NO_MEMORY;

    uint64_t hash = site->lineage;
    for (size_t i = 0; i < width; i++) {
        const size_t column = i < keys ? spec->key[i] : i - keys;
        types[i] = spec->schema.fields[column].type;
        hash = braid_hash_word(braid_hash_word(hash, column), types[i]);
    }
    self->op = (braid_operator){.class = &table_class,
                                .width = spec->schema.count,
                                .fingerprint = braid_operator_fingerprint(&table_class, hash)};
    self->spec = *spec;
    self->member_values = values;
    braid_roster_init(&self->rows, site->memory, (braid_roster_layout){types, keys ? keys : width, width, 0});
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, self->op.width));
    *out = &self->op;
    return BRAID_OK;
}
