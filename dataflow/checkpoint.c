// Saving and restoring units. A unit's bytes are a heading, and then for each operator with state its fingerprint, its
// label, and the length of what it wrote.
#include "inside.h"

#define MAGIC UINT64_C(0x74696E7564617262) // "bradunit"
enum { VERSION = 1 };

// The fingerprint of state that went with a unit's failure. It finds no taker, so the loss is reported.
enum { LOST = 2 };

// The words of the heading.
enum {
    HEAD_MAGIC,
    HEAD_VERSION,
    IS_SOURCE,
    PLAN,
    PAUSED,
    HAD_SNAPSHOTS,
    WATERMARK,
    NEXT_SEQUENCE,
    ROWS_IN,
    ROWS_OUT,
    SKIPPED,
    REJECTS,
    NEEDED_DELAY,
    STATES,
    HEADING_WORDS
};

// Callbacks of one strand may have pushed to another that was drained before it.
static void drain_all(const braid_lockset *locks)
{
    uint64_t deferred;
    do {
        deferred = atomic_load(&locks->flow->deferred_pushes);
        for (braid_strand *strand = locks->strands; strand; strand = strand->next_listed) {
            (void)braid_inbox_drain(strand, true);
            braid_strand_rest(strand);
        }
    } while (atomic_load(&locks->flow->deferred_pushes) != deferred);
}

braid_status braid_flow_hold(braid_flow *flow, braid_status (*act)(void *user), void *user)
{
    braid_lockset locks;
    BRAID_TRY(braid_lockset_open(&locks, flow));
    for (braid_strand *strand = flow->strands; strand; strand = strand->next_in_flow) {
        braid_lockset_add(&locks, strand->in_use ? strand : NULL); // A blocked one is waited for with no other held.
        braid_lockset_release(&locks);
    }
    braid_lockset_add_all(&locks);
    if (locks.status == BRAID_OK)
        drain_all(&locks);
    const braid_status status = locks.status == BRAID_OK ? act(user) : locks.status;
    braid_lockset_close(&locks);
    return status;
}

void braid_unit_hold(braid_unit *unit, void (*act)(void *user), void *user)
{
    braid_strand *strand = braid_unit_enter(unit);
    act(user);
    braid_strand_leave(strand, false);
}

// Tells whether a unit is the very one that was saved, and not just one that can use its state.
static uint64_t hash_plan(const braid_unit *unit)
{
    uint64_t hash = 0;
    BRAID_EACH_NODE(node, unit)
        hash = braid_hash_bytes(hash, node->label, strlen(node->label));
    BRAID_EACH_EDGE(edge, unit)
        if (edge->wire->source)
            hash = braid_hash_bytes(hash, edge->wire->source, strlen(edge->wire->source));
    return hash;
}

static bool has_state(const braid_node *node)
{
    return node->plan && node->plan->fingerprint;
}

// ---- Saving

static void save_heading(const braid_unit *unit, braid_buffer *out)
{
    uint64_t words[HEADING_WORDS] = {[HEAD_MAGIC] = MAGIC,
                                     [HEAD_VERSION] = VERSION,
                                     [IS_SOURCE] = unit->source != NULL,
                                     [PLAN] = hash_plan(unit),
                                     [PAUSED] = unit->paused,
                                     [HAD_SNAPSHOTS] = braid_unit_has_had_snapshots(unit),
                                     [WATERMARK] = (uint64_t)braid_node_watermark(braid_unit_root(unit)),
                                     [NEXT_SEQUENCE] = braid_unit_strand(unit)->next_sequence,
                                     [ROWS_IN] = braid_unit_rows_in(unit),
                                     [ROWS_OUT] = braid_unit_rows_out(unit),
                                     [SKIPPED] = braid_unit_rows_skipped(unit),
                                     [REJECTS] = braid_counter_get(&unit->record.rejects),
                                     [NEEDED_DELAY] = unit->source ? (uint64_t)unit->source->needed_delay_us : 0};
    BRAID_EACH_NODE(node, unit)
        words[STATES] += has_state(node);
    for (size_t i = 0; i < HEADING_WORDS; i++)
        braid_save_word(out, words[i]);
}

static braid_status save_state(const braid_node *node, braid_buffer *out)
{
    braid_save_word(out, node->op ? node->op->fingerprint : LOST);
    braid_save_value(out, BRAID_TYPE_TEXT, braid_bytes(node->label, strlen(node->label) + 1));
    const size_t section = braid_section_begin(out);
    if (node->op)
        BRAID_TRY(node->op->class->save(node->op, out));
    braid_section_end(out, section);
    return BRAID_OK;
}

braid_status braid_unit_save(braid_unit *unit, braid_buffer *out)
{
    save_heading(unit, out);
    BRAID_EACH_NODE(node, unit)
        if (has_state(node))
            BRAID_TRY(save_state(node, out));
    return braid_buffer_status(out);
}

// ---- Restoring

typedef struct {
    braid_loss_listener *on_loss;
    void *user;
} listener;

static braid_status load_heading(const braid_unit *unit, braid_snapshot *in, uint64_t *words)
{
    for (size_t i = 0; i < HEADING_WORDS; i++)
        words[i] = braid_load_word(in);
    const bool fits = words[HEAD_MAGIC] == MAGIC && words[HEAD_VERSION] == VERSION &&
                      words[IS_SOURCE] == (unit->source != NULL) && words[NEXT_SEQUENCE] <= INT64_MAX &&
                      words[ROWS_IN] <= INT64_MAX / 2;
    return fits && !in->damaged ? BRAID_OK : BRAID_ERR_DATA;
}

static braid_status restore_state(const braid_saved_unit *saved, braid_snapshot *in, bool had_snapshots, listener told)
{
    braid_unit *unit = saved->unit;
    const uint64_t fingerprint = braid_load_word(in);
    const braid_value label = braid_load_value(in, BRAID_TYPE_TEXT);
    braid_snapshot state = braid_section_load(in);
    if (in->damaged || !fingerprint || !label.length || label.bytes[label.length - 1])
        return BRAID_ERR_DATA;
    braid_node *heir = braid_unit_find_heir(unit, fingerprint);
    if (!heir || (saved->has_moved && braid_node_rows_in(heir))) { // A table's rows come as soon as it is made.
        if (told.on_loss)
            told.on_loss(told.user, unit, label.bytes);
        return BRAID_OK;
    }
    heir->inherited = true;
    if (had_snapshots)
        braid_node_forgo_snapshots(heir);
    BRAID_TRY(heir->op->class->restore(heir->op, &state, heir->step.turn));
    return state.damaged || state.next != state.end ? BRAID_ERR_DATA : BRAID_OK;
}

static void restore_counts(braid_unit *unit, const uint64_t *words)
{
    braid_counter_set(unit->source ? &unit->source->row_count : &unit->record.earlier_in, words[ROWS_IN]);
    braid_counter_set(&unit->record.earlier_out, words[ROWS_OUT]);
    braid_counter_set(&unit->record.skipped, words[SKIPPED]);
    braid_counter_set(&unit->record.rejects, words[REJECTS]);
    braid_unit_mark_paused(unit, words[PAUSED]);
}

// A unit that has ended must not answer a second time when the end of its input reaches it again.
static void restore_progress(braid_unit *unit, const uint64_t *words)
{
    const int64_t watermark_us = (int64_t)words[WATERMARK];
    if (unit->source) {
        unit->source->needed_delay_us = (int64_t)words[NEEDED_DELAY];
        unit->source->watermark_us = BRAID_MAX(unit->source->watermark_us, watermark_us);
    } else if (words[PLAN] == hash_plan(unit) && !unit->spec.is_sink) {
        if (words[HAD_SNAPSHOTS])
            braid_node_forgo_snapshots(braid_unit_root(unit));
        if (watermark_us == BRAID_END_OF_TIME)
            BRAID_EACH_NODE(node, unit)
                atomic_store_explicit(&node->watermark_us, watermark_us, memory_order_relaxed);
    }
}

static braid_status restore_unit(const braid_saved_unit *saved, listener told)
{
    braid_snapshot in = {saved->bytes, saved->bytes + saved->length, false};
    uint64_t words[HEADING_WORDS];
    BRAID_TRY(load_heading(saved->unit, &in, words));
    for (uint64_t left = words[STATES]; left; left--)
        BRAID_TRY(restore_state(saved, &in, words[HAD_SNAPSHOTS], told));
    if (in.next != in.end)
        return BRAID_ERR_DATA;
    braid_strand *strand = braid_unit_strand(saved->unit);
    strand->next_sequence = BRAID_MAX(strand->next_sequence, words[NEXT_SEQUENCE]);
    if (!saved->has_moved)
        restore_counts(saved->unit, words);
    restore_progress(saved->unit, words);
    return BRAID_OK;
}

static void give_table_to_readers(const braid_unit *unit)
{
    const braid_node *root = braid_unit_root(unit);
    for (size_t i = 0; root->inherited && i < root->readers.count; i++)
        if (root->readers.items[i]->wire->kind == BRAID_WIRE_CHANGES)
            braid_edge_replay(root->readers.items[i]);
}

static void announce_progress(braid_unit *unit)
{
    braid_strand *strand = braid_unit_strand(unit);
    braid_step_begin_empty(strand, unit);
    if (unit->source)
        braid_source_resume(unit);
    else if (braid_node_watermark(braid_unit_root(unit)) == BRAID_END_OF_TIME)
        braid_node_pass_watermark(braid_unit_root(unit), BRAID_END_OF_TIME);
    BRAID_EACH_EDGE(edge, unit)
        if (!braid_edge_is_reader(edge) && edge->replayed)
            braid_edge_pass_watermark(edge, BRAID_END_OF_TIME);
    braid_strand_settle(strand);
}

static braid_status restore_all(const braid_saved_unit *units, size_t count, listener told, braid_error *error)
{
    for (const braid_saved_unit *saved = units; saved < units + count; saved++) {
        const braid_unit_spec *spec = &saved->unit->spec;
        if (!saved->has_moved && braid_unit_rows_in(saved->unit))
            return braid_fail(error, BRAID_ERR_STATE, "%s \"%s\" has had rows, so it cannot be restored", spec->kind,
                              spec->name);
        const braid_status status = restore_unit(saved, told);
        if (status == BRAID_ERR_NO_MEMORY)
            return braid_fail_memory(error);
        if (status != BRAID_OK)
            return braid_fail(error, BRAID_ERR_DATA, "the saved state of %s \"%s\" is damaged", spec->kind, spec->name);
    }
    for (size_t i = 0; i < count; i++)
        give_table_to_readers(units[i].unit);
    for (size_t i = 0; i < count; i++)
        announce_progress(units[i].unit);
    return BRAID_OK;
}

braid_status braid_flow_restore(braid_flow *flow, const braid_saved_unit *units, size_t count,
                                braid_loss_listener *on_loss, void *user, braid_error *error)
{
    braid_lockset locks;
    if (braid_lockset_open(&locks, flow) != BRAID_OK)
        return braid_fail(error, BRAID_ERR_STATE, "the engine is busy, so nothing can be restored");
    for (size_t i = 0; i < count; i++)
        braid_lockset_add(&locks, braid_unit_strand(units[i].unit));
    const braid_status status = locks.status == BRAID_OK
                                    ? restore_all(units, count, (listener){on_loss, user}, error)
                                    : braid_fail(error, locks.status, "a sink is blocked, so nothing can be restored");
    braid_lockset_close(&locks);
    return status;
}
