// The terms on which a server joins a cluster, and what the supervisor asks of its node.
#include "../inside.h"

#include "cluster/cluster.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOK_MS = 50, SHORTEST_LEASE_US = 200 * 1000, HOST_BYTES = 48 };

// ---- Its terms

bool braid_node_name_is_valid(const char *name)
{
    const char *end = name;
    while (braid_is_letter(*end) || braid_is_digit(*end) || (*end && strchr("._-", *end)))
        end++;
    return !*end && end > name && end - name <= BRAID_REGIONS_MAX_NAME_BYTES;
}

static braid_status refuse_setting(const char *key, const char *value, const char *wanted, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" is no value for \"%s\"", value, key);
    braid_error_hint(error, "Give %s.", wanted);
    return BRAID_ERR_INVALID;
}

static braid_status read_balancer(const char *key, const char *value, braid_balancer *out, braid_error *error)
{
    static const char *const names[] = {[BRAID_BALANCE_QUANTILES] = "quantiles",
                                        [BRAID_BALANCE_NEIGHBOURS] = "neighbours",
                                        [BRAID_BALANCE_EQUAL] = "equal"};
    for (*out = 0; *out < BRAID_COUNT(names); ++*out)
        if (braid_name_equal(value, names[*out]))
            return BRAID_OK;
    return refuse_setting(key, value, "quantiles, neighbours or equal", error);
}

static braid_status read_period(const char *key, const char *value, int64_t *out_us, braid_error *error)
{
    if (braid_interval_parse(value, strlen(value), out_us) && *out_us >= SHORTEST_LEASE_US && *out_us <= BRAID_DAY_US)
        return BRAID_OK;
    return refuse_setting(key, value, "a length of time from 200ms to a day, such as 10s", error);
}

braid_status braid_node_terms_set(braid_node_terms *terms, const char *key, const char *value, braid_error *error)
{
    if (braid_name_equal(key, "cluster_balancer"))
        return read_balancer(key, value, &terms->balancer, error);
    if (braid_name_equal(key, "cluster_lease"))
        return read_period(key, value, &terms->lease_us, error);
    if (braid_name_equal(key, "cluster_interval"))
        return read_period(key, value, &terms->interval_us, error);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, (braid_position){0}, "there is no setting \"%s\"", key);
    braid_error_hint(error, "Those of a cluster are cluster_balancer, cluster_interval and cluster_lease.");
    return BRAID_ERR_NOT_FOUND;
}

int64_t braid_node_terms_patience_ns(const braid_node_terms *terms)
{
    return BRAID_PATIENCE_NS + (terms->lease_us ? terms->lease_us : BRAID_CLUSTER_DEFAULT_LEASE_US) * 1000;
}

// One server has a folder at a time, so no other node that runs has this. It is 0 if that cannot be known.
static uint64_t find_identity(const char *folder)
{
    char boot[64];
    struct stat found;
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, boot, sizeof boot);
    if (file >= 0)
        close(file);
    if (length <= 0 || stat(folder, &found) != 0)
        return 0;
    return braid_hash_bytes(braid_hash_word(braid_hash_word(0, found.st_dev), found.st_ino), boot, (size_t)length) | 1;
}

// The machine's name, and a mark of the folder, since a machine may run several.
static void name_by_default(const char *folder, char name[BRAID_REGIONS_MAX_NAME_BYTES + 1])
{
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    const char *whole = realpath(folder, path) ? path : folder;
    (void)gethostname(host, sizeof host - 1);
    host[BRAID_MIN(strcspn(host, "."), HOST_BYTES)] = '\0';
    (void)snprintf(name, BRAID_REGIONS_MAX_NAME_BYTES + 1, "%.*s-%06x", HOST_BYTES,
                   braid_node_name_is_valid(host) ? host : "node",
                   (unsigned)(braid_hash_bytes(0, whole, strlen(whole)) & 0xFFFFFF));
}

braid_status braid_process_join(braid_server *server, braid_process *process, braid_error *error)
{
    const braid_server_options *options = &server->options;
    char name[BRAID_REGIONS_MAX_NAME_BYTES + 1];
    if (!options->cluster || process->is_select || strcmp(process->name, BRAID_FIRST_WORKER) != 0)
        return BRAID_OK;
    braid_node_terms terms = options->terms;
    terms.identity = find_identity(options->folder);
    name_by_default(options->folder, name);
    const braid_message order = {.kind = BRAID_ORDER_JOIN,
                                 .name = braid_span_of(options->node ? options->node : name),
                                 .text = braid_span_of(options->cluster),
                                 .body = BRAID_SPAN_OF(terms)};
    return braid_process_call(server, process, order, &(braid_wait){.deadline_ns = BRAID_NO_DEADLINE}, error);
}

// ---- Asking it

braid_status braid_server_ask_node(braid_server *server, braid_message note, braid_buffer *out, uint64_t *number)
{
    braid_process *process = braid_server_find_process(server, BRAID_FIRST_WORKER);
    if (!process)
        return BRAID_ERR_IO;
    BRAID_TRY(braid_process_inquire(server, process, &note));
    braid_buffer_add(out, note.body.bytes, note.body.length);
    *number = note.number;
    return out->failed ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}

// Gives the end of a pipe for the answer, or -1. If the worker is down or dies, that ends with nothing in it.
static int send_errand(braid_server *server, braid_errand_kind kind, const char *name)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    const braid_message note = {.kind = BRAID_NOTE_ERRAND,
                                .flags = kind,
                                .number = atomic_load(&server->following.edition),
                                .name = braid_span_of(name),
                                .descriptors = {ends[1]},
                                .descriptor_count = 1};
    pthread_mutex_lock(&server->report_lock);
    const braid_process *process = braid_server_find_process(server, BRAID_FIRST_WORKER);
    if (process)
        braid_process_send_note(process, note);
    pthread_mutex_unlock(&server->report_lock);
    close(ends[1]);
    return ends[0];
}

// False if the pipe has ended with no answer.
static bool await_answer(const braid_server *server, int answer, const braid_caller *caller, braid_error *out)
{
    struct pollfd watched[] = {{answer, POLLIN, 0}, {server->alarm, POLLIN, 0}};
    const bool may_cancel = caller && caller->keep_going;
    while (!atomic_load(&server->interrupted) && (!may_cancel || caller->keep_going(caller->user)))
        if (poll(watched, BRAID_COUNT(watched), may_cancel ? LOOK_MS : -1) > 0 && watched[0].revents)
            return read(answer, out, sizeof *out) == sizeof *out;
    (void)braid_fail(out, BRAID_ERR_STATE, "the wait for the cluster was cut short");
    return true;
}

braid_status braid_server_run_errand(braid_server *server, braid_errand_kind kind, const char *name,
                                     const braid_caller *caller, braid_error *error)
{
    braid_error outcome;
    for (int waited_ms = 0; waited_ms < BRAID_PATIENCE_NS / 1000 / 1000; waited_ms += LOOK_MS) {
        const int answer = send_errand(server, kind, name);
        if (answer < 0)
            return braid_fail_system(error, "open a pipe to", "the node");
        const bool is_answered = await_answer(server, answer, caller, &outcome);
        close(answer);
        if (is_answered && outcome.status != BRAID_OK)
            *error = outcome;
        if (is_answered)
            return outcome.status;
        (void)poll(NULL, 0, LOOK_MS);
    }
    return braid_fail(error, BRAID_ERR_IO, "the process \"%s\", which holds the node, is down", BRAID_FIRST_WORKER);
}

bool braid_server_has_overlay(braid_server *server, const char *name)
{
    bool is_found = false;
    if (!server->options.cluster)
        return false;
    pthread_mutex_lock(&server->report_lock);
    const braid_outlines *outlines = &server->placement->outlines;
    const size_t first = name ? braid_placement_find(server->placement, name) : 0;
    for (size_t i = first; !is_found && i < outlines->count && (!name || i == first); i++)
        is_found = outlines->items[i].is_overlay;
    pthread_mutex_unlock(&server->report_lock);
    return is_found;
}
