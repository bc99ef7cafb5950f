// Scanning the candidates of a wave's probes: on one core in the order that ends a fruitless row soonest, or on
// several.
//
// The holder does the look-ups, which are short, and so knows how many candidates each probe has before it decides.
// Workers only scan stretches of buckets, which do not change under them.
#include "inside.h"

// Below this many candidates, setting a sieve up costs more than it saves.
enum { SIEVE_FROM = 8 };

// While this many pieces wait for a straggler there are no new forks, so that they are freed in the end.
enum { MOST_RETIRED = 4096 };

typedef struct {
    const braid_join_probe *probe;
    braid_candidates found;
} scan_order;

// After the orders come the values of each bound row that they read.
typedef struct {
    uint32_t count, reads;
    scan_order orders[];
} request;

// A reply is one of these for each probe, up to the first that leaves nothing.
typedef struct {
    float elapsed_ns;
    bool any, doubt;
    uint64_t alive[];
} scan_result;

static size_t words_for(size_t count)
{
    return (count + 63) / 64;
}

static size_t result_size(const braid_candidates *found)
{
    return sizeof(scan_result) + words_for(found->count) * sizeof(uint64_t);
}

// Fill `alive`, and say whether any candidate is. `rows` is `eval`'s.
static bool scan(const braid_join_probe *probe, const braid_candidates *found, const braid_value **rows,
                 braid_eval *eval, uint64_t *alive, bool *doubt)
{
    const size_t words = words_for(found->count);
    for (size_t word = 0; word + 1 < words; word++)
        alive[word] = UINT64_MAX;
    alive[words - 1] = UINT64_MAX >> (words * 64 - found->count);
    if (!found->in_bounds)
        braid_sieve_between(found->cells, found->count, found->low_us, found->high_us, alive);
    for (size_t i = 0; i < probe->tests.count && found->count >= SIEVE_FROM; i++)
        if (probe->tests.items[i].sieve)
            braid_sieve_run(probe->tests.items[i].sieve, eval, found->cells, found->lane_stride, found->count, alive);
    uint64_t any = 0;
    for (size_t word = 0; word < words; word++) {
        uint64_t left = alive[word];
        BRAID_EACH_BIT(bit, probe->tests.count ? left : 0) {
            rows[probe->input] = found->rows[word * 64 + bit]->values;
            if (!braid_join_passes(&probe->tests, eval, doubt))
                left &= ~(UINT64_C(1) << bit);
        }
        any |= alive[word] = left;
    }
    return any;
}

// The holder spins on the reply's first line, so each result is made aside and written there whole.
static size_t run_share(const void *join_plan, const braid_errand *errand)
{
    const braid_join_plan *plan = join_plan;
    const request *asked = errand->request;
    const braid_value *rows[BRAID_MAX_JOIN_INPUTS], *copy = (const void *)(asked->orders + asked->count);
    BRAID_EACH_BIT(input, asked->reads) {
        rows[input] = copy;
        copy += plan->sides[input].spec->schema.count;
    }
    uint64_t aside[BRAID_SHARE_BYTES / sizeof(uint64_t)];
    braid_eval eval = {.rows = rows, .scratch = errand->scratch};
    int64_t since_ns = errand->timed ? braid_steady_clock_ns() : 0;
    size_t size = 0;
    for (const scan_order *order = asked->orders; order < asked->orders + asked->count; order++) {
        scan_result *result = (void *)((char *)aside + size);
        result->doubt = false;
        result->any = scan(order->probe, &order->found, rows, &eval, result->alive, &result->doubt);
        result->elapsed_ns = errand->timed ? braid_lap_ns(&since_ns) : 0;
        size += result->any ? result_size(&order->found) : sizeof *result;
        if (!result->any || braid_errand_cancelled(errand))
            break;
    }
    memcpy(errand->reply, aside, size);
    return size;
}

static void post_share(braid_join *join, const uint8_t *order, braid_share *share)
{
    const size_t count = share->end - share->first;
    size_t size = sizeof(request) + count * sizeof(scan_order), reply_size = 0;
    uint32_t reads = 0;
    for (size_t i = share->first; i < share->end; i++) {
        reads |= join->route->probes[order[i]].reads;
        reply_size += result_size(&join->found[order[i]]);
    }
    BRAID_EACH_BIT(input, reads)
        size += join->plan->sides[input].spec->schema.count * sizeof(braid_value);
    if (size > BRAID_SHARE_BYTES || reply_size > BRAID_SHARE_BYTES)
        return;
    request *asked = braid_share_request(share);
    braid_value *copy = (void *)(asked->orders + count);
    BRAID_EACH_BIT(input, reads)
        copy = mempcpy(copy, join->rows[input], join->plan->sides[input].spec->schema.count * sizeof *copy);
    for (size_t i = count; i-- > 0;) // The first line last, with the request's number.
        asked->orders[i] =
            (scan_order){&join->route->probes[order[share->first + i]], join->found[order[share->first + i]]};
    *asked = (request){(uint32_t)count, reads};
    braid_fork_post(&join->fork, share, run_share, join->plan, size);
}

static void learn(braid_join *join, size_t at, bool any, float elapsed_ns)
{
    braid_probe_record *record = &join->record->records[at];
    record->pass += ((float)any - record->pass) / 32;
    if (!join->fork.timed)
        return;
    braid_estimate_add(&record->candidate_ns, elapsed_ns / (float)join->found[at].count);
    braid_estimate_add(&record->candidates, (float)join->found[at].count);
}

static bool scan_here(braid_join *join, const uint8_t *order, size_t first, size_t end)
{
    int64_t since_ns = join->fork.timed ? braid_steady_clock_ns() : 0;
    bool any = true;
    for (size_t i = first; i < end && any; i++) {
        braid_candidates *found = &join->found[order[i]];
        any = scan(&join->route->probes[order[i]], found, join->rows, &join->eval, found->alive, &join->doubt);
        learn(join, order[i], any, join->fork.timed ? braid_lap_ns(&since_ns) : 0);
    }
    return any;
}

static bool collect(braid_join *join, const uint8_t *order, const braid_share *share, const char *reply)
{
    for (size_t i = share->first; i < share->end; i++) {
        const scan_result *result = (const void *)reply;
        braid_candidates *found = &join->found[order[i]];
        learn(join, order[i], result->any, result->elapsed_ns);
        if (!result->any)
            return false;
        join->doubt |= result->doubt;
        memcpy(found->alive, result->alive, words_for(found->count) * sizeof *found->alive);
        reply += result_size(found);
    }
    return true;
}

static bool scan_on_several_cores(braid_join *join, const uint8_t *order)
{
    braid_fork *fork = &join->fork;
    for (size_t i = 1; i < fork->share_count; i++)
        post_share(join, order, &fork->shares[i]);
    bool any = true;
    for (braid_share *share = fork->shares; any && share < fork->shares + fork->share_count; share++) {
        const char *reply = braid_fork_await(fork, share);
        any = reply ? collect(join, order, share, reply) : scan_here(join, order, share->first, share->end);
    }
    braid_fork_end(fork);
    return any;
}

static bool begin_fork(braid_join *join, const uint8_t *order, size_t count)
{
    braid_branch branches[BRAID_MAX_JOIN_INPUTS];
    float total_ns = 0, reach = 1;
    for (size_t i = 0; i < count; i++) {
        const braid_probe_record *record = &join->record->records[order[i]];
        branches[i] = (braid_branch){record->candidate_ns * (float)join->found[order[i]].count, reach};
        total_ns += branches[i].cost_ns;
        reach *= record->pass;
    }
    return braid_fork_may_pay(&join->fork, total_ns) && join->store.retired.count < MOST_RETIRED &&
           braid_fork_begin(&join->fork, branches, count, join->step->turn->backlog);
}

// What a probe costs for each row that it ends.
static float rank(const braid_probe_record *record)
{
    return record->candidate_ns * record->candidates / (1.05F - record->pass);
}

// One pass of a bubble sort. A probe moves only for a clear gain, since moving may take it to another core's cache.
static void reorder(const braid_probe_record *records, uint8_t *order, size_t count)
{
    for (size_t i = count - 1; i > 0; i--) {
        const uint8_t later = order[i];
        if (records[later].candidates > 0 && 1.5F * rank(&records[later]) < rank(&records[order[i - 1]])) {
            order[i] = order[i - 1];
            order[i - 1] = later;
        }
    }
}

braid_status braid_mjoin_scan(braid_join *join, const braid_join_wave *wave, bool *any)
{
    const size_t count = wave->end - wave->first;
    uint8_t *order = join->record->order + wave->first;
    for (braid_candidates *found = join->found + wave->first; found < join->found + wave->end; found++) {
        found->alive = braid_arena_take(join->eval.scratch, words_for(found->count) * sizeof *found->alive);
        if (!found->alive)
            return BRAID_ERR_NO_MEMORY;
    }
    join->fork.timed = count > 1 && braid_fork_next_row(&join->fork);
    const bool forked = count > 1 && join->fork.scheduler && begin_fork(join, order, count);
    *any = forked ? scan_on_several_cores(join, order) : scan_here(join, order, 0, count);
    if (join->fork.timed)
        reorder(join->record->records, order, count);
    return BRAID_OK;
}
