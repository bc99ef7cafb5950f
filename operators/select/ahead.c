// Evaluating a row's later branches ahead of their turn, on other cores.
//
// The holder evaluates the formula in the ordinary order, and when it reaches a branch it takes the worker's answer in
// place of computing it. An answer that it never reaches is never looked at, and a branch that failed is evaluated
// again by the holder. So an early branch cannot show.
#include "inside.h"

enum { MOST_BRANCHES = 1024 };

typedef struct {
    const braid_expr *expr;
    size_t skip_to; // The next branch that can be needed if this one is false or fails.
} remote_branch;

typedef struct {
    uint32_t first, end;
    alignas(16) braid_value row[];
} request;

// A reply holds a value for each branch, then a float for each branch's time, then the values' bytes.
static float *times_in(braid_value *reply, size_t count)
{
    return (float *)(void *)(reply + count);
}

struct braid_ahead {
    braid_fork fork;
    braid_operator *const *selects;
    size_t select_count, count;
    const remote_branch *remote;
    braid_copy_plan copy;
    braid_branch *measures;
    bool *reached; // By the present row, if it is timed.
    float total_ns;
    bool has_begun;
};

static braid_value keep_in_reply(braid_value value, char *reply, size_t *size)
{
    if (!value.length)
        return value;
    if (*size + value.length > BRAID_SHARE_BYTES)
        return braid_failure();
    value.bytes = memcpy(reply + *size, value.bytes, value.length);
    *size += value.length;
    return value;
}

static bool stops_an_and(braid_value value)
{
    return value.is_null ? braid_failed(value) : !value.integer;
}

static size_t run_share(const void *plan, const braid_errand *errand)
{
    const remote_branch *branches = plan;
    const request *asked = errand->request;
    const braid_value *row = asked->row;
    const size_t count = asked->end - asked->first;
    braid_eval eval = {.rows = &row, .scratch = errand->scratch};
    braid_value *values = errand->reply;
    size_t size = count * (sizeof *values + sizeof(float)), needed = asked->first;
    int64_t since_ns = errand->timed ? braid_steady_clock_ns() : 0;
    for (size_t i = 0, at = asked->first; i < count; i++, at++) {
        const bool runs = at >= needed && !(i && braid_errand_cancelled(errand));
        const braid_value value = runs ? braid_expr_evaluate(branches[at].expr, &eval) : braid_failure();
        if (runs && stops_an_and(value))
            needed = branches[at].skip_to;
        values[i] = keep_in_reply(value, errand->reply, &size);
        if (errand->timed)
            times_in(values, count)[i] = runs ? braid_lap_ns(&since_ns) : 0;
    }
    return size;
}

static void post_shares(braid_ahead *ahead, const braid_batch *row)
{
    braid_fork *fork = &ahead->fork;
    for (braid_share *share = fork->shares + 1; share < fork->shares + fork->share_count; share++) {
        request *asked = braid_share_request(share);
        const size_t size = braid_copy_row(&ahead->copy, row->columns, braid_batch_at(row, 0), asked->row,
                                           BRAID_SHARE_BYTES - sizeof *asked);
        if (size == SIZE_MAX)
            return;
        asked->first = (uint32_t)share->first;
        asked->end = (uint32_t)share->end;
        braid_fork_post(fork, share, run_share, ahead->remote, sizeof *asked + size);
    }
}

void braid_ahead_begin_row(braid_ahead *ahead, const braid_batch *row, const braid_turn *turn)
{
    braid_fork *fork = &ahead->fork;
    ahead->has_begun = true;
    braid_fork_next_row(fork);
    if (braid_fork_may_pay(fork, ahead->total_ns) &&
        braid_fork_begin(fork, ahead->measures, ahead->count, turn->backlog))
        post_shares(ahead, row);
    for (size_t i = 0, first = 0; i < ahead->select_count; i++) {
        braid_select *select = (braid_select *)ahead->selects[i];
        select->ahead = ahead;
        select->first_branch = first;
        first += select->branches.count;
    }
}

bool braid_ahead_skips_row(braid_ahead *ahead, const braid_turn *turn)
{
    return braid_fork_skips_row(&ahead->fork, turn->backlog);
}

void braid_ahead_begin(braid_ahead *ahead, const braid_batch *batch, braid_turn *turn)
{
    if (batch->count == 1 && !braid_ahead_skips_row(ahead, turn))
        braid_ahead_begin_row(ahead, batch, turn);
}

bool braid_ahead_is_watching(const braid_ahead *ahead)
{
    return ahead->fork.share_count || ahead->fork.timed;
}

// What a worker found for a branch; failed if the holder has to evaluate it.
static braid_value fetch(braid_ahead *ahead, size_t at, braid_arena *scratch)
{
    braid_share *share = ahead->fork.shares;
    while (at >= share->end)
        share++;
    braid_value *reply = braid_fork_await(&ahead->fork, share);
    braid_value value = reply ? reply[at - share->first] : braid_failure();
    if (braid_failed(value))
        return value;
    if (ahead->fork.timed)
        braid_estimate_add(&ahead->measures[at].cost_ns, times_in(reply, share->end - share->first)[at - share->first]);
    return braid_value_detach(&value, scratch) == BRAID_OK ? value : braid_failure();
}

braid_value braid_ahead_branch(const braid_expr *wrap, braid_eval *eval)
{
    const braid_select *select = eval->user;
    braid_ahead *ahead = select->ahead;
    const size_t at = select->first_branch + wrap->index;
    ahead->reached[at] = ahead->fork.timed;
    if (ahead->fork.share_count && at >= ahead->fork.shares[0].end) {
        const braid_value value = fetch(ahead, at, eval->scratch);
        if (!braid_failed(value))
            return value;
    }
    if (!ahead->fork.timed)
        return braid_expr_evaluate(wrap->arguments[0], eval);
    int64_t since_ns = braid_steady_clock_ns();
    const braid_value value = braid_expr_evaluate(wrap->arguments[0], eval);
    braid_estimate_add(&ahead->measures[at].cost_ns, braid_lap_ns(&since_ns));
    return value;
}

static void learn_reach(braid_ahead *ahead)
{
    ahead->total_ns = 0;
    for (size_t i = 0; i < ahead->count; i++) {
        braid_branch *measure = &ahead->measures[i];
        measure->reach += ((float)ahead->reached[i] - measure->reach) / 16;
        ahead->reached[i] = false;
        ahead->total_ns += measure->cost_ns;
    }
}

void braid_ahead_end(braid_ahead *ahead)
{
    if (!ahead->has_begun)
        return;
    ahead->has_begun = false;
    if (ahead->fork.share_count)
        braid_fork_end(&ahead->fork);
    if (ahead->fork.timed)
        learn_reach(ahead);
    for (size_t i = 0; i < ahead->select_count; i++)
        ((braid_select *)ahead->selects[i])->ahead = NULL;
}

static bool add_branches(braid_ahead *ahead, const braid_select *select, remote_branch *remote, size_t first)
{
    const size_t end = first + select->branches.count;
    for (size_t at = first; at < end; at++) {
        const braid_select_branch *branch = &select->branches.items[at - first];
        remote[at] = (remote_branch){braid_copy_plan_add(&ahead->copy, branch->expr), branch->decides ? end : at + 1};
        ahead->measures[at].reach = 1;
        if (!remote[at].expr)
            return false;
    }
    return true;
}

braid_ahead *braid_ahead_new(braid_arena *arena, braid_operator *const *selects, size_t count)
{
    braid_ahead *ahead = braid_arena_lines(arena, sizeof *ahead);
    if (!ahead)
        return NULL;
    braid_parallel parallel = BRAID_PARALLEL_ALWAYS;
    for (; ahead->select_count < count; ahead->select_count++) { // Those that do not fit fork on their own.
        const braid_select *select = (const braid_select *)selects[ahead->select_count];
        if (ahead->count + select->branches.count > MOST_BRANCHES)
            break;
        ahead->count += select->branches.count;
        parallel = select->parallel == BRAID_PARALLEL_AUTO ? BRAID_PARALLEL_AUTO : parallel;
    }
    remote_branch *remote = BRAID_ARENA_NEW(arena, remote_branch, ahead->count);
    ahead->remote = remote;
    ahead->copy.arena = arena;
    ahead->selects = braid_arena_copy(arena, selects, ahead->select_count * sizeof *selects);
    ahead->measures = braid_arena_lines(arena, ahead->count * sizeof *ahead->measures);
    ahead->reached = braid_arena_lines(arena, ahead->count);
    bool whole =
        remote && ahead->selects && ahead->measures && ahead->reached &&
        braid_fork_init(&ahead->fork, arena, ((const braid_select *)selects[0])->scheduler, parallel) == BRAID_OK;
    for (size_t i = 0, first = 0; whole && i < ahead->select_count; i++) {
        const braid_select *select = (const braid_select *)selects[i];
        whole = add_branches(ahead, select, remote, first);
        first += select->branches.count;
    }
    return whole ? ahead : NULL;
}

void braid_ahead_fini(braid_ahead *ahead)
{
    braid_fork_settle(&ahead->fork);
}

bool braid_ahead_wants_single_rows(const braid_ahead *ahead)
{
    return ahead->fork.parallel == BRAID_PARALLEL_ALWAYS;
}

uint64_t braid_ahead_count_forks(const braid_ahead *ahead)
{
    return braid_counter_get(&ahead->fork.forks);
}

void braid_ahead_describe(const braid_ahead *ahead, bool analyze, braid_buffer *out)
{
    braid_buffer_print(out, "fork of %zu branches", ahead->count);
    if (ahead->select_count > 1)
        braid_buffer_print(out, " in %zu queries", ahead->select_count);
    braid_buffer_add_string(out, ": ");
    braid_fork_describe(&ahead->fork, analyze, out);
    braid_buffer_add_char(out, '\n');
}
