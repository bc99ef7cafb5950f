#include "rows.h"

#include <stdlib.h>

enum { KEY_COLUMNS = 2 };

typedef BRAID_ARRAY(braid_member *) member_list;

/// `sent` holds copies, so that a delete is the same as its insert whatever has become of the store. A member's extra
/// says whether `cache` has given it, so all are false when that is new.
typedef struct {
    braid_operator op;
    braid_map_around_spec spec;
    braid_memory *memory;
    braid_type types[BRAID_MAP_WIDTH];
    braid_outbox outbox;
    braid_mesh_cache *cache;
    braid_roster sent;
    uint64_t shift_count;
    bool has_range;
    member_list entered, left;
} map_around;

static bool *is_given(braid_member *member)
{
    return (bool *)member->extra;
}

/// A feature that leaves has been sent, and so may one that enters a new cache's first range.
static braid_status note_change(void *user, const braid_value *row, int change)
{
    map_around *self = user;
    braid_member *member = change < 0 || !self->has_range ? braid_roster_find(&self->sent, row) : NULL;
    if (change < 0)
        return braid_array_push(self->memory, &self->left, member) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    if (!member) {
        member = braid_roster_add(&self->sent, row);
        if (!member || !braid_array_push(self->memory, &self->entered, member))
            return BRAID_ERR_NO_MEMORY;
    }
    *is_given(member) = true;
    return BRAID_OK;
}

/// Rows that were taken over have left if the first range of a new cache has not given them.
static braid_status note_not_given(map_around *self)
{
    for (braid_member *member = self->sent.first; member; member = member->next)
        if (!*is_given(member) && !braid_array_push(self->memory, &self->left, member))
            return BRAID_ERR_NO_MEMORY;
    self->has_range = true;
    return BRAID_OK;
}

static int by_key(const void *a, const void *b)
{
    const braid_value *x = (*(braid_member *const *)a)->values, *y = (*(braid_member *const *)b)->values;
    const int order = braid_value_compare(BRAID_TYPE_BIGINT, x[BRAID_MAP_ID], y[BRAID_MAP_ID]);
    return order ? order : braid_value_compare(BRAID_TYPE_TEXT, x[BRAID_MAP_LAYER], y[BRAID_MAP_LAYER]);
}

static braid_status emit_sorted(map_around *self, member_list *members, braid_stamp stamp, braid_step *step)
{
    if (members->count > 1)
        qsort(members->items, members->count, sizeof(braid_member *), by_key);
    for (size_t i = 0; i < members->count; i++) {
        memcpy(braid_outbox_row(&self->outbox), members->items[i]->values, BRAID_MAP_WIDTH * sizeof(braid_value));
        BRAID_TRY(braid_outbox_commit(&self->outbox, stamp, step));
    }
    return BRAID_OK;
}

static braid_status emit_shift(map_around *self, const braid_stamp *cause, braid_step *step)
{
    self->shift_count++;
    if (!self->has_range)
        BRAID_TRY(note_not_given(self));
    BRAID_TRY(emit_sorted(self, &self->left, (braid_stamp){cause->sequence, cause->time_us, BRAID_ROW_DELETE}, step));
    BRAID_TRY(emit_sorted(self, &self->entered, (braid_stamp){cause->sequence, cause->time_us, 0}, step));
    BRAID_TRY(braid_outbox_flush(&self->outbox, step));
    for (size_t i = 0; i < self->left.count; i++)
        braid_roster_remove(&self->sent, self->left.items[i]);
    self->left.count = self->entered.count = 0;
    return BRAID_OK;
}

static braid_value find_position(const map_around *self, braid_eval *eval, braid_point *out)
{
    const braid_value longitude = braid_expr_evaluate(self->spec.longitude, eval);
    const braid_value latitude = longitude.is_null ? longitude : braid_expr_evaluate(self->spec.latitude, eval);
    if (latitude.is_null)
        return latitude;
    *out = (braid_point){longitude.real, latitude.real};
    return braid_point_is_on_earth(*out) ? latitude : braid_fail_off_earth(eval);
}

static braid_status take_position(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    map_around *self = (map_around *)op;
    if (stamp->flags & BRAID_ROW_LATE)
        return braid_step_reject_late(step, stamp);
    braid_point position = {0};
    const braid_value found = find_position(self, eval, &position);
    if (found.is_null)
        return braid_failed(found) ? braid_step_reject_failed(step, stamp) : BRAID_OK;
    bool moved;
    const braid_status status = braid_mesh_cache_move(self->cache, position, note_change, self, &moved, eval->error);
    if (status != BRAID_OK || !moved)
        return braid_step_settle_store(step, stamp, status);
    BRAID_TRY(emit_shift(self, stamp, step));
    return braid_mesh_cache_shift(self->cache, eval->error);
}

static braid_status around_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                   braid_step *step)
{
    return braid_rowwise_process(op, batch, step, NULL, take_position);
}

static braid_status around_save(braid_operator *op, braid_buffer *out)
{
    return braid_roster_save_rows(&((map_around *)op)->sent, BRAID_MAP_WIDTH, out);
}

static braid_status around_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn BRAID_UNUSED)
{
    map_around *self = (map_around *)op;
    braid_value row[BRAID_MAP_WIDTH];
    for (uint64_t left = braid_load_word(in); left; left--) {
        braid_load_row(in, self->types, row, BRAID_MAP_WIDTH);
        BRAID_TRY(braid_load_status(in));
        if (!braid_roster_add(&self->sent, row))
            return BRAID_ERR_NO_MEMORY;
    }
    return braid_load_status(in);
}

static bool around_adopt(braid_operator *op, braid_operator *old_op)
{
    map_around *self = (map_around *)op, *old = (map_around *)old_op;
    if (!braid_roster_adopt(&self->sent, &old->sent))
        return false;
    self->shift_count = old->shift_count;
    if (self->spec.atlas == old->spec.atlas && self->spec.mesh_m == old->spec.mesh_m &&
        self->spec.span == old->spec.span &&
        braid_mesh_cache_swap(&self->cache, &old->cache, self->memory, old->memory))
        self->has_range = old->has_range;
    for (braid_member *member = self->sent.first; member && !self->has_range; member = member->next)
        *is_given(member) = false;
    return true;
}

static void around_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const map_around *self = (const map_around *)op;
    if (self->cache)
        braid_mesh_cache_describe(self->cache, analyze, out);
    if (analyze)
        braid_buffer_print(out, "has %zu features in range, after %llu shifts\n", self->sent.count,
                           (unsigned long long)self->shift_count);
}

static void around_fini(braid_operator *op)
{
    map_around *self = (map_around *)op;
    braid_mesh_cache_free(self->cache);
    self->cache = NULL;
    braid_roster_fini(&self->sent);
    braid_free(self->entered.items);
    braid_free(self->left.items);
}

static const braid_operator_class around_class = {.name = "MapAround",
                                                  .process = around_process,
                                                  .save = around_save,
                                                  .restore = around_restore,
                                                  .adopt = around_adopt,
                                                  .describe = around_describe,
                                                  .fini = around_fini};

braid_status braid_map_around_new(const braid_site *site, const braid_map_around_spec *spec, braid_operator **out)
{
    map_around *self = BRAID_ARENA_NEW(site->arena, map_around, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->op = (braid_operator){.class = &around_class,
                                .width = BRAID_MAP_WIDTH,
                                .fingerprint = braid_operator_fingerprint(&around_class, site->lineage),
                                .reads_clock =
                                    braid_expr_reads_clock(spec->longitude) || braid_expr_reads_clock(spec->latitude)};
    self->spec = *spec;
    self->memory = site->memory;
    for (size_t i = 0; i < BRAID_MAP_WIDTH; i++)
        self->types[i] = braid_map_fields[i].type;
    braid_roster_init(&self->sent, site->memory,
                      (braid_roster_layout){self->types, KEY_COLUMNS, BRAID_MAP_WIDTH, sizeof(uint64_t)});
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, BRAID_MAP_WIDTH));
    self->cache = braid_mesh_cache_new(site->memory, spec->atlas, spec->mesh_m, spec->span);
    *out = &self->op;
    return self->cache ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
