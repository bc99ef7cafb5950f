/// A PostgreSQL server of this process's own, in a temporary folder and on a Unix socket alone. It is stopped at exit,
/// and by the kernel if this process is killed. The tests and the benchmarks both use it.
#pragma once

/// Make it if need be, start it, and wait until it answers. Returns NULL, or what went wrong.
const char *cluster_start(void);

/// Stop it at once, as in a crash. It can be started again.
void cluster_stop(void);

const char *cluster_url(void);
