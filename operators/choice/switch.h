/// The switch: an operator that is wired to every stream that might be chosen, and passes the rows of those that are.
///
/// Its inputs are the candidates and then the controls. It holds the latest row of each control, and asks its chooser
/// again whenever one changes, so the choice acts on the very next row.
///
/// Its watermark is the least of the chosen streams' and never steps back, so after a change of choice it may be ahead
/// of the new stream, whose rows are then marked late. While nothing above it waits for time, the watermark stands
/// still. It ends when every candidate has.
///
/// While a chosen stream has yet to connect, the streams of the choice before are still read.
#pragma once

#include "../operator.h"

#define BRAID_PICK_NOTHING SIZE_MAX    ///< As a place: NULL.
#define BRAID_PICK_NAME (SIZE_MAX - 1) ///< As a place: the name of the stream.

typedef struct {
    size_t place; ///< In the candidate's rows.
    bool widens;  ///< It is a BIGINT there, and a DOUBLE here.
} braid_pick_column;

/// One way of reading one candidate.
typedef struct braid_pick {
    size_t input;
    braid_pick_column *columns; ///< One for each that the switch emits.
    size_t time_place;          ///< The column to take the rows' time from; BRAID_PICK_NOTHING if their own is right.
    bool marks_time;            ///< The candidate's watermark speaks of that time.
    struct braid_pick *next;    ///< The switch's own.
} braid_pick;

typedef BRAID_ARRAY(braid_pick) braid_picks;

/// What a stream that has to connect shares with the switches that may choose it.
typedef struct braid_readiness {
    _Atomic bool is_connected;
    void (*on_choice)(struct braid_readiness *self); ///< A switch has begun or ceased to read it.
} braid_readiness;

typedef struct braid_chooser braid_chooser;
struct braid_chooser {
    /// `rows` has the latest row of each control, or NULL. The picks are the switch's until the next call.
    braid_status (*choose)(braid_chooser *self, const braid_value *const *rows, braid_picks *out, braid_error *error);
    void (*describe)(const braid_chooser *self, braid_buffer *out);
    void (*fini)(braid_chooser *self);
};

typedef struct {
    const braid_type *types;
    size_t width;
} braid_control;

typedef struct {
    /// A candidate whose name is NULL is never chosen, and is there only to keep the switch from ending before it.
    const char *const *names;
    braid_readiness *const *readiness; ///< For each candidate, and NULL for one that is always ready; or NULL for all.
    size_t candidate_count;
    const braid_control *controls;
    size_t control_count;
    size_t width;
    bool watermarked; ///< Otherwise its watermark moves only at the end.
    braid_chooser *chooser;
} braid_switch_spec;

/// It chooses nothing until it is asked to, or gets a row from a control. It finishes the chooser, unless this fails.
braid_status braid_switch_new(const braid_site *site, const braid_switch_spec *spec, braid_operator **out);

/// The chooser of a switch, or NULL for any other operator.
braid_chooser *braid_switch_chooser(const braid_operator *op);

/// Ask the chooser again, since what it goes by has changed.
braid_status braid_switch_choose(braid_operator *op, braid_error *error);

/// Between two rows, when a candidate has connected: let go of a choice that was read only until then. It does nothing
/// to any other operator.
void braid_switch_catch_up(braid_operator *op);

/// Write the names of the streams that are chosen at one moment, and give their number. `names` has room for every
/// candidate. It holds no row up. Threads: any, also after `fini`.
size_t braid_switch_list_chosen(const braid_operator *op, const char **names);
