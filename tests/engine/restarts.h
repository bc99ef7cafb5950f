/// A rig with a folder, which can be stopped or crashed and started again.
#pragma once

#include "rig.h"

typedef struct {
    rig *engine;
    const char *name, *folder;
    size_t cores;
    unsigned crashes;
    braid_buffer told; ///< The notices and failures of all its runs, a line each.
    braid_memory memory;
} gateway;

/// Start on an empty folder of this name in the scratch folder.
void gateway_open(gateway *self, const char *name);
void gateway_close(gateway *self);

/// Start again on the folder that a clean stop leaves; or on a copy of it as it is now, as after SIGKILL. The clock
/// goes on from where it was.
void gateway_restart(gateway *self);
void gateway_crash(gateway *self);

/// Run a startup script to its end. A failure is in the engine's error.
braid_status gateway_start_up(gateway *self, const char *script);

/// Push one row through a writer, and flush.
void gateway_push(gateway *self, const char *stream, const braid_value *row);

/// What has been told since the last call.
const char *gateway_told(gateway *self);

/// Copy a folder with all that it holds.
void copy_folder(const char *from, const char *to);
