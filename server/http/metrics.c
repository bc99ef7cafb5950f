// The server's status in Prometheus's text format, and as a verdict on its health.
#include "inside.h"

typedef struct {
    const char *list, *label;
} family;

typedef enum {
    COUNTER,
    GAUGE,
    MICROSECONDS, // A gauge in seconds.
    STATE,        // A gauge that is 1, with the text as a label.
} measure;

typedef struct {
    const char *member, *suffix;
    measure measure;
    const char *help;
} figure;

static const family families[] = {{"processes", "process"}, {"sources", "source"}, {"queries", "query"},
                                  {"sinks", "sink"},        {"maps", "map"},       {"cluster", "cluster"},
                                  {"regions", "region"}};

// Each family has a metric for each of these that its objects have.
static const figure figures[] = {
    {"state", "state", STATE, "1, with its present state as a label."},
    {"restarts", "restarts_total", COUNTER, "Times that it has been started again."},
    {"checkpoints", "checkpoints_total", COUNTER, "Checkpoints that it has saved."},
    {"rows_in", "input_rows_total", COUNTER, "Rows that it was given."},
    {"rows", "rows_total", COUNTER, "Rows that it has passed on."},
    {"rejects", "rejected_rows_total", COUNTER, "Rows that were rejected."},
    {"skipped", "skipped_rows_total", COUNTER, "Rows that came while it was paused."},
    {"missed", "missed_rows_total", COUNTER, "Rows that are known to have been lost in a gap."},
    {"sent", "sent_rows_total", COUNTER, "Rows that the other end has taken."},
    {"rejected", "refused_rows_total", COUNTER, "Rows that the other end will never take."},
    {"dropped", "dropped_rows_total", COUNTER, "Rows that were dropped for want of room."},
    {"queued", "queued_rows", GAUGE, "Rows that wait to be sent."},
    {"spilled_bytes", "spilled_bytes", GAUGE, "What waits on disk to be sent."},
    {"fetched", "fetched_total", COUNTER, "Features that it has fetched."},
    {"latency_us", "latency_p50_seconds", MICROSECONDS, "The median time from admission to output, lately."},
    {"latency_p99_us", "latency_p99_seconds", MICROSECONDS, "The 99th percentile of that time, lately."},
    {"nodes", "nodes", GAUGE, "The nodes that this one knows of."},
    {"epoch", "epoch", GAUGE, "It counts the changes to members, streams and boundaries."},
    {"published", "published_rows_total", COUNTER, "Rows that this node has sent to the cluster."},
    {"delivered", "delivered_rows_total", COUNTER, "Rows that it has been sent for its readers."},
    {"gaps", "gaps_total", COUNTER, "Times that it has told them of a gap."},
    {"subscriptions", "subscriptions", GAUGE, "The subscriptions that overlap it."},
    {"readings", "readings_total", COUNTER, "Rows that its node has matched."},
    {"memory_bytes", "memory_bytes", GAUGE, "Memory that is charged to it."},
};

// False if it is absent or null.
static bool find(braid_json object, const char *name, braid_json *out)
{
    return braid_json_member(object, name, strlen(name), out) && *out->bytes != 'n';
}

static braid_json_walk enter_list(braid_json status, const char *name)
{
    braid_json list;
    return braid_json_enter(find(status, name, &list) ? list : (braid_json){"[]", 2});
}

static void add_label(braid_buffer *out, const char *label, braid_json string)
{
    char *text = braid_allocate_raw(out->memory, string.length);
    out->failed |= !text;
    braid_buffer_print(out, "%s=\"", label);
    for (size_t i = 0, length = text ? braid_json_unquote(string, text) : 0; i < length; i++) {
        if (text[i] == '\\' || text[i] == '"' || text[i] == '\n')
            braid_buffer_add_char(out, '\\');
        braid_buffer_add(out, text[i] == '\n' ? "n" : &text[i], 1);
    }
    braid_buffer_add_char(out, '"');
    braid_free(text);
}

static void add_sample(braid_buffer *out, const family *owner, const figure *what, braid_json object, braid_json name,
                       braid_json value)
{
    braid_json node;
    braid_buffer_print(out, "braid_%s_%s{", owner->label, what->suffix);
    add_label(out, owner->label, name);
    if (find(object, "node", &node))
        add_label(out, ",node", node);
    if (what->measure == STATE) {
        add_label(out, ",state", value);
        value = (braid_json){"1", 1};
    }
    braid_buffer_print(out, "} %.*s%s\n", (int)value.length, value.bytes, what->measure == MICROSECONDS ? "e-6" : "");
}

static void add_metric(braid_buffer *out, braid_json status, const family *owner, const figure *what)
{
    braid_json_walk walk = enter_list(status, owner->list);
    bool has_heading = false;
    for (braid_json object, name, value; braid_json_next(&walk, NULL, &object);) {
        if (!find(object, "name", &name) || !find(object, what->member, &value))
            continue;
        if (!has_heading)
            braid_buffer_print(out, "# HELP braid_%s_%s %s\n# TYPE braid_%s_%s %s\n", owner->label, what->suffix,
                               what->help, owner->label, what->suffix, what->measure == COUNTER ? "counter" : "gauge");
        has_heading = true;
        add_sample(out, owner, what, object, name, value);
    }
}

void braid_http_write_metrics(braid_json status, braid_buffer *out)
{
    braid_buffer_add_string(out, "# HELP braid_build_info 1, with the version as a label.\n"
                                 "# TYPE braid_build_info gauge\n"
                                 "braid_build_info{version=\"" BRAID_VERSION "\"} 1\n");
    for (size_t i = 0; i < BRAID_COUNT(families); i++)
        for (size_t k = 0; k < BRAID_COUNT(figures); k++)
            add_metric(out, status, &families[i], &figures[k]);
}

bool braid_http_write_health(braid_json status, braid_buffer *out)
{
    braid_json_walk walk = enter_list(status, "processes");
    bool is_healthy = true;
    for (braid_json process, name, state; braid_json_next(&walk, NULL, &process);) {
        if (!find(process, "name", &name) || !find(process, "state", &state) ||
            braid_name_matches("\"running\"", state.bytes, state.length))
            continue;
        braid_buffer_print(out, "the process %.*s is %.*s\n", (int)name.length, name.bytes, (int)state.length - 2,
                           state.bytes + 1);
        is_healthy = false;
    }
    braid_buffer_add_string(out, is_healthy ? "ok\n" : "");
    return is_healthy;
}
