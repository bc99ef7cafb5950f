/// Who is alive. Each node keeps rewriting a key of its own, and the watch shows all of them in the store's order. A
/// lease has lapsed when a lease's worth of the observer's own renewals have come back without one of the other's in
/// between. So no clocks are compared, and an observer that is paused or cut off accuses nobody.
#include "node.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /// More than were on their way when a node died.
    RENEWALS_OF_THE_LIVING = 4,
    /// A node stops trusting its own lease before anybody can have seen it lapse.
    TRUSTED_BEATS = BRAID_LEASE_BEATS - 2,
    BEATS_BEFORE_RETRY = 3,
};

/// The key goes by the name, so that restarts do not fill the store with keys.
static void write_key(braid_cluster *node, const char *bytes, size_t length)
{
    char key[32];
    (void)snprintf(key, sizeof key, "lease.%016" PRIx64, braid_hash_bytes(0, node->name, strlen(node->name)));
    node->bus.write(node->bus.self, key, bytes, length, BRAID_BUS_ANY_REVISION);
}

static int64_t beats_us(const braid_cluster *node, int64_t count)
{
    return node->lease_us * count / BRAID_LEASE_BEATS;
}

static braid_lease *find(const braid_cluster *node, uint64_t run)
{
    for (size_t i = 0; i < node->leases.count; i++)
        if (node->leases.items[i].run == run)
            return &node->leases.items[i];
    return NULL;
}

static braid_lease *find_or_add(braid_cluster *node, uint64_t run)
{
    if (!find(node, run))
        (void)braid_array_push(node->memory, &node->leases, (braid_lease){.run = run});
    return find(node, run);
}

bool braid_leases_is_trusted(const braid_cluster *node)
{
    return node->now_us < node->lease.trusted_until_us;
}

bool braid_leases_has_lapsed(const braid_cluster *node, uint64_t run)
{
    const braid_lease *lease = find(node, run);
    return lease && run != node->run && lease->missed >= BRAID_LEASE_BEATS;
}

bool braid_leases_is_alive(const braid_cluster *node, uint64_t run)
{
    const braid_lease *lease = find(node, run);
    return lease && lease->renewals >= RENEWALS_OF_THE_LIVING && lease->missed <= 1;
}

braid_lease_line braid_leases_line(const braid_cluster *node, uint64_t run, uint64_t stream)
{
    const braid_lease *lease = find(node, run);
    for (size_t i = 0; lease && i < lease->lines.count; i++)
        if (lease->lines.items[i].stream == stream)
            return lease->lines.items[i];
    return (braid_lease_line){0};
}

void braid_leases_follow_view(braid_cluster *node)
{
    for (size_t i = 0; i < node->view.member_count; i++) {
        const braid_cluster_member *member = &node->view.members[i];
        braid_lease *lease = find_or_add(node, member->run);
        if (lease && lease->incarnation != member->incarnation) {
            lease->incarnation = member->incarnation;
            lease->missed = 0;
        }
    }
}

void braid_leases_forgive(braid_cluster *node)
{
    for (size_t i = 0; i < node->leases.count; i++)
        node->leases.items[i].missed = 0;
    node->lease.beat = 0;
    node->lease.renew_at_us = BRAID_MIN(node->lease.renew_at_us, node->now_us);
}

void braid_leases_give_up(braid_cluster *node)
{
    write_key(node, "", 0);
}

void braid_leases_fini(braid_cluster *node)
{
    for (size_t i = 0; i < node->leases.count; i++)
        braid_free(node->leases.items[i].lines.items);
    braid_free(node->leases.items);
}

// ---- Watching

/// Count against every lease, and forget those that have lapsed and are no member's.
static void note_own_renewal(braid_cluster *node)
{
    node->lease.beat = 0;
    node->lease.trusted_until_us = node->lease.written_us + beats_us(node, TRUSTED_BEATS);
    if (node->lease.rewatch_at_us != INT64_MIN)
        node->lease.rewatch_at_us = INT64_MAX;
    braid_leases_follow_view(node);
    for (size_t i = node->leases.count; i--;) {
        braid_lease *lease = &node->leases.items[i];
        lease->missed++;
        if (!braid_leases_has_lapsed(node, lease->run))
            continue;
        if (braid_view_member(&node->view, lease->incarnation)) {
            node->store.should_propose = true;
            continue;
        }
        braid_free(lease->lines.items);
        *lease = node->leases.items[--node->leases.count];
    }
}

static void take_lines(braid_cluster *node, braid_lease *lease, braid_snapshot in)
{
    const size_t count = (size_t)(in.end - in.next) / sizeof(braid_lease_line);
    if (!braid_array_reserve(node->memory, &lease->lines, count))
        return;
    lease->lines.count = count;
    if (count)
        memcpy(lease->lines.items, in.next, count * sizeof(braid_lease_line));
}

void braid_leases_see(braid_cluster *node, const braid_bus_event *entry)
{
    braid_snapshot in;
    if (braid_seal_open(entry->bytes, entry->length, BRAID_SEALED_LEASE, &in) != BRAID_SEAL_WHOLE) {
        node->ignored += entry->length > 0;
        return;
    }
    const uint64_t run = braid_load_word(&in), beat = braid_load_word(&in);
    if (run == node->run && beat == node->lease.beat)
        note_own_renewal(node);
    braid_lease *lease = in.damaged ? NULL : find_or_add(node, run);
    if (!lease || lease->beat == beat)
        return;
    lease->beat = beat;
    lease->missed = 0;
    lease->renewals += lease->renewals < RENEWALS_OF_THE_LIVING;
    take_lines(node, lease, in);
}

// ---- Renewing

static void write_lease(braid_cluster *node)
{
    braid_buffer *out = &node->scratch;
    node->lease.beat = braid_node_random(node);
    node->lease.written_us = node->now_us;
    braid_seal_begin(out, BRAID_SEALED_LEASE);
    braid_save_word(out, node->run);
    braid_save_word(out, node->lease.beat);
    for (size_t i = 0; i < node->streams.count; i++) {
        const braid_cluster_stream *stream = node->streams.items[i];
        const braid_lease_line line = {stream->id, stream->kept.count, stream->readings, stream->changes};
        braid_buffer_add(out, &line, sizeof line);
    }
    if (braid_seal_end(out))
        write_key(node, out->bytes, out->length);
}

/// One renewal is on its way at a time, so that a store which wakes up does not echo a burst of them.
bool braid_leases_renew(braid_cluster *node)
{
    if (node->now_us < node->lease.renew_at_us)
        return false;
    node->lease.renew_at_us = node->now_us + beats_us(node, 1);
    if (node->now_us >= node->lease.rewatch_at_us) {
        node->bus.rewatch(node->bus.self);
        node->lease.rewatch_at_us = INT64_MAX;
    }
    if (node->lease.rewatch_at_us == INT64_MAX)
        node->lease.rewatch_at_us = node->now_us + node->lease_us;
    if (node->store.is_current &&
        (!node->lease.beat || node->now_us >= node->lease.written_us + beats_us(node, BEATS_BEFORE_RETRY)))
        write_lease(node);
    return true;
}
