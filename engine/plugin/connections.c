// All of a runtime's endpoints together.
#include "backlog.h"
#include "endpoint.h"

#include <unistd.h>

void braid_connections_init(braid_connections *connections)
{
    pthread_mutex_init(&connections->lock, NULL);
    pthread_mutex_init(&connections->sync_lock, NULL);
}

void braid_connections_fini(braid_connections *connections)
{
    braid_backlogs_free(connections);
    braid_free(connections->endpoints.items);
    pthread_mutex_destroy(&connections->lock);
    pthread_mutex_destroy(&connections->sync_lock);
}

braid_status braid_endpoint_enlist(braid_endpoint *self, braid_error *error)
{
    braid_connections *all = &self->runtime->connections;
    pthread_mutex_lock(&all->lock);
    const bool is_listed = braid_array_push(&self->runtime->memory, &all->endpoints, self);
    pthread_mutex_unlock(&all->lock);
    return is_listed ? BRAID_OK : braid_fail_memory(error);
}

static void delist(const braid_endpoint *self)
{
    braid_connections *all = &self->runtime->connections;
    size_t kept = 0;
    pthread_mutex_lock(&all->lock);
    for (size_t i = 0; i < all->endpoints.count; i++)
        if (all->endpoints.items[i] != self)
            all->endpoints.items[kept++] = all->endpoints.items[i];
    all->endpoints.count = kept;
    pthread_mutex_unlock(&all->lock);
}

void braid_endpoint_release(braid_endpoint *endpoint)
{
    if (endpoint)
        endpoint->class->release(endpoint);
}

void braid_endpoint_free(braid_endpoint *endpoint)
{
    if (!endpoint)
        return;
    endpoint->class->stop(endpoint);
    delist(endpoint);
    endpoint->class->fini(endpoint);
    if (endpoint->request.stop_descriptor >= 0)
        close(endpoint->request.stop_descriptor);
    pthread_cond_destroy(&endpoint->changed);
    pthread_mutex_destroy(&endpoint->lock);
}

void braid_connections_review(braid_runtime *runtime)
{
    braid_connections *all = &runtime->connections;
    if (!runtime->flow)
        return;
    braid_backlogs_sweep(all);
    for (size_t i = 0; i < all->endpoints.count; i++)
        if (all->endpoints.items[i]->class->review)
            all->endpoints.items[i]->class->review(all->endpoints.items[i]);
}

// A script's endpoints stay as they are while it runs. Sources are asked first, since their rows may go to the sinks.
bool braid_connections_are_busy(braid_runtime *runtime)
{
    const braid_connections *all = &runtime->connections;
    for (int sinks = 0; sinks < 2 && all->endpoints.count && !braid_flow_halted(runtime->flow); sinks++) {
        for (size_t i = 0; i < all->endpoints.count; i++) {
            braid_endpoint *endpoint = all->endpoints.items[i];
            if ((endpoint->entry->relation.kind == BRAID_SQL_SINK) == sinks && endpoint->class->is_busy(endpoint))
                return true;
        }
    }
    return false;
}

void braid_connections_stop(braid_runtime *runtime)
{
    braid_connections *all = &runtime->connections;
    for (size_t i = 0; i < all->endpoints.count; i++)
        all->endpoints.items[i]->class->release(all->endpoints.items[i]);
    braid_flow_flush(runtime->flow);
    for (size_t i = 0; i < all->endpoints.count; i++)
        all->endpoints.items[i]->class->stop(all->endpoints.items[i]);
}

static void describe(braid_endpoint *self, braid_connection_figures *out)
{
    pthread_mutex_lock(&self->lock);
    out->state = self->state;
    out->connections = self->connections;
    const size_t length = braid_utf8_cut(self->failure.message, strlen(self->failure.message), sizeof out->error - 1);
    memcpy(out->error, self->failure.message, length);
    out->error[length] = '\0';
    pthread_mutex_unlock(&self->lock);
    if (self->class->count)
        self->class->count(self, out);
}

void braid_connections_annotate(void *runtime, braid_figures *figures)
{
    braid_connections *all = &((braid_runtime *)runtime)->connections;
    if (figures->is_sink && strcmp(figures->kind, "sink") != 0)
        return;
    pthread_mutex_lock(&all->lock);
    for (size_t i = 0; i < all->endpoints.count; i++)
        if (strcmp(all->endpoints.items[i]->request.name, figures->name) == 0)
            describe(all->endpoints.items[i], &figures->connection);
    pthread_mutex_unlock(&all->lock);
    figures->rejects += figures->connection.rejected;
}
