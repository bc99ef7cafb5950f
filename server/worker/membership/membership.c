// A membership's life, and the thread that steps its node.
#include "inside.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_SLEEP_MS = 250 };

static bool has_place(const braid_membership *membership)
{
    const braid_cluster_state state = membership->figures.state;
    return membership->figures.is_connected && (state == BRAID_CLUSTER_MEMBER || state == BRAID_CLUSTER_LEAVING);
}

// The bus's own word comes first: the node takes a while to notice that it has gone.
static braid_error find_fault(const braid_membership *membership)
{
    const braid_error *refusal = braid_cluster_refusal(membership->node);
    braid_error fault = {0};
    if (refusal)
        return *refusal;
    fault.status = membership->link.fault(membership->link.bus.self, &fault);
    if (fault.status == BRAID_OK)
        return (braid_error){.status = has_place(membership) ? BRAID_OK : BRAID_ERR_STATE};
    return fault;
}

static void note_fault(braid_membership *membership)
{
    const braid_error fault = find_fault(membership), *before = &membership->fault;
    if (fault.status == BRAID_OK && before->status != BRAID_OK)
        braid_log_print(membership->host.log, "cluster: \"%s\" is a member, of %zu in all", membership->name,
                        membership->figures.member_count);
    else if (fault.status != BRAID_OK && *fault.message && strcmp(fault.message, before->message) != 0)
        braid_log_failure(membership->host.log, "cluster", &fault);
    else if (fault.status != BRAID_OK && before->status == BRAID_OK && membership->figures.state != BRAID_CLUSTER_LEFT)
        braid_log_print(membership->host.log, "cluster: the lease of \"%s\" is in doubt", membership->name);
    if (before->status == BRAID_OK)
        membership->faulted_ns = braid_steady_clock_ns();
    if (!*before->message)
        membership->explained_ns = braid_steady_clock_ns();
    membership->fault = fault;
}

static void note_joining(braid_membership *membership)
{
    if (membership->has_joined || !has_place(membership))
        return;
    membership->has_joined = true;
    membership->edition = (uint64_t)braid_steady_clock_ns(); // No predecessor has had it.
    if (membership->figures.has_founded)
        braid_membership_propose_streams(membership);
}

// Gives the time to sleep.
static int step(braid_membership *membership)
{
    const int64_t now_us = braid_steady_clock_ns() / 1000, due_us = braid_cluster_step(membership->node, now_us);
    braid_cluster_measure(membership->node, &membership->figures);
    note_fault(membership);
    const uint64_t mark = braid_cluster_mark(membership->node);
    note_joining(membership);
    braid_membership_link_streams(membership);
    const bool has_work = braid_membership_run_errands(membership) || mark != braid_cluster_mark(membership->node);
    if (membership->is_room_awaited && braid_membership_is_up_to_date(membership) &&
        braid_cluster_has_room(membership->node)) {
        membership->is_room_awaited = false;
        membership->host.on_room(membership->host.user);
    }
    if (membership->queued != membership->delivered || membership->figures.state >= BRAID_CLUSTER_LEAVING)
        pthread_cond_broadcast(&membership->changed);
    if (has_work || due_us <= now_us)
        return 0;
    return (int)BRAID_MIN((due_us - now_us - 1) / 1000 + 1, LONGEST_SLEEP_MS);
}

static void *keep_stepping(void *user)
{
    braid_membership *membership = user;
    struct pollfd watched[] = {{membership->bell, POLLIN, 0}, {membership->link.descriptor, POLLIN, 0}};
    pthread_mutex_lock(&membership->lock);
    while (!membership->is_stopping) {
        const int sleep_ms = step(membership);
        const bool is_over = membership->figures.state >= BRAID_CLUSTER_LEFT;
        membership->is_awake = false;
        pthread_mutex_unlock(&membership->lock);
        if (poll(watched, is_over ? 1 : BRAID_COUNT(watched), sleep_ms) > 0 && watched[0].revents)
            (void)eventfd_read(membership->bell, &(eventfd_t){0});
        pthread_mutex_lock(&membership->lock);
    }
    pthread_mutex_unlock(&membership->lock);
    return NULL;
}

void braid_membership_unlock_and_step(braid_membership *membership)
{
    const bool was_awake = membership->is_awake;
    membership->is_awake = true;
    pthread_mutex_unlock(&membership->lock);
    if (!was_awake)
        (void)eventfd_write(membership->bell, 1);
}

// ---- Starting

static const char *read_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

// The names are those of the `nats` command.
static braid_status open_bus(braid_membership *membership, const char *url, braid_error *error)
{
    const braid_bus_options options = {.url = url,
                                       .username = read_variable("NATS_USER"),
                                       .password = read_variable("NATS_PASSWORD"),
                                       .token = read_variable("NATS_TOKEN"),
                                       .creds_file = read_variable("NATS_CREDS"),
                                       .ca_file = read_variable("NATS_CA"),
                                       .cert_file = read_variable("NATS_CERT"),
                                       .key_file = read_variable("NATS_KEY")};
    const braid_status status = braid_bus_open(&options, &membership->link, error);
    if (status != BRAID_OK)
        braid_error_prefix(error, "cannot join the cluster");
    return status;
}

static braid_status set_up(braid_membership *membership, const braid_message *order, braid_error *error)
{
    braid_cluster_options options = {.identity = membership->terms.identity,
                                     .lease_us = membership->terms.lease_us,
                                     .balance_interval_us = membership->terms.interval_us,
                                     .host = {membership, braid_membership_note_declared, braid_membership_note_dropped,
                                              braid_membership_queue_row, braid_membership_queue_gap,
                                              braid_membership_note_answer}};
    options.name = membership->name = braid_arena_print(&membership->arena, "%s", order->name.bytes);
    if (!membership->name)
        return braid_fail_memory(error);
    if (membership->bell < 0 || getrandom(&options.seed, sizeof options.seed, 0) != sizeof options.seed)
        return braid_fail_system(error, "start", "the node");
    BRAID_TRY(open_bus(membership, order->text.bytes, error));
    options.bus = membership->link.bus;
    BRAID_TRY(braid_cluster_new(membership->memory, &options, &membership->node, error));
    BRAID_TRY(braid_thread_start(&membership->deliverer, "braid-deliver", braid_membership_deliver, membership, error));
    membership->has_deliverer = true;
    return BRAID_OK;
}

braid_status braid_membership_new(braid_memory *memory, const braid_message *order, braid_membership_host host,
                                  braid_membership **out, braid_error *error)
{
    braid_membership *membership = *out = BRAID_NEW(memory, braid_membership, 1);
    if (!membership)
        return braid_fail_memory(error);
    *membership = (braid_membership){.memory = memory,
                                     .host = host,
                                     .arena.memory = memory,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER,
                                     .fault.status = BRAID_ERR_STATE,
                                     .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                     .row.memory = memory,
                                     .deliveries.memory = memory,
                                     .pauses = 1};
    memcpy(&membership->terms, order->body.bytes, sizeof membership->terms);
    const braid_status status = set_up(membership, order, error);
    if (status != BRAID_OK) {
        braid_membership_free(membership);
        *out = NULL;
    }
    return status;
}

braid_status braid_membership_see_catalog(braid_membership *membership, braid_runtime *runtime, braid_error *error)
{
    if (!membership)
        return BRAID_OK;
    braid_arena arena = {.memory = membership->memory};
    braid_overlays overlays;
    braid_status status = braid_runtime_list_overlays(runtime, &arena, &overlays, error);
    pthread_mutex_lock(&membership->lock);
    if (!braid_membership_take_streams(membership, status == BRAID_OK ? &overlays : &(braid_overlays){0}))
        status = braid_fail_memory(error);
    if (status == BRAID_OK && !membership->has_started) {
        membership->faulted_ns = braid_steady_clock_ns();
        status = braid_thread_start(&membership->stepper, "braid-node", keep_stepping, membership, error);
        membership->has_started = status == BRAID_OK;
    }
    braid_membership_unlock_and_step(membership);
    braid_arena_fini(&arena);
    return status;
}

// ---- Stopping

void braid_membership_leave(braid_membership *membership)
{
    if (!membership)
        return;
    const int64_t until_ns = braid_steady_clock_ns() + braid_node_terms_patience_ns(&membership->terms);
    const struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    pthread_mutex_lock(&membership->lock);
    const bool has_cluster = membership->fault.status == BRAID_OK;
    braid_cluster_leave(membership->node);
    braid_membership_unlock_and_step(membership);
    pthread_mutex_lock(&membership->lock);
    while (has_cluster && membership->figures.state < BRAID_CLUSTER_LEFT &&
           pthread_cond_clockwait(&membership->changed, &membership->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    if (has_cluster && membership->figures.state == BRAID_CLUSTER_LEFT)
        braid_log_print(membership->host.log, "cluster: \"%s\" has left", membership->name);
    else if (membership->has_joined)
        braid_log_print(membership->host.log,
                        "cluster: \"%s\" could not take its leave, so the others may report a gap", membership->name);
    pthread_mutex_unlock(&membership->lock);
}

void braid_membership_free(braid_membership *membership)
{
    if (!membership)
        return;
    pthread_mutex_lock(&membership->lock);
    membership->is_stopping = true;
    pthread_cond_broadcast(&membership->changed);
    braid_membership_unlock_and_step(membership);
    if (membership->has_started)
        pthread_join(membership->stepper, NULL);
    if (membership->has_deliverer)
        pthread_join(membership->deliverer, NULL);
    braid_cluster_free(membership->node);
    if (membership->link.close)
        membership->link.close(membership->link.bus.self);
    braid_membership_free_errands(membership);
    braid_membership_free_streams(membership);
    braid_buffer_fini(&membership->row);
    braid_buffer_fini(&membership->deliveries);
    braid_arena_fini(&membership->arena);
    close(membership->bell);
    braid_free(membership);
}
