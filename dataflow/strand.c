// Who runs a strand. A thread that holds its token does, and before letting go it sees to any work that was left.
#include "inside.h"

typedef struct {
    unsigned depth;           // How many strands this thread is inside.
    braid_strand *ready;      // Strands that it woke from in there, and holds, with no worker to give them to.
    const braid_strand *last; // The one that it entered last.
} thread_state;

static _Thread_local thread_state this_thread;

bool braid_flow_inside(void)
{
    return this_thread.depth;
}

const char *braid_flow_culprit(void)
{
    const braid_strand *strand = this_thread.depth ? this_thread.last : NULL;
    const braid_node *node = strand ? atomic_load_explicit(&strand->at_work, memory_order_relaxed) : NULL;
    return node ? node->unit->spec.name : NULL;
}

void braid_strand_note_unrested(braid_strand *strand, braid_unit *sink)
{
    if (sink->unrested)
        return;
    sink->unrested = true;
    sink->next_unrested = strand->unrested;
    strand->unrested = sink;
}

BRAID_NOINLINE void braid_strand_rest(braid_strand *strand)
{
    while (strand->unrested) {
        braid_unit *unit = strand->unrested;
        strand->unrested = unit->next_unrested;
        unit->unrested = false;
        atomic_store_explicit(&strand->at_work, unit->nodes, memory_order_relaxed);
        const braid_status status = unit->failed ? BRAID_OK : unit->spec.rest(unit->nodes->op, &strand->turn.error);
        if (status != BRAID_OK)
            braid_unit_fail(unit, status);
    }
    atomic_store_explicit(&strand->at_work, NULL, memory_order_relaxed);
}

static void do_work_left(braid_strand *strand)
{
    if (braid_inbox_drain(strand, false))
        braid_token_leave_work(&strand->token);
    else
        braid_strand_rest(strand);
    if (atomic_load_explicit(&strand->has_casualties, memory_order_relaxed))
        braid_strand_bury(strand);
}

// Give up a strand that still has work: to its home worker, or else to this thread's later turn. In that case other
// pushers wait meanwhile, or they could keep this one here for ever.
static void pass_on(braid_strand *strand)
{
    if (strand->flow->has_workers) {
        braid_task_post(strand->flow->options.scheduler, strand->seat, &strand->task);
        return;
    }
    strand->holds_gate = true;
    braid_gate_hold(strand->flow);
    braid_strand **place = &this_thread.ready;
    while (*place)
        place = &(*place)->next_ready;
    strand->next_ready = NULL;
    *place = strand;
}

// A thread does one round of others' work at a time. So a pusher is not held up for long, and strands take turns.
static BRAID_NOINLINE void work_and_release(braid_strand *strand)
{
    const bool held_gate = strand->holds_gate;
    strand->holds_gate = false;
    this_thread.last = strand;
    do_work_left(strand);
    if (!braid_token_release(&strand->token))
        pass_on(strand);
    if (held_gate)
        braid_gate_let_go(strand->flow);
}

static BRAID_NOINLINE void run_ready(thread_state *thread)
{
    while (thread->ready) {
        braid_strand *strand = thread->ready;
        thread->ready = strand->next_ready;
        work_and_release(strand);
    }
}

static inline void leave(thread_state *thread, braid_strand *strand, bool more_to_come)
{
    if (BRAID_UNLIKELY(strand->unrested) && !more_to_come)
        braid_strand_rest(strand);
    if (BRAID_UNLIKELY(!braid_token_release(&strand->token)))
        (strand->flow->options.queued ? pass_on : work_and_release)(strand);
    if (BRAID_UNLIKELY(thread->ready))
        run_ready(thread);
    thread->depth--;
}

static void run_as_task(braid_task *task)
{
    this_thread.depth++;
    work_and_release(BRAID_OWNER(task, braid_strand, task));
    run_ready(&this_thread);
    this_thread.depth--;
}

// The caller has just become the strand's holder by leaving work for it.
static void take_charge(braid_strand *strand)
{
    if (this_thread.depth || strand->flow->options.queued)
        pass_on(strand);
    else
        run_as_task(&strand->task);
}

void braid_strand_poke(braid_strand *strand)
{
    if (braid_token_leave_work(&strand->token))
        take_charge(strand);
}

// ---- Pushers

// The unit's strand, now held by this thread, if it is idle.
static inline braid_strand *try_enter(thread_state *thread, const braid_unit *unit)
{
    braid_strand *strand = atomic_load_explicit(&unit->strand, memory_order_acquire); // Pairs with R1 below.
    if (!braid_token_try(&strand->token))
        return NULL;
    thread->depth++;
    thread->last = strand;
    if (BRAID_LIKELY(atomic_load_explicit(&unit->strand, memory_order_relaxed) == strand &&
                     braid_inbox_is_empty(strand)))
        return strand;
    leave(thread, strand, true);
    return NULL;
}

static BRAID_NOINLINE braid_status enqueue(braid_unit *source, const braid_value *row, int64_t watermark_us)
{
    braid_flow *flow = source->flow;
    const bool deferred = this_thread.depth;
    for (unsigned turn = 0;; turn++) {
        bool queued = false;
        braid_status status = BRAID_OK;
        braid_rcu_enter();
        braid_strand *strand = atomic_load_explicit(&source->strand, memory_order_acquire);
        if (deferred || braid_gate_is_open(flow))
            status = braid_inbox_put(strand, source, row, watermark_us, deferred, &queued);
        const bool is_holder = queued && braid_token_leave_work(&strand->token);
        braid_rcu_leave();
        if (queued && deferred)
            atomic_fetch_add_explicit(&flow->deferred_pushes, 1, memory_order_relaxed);
        if (is_holder)
            take_charge(strand);
        if (queued || status != BRAID_OK)
            return status;
        braid_back_off(turn);
    }
}

braid_status braid_strand_push(braid_unit *source, const braid_value *rows, size_t count, int64_t watermark_us)
{
    thread_state *thread = &this_thread;
    const braid_flow *flow = source->flow;
    const size_t width = source->source->spec.read_width;
    const bool may_run = !thread->depth && !flow->options.queued && braid_gate_is_open(flow);
    for (size_t done = 0; done < count; done++) {
        braid_strand *strand = may_run ? try_enter(thread, source) : NULL;
        if (BRAID_LIKELY(strand)) {
            strand->turn.backlog = count - done > 1;
            if (rows)
                braid_admit_rows(source, rows + done * width, width, count - done);
            else
                braid_admit_watermark(source, watermark_us);
            leave(thread, strand, false);
            break;
        }
        BRAID_TRY(enqueue(source, rows ? rows + done * width : NULL, watermark_us));
    }
    return BRAID_OK;
}

// ---- Those who wait

// The strands that this thread has woken are run first, since it holds them and might otherwise wait for itself.
static bool take(braid_strand *strand, int64_t deadline_ns)
{
    this_thread.depth++;
    run_ready(&this_thread);
    if (!braid_token_take(&strand->token, deadline_ns)) {
        this_thread.depth--;
        return false;
    }
    this_thread.last = strand;
    if (braid_inbox_drain(strand, true))
        braid_token_leave_work(&strand->token);
    strand->turn.backlog = false;
    return true;
}

braid_strand *braid_unit_enter(braid_unit *unit)
{
    braid_strand *strand = try_enter(&this_thread, unit);
    if (strand)
        return strand;
    pthread_mutex_lock(&unit->flow->control);
    strand = atomic_load_explicit(&unit->strand, memory_order_relaxed);
    (void)take(strand, INT64_MAX);
    pthread_mutex_unlock(&unit->flow->control);
    return strand;
}

void braid_strand_leave(braid_strand *strand, bool more_to_come)
{
    leave(&this_thread, strand, more_to_come);
}

bool braid_strand_lock(braid_strand *strand, int64_t deadline_ns)
{
    strand->locked = take(strand, deadline_ns);
    return strand->locked;
}

void braid_strand_unlock(braid_strand *strand)
{
    strand->locked = false;
    if (!braid_inbox_is_empty(strand))
        braid_token_leave_work(&strand->token); // A pusher may have told the strand that this one absorbed.
    leave(&this_thread, strand, false);
}

// ---- Making and merging

static braid_strand *allocate_strand(braid_flow *flow)
{
    braid_strand *strand = braid_allocate_lines(flow->options.memory, sizeof *strand);
    if (!strand)
        return NULL;
    braid_token_try(&strand->token);
    braid_memory_init(&strand->memory, flow->options.memory);
    strand->turn.scratch.memory = strand->reject_text.memory = &strand->memory;
    strand->flow = flow;
    strand->task.run = run_as_task;
    strand->overflow_end = &strand->overflow;
    strand->halted_from = UINT64_MAX;
    pthread_mutex_init(&strand->overflow_lock, NULL);
    strand->next_in_flow = flow->strands;
    flow->strands = strand;
    return strand;
}

braid_strand *braid_strand_new(braid_flow *flow)
{
    braid_scheduler *scheduler = flow->options.scheduler;
    braid_strand *strand = flow->spare_strands ? flow->spare_strands : allocate_strand(flow);
    if (!strand)
        return NULL;
    flow->spare_strands = strand->next_listed;
    strand->in_use = strand->locked = true;
    this_thread.depth++;
    strand->last_cpu = -1;
    strand->seat = braid_scheduler_place(scheduler);
    strand->memory.heap =
        braid_topology_heap(braid_scheduler_topology(scheduler), braid_scheduler_core(scheduler, strand->seat));
    return strand;
}

// No pusher can reach its inbox any more. It keeps its token until it is used again.
void braid_strand_retire(braid_strand *strand)
{
    braid_free(atomic_exchange(&strand->inbox, NULL));
    braid_junction_shrink(&strand->sinks);
    braid_arena_fini(&strand->turn.scratch);
    braid_scheduler_unplace(strand->flow->options.scheduler, strand->seat);
    strand->in_use = strand->locked = false;
    strand->next_listed = strand->flow->spare_strands;
    strand->flow->spare_strands = strand;
    this_thread.depth--;
}

void braid_strand_add_unit(braid_strand *strand, braid_unit *unit)
{
    unit->next_in_strand = strand->units;
    unit->place_in_strand = &strand->units;
    if (strand->units)
        strand->units->place_in_strand = &unit->next_in_strand;
    strand->units = unit;
    strand->unit_count++;
    if (unit->spec.is_sink)
        unit->nodes->inputs->meets = strand->sinks_meet;
    for (size_t i = 0; i < unit->node_count; i++)
        unit->nodes[i].step.turn = &strand->turn;
    if (unit->spec.memory && !unit->spec.is_sink)
        unit->spec.memory->heap = strand->memory.heap;
    atomic_store_explicit(&unit->strand, strand, memory_order_release); // R1, pairs with pushers' loads.
}

void braid_strand_remove_unit(braid_strand *strand, braid_unit *unit)
{
    *unit->place_in_strand = unit->next_in_strand;
    if (unit->next_in_strand)
        unit->next_in_strand->place_in_strand = unit->place_in_strand;
    strand->unit_count--;
    if (unit->spec.is_sink)
        braid_junction_shrink(&strand->sinks);
    atomic_store(&unit->strand, NULL);
}

// A writer's rows in the old inbox run before any that it puts in the new one, which nobody drains meanwhile.
void braid_strand_absorb(braid_strand *strand, braid_strand *other)
{
    braid_queue *old_inbox = atomic_load(&other->inbox);
    braid_strand_rest(other);
    if (atomic_exchange(&other->has_casualties, false))
        atomic_store(&strand->has_casualties, true);
    strand->next_sequence = BRAID_MAX(strand->next_sequence, other->next_sequence);
    for (; other->units; other->unit_count--) {
        braid_unit *unit = other->units;
        other->units = unit->next_in_strand;
        braid_strand_add_unit(strand, unit);
    }
    strand->crowding_sources += other->crowding_sources;
    other->crowding_sources = 0;
    braid_strand_order_sinks(strand);
    if (old_inbox) {
        braid_rcu_wait();
        while (braid_inbox_drain(other, true))
            continue;
    }
}

void braid_strand_free(braid_strand *strand)
{
    braid_task_await(&strand->task);
    braid_free(atomic_load(&strand->inbox));
    braid_free(strand->rejects.items);
    braid_arena_fini(&strand->reject_text);
    braid_junction_shrink(&strand->sinks);
    braid_arena_fini(&strand->turn.scratch);
    pthread_mutex_destroy(&strand->overflow_lock);
    braid_free(strand);
}
