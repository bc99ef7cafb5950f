// Whether to fork a row, and how to cut its branches into shares.
#include "worker.h"

#include <inttypes.h>

enum {
    WAKE_NS = 40 * 1000, // A saving that is worth waking a worker, even if it then falls asleep again.
    LEAST_HANDOFF_NS = 60,
    LARGEST_HANDOFF_NS = 100 * 1000,
    BACKLOG_HANDOFFS = 16,
    FIRST_SAMPLES = 8,
    TRIAL_ROWS = 8,
    ROWS_BETWEEN_TRIALS = 128,
    TIME_BETWEEN_TRIALS_NS = 2 * 1000 * 1000,
};

float braid_lap_ns(int64_t *since_ns)
{
    const int64_t before_ns = *since_ns, now_ns = braid_steady_clock_ns();
    *since_ns = braid_steady_clock_ns();
    const int64_t lap_ns = now_ns - before_ns, reading_ns = *since_ns - now_ns;
    return (float)BRAID_MAX(lap_ns - BRAID_MIN(reading_ns, 50), 1);
}

size_t braid_shares_cut(const braid_branch *branches, size_t count, size_t most, braid_share *shares)
{
    const size_t share_count = BRAID_MIN(most, count);
    float left_ns = 0;
    for (size_t i = 0; i < count; i++)
        left_ns += branches[i].cost_ns + 1; // Branches that have not been timed count alike.
    for (size_t s = 0, next = 0; s < share_count; s++) {
        const size_t later_shares = share_count - s - 1, first = next;
        const float fair_ns = later_shares ? left_ns / (float)(later_shares + 1) : INFINITY;
        float cost_ns = branches[next++].cost_ns + 1;
        while (next < count - later_shares && cost_ns + (branches[next].cost_ns + 1) / 2 <= fair_ns)
            cost_ns += branches[next++].cost_ns + 1;
        shares[s] = (braid_share){.first = first, .end = next, .cost_ns = cost_ns, .worker = shares[s].worker};
        left_ns -= cost_ns;
    }
    return share_count;
}

// A share hides behind the longest one before it. One that most rows need counts in full, since the hand-off too is
// paid only by the rows that need it.
float braid_shares_saving_ns(const braid_branch *branches, const braid_share *shares, size_t share_count)
{
    float saving_ns = 0, longest_ns = shares[0].cost_ns;
    for (size_t s = 1; s < share_count; s++) {
        saving_ns += BRAID_MIN(2 * branches[shares[s].first].reach, 1) * BRAID_MIN(shares[s].cost_ns, longest_ns);
        longest_ns = BRAID_MAX(longest_ns, shares[s].cost_ns);
    }
    return saving_ns;
}

// Under backlog the hand-off comes out of throughput, so only a saving that dwarfs it is taken.
braid_fork_reason braid_fork_judge(float saving_ns, float handoff_ns, bool backlog)
{
    if (saving_ns <= 1.05F * handoff_ns)
        return BRAID_FORK_CHEAP;
    return backlog && saving_ns <= BACKLOG_HANDOFFS * handoff_ns ? BRAID_FORK_BACKLOG : BRAID_FORK_PAYS;
}

// The median of the last three passes over one stall, and follows a lasting change at once.
void braid_fork_learn_handoff(braid_fork *fork, float handoff_ns)
{
    float *last_ns = fork->handoffs_ns;
    handoff_ns = BRAID_MIN(BRAID_MAX(handoff_ns, LEAST_HANDOFF_NS), LARGEST_HANDOFF_NS);
    const float low_ns = BRAID_MIN(last_ns[0], last_ns[1]), high_ns = BRAID_MAX(last_ns[0], last_ns[1]);
    fork->handoff_ns = BRAID_MIN(BRAID_MAX(handoff_ns, low_ns), high_ns);
    last_ns[0] = last_ns[1];
    last_ns[1] = handoff_ns;
}

// Each of the first rows is sampled. The gaps after that are uneven, in case rows of several kinds take turns, and long
// where there is little to save, since reading the clock is then a large part of a row.
void braid_fork_schedule_sample(braid_fork *fork)
{
    const uint32_t longest = fork->reason == BRAID_FORK_PAYS || fork->saving_ns > 1000 ? 32 : 256;
    const uint32_t gap = fork->rows < FIRST_SAMPLES ? 1 : 1 + (uint32_t)braid_hash_word(0, fork->rows) % longest;
    fork->sampled_row = fork->rows + gap;
}

// The hand-off is measured by forking, so a site that has stopped tries a few rows now and then.
static bool trial_is_due(braid_fork *fork)
{
    if (!fork->trial_rows_left) {
        if (!fork->timed || fork->saving_ns < 2 * LEAST_HANDOFF_NS ||
            fork->rows - fork->trial_row < ROWS_BETWEEN_TRIALS ||
            fork->began_ns - fork->trial_ns < TIME_BETWEEN_TRIALS_NS)
            return false;
        fork->trial_ns = fork->began_ns;
        fork->trial_row = fork->rows;
        fork->trial_rows_left = TRIAL_ROWS;
    }
    if (--fork->trial_rows_left)
        fork->sampled_row = fork->rows + 1;
    return true;
}

// Waking costs the waker microseconds and comes too late for this row. It is for the next rows, if they come soon.
static void wake_for_later_rows(braid_fork *fork, braid_worker *sleeper)
{
    const int64_t now_ns = braid_steady_clock_ns();
    if (now_ns - fork->wanted_ns < BRAID_SPIN_NS || fork->forks != fork->forks_when_wanted)
        braid_worker_wake(sleeper);
    fork->wanted_ns = now_ns;
    fork->forks_when_wanted = fork->forks;
}

// Rare rows find the caches cold, which makes a whole decision dear.
bool braid_fork_still_asleep(braid_fork *fork)
{
    const int64_t now_ns = braid_steady_clock_ns();
    if (now_ns - fork->wanted_ns < BRAID_SPIN_NS)
        return false;
    fork->wanted_ns = now_ns;
    fork->without_core++;
    return true;
}

static size_t cut_and_weigh(braid_fork *fork, const braid_branch *branches, size_t count, size_t most)
{
    const size_t share_count = braid_shares_cut(branches, count, most, fork->shares);
    fork->saving_ns = braid_shares_saving_ns(branches, fork->shares, share_count);
    return share_count;
}

// How many shares are wanted: 1 for no fork.
static size_t decide(braid_fork *fork, const braid_branch *branches, size_t count, bool backlog)
{
    size_t most = BRAID_MIN(fork->scheduler->seat_count, BRAID_MAX_SHARES);
    fork->serial_ns = 0;
    for (size_t i = 0; i < count; i++)
        fork->serial_ns += branches[i].cost_ns;
    if (fork->parallel == BRAID_PARALLEL_ALWAYS) {
        fork->reason = BRAID_FORK_ASKED;
        return cut_and_weigh(fork, branches, count, most);
    }
    if (most > 2 && fork->serial_ns < (float)most * fork->handoff_ns) // Each post costs the holder a little.
        most = BRAID_MAX((size_t)(fork->serial_ns / fork->handoff_ns), 2);
    const size_t share_count = cut_and_weigh(fork, branches, count, most);
    fork->reason = braid_fork_judge(fork->saving_ns, fork->handoff_ns, backlog);
    if (fork->reason == BRAID_FORK_CHEAP && !backlog && trial_is_due(fork))
        fork->reason = BRAID_FORK_TRIAL;
    else
        fork->trial_rows_left = 0;
    return fork->reason == BRAID_FORK_PAYS || fork->reason == BRAID_FORK_TRIAL ? share_count : 1;
}

bool braid_fork_begin(braid_fork *fork, const braid_branch *branches, size_t count, bool backlog)
{
    if (!fork->scheduler || count < 2)
        return false;
    fork->began_ns = fork->timed ? braid_steady_clock_ns() : 0;
    const size_t wanted = decide(fork, branches, count, backlog);
    if (wanted == 1)
        return false;
    braid_worker *sleeper = NULL;
    const bool sleepers_too = fork->reason == BRAID_FORK_ASKED || fork->saving_ns > WAKE_NS;
    const size_t share_count = 1 + braid_fork_claim(fork, wanted - 1, sleepers_too, &sleeper);
    if (share_count < wanted && sleeper)
        wake_for_later_rows(fork, sleeper);
    if (share_count == 1) {
        fork->without_core++;
        fork->reason = sleeper ? BRAID_FORK_ASLEEP : BRAID_FORK_NO_CORE;
        return false;
    }
    fork->share_count = share_count < wanted ? cut_and_weigh(fork, branches, count, share_count) : share_count;
    braid_counter_add(&fork->forks, 1);
    return true;
}

static void describe_figures(const braid_fork *fork, braid_buffer *out)
{
    static const char *const reasons[] = {
        [BRAID_FORK_UNTRIED] = "no row has had two branches",
        [BRAID_FORK_ASKED] = "forking as asked",
        [BRAID_FORK_PAYS] = "forking pays",
        [BRAID_FORK_TRIAL] = "timing the hand-off",
        [BRAID_FORK_CHEAP] = "too cheap to fork",
        [BRAID_FORK_BACKLOG] = "not forking under backlog",
        [BRAID_FORK_ASLEEP] = "not worth waking a worker",
        [BRAID_FORK_NO_CORE] = "no core is free",
    };
    braid_buffer_print(out, ", %s (branches %" PRId64 " ns, saving %" PRId64 " ns, hand-off %" PRId64 " ns)",
                       reasons[fork->reason], (int64_t)fork->serial_ns, (int64_t)fork->saving_ns,
                       (int64_t)fork->handoff_ns);
    braid_buffer_print(out, "; %" PRIu64 " forks, %" PRIu64 " taken back, %" PRIu64 " recomputed", fork->forks,
                       fork->taken_back, fork->recomputed);
    if (fork->without_core)
        braid_buffer_print(out, ", %" PRIu64 " rows found no free core", fork->without_core);
    for (size_t seat = 0; seat < fork->scheduler->seat_count; seat++)
        if (fork->branches_at[seat])
            braid_buffer_print(out, ", %" PRIu64 " branches on core %u", fork->branches_at[seat],
                               fork->scheduler->seats[seat].core->cpu);
}

void braid_fork_describe(const braid_fork *fork, bool with_figures, braid_buffer *out)
{
    static const char *const settings[] = {"auto", "always", "never"};
    braid_buffer_print(out, "parallel = '%s'", settings[fork->parallel]);
    if (!fork->scheduler && fork->parallel != BRAID_PARALLEL_NEVER)
        braid_buffer_add_string(out, ", but there is one core");
    else if (fork->scheduler && with_figures)
        describe_figures(fork, out);
}
