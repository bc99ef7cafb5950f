// Which thread reads a worker's rings. One that is stuck in a blocked sink is relieved by a stand-in, and when it comes
// out it asks for the baton back. So a row costs one atomic exchange, and no hand-off between threads.
#include "host.h"

#include <unistd.h>

static void *stand_in(void *user)
{
    braid_host *host = user;
    braid_error error;
    braid_intakes_park(host, NULL);
    if (braid_host_serve(host, true, &error) != BRAID_OK && !host->has_stopped)
        _exit(1);
    braid_baton_pass(host);
    return NULL;
}

// The stand-in has the turn of the thread that it relieves.
static void relieve(braid_host *host, uint64_t call)
{
    braid_baton *baton = &host->baton;
    pthread_t thread;
    braid_error error;
    if (!atomic_compare_exchange_strong(&baton->calls, &call, call + 1))
        return;
    if (braid_thread_start(&thread, "braid-stand-in", stand_in, host, &error) == BRAID_OK)
        pthread_detach(thread);
    else
        braid_baton_pass(host);
}

void braid_baton_watch(braid_host *host, braid_flow *flow)
{
    braid_baton *baton = &host->baton;
    const uint64_t call = atomic_load(&baton->calls);
    if (call % 2 && call == baton->last_seen_call && braid_flow_is_held_up(flow, NULL))
        relieve(host, call);
    baton->last_seen_call = call;
}

void braid_baton_take(braid_host *host)
{
    braid_baton *baton = &host->baton;
    pthread_mutex_lock(&baton->lock);
    const uint64_t turn = ++baton->last_turn;
    braid_watch_nudge(host->watch);
    while (baton->turn != turn)
        pthread_cond_wait(&baton->passed, &baton->lock);
    pthread_mutex_unlock(&baton->lock);
    braid_watch_nudge(host->watch); // Another may be waiting behind this one.
}

void braid_baton_pass(braid_host *host)
{
    braid_baton *baton = &host->baton;
    pthread_mutex_lock(&baton->lock);
    baton->turn++;
    pthread_cond_broadcast(&baton->passed);
    pthread_mutex_unlock(&baton->lock);
}

bool braid_baton_is_wanted(braid_host *host)
{
    braid_baton *baton = &host->baton;
    pthread_mutex_lock(&baton->lock);
    const bool is_wanted = baton->last_turn != baton->turn;
    pthread_mutex_unlock(&baton->lock);
    return is_wanted;
}
