/// Input that is past a limit, for the test that it is refused and the benchmark of how soon.
#pragma once

#include <stdbool.h>

typedef struct {
    const char *name;
    const char *making;  ///< Bash that prints the input, after EXCESS_TOOLS.
    const char *command; ///< Bash that gives it to `braid`, as the file `in`.
    const char *refusal; ///< A part of what that must say.
    bool takes_its_time; ///< It is the time that is limited.
} excess;

/// `copies N TEXT` prints a text N times, and `numbered N FORMAT` does so with a number in each.
#define EXCESS_TOOLS                                                                \
    "set +o pipefail; copies() { yes -- \"$2\" | head -n \"$1\" | tr -d '\\n'; }; " \
    "numbered() { seq -f \"$2\" \"$1\" | tr -d '\\n'; }; "                          \
    "bytes() { head -c \"$1\" /dev/zero | tr '\\0' x; }; "

enum { EXCESS_CAP_MIB = 512 }; ///< No refusal may take more memory than this.

extern const excess excesses[]; ///< The last has no name.
