/// What has been counted and measured of the units. Reading it takes no strand's token, so it works while a sink is
/// blocked, and figures that are read together may be a few rows apart.
///
/// Rows carry no clock, so "lately" is found by comparing one reading with those before. Read about once a second.
#pragma once

#include "flow.h"

typedef enum { BRAID_UNIT_RUNNING, BRAID_UNIT_PAUSED, BRAID_UNIT_ENDED, BRAID_UNIT_FAILED } braid_unit_state;

/// Why nothing is coming out, and who the `culprit` is.
typedef enum {
    BRAID_WAITS_FOR_NOTHING,     ///< Rows have come out lately, or it has ended or failed.
    BRAID_WAITS_FOR_FIRST_INPUT, ///< A source that has had no row.
    BRAID_WAITS_FOR_MORE_INPUT,  ///< A source that has had none lately.
    BRAID_WAITS_FOR_MATCH,       ///< The label of a filter or join that gets rows and passes none.
    BRAID_WAITS_FOR_WATERMARK,   ///< The source whose watermark is furthest behind.
    BRAID_WAITS_FOR_END,         ///< A source with no watermark, whose end will give the answer.
    BRAID_WAITS_FOR_SINK,        ///< A sink that is blocked, and holds up its whole strand.
    BRAID_WAITS_FOR_UPSTREAM,    ///< A unit that it reads, which is paused or has failed.
} braid_wait_reason;

typedef struct {
    const char *label;
    uint64_t rows_in, rows_out, forks;
    int64_t watermark_us;
    const char *inputs; ///< A JSON array: the name of each source that it reads, or the index of an earlier operator.
} braid_operator_figures;

typedef enum {
    BRAID_CONNECTION_NONE, ///< It has no url.
    BRAID_CONNECTION_IDLE, ///< It is not connected, since nothing needs that.
    BRAID_CONNECTION_STARTING,
    BRAID_CONNECTION_UP,
    BRAID_CONNECTION_RETRYING,
} braid_connection_state;

/// Of a source or sink with a url. It holds no pointer.
typedef struct {
    braid_connection_state state;
    uint64_t connections;                     ///< How often it has connected.
    uint64_t sent, rejected, dropped, queued; ///< Each row that a sink has taken is in one of these.
    uint64_t spilled_bytes;
    char error[200]; ///< Why it last failed, if it has, also when it has connected since.
} braid_connection_figures;

/// Its own counts go on across swaps and restores; those of its operators start again.
typedef struct braid_figures {
    const char *kind, *name;
    uint64_t order;
    bool is_source, is_sink;
    bool awaits_listener; ///< For whoever speaks for another engine: its file has not been started there.
    braid_unit_state state;
    uint64_t rows_in, rows_out; ///< For a source, those that it was given and those that it passed on.
    uint64_t skipped;           ///< While it was paused.
    uint64_t rejects;           ///< Those that it refused; for a source, all that were put down to it.
    uint64_t forks;
    int64_t watermark_us;
    size_t memory_bytes;
    uint64_t latency_p50_ns, latency_p99_ns; ///< From admission to output, over recent samples; 0 if there are none.
    int core;                                ///< Where it last ran; -1 if it has not.

    braid_wait_reason waits_for;
    const char *culprit; ///< Empty if it waits for nothing.
    const char *waiting; ///< Both in words, with what to do: `a watermark from "gps" (...)`. Empty likewise.

    const braid_operator_figures *operators; ///< In the circuit's order, so the root is last. None for a source.
    size_t operator_count;

    braid_connection_figures connection;
} braid_figures;

typedef BRAID_ARRAY(braid_figures) braid_figures_list;

/// As in "running".
const char *braid_unit_state_name(braid_unit_state state);

/// That, or the state of its connection while that matters: "idle", "connecting", "connected" or "retrying".
const char *braid_figures_state_name(const braid_figures *figures);

/// The figures of a unit that has been applied. All that they point to is in `arena`. Threads: any.
braid_status braid_unit_read_figures(braid_unit *unit, braid_arena *arena, braid_figures *out);

/// Whether a blocked sink holds up a unit of that name, or with NULL any unit. Threads: any.
bool braid_flow_is_held_up(braid_flow *flow, const char *name);

/// Whether two units are in one strand, so that what holds up the one holds up the other. Threads: any.
bool braid_unit_runs_with(const braid_unit *unit, const braid_unit *other);

/// Those of every unit, by `order`. A table's input is a source with the table's name. Threads: any.
braid_status braid_flow_read_figures(braid_flow *flow, braid_arena *arena, braid_figures_list *out);

/// Show `visit` only the names, states, counts of rows and connections, in no order. It must not call the flow.
void braid_flow_visit_counts(braid_flow *flow, void (*visit)(void *user, const braid_figures *counts), void *user);
