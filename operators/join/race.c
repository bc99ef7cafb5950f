// Join trees of different orders race for each row, and the first answer is delivered.
//
// The holder runs the first tree, and watches for a rival's answer as it goes. Each other tree is a task that follows
// a ring of events. Only the holder delivers, so a result comes out once. The ring bounds how far a rival can fall
// behind: the holder helps one that lags, and waits for it when the ring is full.
//
// Trees can be *warming*: workers fill them all from the store and catch up, while the holder answers by MJoin. Or
// they start empty, and MJoin answers until the rows that they never got have left the windows.
#include "inside.h"
#include "tree.h"

#include <inttypes.h>

enum { MOST_TREES = 4, RING_EVENTS = 1024, HELPED_EVENTS = 4, MOST_ENTRIES = 1 << 20 };

typedef struct {
    braid_stored *row;
    bool leaves;
} event;

typedef struct {
    alignas(BRAID_CACHE_LINE) braid_task task;
    alignas(BRAID_CACHE_LINE) atomic_bool busy; // Whoever sets it runs the tree.
    _Atomic uint64_t done;                      // The events that it has taken in.
    alignas(BRAID_CACHE_LINE) braid_join_tree tree;
    braid_race *race;
    uint64_t event; // The one that it is working on, from 1.
    bool filled;
} runner;

struct braid_race {
    alignas(BRAID_CACHE_LINE) _Atomic uint64_t published; // This line is stored by the holder only.
    _Atomic uint64_t open;                                // The event whose answer it waits for, or 0.
    alignas(BRAID_CACHE_LINE) _Atomic uint64_t answer;    // An event, times MOST_TREES, plus who has its results.
    atomic_bool abandoned;                                // Some tree is overgrown, or the race is stopping.
    alignas(BRAID_CACHE_LINE) event ring[RING_EVENTS];

    braid_stored **stored; // The rows that the trees start with.
    size_t stored_count;

    alignas(BRAID_CACHE_LINE) braid_join *join;
    size_t first_rival; // 0 while the trees are warming, and then 1.
    uint64_t reclaimed;
    uint64_t first_arrival; // Earlier rows are strangers to the trees.
    size_t stranger_count;
    braid_status delivered;
    uint64_t wins[MOST_TREES];
    size_t count;
    runner runners[MOST_TREES];
};

// ---- Rivals

static bool is_still_open(braid_join_tree *tree)
{
    const runner *self = BRAID_OWNER(tree, runner, tree);
    return atomic_load_explicit(&self->race->open, memory_order_relaxed) == self->event;
}

// A rival's results stay as they are until its next event, which the holder publishes only when it has read them.
static void take_event(runner *self, event next)
{
    braid_race *race = self->race;
    if (next.leaves) {
        braid_join_tree_remove(&self->tree, next.row);
        return;
    }
    self->tree.answering = is_still_open(&self->tree);
    braid_join_tree_add(&self->tree, next.row);
    if (self->tree.answering) // R2, pairs with A2 in watch_rivals(): whoever sees the answer sees the results.
        atomic_store_explicit(&race->answer, self->event * MOST_TREES + (size_t)(self - race->runners),
                              memory_order_release);
}

static bool goes_on(runner *self)
{
    if (self->tree.overgrown)
        atomic_store_explicit(&self->race->abandoned, true, memory_order_relaxed);
    return !atomic_load_explicit(&self->race->abandoned, memory_order_relaxed);
}

static void fill(runner *self)
{
    for (size_t i = 0; i < self->race->stored_count && goes_on(self); i++)
        if (self->race->stored[i]->listing == BRAID_INDEXED)
            braid_join_tree_add(&self->tree, self->race->stored[i]);
    self->filled = goes_on(self);
}

static void catch_up(runner *self, size_t most_events)
{
    braid_race *race = self->race;
    if (atomic_exchange_explicit(&self->busy, true, memory_order_acquire)) // Pairs with the store below.
        return;
    if (!self->filled)
        fill(self);
    // A1, pairs with R1 in publish(): the event and its row are whole.
    while (most_events-- && self->event < atomic_load_explicit(&race->published, memory_order_acquire)) {
        const event next = race->ring[self->event++ % RING_EVENTS];
        if (goes_on(self))
            take_event(self, next);
        atomic_store_explicit(&self->done, self->event, memory_order_release); // R3, pairs with A3 in reclaim().
    }
    atomic_store_explicit(&self->busy, false, memory_order_release);
}

static void run_rival(braid_task *task)
{
    catch_up(BRAID_OWNER(task, runner, task), SIZE_MAX);
}

// ---- The holder

static void release_up_to(braid_race *race, uint64_t end)
{
    for (; race->reclaimed < end; race->reclaimed++) {
        const event *past = &race->ring[race->reclaimed % RING_EVENTS];
        if (past->leaves)
            (void)braid_join_store_release(&race->join->store, past->row); // If that fails, it goes with the pool.
    }
}

static void reclaim(braid_race *race)
{
    uint64_t end = atomic_load_explicit(&race->published, memory_order_relaxed);
    for (size_t i = race->first_rival; i < race->count; i++) {
        const uint64_t done = atomic_load_explicit(&race->runners[i].done, memory_order_acquire); // A3.
        end = BRAID_MIN(end, done);
    }
    release_up_to(race, end);
}

static uint64_t backlog_of(braid_race *race)
{
    return atomic_load_explicit(&race->published, memory_order_relaxed) - race->reclaimed;
}

// Trees that cannot warm before the ring is full would not keep up either.
static void make_room(braid_race *race)
{
    for (unsigned turn = 0; backlog_of(race) >= RING_EVENTS / 4; turn++) {
        reclaim(race);
        const bool is_full = backlog_of(race) == RING_EVENTS;
        if (is_full && !race->first_rival)
            atomic_store_explicit(&race->abandoned, true, memory_order_relaxed);
        if (is_full || (race->first_rival && backlog_of(race) >= RING_EVENTS / 4))
            for (size_t i = race->first_rival; i < race->count; i++)
                catch_up(&race->runners[i], HELPED_EVENTS);
        if (!is_full)
            return;
        braid_back_off(turn);
    }
}

static void call_rivals(braid_race *race)
{
    braid_scheduler *scheduler = race->join->fork.scheduler;
    const size_t here = race->count > 1 ? braid_scheduler_sit(scheduler) : 0;
    for (size_t i = race->first_rival; i < race->count; i++)
        braid_task_post(scheduler, braid_scheduler_neighbour(scheduler, here, i ? i - 1 : 0), &race->runners[i].task);
}

static void publish(braid_race *race, event next, bool answer)
{
    const uint64_t number = atomic_load_explicit(&race->published, memory_order_relaxed) + 1;
    race->ring[(number - 1) % RING_EVENTS] = next;
    atomic_store_explicit(&race->open, answer ? number : 0, memory_order_relaxed);
    atomic_store_explicit(&race->published, number, memory_order_release); // R1.
    if (race->first_rival)
        race->runners[0].event = number;
    call_rivals(race);
}

// The results go out at once, and not at the end of the batch, since the holder's own tree may have much left to do.
static braid_status deliver(braid_race *race, size_t winner)
{
    braid_join *join = race->join;
    const braid_join_tree *tree = &race->runners[winner].tree;
    race->wins[winner]++;
    join->doubt |= tree->doubt;
    for (size_t at = 0; at < tree->results.count; at += join->plan->count) {
        memcpy(join->rows, tree->results.items + at, join->plan->count * sizeof *join->rows);
        BRAID_TRY(braid_join_deliver(join));
    }
    join->answered_ns = join->choice.is_open ? braid_steady_clock_ns() : 0;
    return braid_outbox_flush(&join->outbox, join->step);
}

static void close_race(braid_race *race, size_t winner)
{
    race->delivered = deliver(race, winner);
    atomic_store_explicit(&race->open, 0, memory_order_relaxed);
}

static bool watch_rivals(braid_join_tree *tree)
{
    const runner *self = BRAID_OWNER(tree, runner, tree);
    const uint64_t answer = atomic_load_explicit(&self->race->answer, memory_order_acquire); // A2.
    if (answer / MOST_TREES != self->event)
        return true;
    close_race(self->race, answer % MOST_TREES);
    return false;
}

static bool has_room(braid_race *race)
{
    make_room(race);
    return race->first_rival ? goes_on(race->runners) : !atomic_load_explicit(&race->abandoned, memory_order_relaxed);
}

bool braid_race_is_warm(braid_join *join)
{
    braid_race *race = join->race;
    if (race->first_rival)
        return !race->stranger_count;
    reclaim(race);
    if (!race->reclaimed || backlog_of(race) || atomic_load_explicit(&race->abandoned, memory_order_relaxed))
        return false;
    braid_task_cancel(&race->runners[0].task);
    race->first_rival = 1;
    return true;
}

bool braid_race_add(braid_join *join, braid_stored *row, bool answer, bool *answered, braid_status *status)
{
    braid_race *race = join->race;
    braid_join_tree *tree = &race->runners[0].tree;
    publish(race, (event){row, false}, answer);
    join->doubt = row->doubtful;
    race->delivered = BRAID_OK;
    if (race->first_rival) {
        tree->answering = answer;
        braid_join_tree_add(tree, row);
    }
    if (answer && tree->answering)
        close_race(race, 0);
    *answered = answer && !atomic_load_explicit(&race->open, memory_order_relaxed);
    *status = race->delivered;
    return has_room(race);
}

BRAID_NOINLINE braid_status braid_race_remove(braid_join *join, braid_stored *row)
{
    braid_race *race = join->race;
    const bool is_stranger = row->arrival < race->first_arrival;
    race->stranger_count -= is_stranger;
    if (is_stranger || row->listing != BRAID_INDEXED)
        return braid_join_store_release(&join->store, row);
    publish(race, (event){row, true}, false);
    if (race->first_rival)
        braid_join_tree_remove(&race->runners[0].tree, row);
    make_room(race);
    return BRAID_OK;
}

static size_t tree_count(const braid_join *join)
{
    const size_t seats = join->fork.scheduler ? braid_scheduler_seats(join->fork.scheduler) : 1;
    return BRAID_MIN(BRAID_MIN(seats, join->plan->count), MOST_TREES);
}

// The first tree takes the inputs as they are written, the second from the other end, and the rest from the middle.
static bool init_tree(braid_join_tree *tree, const braid_join_plan *plan, braid_memory *memory, size_t number)
{
    const size_t firsts[MOST_TREES] = {0, plan->count - 1, plan->count / 2, plan->count / 2};
    return braid_join_tree_init(tree, plan, memory, firsts[number], number % 2 == 0);
}

// The row that is being answered has the latest arrival, and is not in the store yet.
static bool find_first_rows(braid_race *race, braid_race_filling filling)
{
    const braid_join_store *store = &race->join->store;
    if (filling == BRAID_FILL_NEVER) {
        race->first_arrival = store->arrivals - 1;
        race->stranger_count = store->row_count;
        return true;
    }
    race->stored = braid_join_store_list(store, race->join->plan);
    race->stored_count = store->row_count;
    return race->stored;
}

bool braid_race_start(braid_join *join, size_t most_entries, braid_race_filling filling)
{
    const bool in_background = filling == BRAID_FILL_IN_BACKGROUND;
    braid_memory *memory = join->store.pool.arena.memory;
    braid_race *race = join->race = braid_allocate_lines(memory, sizeof *race);
    bool whole = race;
    while (whole && race->count < tree_count(join)) {
        runner *next = &race->runners[race->count];
        race->join = join;
        whole = init_tree(&next->tree, join->plan, memory, race->count);
        next->race = race;
        next->task.run = run_rival;
        next->tree.watch = race->count++ ? is_still_open : watch_rivals;
        next->tree.most_entries = BRAID_MIN(most_entries, MOST_ENTRIES);
    }
    if (!whole || !find_first_rows(race, filling))
        return false;
    race->first_rival = !in_background;
    for (size_t i = 0; i < race->count && !in_background; i++)
        fill(&race->runners[i]);
    return in_background || has_room(race);
}

void braid_race_halt(braid_join *join)
{
    braid_race *race = join->race;
    if (!race)
        return;
    atomic_store(&race->abandoned, true);
    for (size_t i = 0; i < race->count; i++)
        braid_task_cancel(&race->runners[i].task);
    release_up_to(race, atomic_load_explicit(&race->published, memory_order_relaxed));
}

void braid_race_stop(braid_join *join)
{
    braid_race *race = join->race;
    if (!race)
        return;
    braid_race_halt(join);
    for (size_t i = 0; i < race->count; i++)
        braid_join_tree_fini(&race->runners[i].tree);
    braid_free(race->stored);
    braid_free(race);
    join->race = NULL;
}

void braid_race_describe(const braid_join *join, bool analyze, braid_buffer *out)
{
    if (analyze && join->race && join->race->stranger_count)
        braid_buffer_print(out, "MJoin answers until %zu rows from before the last change have left\n",
                           join->race->stranger_count);
    for (size_t t = 0; t < tree_count(join); t++) {
        braid_join_tree tree;
        out->failed |= !init_tree(&tree, join->plan, out->memory, t);
        braid_buffer_print(out, "tree %zu:", t + 1);
        for (size_t k = 0; k < join->plan->count; k++)
            braid_buffer_print(out, "%s %s", k ? "," : "", join->plan->sides[tree.order[k]].spec->name);
        if (analyze && join->race)
            braid_buffer_print(out, "; first for %" PRIu64 " rows", join->race->wins[t]);
        braid_buffer_add_char(out, '\n');
        braid_join_tree_fini(&tree);
    }
}
