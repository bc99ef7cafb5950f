#include "rows.h"

enum { LEFT, RIGHT, USUAL_RADIUS_M = 100 };

/// It has either a cache of a map, or the right rows and an index of them. A member is a right row and then, unless
/// that is one of its columns, its geometry. Its extra is its place, which is in the index unless it has no row.
typedef struct {
    braid_operator op;
    braid_nearest_spec spec;
    braid_memory *memory;
    braid_outbox outbox;
    braid_near_search search;
    braid_eval *eval; ///< On the left row that is being searched for.
    bool has_failed;  ///< The condition has, for some candidate of that row.
    uint64_t match_count;

    braid_mesh_cache *cache;
    braid_roster rows;
    braid_places *places;
    braid_value *member_values; ///< Room for one member.
    size_t geometry_at;
} nearest_join;

/// NULL where there is nothing to measure.
static braid_value find_geometry(const braid_nearest_side *side, braid_eval *eval)
{
    const braid_value geometry = braid_expr_evaluate(side->geometry, eval);
    if (BRAID_LIKELY(geometry.is_null ? !braid_failed(geometry) : braid_geometry_is_on_earth(geometry)))
        return geometry;
    const braid_value allowed = braid_expr_evaluate(side->guard, eval);
    if (!braid_is_true(allowed))
        return braid_failed(allowed) ? allowed : braid_null();
    return braid_failed(geometry) ? geometry : braid_fail_off_earth(eval);
}

// ---- The right rows -------------------------------------------------------------------------------------------------

static braid_place *place_of(braid_member *member)
{
    return (braid_place *)(void *)member->extra;
}

/// Keep the row in `member_values`. BRAID_ERR_DATA if it was kept, but its geometry failed.
static braid_status add_right_row(nearest_join *self, braid_eval eval)
{
    eval.rows = (const braid_value *[]){self->member_values};
    const braid_value geometry = find_geometry(&self->spec.right_side, &eval);
    if (self->geometry_at == self->spec.right.count)
        self->member_values[self->geometry_at] = geometry.is_null ? braid_null() : geometry;
    braid_member *member = braid_roster_add(&self->rows, self->member_values);
    if (!member)
        return BRAID_ERR_NO_MEMORY;
    if (geometry.is_null)
        return braid_failed(geometry) ? eval.error->status : BRAID_OK;
    *place_of(member) = (braid_place){member->values[self->geometry_at], member->values, 0};
    return braid_places_add(self->places, place_of(member));
}

static void remove_right_row(nearest_join *self)
{
    braid_member *member = braid_roster_find(&self->rows, self->member_values);
    if (!member)
        return;
    if (place_of(member)->row)
        braid_places_remove(self->places, place_of(member));
    braid_roster_remove(&self->rows, member);
}

static braid_status take_change(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    nearest_join *self = (nearest_join *)op;
    braid_columns_gather(eval->columns, self->spec.right.count, eval->at, self->member_values);
    if (stamp->flags & BRAID_ROW_DELETE) {
        remove_right_row(self);
        return BRAID_OK;
    }
    const braid_status status = add_right_row(self, *eval);
    return status == BRAID_ERR_DATA ? braid_step_reject_failed(step, stamp) : status;
}

// ---- The left rows --------------------------------------------------------------------------------------------------

static braid_value test_condition(const nearest_join *self, const braid_place *place)
{
    braid_eval eval = *self->eval;
    eval.rows = &place->row;
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    const braid_value verdict = braid_expr_evaluate(self->spec.condition, &eval);
    braid_arena_rewind(eval.scratch, mark);
    return verdict;
}

/// A failure counts only if that candidate turns out to be the nearest, so it does not matter which others are tried.
static bool accepts(void *user, const braid_place *place)
{
    nearest_join *self = user;
    const braid_value verdict = test_condition(self, place);
    self->has_failed |= braid_failed(verdict);
    return braid_failed(verdict) || braid_is_true(verdict);
}

static bool precedes(void *user, const braid_place *a, const braid_place *b)
{
    const braid_schema right = ((const nearest_join *)user)->spec.right;
    int order = 0;
    for (size_t i = 0; i < right.count && !order && a != b; i++)
        order = braid_value_compare(right.fields[i].type, a->row[i], b->row[i]);
    return order < 0;
}

/// False if there is nothing to search around. Then `*failed` says whether that is an error.
static bool aim(nearest_join *self, braid_eval *eval, bool *failed)
{
    const braid_value geometry = find_geometry(&self->spec.left_side, eval);
    const braid_value radius = geometry.is_null    ? geometry
                               : self->spec.radius ? braid_expr_evaluate(self->spec.radius, eval)
                                                   : braid_real(INFINITY);
    *failed = braid_failed(radius);
    if (radius.is_null || isnan(radius.real))
        return false;
    braid_near_search_aim(&self->search, geometry, radius.real);
    self->eval = eval;
    self->has_failed = false;
    return true;
}

static braid_status search(nearest_join *self, const braid_place **out, braid_step *step)
{
    if (!self->cache)
        return braid_places_find(self->places, &self->search, out);
    if (BRAID_UNLIKELY(braid_mesh_cache_is_full(self->cache))) {
        BRAID_TRY(braid_outbox_flush(&self->outbox, step)); // Its rows point into the cache.
        braid_mesh_cache_trim(self->cache);
    }
    return braid_mesh_cache_find(self->cache, &self->search, out, &step->turn->error);
}

static braid_status emit_pair(nearest_join *self, const braid_eval *eval, const braid_place *match,
                              const braid_stamp *stamp, braid_step *step)
{
    braid_value *row = braid_outbox_row(&self->outbox);
    braid_columns_gather(eval->columns, self->spec.left_width, eval->at, row);
    for (size_t i = 0; i < self->spec.right.count; i++)
        row[self->spec.left_width + i] = match ? match->row[i] : braid_null();
    self->match_count += match != NULL;
    return braid_outbox_commit(&self->outbox, *stamp, step);
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    nearest_join *self = (nearest_join *)op;
    const braid_place *match = NULL;
    bool failed;
    if (aim(self, eval, &failed)) {
        const braid_status status = search(self, &match, step);
        if (BRAID_UNLIKELY(status != BRAID_OK))
            return braid_step_settle_store(step, stamp, status);
        failed = match && self->has_failed && braid_failed(test_condition(self, match));
    }
    if (BRAID_UNLIKELY(failed))
        return braid_step_reject_failed(step, stamp);
    return match || self->spec.keep_unmatched ? emit_pair(self, eval, match, stamp, step) : BRAID_OK;
}

// ---- The operator ---------------------------------------------------------------------------------------------------

static braid_status nearest_process(braid_operator *op, size_t input, const braid_batch *batch, braid_step *step)
{
    nearest_join *self = (nearest_join *)op;
    if (input == RIGHT)
        return braid_rowwise_process(op, batch, step, NULL, take_change);
    BRAID_TRY(braid_rowwise_process(op, batch, step, &self->outbox, take_row));
    return self->cache ? braid_mesh_cache_look_ahead(self->cache, &step->turn->error) : BRAID_OK;
}

static braid_status nearest_advance(braid_operator *op BRAID_UNUSED, const int64_t *watermarks, int64_t *passed,
                                    braid_step *step BRAID_UNUSED)
{
    *passed = watermarks[LEFT];
    return BRAID_OK;
}

static braid_status nearest_save(braid_operator *op, braid_buffer *out)
{
    const nearest_join *self = (nearest_join *)op;
    return braid_roster_save_rows(&self->rows, self->spec.right.count, out);
}

static braid_status nearest_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn)
{
    nearest_join *self = (nearest_join *)op;
    const braid_eval eval = braid_step_eval(&(braid_step){.turn = turn}, NULL);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    for (uint64_t left = braid_load_word(in); left; left--) {
        braid_load_row(in, self->rows.layout.types, self->member_values, self->spec.right.count);
        if (in->damaged || self->cache)
            return BRAID_ERR_DATA;
        if (add_right_row(self, eval) == BRAID_ERR_NO_MEMORY)
            return BRAID_ERR_NO_MEMORY;
        braid_arena_rewind(eval.scratch, mark);
    }
    return braid_load_status(in);
}

static bool adopt_rows(nearest_join *self, nearest_join *old)
{
    if (self->cache || old->cache || self->spec.right.count != old->spec.right.count ||
        !braid_expr_same(self->spec.right_side.geometry, old->spec.right_side.geometry) ||
        !braid_roster_adopt(&self->rows, &old->rows))
        return false;
    braid_places *unused = self->places;
    self->places = old->places;
    old->places = unused;
    return true;
}

static bool nearest_adopt(braid_operator *op, braid_operator *old_op)
{
    nearest_join *self = (nearest_join *)op, *old = (nearest_join *)old_op;
    if (!self->cache)
        return adopt_rows(self, old);
    return self->spec.atlas == old->spec.atlas &&
           braid_mesh_cache_swap(&self->cache, &old->cache, self->memory, old->memory);
}

/// An operator that has given its copy away has none for a second taker.
static bool nearest_adopt_copy(braid_operator *op, braid_operator *old)
{
    return ((nearest_join *)old)->rows.count && adopt_rows((nearest_join *)op, (nearest_join *)old);
}

static void nearest_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const nearest_join *self = (const nearest_join *)op;
    if (self->cache)
        braid_mesh_cache_describe(self->cache, analyze, out);
    else if (!self->spec.atlas)
        braid_buffer_add_string(out, "keeps the right side's rows in a grid\n");
    if (analyze && !self->spec.atlas)
        braid_buffer_print(out, "holds %zu rows\n", self->rows.count);
    if (analyze)
        braid_buffer_print(out, "found a match for %llu rows\n", (unsigned long long)self->match_count);
}

static void nearest_fini(braid_operator *op)
{
    nearest_join *self = (nearest_join *)op;
    braid_mesh_cache_free(self->cache);
    self->cache = NULL;
    braid_places_free(self->places);
    braid_roster_fini(&self->rows);
    braid_near_search_fini(&self->search);
}

static const braid_operator_class nearest_class = {.name = "NearestJoin",
                                                   .process = nearest_process,
                                                   .advance = nearest_advance,
                                                   .save = nearest_save,
                                                   .restore = nearest_restore,
                                                   .adopt = nearest_adopt,
                                                   .adopt_copy = nearest_adopt_copy,
                                                   .describe = nearest_describe,
                                                   .fini = nearest_fini};

static braid_status init_rows(nearest_join *self, const braid_site *site)
{
    const size_t count = self->spec.right.count;
    const braid_expr *geometry = self->spec.right_side.geometry;
    braid_type *types = BRAID_ARENA_NEW(site->arena, braid_type, count + 1);
    self->member_values = BRAID_ARENA_NEW(site->arena, braid_value, count + 1);
    if (!types || !self->member_values)
        return BRAID_ERR_NO_MEMORY;
    uint64_t hash = site->lineage;
    for (size_t i = 0; i < count; i++)
        hash = braid_hash_word(hash, types[i] = self->spec.right.fields[i].type);
    types[count] = BRAID_TYPE_GEOMETRY;
    self->op.fingerprint = self->spec.follows_table ? 0 : braid_operator_fingerprint(&nearest_class, hash);
    self->geometry_at = geometry->kind == BRAID_EXPR_FIELD ? geometry->index : count;
    braid_roster_init(&self->rows, site->memory,
                      (braid_roster_layout){types, count, count + (self->geometry_at == count), sizeof(braid_place)});
    return BRAID_OK;
}

static bool reads_clock(const braid_nearest_spec *spec)
{
    return braid_expr_reads_clock(spec->left_side.geometry) || braid_expr_reads_clock(spec->right_side.geometry) ||
           braid_expr_reads_clock(spec->radius) || braid_expr_reads_clock(spec->condition);
}

braid_status braid_nearest_join_new(const braid_site *site, const braid_nearest_spec *spec, braid_operator **out)
{
    nearest_join *self = BRAID_ARENA_NEW(site->arena, nearest_join, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->op = (braid_operator){
        .class = &nearest_class, .width = spec->left_width + spec->right.count, .reads_clock = reads_clock(spec)};
    self->spec = *spec;
    self->memory = site->memory;
    self->search = (braid_near_search){
        .memory = site->memory, .accepts = spec->condition ? accepts : NULL, .precedes = precedes, .user = self};
    BRAID_TRY(init_rows(self, site));
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, self->op.width));
    const bool is_fixed = spec->radius && spec->radius->kind == BRAID_EXPR_CONSTANT && !spec->radius->constant.is_null;
    if (spec->atlas)
        self->cache = braid_mesh_cache_new(site->memory, spec->atlas, braid_atlas_spec_of(spec->atlas)->mesh_m, 0);
    else
        self->places = braid_places_new(site->memory, is_fixed ? spec->radius->constant.real : USUAL_RADIUS_M);
    *out = &self->op;
    return self->cache || self->places ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
