// A worker's life, and when it carries out an order.
#include "host.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool changes_catalog(const braid_message *order)
{
    return order->kind == BRAID_ORDER_ADOPT || order->kind == BRAID_ORDER_AMEND;
}

// ---- Orders that wait for the disk are carried out on a thread of their own, so that rows do not

// A change to the catalog may replace the mirrors that rows are being run into. One that will be logged must have
// the same place among the logged rows as it had among the running ones.
static bool may_go_aside(const braid_host *host)
{
    const braid_message *order = &host->order;
    if (host->is_held)
        return false;
    if (order->kind == BRAID_ORDER_AMEND && order->flags & BRAID_AMENDS_ONLY_QUERIES &&
        braid_intakes_may_be_logged(host))
        return false;
    return order->kind == BRAID_ORDER_EXEC ||
           (order->kind == BRAID_ORDER_DRAIN && !(order->flags & BRAID_DRAIN_HOLDS)) ||
           (changes_catalog(order) && !braid_intakes_feed_mirrors(host));
}

static void *carry_out_aside(void *user)
{
    braid_host *host = user;
    braid_error ignored; // The next order will not be received either.
    (void)braid_host_carry_out(host, &ignored);
    atomic_store(&host->is_done_aside, true);
    braid_watch_nudge(host->watch);
    return NULL;
}

static braid_status rejoin(braid_host *host, braid_error *error)
{
    pthread_join(host->aside, NULL);
    host->is_busy = false;
    atomic_store(&host->is_done_aside, false);
    return braid_watch_add_descriptor(host->watch, BRAID_ORDERS_DESCRIPTOR, error);
}

static braid_status obey(braid_host *host, braid_error *error)
{
    const braid_span name = host->order.name;
    if (host->order.kind == BRAID_ORDER_DRAIN)
        braid_host_finish_closing(host);
    host->had_parked_intakes = host->parked_intakes;
    host->may_pass_parked = host->parked_intakes && name.length && !braid_intakes_hold_up(host, name.bytes);
    host->is_busy = may_go_aside(host);
    if (host->is_busy && braid_thread_start(&host->aside, "braid-order", carry_out_aside, host, error) == BRAID_OK) {
        braid_watch_remove_descriptor(host->watch, BRAID_ORDERS_DESCRIPTOR);
        return BRAID_OK;
    }
    host->is_busy = false;
    return braid_host_carry_out(host, error);
}

// ---- Orders that come after the rows which have been published wait for them in the loop, and not in a call that a
// blocked sink could keep from returning

static bool follows_rows(const braid_message *order)
{
    braid_channel_terms terms = {0};
    if (order->kind == BRAID_ORDER_OPEN)
        memcpy(&terms, order->body.bytes, sizeof terms);
    return order->kind == BRAID_ORDER_DRAIN || order->kind == BRAID_ORDER_RELEASE || order->kind == BRAID_ORDER_CLOSE ||
           order->kind == BRAID_ORDER_STOP || (terms.kind == BRAID_CHANNEL_SUBSCRIPTION && !terms.after_loss);
}

// Units cannot be replaced or saved under a thread that is stuck in them.
static bool must_wait(braid_host *host)
{
    const braid_message *order = &host->order;
    host->is_catching_up = follows_rows(order) && braid_intakes_are_behind(host);
    return host->is_catching_up ||
           (host->parked_intakes && (changes_catalog(order) || order->kind == BRAID_ORDER_STOP));
}

static braid_status take_order(braid_host *host, braid_error *error)
{
    if (braid_signals_ask_to_stop())
        host->order = (braid_message){.kind = BRAID_ORDER_STOP, .id = BRAID_STOP_ID};
    else
        BRAID_TRY(braid_link_receive(host->orders, 0, &host->order, error));
    if (host->order.kind < BRAID_ORDER_BEGIN || host->order.kind > BRAID_ORDER_STOP)
        return BRAID_OK;
    braid_intakes_note_horizons(host);
    host->is_pending = must_wait(host);
    if (!host->is_pending)
        return obey(host, error);
    braid_watch_remove_descriptor(host->watch, BRAID_ORDERS_DESCRIPTOR);
    return BRAID_OK;
}

static braid_status resume_order(braid_host *host, braid_error *error)
{
    host->is_pending = false;
    BRAID_TRY(braid_watch_add_descriptor(host->watch, BRAID_ORDERS_DESCRIPTOR, error));
    return obey(host, error);
}

// ---- Its life

static BRAID_NOINLINE braid_status attend(braid_host *host, unsigned reasons, braid_error *error)
{
    if (atomic_load(&host->is_done_aside))
        BRAID_TRY(rejoin(host, error));
    if (atomic_exchange(&host->has_room, false))
        braid_intakes_give_room(host);
    if (host->is_pending && !must_wait(host))
        BRAID_TRY(resume_order(host, error));
    const bool has_order = reasons & BRAID_WOKEN_BY_DESCRIPTOR || braid_signals_ask_to_stop();
    return has_order && !host->is_pending && !host->is_busy && !host->has_stopped ? take_order(host, error) : BRAID_OK;
}

// The first thread is the one that ends the process, so it always comes back for the baton.
braid_status braid_host_serve(braid_host *host, bool is_stand_in, braid_error *error)
{
    while (!host->has_stopped) {
        const unsigned reasons = braid_watch_wait(host->watch, host->waiting_intakes || host->is_catching_up ? 0 : -1);
        braid_intakes_turn(host);
        if (BRAID_LIKELY(reasons == BRAID_WOKEN_BY_RING && !host->is_pending))
            continue;
        BRAID_TRY(attend(host, reasons, error));
        if (!braid_baton_is_wanted(host))
            continue;
        if (is_stand_in)
            break;
        braid_baton_pass(host);
        braid_baton_take(host);
        braid_intakes_park(host, NULL);
    }
    return BRAID_OK;
}

static braid_status start(braid_host *host, braid_error *error)
{
    for (int descriptor = BRAID_ORDERS_DESCRIPTOR; descriptor <= BRAID_LAST_WORDS_DESCRIPTOR; descriptor++)
        if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0)
            return braid_fail(error, BRAID_ERR_INVALID, "a worker is started by \"braid serve\", and not by hand");
    (void)prctl(PR_SET_NAME, "braid");
    BRAID_TRY(braid_link_new(host->memory, BRAID_ORDERS_DESCRIPTOR, &host->orders, error));
    BRAID_TRY(braid_host_open_watch(host, false, error));
    return braid_reporter_start(host, error);
}

braid_status braid_host_run(braid_memory *memory, braid_logger *log, braid_error *error)
{
    braid_host host = {.audience = {braid_host_say, &host, memory},
                       .memory = memory,
                       .log = log,
                       .arena.memory = memory,
                       .name = "worker",
                       .outflows_by_channel.memory = memory,
                       .baton = {.lock = PTHREAD_MUTEX_INITIALIZER, .passed = PTHREAD_COND_INITIALIZER},
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    braid_status status = start(&host, error);
    if (status == BRAID_OK && braid_host_serve(&host, false, error) != BRAID_OK) {
        if (!host.has_stopped) // It has lost its supervisor, and ends as it would in a crash.
            _exit(1);
        status = error->status;
    }
    braid_reporter_stop(&host);
    braid_membership_free(atomic_exchange(&host.membership, NULL));
    braid_intakes_free(&host);
    braid_outflows_free(&host);
    braid_runtime_free(host.runtime);
    braid_signals_catch(NULL);
    braid_watch_free(host.watch);
    braid_link_free(host.orders);
    braid_free(host.unclosed.items);
    braid_name_set_fini(&host.hosted);
    braid_arena_fini(&host.arena);
    return status;
}
