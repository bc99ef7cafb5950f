// A member's life, and the thread that steps its node.
#include "inside.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_SLEEP_MS = 250 };

static bool has_place(const braid_member *member)
{
    const braid_cluster_state state = member->figures.state;
    return member->figures.is_connected && (state == BRAID_CLUSTER_MEMBER || state == BRAID_CLUSTER_LEAVING);
}

// The bus's own word comes first: the node takes a while to notice that it has gone.
static braid_error find_fault(const braid_member *member)
{
    const braid_error *refusal = braid_cluster_refusal(member->node);
    braid_error fault = {0};
    if (refusal)
        return *refusal;
    fault.status = member->link.fault(member->link.bus.self, &fault);
    if (fault.status == BRAID_OK)
        return (braid_error){.status = has_place(member) ? BRAID_OK : BRAID_ERR_STATE};
    return fault;
}

static void note_fault(braid_member *member)
{
    const braid_error fault = find_fault(member), *before = &member->fault;
    if (fault.status == BRAID_OK && before->status != BRAID_OK)
        braid_log_print(member->host.log, "cluster: \"%s\" is a member, of %zu in all", member->name,
                        member->figures.member_count);
    else if (fault.status != BRAID_OK && *fault.message && strcmp(fault.message, before->message) != 0)
        braid_log_failure(member->host.log, "cluster", &fault);
    else if (fault.status != BRAID_OK && before->status == BRAID_OK && member->figures.state != BRAID_CLUSTER_LEFT)
        braid_log_print(member->host.log, "cluster: the lease of \"%s\" is in doubt", member->name);
    if (before->status == BRAID_OK)
        member->faulted_ns = braid_steady_clock_ns();
    if (!*before->message)
        member->explained_ns = braid_steady_clock_ns();
    member->fault = fault;
}

static void note_joining(braid_member *member)
{
    if (member->has_joined || !has_place(member))
        return;
    member->has_joined = true;
    member->edition = (uint64_t)braid_steady_clock_ns(); // No predecessor has had it.
    if (member->figures.has_founded)
        braid_member_propose_streams(member);
}

// Gives the time to sleep.
static int step(braid_member *member)
{
    const int64_t now_us = braid_steady_clock_ns() / 1000, due_us = braid_cluster_step(member->node, now_us);
    braid_cluster_measure(member->node, &member->figures);
    note_fault(member);
    const uint64_t mark = braid_cluster_mark(member->node);
    note_joining(member);
    braid_member_link_streams(member);
    const bool has_work = braid_member_run_errands(member) || mark != braid_cluster_mark(member->node);
    if (member->is_room_awaited && braid_member_is_up_to_date(member) && braid_cluster_has_room(member->node)) {
        member->is_room_awaited = false;
        member->host.on_room(member->host.user);
    }
    if (member->queued != member->delivered || member->figures.state >= BRAID_CLUSTER_LEAVING)
        pthread_cond_broadcast(&member->changed);
    if (has_work || due_us <= now_us)
        return 0;
    return (int)BRAID_MIN((due_us - now_us - 1) / 1000 + 1, LONGEST_SLEEP_MS);
}

static void *keep_stepping(void *user)
{
    braid_member *member = user;
    struct pollfd watched[] = {{member->bell, POLLIN, 0}, {member->link.descriptor, POLLIN, 0}};
    pthread_mutex_lock(&member->lock);
    while (!member->is_stopping) {
        const int sleep_ms = step(member);
        const bool is_over = member->figures.state >= BRAID_CLUSTER_LEFT;
        member->is_awake = false;
        pthread_mutex_unlock(&member->lock);
        if (poll(watched, is_over ? 1 : BRAID_COUNT(watched), sleep_ms) > 0 && watched[0].revents)
            (void)eventfd_read(member->bell, &(eventfd_t){0});
        pthread_mutex_lock(&member->lock);
    }
    pthread_mutex_unlock(&member->lock);
    return NULL;
}

void braid_member_unlock_and_step(braid_member *member)
{
    const bool was_awake = member->is_awake;
    member->is_awake = true;
    pthread_mutex_unlock(&member->lock);
    if (!was_awake)
        (void)eventfd_write(member->bell, 1);
}

// ---- Starting

static const char *read_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

// The names are those of the `nats` command.
static braid_status open_bus(braid_member *member, const char *url, braid_error *error)
{
    const braid_bus_options options = {.url = url,
                                       .username = read_variable("NATS_USER"),
                                       .password = read_variable("NATS_PASSWORD"),
                                       .token = read_variable("NATS_TOKEN"),
                                       .creds_file = read_variable("NATS_CREDS"),
                                       .ca_file = read_variable("NATS_CA"),
                                       .cert_file = read_variable("NATS_CERT"),
                                       .key_file = read_variable("NATS_KEY")};
    const braid_status status = braid_bus_open(&options, &member->link, error);
    if (status != BRAID_OK)
        braid_error_prefix(error, "cannot join the cluster");
    return status;
}

static braid_status set_up(braid_member *member, const braid_message *order, braid_error *error)
{
    braid_cluster_options options = {.identity = member->terms.identity,
                                     .lease_us = member->terms.lease_us,
                                     .balance_interval_us = member->terms.interval_us,
                                     .host = {member, braid_member_note_declared, braid_member_note_dropped,
                                              braid_member_queue_row, braid_member_queue_gap,
                                              braid_member_note_answer}};
    options.name = member->name = braid_arena_print(&member->arena, "%s", order->name.bytes);
    if (!member->name)
        return braid_fail_memory(error);
    if (member->bell < 0 || getrandom(&options.seed, sizeof options.seed, 0) != sizeof options.seed)
        return braid_fail_system(error, "start", "the node");
    BRAID_TRY(open_bus(member, order->text.bytes, error));
    options.bus = member->link.bus;
    BRAID_TRY(braid_cluster_new(member->memory, &options, &member->node, error));
    BRAID_TRY(braid_thread_start(&member->deliverer, "braid-deliver", braid_member_deliver, member, error));
    member->has_deliverer = true;
    return BRAID_OK;
}

braid_status braid_member_new(braid_memory *memory, const braid_message *order, braid_member_host host,
                              braid_member **out, braid_error *error)
{
    braid_member *member = *out = BRAID_NEW(memory, braid_member, 1);
    if (!member)
        return braid_fail_memory(error);
    *member = (braid_member){.memory = memory,
                             .host = host,
                             .arena.memory = memory,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .changed = PTHREAD_COND_INITIALIZER,
                             .fault.status = BRAID_ERR_STATE,
                             .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                             .row.memory = memory,
                             .deliveries.memory = memory,
                             .pauses = 1};
    memcpy(&member->terms, order->body.bytes, sizeof member->terms);
    const braid_status status = set_up(member, order, error);
    if (status != BRAID_OK) {
        braid_member_free(member);
        *out = NULL;
    }
    return status;
}

braid_status braid_member_see_catalog(braid_member *member, braid_runtime *runtime, braid_error *error)
{
    if (!member)
        return BRAID_OK;
    braid_arena arena = {.memory = member->memory};
    braid_overlays overlays;
    braid_status status = braid_runtime_list_overlays(runtime, &arena, &overlays, error);
    pthread_mutex_lock(&member->lock);
    if (!braid_member_take_streams(member, status == BRAID_OK ? &overlays : &(braid_overlays){0}))
        status = braid_fail_memory(error);
    if (status == BRAID_OK && !member->has_started) {
        member->faulted_ns = braid_steady_clock_ns();
        status = braid_thread_start(&member->stepper, "braid-node", keep_stepping, member, error);
        member->has_started = status == BRAID_OK;
    }
    braid_member_unlock_and_step(member);
    braid_arena_fini(&arena);
    return status;
}

// ---- Stopping

void braid_member_leave(braid_member *member)
{
    if (!member)
        return;
    const int64_t until_ns = braid_steady_clock_ns() + braid_node_terms_patience_ns(&member->terms);
    const struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    pthread_mutex_lock(&member->lock);
    const bool has_cluster = member->fault.status == BRAID_OK;
    braid_cluster_leave(member->node);
    braid_member_unlock_and_step(member);
    pthread_mutex_lock(&member->lock);
    while (has_cluster && member->figures.state < BRAID_CLUSTER_LEFT &&
           pthread_cond_clockwait(&member->changed, &member->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    if (has_cluster && member->figures.state == BRAID_CLUSTER_LEFT)
        braid_log_print(member->host.log, "cluster: \"%s\" has left", member->name);
    else if (member->has_joined)
        braid_log_print(member->host.log, "cluster: \"%s\" could not take its leave, so the others may report a gap",
                        member->name);
    pthread_mutex_unlock(&member->lock);
}

void braid_member_free(braid_member *member)
{
    if (!member)
        return;
    pthread_mutex_lock(&member->lock);
    member->is_stopping = true;
    pthread_cond_broadcast(&member->changed);
    braid_member_unlock_and_step(member);
    if (member->has_started)
        pthread_join(member->stepper, NULL);
    if (member->has_deliverer)
        pthread_join(member->deliverer, NULL);
    braid_cluster_free(member->node);
    if (member->link.close)
        member->link.close(member->link.bus.self);
    braid_member_free_errands(member);
    braid_member_free_streams(member);
    braid_buffer_fini(&member->row);
    braid_buffer_fini(&member->deliveries);
    braid_arena_fini(&member->arena);
    close(member->bell);
    braid_free(member);
}
