// Passing orders from a cache's owner to its refiller, and waiting for them.
#include "cache.h"

#include <sched.h>
#include <time.h>
#include <unistd.h>

enum { DOZE_US = 5000, DOZES = 2000, CHECK_UP_US = 2000000 };

static bool is_inline(const braid_mesh_cache *cache)
{
    return braid_atlas_spec_of(cache->atlas)->refills_inline;
}

static void move_orders(braid_orders *to, braid_orders *from)
{
    if (from->wanted) {
        *(to->wanted ? &to->last_wanted->next_wanted : &to->wanted) = from->wanted;
        to->last_wanted = from->last_wanted;
    }
    braid_mesh **end = &from->dropped;
    while (*end && to->dropped)
        end = &(*end)->next_dropped;
    if (to->dropped)
        *end = to->dropped;
    to->dropped = from->dropped;
    *from = (braid_orders){0};
}

static void wait_for(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t us)
{
    const int64_t until_us = braid_map_clock_us() + us;
    const struct timespec until = {until_us / BRAID_SECOND_US, until_us % BRAID_SECOND_US * 1000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}

// ---- The refiller ---------------------------------------------------------------------------------------------------

static void strike_dropped(braid_orders *orders)
{
    for (braid_mesh *mesh = orders->dropped; mesh; mesh = mesh->next_dropped)
        mesh->is_dropped = true;
    for (braid_mesh **link = &orders->wanted; *link;) {
        if ((*link)->is_dropped)
            *link = (*link)->next_wanted;
        else
            link = &(orders->last_wanted = *link)->next_wanted;
    }
}

static void free_dropped(braid_mesh_cache *cache)
{
    if (!cache->taken.dropped)
        return;
    for (braid_mesh *mesh; (mesh = cache->taken.dropped);) {
        cache->taken.dropped = mesh->next_dropped;
        braid_stock_free_mesh(&cache->stock, mesh);
    }
    atomic_store_explicit(&cache->is_trimming, false, memory_order_relaxed);
}

// One batch. Meshes are freed after it, so that a feature that it shares with them is not fetched again.
// It is called with the lock, and lets go of it meanwhile. False if the store failed.
static bool take_turn(braid_mesh_cache *cache)
{
    braid_error error;
    braid_status status = cache->failure.status;
    move_orders(&cache->taken, &cache->sent);
    pthread_mutex_unlock(&cache->lock);
    strike_dropped(&cache->taken);
    const bool was_whole = status == BRAID_OK;
    if (was_whole)
        status = braid_atlas_open(cache->atlas, &error);
    if (status == BRAID_OK && cache->taken.wanted)
        status = braid_stock_fill(&cache->stock, &cache->taken.wanted, &error);
    free_dropped(cache);
    pthread_mutex_lock(&cache->lock);
    if (was_whole && status != BRAID_OK && status != BRAID_ERR_STATE)
        cache->failure = error;
    pthread_cond_signal(&cache->has_news);
    return status == BRAID_OK;
}

static bool has_orders(const braid_mesh_cache *cache)
{
    return cache->sent.wanted || cache->sent.dropped || cache->is_stopping;
}

// The answer is noted by the atlas, so that trouble shows, and ends, while every row is answered from the cache.
static void check_up(braid_mesh_cache *cache)
{
    braid_error error;
    if (!braid_atlas_spec_of(cache->atlas)->is_remote)
        return;
    pthread_mutex_unlock(&cache->lock);
    (void)braid_atlas_find(cache->atlas, NULL, 0, NULL, NULL, &error);
    pthread_mutex_lock(&cache->lock);
}

// Waking a thread costs the waker many rows' time. So for a while after its last order the refiller looks for the next
// by itself, and is woken only for a mesh that a row waits for. False once that while is over.
static bool doze(braid_mesh_cache *cache)
{
    for (; cache->dozes_left && !has_orders(cache); cache->dozes_left--) {
        wait_for(&cache->has_orders, &cache->lock, DOZE_US);
        if (cache->dozes_left % (CHECK_UP_US / DOZE_US) == 1)
            check_up(cache);
    }
    return has_orders(cache);
}

static void rest(braid_mesh_cache *cache, bool is_well)
{
    if (has_orders(cache) || (is_well && (cache->taken.wanted || doze(cache))))
        return;
    if (cache->failure.status != BRAID_OK || (is_well && !braid_atlas_spec_of(cache->atlas)->is_remote)) {
        cache->dozes_left = 0;
        pthread_cond_wait(&cache->has_orders, &cache->lock);
        return;
    }
    wait_for(&cache->has_orders, &cache->lock, is_well ? CHECK_UP_US : BRAID_RETRY_PAUSE_US);
    if (is_well && !has_orders(cache))
        check_up(cache);
}

// The thread that starts it may be pinned. It must neither be tied to that core nor take the core when it wakes.
static void stand_aside(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

static void *refill(void *user)
{
    braid_mesh_cache *cache = user;
    stand_aside();
    pthread_mutex_lock(&cache->lock);
    while (!cache->is_stopping)
        rest(cache, take_turn(cache));
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

// ---- The owner ------------------------------------------------------------------------------------------------------

static braid_status post_orders(braid_mesh_cache *cache, bool is_urgent, braid_error *error)
{
    if (!cache->has_thread && !is_inline(cache)) {
        BRAID_TRY(braid_atlas_spec_of(cache->atlas)->start_thread(&cache->thread, "braid-map", refill, cache, error));
        cache->has_thread = true;
    }
    pthread_mutex_lock(&cache->lock);
    move_orders(&cache->sent, &cache->unsent);
    const bool is_asleep = !cache->dozes_left;
    cache->dozes_left = DOZES;
    pthread_mutex_unlock(&cache->lock);
    if (is_urgent || is_asleep)
        pthread_cond_signal(&cache->has_orders);
    return BRAID_OK;
}

static void count_wait(braid_mesh_cache *cache, int64_t since_us)
{
    const int64_t waited_us = braid_map_clock_us() - since_us;
    cache->wait_count++;
    cache->waited_us += waited_us;
    cache->longest_wait_us = BRAID_MAX(cache->longest_wait_us, waited_us);
}

// A failure is left for whoever comes to need one of these meshes.
braid_status braid_refill_send(braid_mesh_cache *cache, braid_error *error)
{
    const bool wants_any = cache->unsent.wanted;
    if (!wants_any && !cache->unsent.dropped)
        return BRAID_OK;
    BRAID_TRY(post_orders(cache, false, error));
    if (!is_inline(cache))
        return BRAID_OK;
    const int64_t since_us = braid_map_clock_us();
    pthread_mutex_lock(&cache->lock);
    while (take_turn(cache) && cache->taken.wanted)
        continue;
    pthread_mutex_unlock(&cache->lock);
    if (wants_any)
        count_wait(cache, since_us);
    return BRAID_OK;
}

static bool has_come(const braid_mesh_cache *cache, const braid_mesh *mesh)
{
    return mesh ? braid_mesh_is_filled(mesh) : braid_atlas_is_open(cache->atlas);
}

static braid_status wait_locked(braid_mesh_cache *cache, const braid_mesh *mesh, braid_error *error)
{
    while (!has_come(cache, mesh)) {
        if (is_inline(cache) && take_turn(cache))
            continue;
        if (cache->failure.status != BRAID_OK) {
            *error = cache->failure;
            return error->status;
        }
        BRAID_TRY(braid_atlas_check_patience(cache->atlas, error));
        wait_for(&cache->has_news, &cache->lock, BRAID_RETRY_PAUSE_US);
    }
    return BRAID_OK;
}

braid_status braid_refill_await(braid_mesh_cache *cache, const braid_mesh *mesh, braid_error *error)
{
    if (has_come(cache, mesh))
        return BRAID_OK;
    const int64_t since_us = braid_map_clock_us();
    BRAID_TRY(post_orders(cache, true, error));
    pthread_mutex_lock(&cache->lock);
    const braid_status status = wait_locked(cache, mesh, error);
    pthread_mutex_unlock(&cache->lock);
    count_wait(cache, since_us);
    return status;
}

void braid_refill_stop(braid_mesh_cache *cache)
{
    if (cache->has_thread) {
        pthread_mutex_lock(&cache->lock);
        cache->is_stopping = true;
        pthread_cond_signal(&cache->has_orders);
        pthread_mutex_unlock(&cache->lock);
        pthread_join(cache->thread, NULL);
    }
    move_orders(&cache->taken, &cache->sent);
    move_orders(&cache->taken, &cache->unsent);
    free_dropped(cache);
}
