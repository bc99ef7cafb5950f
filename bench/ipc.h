/// The parts of the `ipc` benchmark. Others use some of them too.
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
void ipc_make_folder(void); ///< Unless it has been made.

/// Fork. With `is_echo` the child runs on the core that clients do not.
pid_t ipc_fork(bool is_echo);
void ipc_stop(pid_t child, int signal);

/// Start `braid serve` in a folder, and connect to it.
pid_t ipc_serve(const char *folder, bool is_pinned, bool spin, braid_engine **engine);

/// A server's processes; and the one of that name, or 0 while it is down.
size_t ipc_find_processes(pid_t server, const char *folder, pid_t *out, size_t room);
pid_t ipc_find_process(const char *folder, const char *name);

/// A process's memory, and the CPU time that it has used.
double ipc_pss_kibibytes_of(pid_t process);
double ipc_busy_ns_of(pid_t process);

// ipc_peers.c

extern const ipc_contender ipc_bare_ring, ipc_socket, ipc_iceoryx;

/// Start iceoryx's daemon. 0, with a note, if it is not installed or will not start.
pid_t ipc_start_roudi(void);
