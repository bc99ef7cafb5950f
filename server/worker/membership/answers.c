// What a membership tells the supervisor: the cluster's declarations, and its part of the server's status.
#include "inside.h"

#include <inttypes.h>

static void list_declarations(braid_membership *membership, braid_buffer *out)
{
    for (size_t i = 0; i < membership->streams.count; i++) {
        braid_membership_stream *stream = membership->streams.items[i];
        if (!stream->shared && !(stream->is_proposed && stream->local.source))
            continue;
        out->failed |= stream->declared.failed;
        braid_list_add(out, stream->name);
        braid_list_add(out, stream->shared ? braid_buffer_string(&stream->declared) : stream->local.declaration);
    }
}

// ---- Status

static const char *name_state(const braid_membership *membership)
{
    static const char *const names[] = {[BRAID_CLUSTER_JOINING] = "joining",
                                        [BRAID_CLUSTER_MEMBER] = "member",
                                        [BRAID_CLUSTER_LEAVING] = "leaving",
                                        [BRAID_CLUSTER_LEFT] = "left",
                                        [BRAID_CLUSTER_REFUSED] = "refused"};
    const braid_cluster_state state = membership->figures.state;
    return state == BRAID_CLUSTER_MEMBER && membership->fault.status != BRAID_OK ? "disconnected" : names[state];
}

static void describe_node(const braid_membership *membership, braid_buffer *out)
{
    const braid_cluster_figures *figures = &membership->figures;
    braid_error cause = membership->fault;
    if (*cause.message)
        braid_error_prefix(&cause, "its cluster");
    else
        (void)braid_fail(&cause, BRAID_ERR_STATE, "a place in its cluster");
    braid_buffer_add_string(out, ",\"cluster\":[");
    braid_status_open_object(out, membership->name);
    braid_status_add_text(out, "state", name_state(membership));
    braid_status_add_count(out, "nodes", figures->member_count, membership->has_joined);
    braid_status_add_count(out, "epoch", figures->epoch, membership->has_joined);
    braid_status_add_text(out, "boundaries",
                          !membership->has_joined ? NULL
                          : figures->is_settled   ? "settled"
                                                  : "moving");
    braid_status_add_count(out, "published", figures->published, true);
    braid_status_add_count(out, "delivered", figures->delivered, true);
    braid_status_add_count(out, "gaps", figures->gaps, true);
    braid_status_add_text(out, "waiting", membership->fault.status == BRAID_OK ? NULL : cause.message);
    braid_buffer_add_string(out, "}],\"nodes\":[");
    for (size_t i = 0; i < figures->member_count; i++) {
        braid_status_open_object(out, figures->members[i]);
        braid_buffer_add_char(out, '}');
    }
    braid_buffer_add_char(out, ']');
}

// Only the catalog knows what the attributes are called.
static void add_bounds(const braid_membership_stream *stream, const braid_regions *regions, size_t node,
                       braid_buffer *out)
{
    const char *attributes[BRAID_REGIONS_MAX_ATTRIBUTES];
    braid_buffer words = {.memory = out->memory};
    if (stream && stream->is_linked) {
        for (size_t i = 0; i < stream->local.attributes.count; i++)
            attributes[i] = stream->local.schema.fields[stream->local.attributes.columns[i]].name;
        braid_regions_describe(regions, node, attributes, &words);
    }
    braid_status_add_text(out, "bounds", braid_buffer_string(&words));
    braid_buffer_fini(&words);
}

static void describe_regions(const braid_membership *membership, size_t index, braid_buffer *out)
{
    braid_cluster_stream_figures figures;
    braid_cluster_measure_stream(membership->node, index, &figures);
    const char *name = figures.declaration.name;
    for (size_t node = 0; node < braid_regions_count(figures.regions); node++) {
        braid_status_open_object(out, name);
        braid_status_add_text(out, "node", braid_regions_name(figures.regions, node));
        braid_status_add_count(out, "subscriptions", figures.loads[node].subscriptions, true);
        braid_status_add_count(out, "readings", figures.loads[node].readings, true);
        add_bounds(braid_membership_find_stream(membership, name), figures.regions, node, out);
        braid_buffer_add_char(out, '}');
    }
}

static void describe(const braid_membership *membership, braid_buffer *out)
{
    describe_node(membership, out);
    braid_buffer_add_string(out, ",\"regions\":[");
    for (size_t i = 0; i < membership->figures.stream_count; i++)
        describe_regions(membership, i, out);
    braid_buffer_add_char(out, ']');
}

uint64_t braid_membership_answer(braid_membership *membership, const braid_message *note, braid_buffer *body)
{
    if (!membership)
        return 0;
    pthread_mutex_lock(&membership->lock);
    const uint64_t edition = membership->edition;
    braid_cluster_measure(membership->node, &membership->figures);
    if (note->kind == BRAID_NOTE_CLUSTER)
        describe(membership, body);
    else if (note->number != edition)
        list_declarations(membership, body);
    pthread_mutex_unlock(&membership->lock);
    return body->failed ? 0 : edition;
}
