/// One run of a story under a fault, with what a user would do after an error.
#pragma once

#include "engine/engine.h"
#include "injection.h"

/// Its input files are in the scratch folder, and its answer is what it prints and what its sinks write to out/.
typedef struct {
    const char *name;
    bool has_folder; ///< It is killed half-way, and started again.
    /// As for braid run. Its files have `speed = 1` and span a minute, so that there is a half-way.
    const char *script;
    /// Instead of a script, for an embedded engine: statements that can be repeated, up to NULL. "kill" and "stop"
    /// start it again, and "push N" sends a row to the stream `s`.
    const char *const *steps;
    bool revives; ///< It replaces queries, so one that has failed may go on after a gap.
} story;

typedef struct {
    braid_error error;  ///< The first that the engine gave.
    const char *answer; ///< At the end, which after an error is that of another start. NULL if there can be none.
    const char *so_far; ///< The answer when a script stopped with an error; or NULL.
    bool lost_stream;   ///< One was stopped, and a query that also reads another goes on with that alone.
    const char *flaw;   ///< What went wrong, whatever the answer; or NULL.
} outcome;

/// An answer has a part for each file, which starts with this character.
#define PART_MARK '\f'

/// `inspect`, which may be NULL, is called when a script's statements have run.
outcome run_trial(const story *told, fault plan, void (*inspect)(braid_runtime *runtime), braid_arena *arena);
