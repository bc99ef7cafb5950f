/// The parts of the `ipc` benchmark.
#pragma once

#include "bench.h"

#include <sys/types.h>

/// A way to another process and back. Each round runs in a process of its own, whose children die with it.
typedef struct {
    const char *name;
    void (*open)(bool sleeps);
    int64_t (*trip)(uint64_t number); ///< Send the number and get it back. Returns the steady time at which it came.
    void (*close)(void);
} ipc_contender;

// ipc.c

/// A temporary folder, which goes at the end.
extern char ipc_folder[];

/// Fork. With `is_echo` the child runs on the core that clients do not.
pid_t ipc_fork(bool is_echo);
void ipc_stop(pid_t child, int signal);

// ipc_peers.c

extern const ipc_contender ipc_bare_ring, ipc_socket, ipc_iceoryx;

/// Start iceoryx's daemon. 0, with a note, if it is not installed or will not start.
pid_t ipc_start_roudi(void);
