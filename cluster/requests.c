/// Declarations and drops. They go into the view one at a time, in order, and are answered once every member has it.
#include "node.h"

/// Half of what the store takes is left for the maps to grow as nodes join.
enum { MOST_VIEW_BYTES = BRAID_BUS_MAX_BYTES / 2 };

static braid_status add_request(braid_cluster *node, const braid_cluster_declaration *declaration,
                                braid_cluster_request request, braid_error *error)
{
    BRAID_TRY(braid_node_check_open(node, error));
    request.strings = braid_declaration_copy(node->memory, declaration, &request.declaration);
    if (!request.strings || !braid_array_push(node->memory, &node->requests, request)) {
        braid_free(request.strings);
        return braid_fail_memory(error);
    }
    node->store.should_propose = true;
    return BRAID_OK;
}

braid_status braid_cluster_declare(braid_cluster *node, const braid_cluster_declaration *declaration, void *request,
                                   braid_error *error)
{
    if (!declaration->attribute_count || declaration->attribute_count > BRAID_REGIONS_MAX_ATTRIBUTES)
        return braid_fail(error, BRAID_ERR_LIMIT, "an overlay has 1 to %d attributes, but that of \"%s\" has %zu",
                          BRAID_REGIONS_MAX_ATTRIBUTES, declaration->name, declaration->attribute_count);
    return add_request(node, declaration, (braid_cluster_request){.token = request}, error);
}

braid_status braid_cluster_drop(braid_cluster *node, const char *name, void *request, braid_error *error)
{
    const braid_cluster_declaration declaration = {.name = name, .text = ""};
    return add_request(node, &declaration, (braid_cluster_request){.token = request, .is_drop = true}, error);
}

static void answer(braid_cluster *node, size_t at, const braid_error *refusal)
{
    braid_cluster_request *request = &node->requests.items[at];
    node->host.answered(node->host.user, request->token, refusal);
    braid_free(request->strings);
    memmove(request, request + 1, (--node->requests.count - at) * sizeof *request);
}

static braid_status check_room(const braid_view *view, const braid_cluster_declaration *wanted, braid_error *error)
{
    if (view->length + strlen(wanted->name) + strlen(wanted->text) <= MOST_VIEW_BYTES)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_LIMIT, (braid_position){0},
                    "with \"%s\" the cluster's declarations and maps would take more than %d KiB", wanted->name,
                    MOST_VIEW_BYTES >> 10);
    braid_error_hint(error, "Drop an overlay stream, or declare fewer columns.");
    return BRAID_ERR_LIMIT;
}

/// Note whether the view is as the request wants it, or fail if it cannot be made so.
static braid_status judge(const braid_view *view, braid_cluster_request *request, braid_error *error)
{
    const braid_view_stream *entry = braid_view_stream_named(view, request->declaration.name);
    if (request->is_drop) {
        request->is_in_view = !entry;
        return BRAID_OK;
    }
    if (!entry)
        return check_room(view, &request->declaration, error);
    request->is_in_view = braid_declarations_agree(&entry->declaration, &request->declaration);
    if (request->is_in_view)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the cluster has another stream named \"%s\"",
                    entry->declaration.name);
    braid_error_hint(error, "Drop it first, or declare it in the same way: %s", entry->declaration.text);
    return BRAID_ERR_INVALID;
}

static void judge_in_order(braid_cluster *node)
{
    for (size_t at = 0; at < node->requests.count;) {
        braid_cluster_request *request = &node->requests.items[at];
        braid_error refusal;
        if (request->is_in_view)
            at++;
        else if (judge(&node->view, request, &refusal) != BRAID_OK)
            answer(node, at, &refusal);
        else if (!request->is_in_view)
            return;
    }
}

void braid_requests_advance(braid_cluster *node)
{
    braid_error refusal;
    if (node->state == BRAID_CLUSTER_MEMBER && node->store.is_current)
        judge_in_order(node);
    while (node->requests.count && node->requests.items[0].is_in_view && node->home.is_settled)
        answer(node, 0, NULL);
    while (node->requests.count && node->state >= BRAID_CLUSTER_LEFT &&
           braid_node_check_open(node, &refusal) != BRAID_OK)
        answer(node, 0, &refusal);
}

braid_status braid_requests_draft(braid_cluster *node, braid_view *draft, bool *is_changed)
{
    for (size_t at = 0; at < node->requests.count; at++) {
        const braid_cluster_request *request = &node->requests.items[at];
        if (request->is_in_view)
            continue;
        *is_changed = true;
        if (!request->is_drop)
            return braid_view_add_stream(node->memory, draft, braid_node_random(node), &request->declaration);
        braid_view_remove_stream(draft, braid_view_stream_named(draft, request->declaration.name));
        break;
    }
    return BRAID_OK;
}

void braid_requests_fini(braid_cluster *node)
{
    for (size_t i = 0; i < node->requests.count; i++)
        braid_free(node->requests.items[i].strings);
    braid_free(node->requests.items);
}
