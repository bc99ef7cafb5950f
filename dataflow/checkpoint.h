/// Holding the whole flow still, to save its units; and giving units what was saved.
#pragma once

#include "flow.h"

/// Hold every strand between two rows, with all that had been pushed run and the sinks rested, and call `act` there.
/// Returns what `act` does, or BRAID_ERR_STATE as braid_flow_apply() does. Of the flow's calls, `act` may make only
/// braid_unit_save() and those that read figures. Threads: any outside a strand.
braid_status braid_flow_hold(braid_flow *flow, braid_status (*act)(void *user), void *user);

/// Call a function between two rows of one unit, however long that takes.
void braid_unit_hold(braid_unit *unit, void (*act)(void *user), void *user);

/// Append all that a unit needs to carry on: its operators' state, pause and counters, and for a source its watermark
/// and row number. A sink's own `save` is called if it has a fingerprint. Only while the flow is held. A buffer that is
/// used again is already mapped, which makes this several times faster.
braid_status braid_unit_save(braid_unit *unit, braid_buffer *out);

typedef struct {
    braid_unit *unit;
    const char *bytes; ///< What braid_unit_save() appended.
    size_t length;
    /// It was saved in another flow. This unit has stood in for it here, and keeps the counts and pause that it has.
    bool has_moved;
} braid_saved_unit;

/// Told of saved state that no operator of the unit could take, by the label of the operator that had it.
typedef void braid_loss_listener(void *user, const braid_unit *unit, const char *label);

/// Give units, in any order, what was saved. They have been applied and have had no rows, so a table is still empty.
/// Operators are matched by fingerprint. Then tables go to their lookups and watermarks to all readers, also those
/// that were not listed. Damaged bytes give BRAID_ERR_DATA and name the unit; after any failure the units are fit only
/// to be stopped. `on_loss` may be NULL, and may not call the flow.
braid_status braid_flow_restore(braid_flow *flow, const braid_saved_unit *units, size_t count,
                                braid_loss_listener *on_loss, void *user, braid_error *error);
