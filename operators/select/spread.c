// Under backlog the cores take different rows of a batch, and not different branches of a row. That pays one hand-off
// for the batch, and evaluates nothing that one core would have skipped.
#include "inside.h"

#include <inttypes.h>

typedef struct {
    braid_formula formula; // Over a copy of the row.
    size_t copy_width;
} remote_plan;

// Both a request and a reply. A request's rows are copies; a reply's are a verdict and then, if it is true, the
// computed values with their bytes. Either may stop short of the share's last row for want of room.
typedef struct {
    size_t count;
    alignas(16) char rows[];
} parcel;

enum { PARCEL_BYTES = BRAID_SHARE_BYTES - sizeof(parcel) };

struct braid_spread {
    braid_fork fork;
    const remote_plan *remote;
    braid_copy_plan copy;
    float row_ns;
    size_t rows, slices; // Of the present batch. Each slice is one branch of the fork.

    braid_share *share; // Whose reply is being read.
    const char *next;
    size_t left;
    uint64_t rows_elsewhere;
};

static size_t padded_size(const braid_value *row, size_t width)
{
    return braid_round_up(braid_row_size(row, width), 16);
}

static size_t run_share(const void *plan, const braid_errand *errand)
{
    const remote_plan *remote = plan;
    const parcel *request = errand->request;
    parcel *reply = errand->reply;
    const size_t width = remote->formula.computed_count;
    const char *next = request->rows;
    braid_value *result = braid_arena_take(errand->scratch, (1 + width) * sizeof *result);
    const braid_arena_mark mark = braid_arena_here(errand->scratch);
    size_t count = 0, size = 0;
    for (; result && count < request->count && !braid_errand_cancelled(errand); count++) {
        const braid_value *row = (const void *)next;
        braid_eval eval = {.rows = &row, .scratch = errand->scratch};
        result[0] = braid_formula_evaluate(&remote->formula, &eval, result + 1);
        const size_t used = braid_is_true(result[0]) ? 1 + width : 1;
        if (size + padded_size(result, used) > PARCEL_BYTES)
            break;
        braid_row_copy((void *)(reply->rows + size), result, used);
        size += padded_size(result, used);
        next += padded_size(row, remote->copy_width);
        braid_arena_rewind(errand->scratch, mark);
    }
    reply->count = count;
    return sizeof *reply + size;
}

static size_t row_at_slice(const braid_spread *spread, size_t slice)
{
    return spread->rows * slice / spread->slices;
}

static void post_share(braid_spread *spread, braid_share *share, const braid_batch *batch)
{
    parcel *request = braid_share_request(share);
    const size_t first = row_at_slice(spread, share->first), end = row_at_slice(spread, share->end);
    size_t i = first, size = 0;
    for (; i < end; i++) {
        const size_t copied = braid_copy_row(&spread->copy, batch->columns, braid_batch_at(batch, i),
                                             request->rows + size, PARCEL_BYTES - size);
        if (copied == SIZE_MAX)
            break;
        size += copied;
    }
    request->count = i - first;
    braid_fork_post(&spread->fork, share, run_share, spread->remote, sizeof *request + size);
}

size_t braid_spread_begin(braid_spread *spread, const braid_batch *batch)
{
    enum { COPYING_NS = 25 }; // For each row, there and back.
    braid_fork *fork = &spread->fork;
    braid_branch slices[BRAID_MAX_SHARES];
    spread->rows = batch->count;
    spread->slices = BRAID_MIN(batch->count, BRAID_MAX_SHARES);
    const float slice_ns = spread->row_ns * (float)spread->rows / (float)spread->slices;
    for (size_t i = 0; i < spread->slices; i++)
        slices[i] = (braid_branch){slice_ns, 1};
    braid_fork_next_row(fork);
    if (spread->row_ns < 2 * COPYING_NS || !braid_fork_begin(fork, slices, spread->slices, false))
        return batch->count;
    for (size_t i = 1; i < fork->share_count; i++)
        post_share(spread, &fork->shares[i], batch);
    spread->share = fork->shares;
    spread->left = 0;
    return row_at_slice(spread, fork->shares[0].end);
}

braid_value braid_spread_fetch(braid_spread *spread, size_t i, braid_value *computed)
{
    if (i == row_at_slice(spread, spread->share->end)) {
        const parcel *reply = braid_fork_await(&spread->fork, ++spread->share);
        spread->next = reply ? reply->rows : NULL;
        spread->left = reply ? reply->count : 0;
        spread->rows_elsewhere += spread->left;
    }
    if (!spread->left)
        return braid_failure();
    const braid_value *result = (const void *)spread->next;
    const size_t width = braid_is_true(result[0]) ? spread->remote->formula.computed_count : 0;
    for (size_t column = 0; column < width; column++)
        computed[column] = result[1 + column];
    spread->next += padded_size(result, 1 + width);
    spread->left--;
    return result[0];
}

void braid_spread_learn(braid_spread *spread, size_t count, float elapsed_ns)
{
    braid_estimate_add(&spread->row_ns, elapsed_ns / (float)count);
}

void braid_spread_end(braid_spread *spread)
{
    braid_fork_end(&spread->fork);
}

braid_spread *braid_spread_new(braid_arena *arena, const braid_select *select)
{
    const braid_formula *plain = &select->plain;
    braid_spread *spread = braid_arena_lines(arena, sizeof *spread);
    remote_plan *remote = BRAID_ARENA_NEW(arena, remote_plan, 1);
    const braid_expr **computed = BRAID_ARENA_NEW(arena, const braid_expr *, plain->computed_count);
    if (!spread || !remote || !computed ||
        braid_fork_init(&spread->fork, arena, select->scheduler, BRAID_PARALLEL_AUTO) != BRAID_OK)
        return NULL;
    spread->remote = remote;
    spread->copy.arena = arena;
    const braid_expr *condition = plain->condition ? braid_copy_plan_add(&spread->copy, plain->condition) : NULL;
    bool whole = condition || !plain->condition;
    for (size_t i = 0; whole && i < plain->computed_count; i++) {
        computed[i] = braid_copy_plan_add(&spread->copy, plain->computed[i]);
        whole = computed[i];
    }
    *remote = (remote_plan){{condition, computed, plain->computed_count}, spread->copy.columns.count};
    return whole ? spread : NULL;
}

void braid_spread_fini(braid_spread *spread)
{
    braid_fork_settle(&spread->fork);
}

void braid_spread_describe(const braid_spread *spread, braid_buffer *out)
{
    if (spread->fork.rows)
        braid_buffer_print(out, "batches: %" PRIu64 " spread, %" PRIu64 " rows on other cores (%" PRId64 " ns a row)\n",
                           spread->fork.forks, spread->rows_elsewhere, (int64_t)spread->row_ns);
}

uint64_t braid_spread_count_forks(const braid_spread *spread)
{
    return braid_counter_get(&spread->fork.forks);
}
