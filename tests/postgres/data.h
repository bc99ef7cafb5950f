/// The same random rows in Braid and in PostgreSQL.
///
/// The streams `a`, `b` and `c` have an `id` that counts from 1, a time `ts`, tame columns for keys and sums
/// (`k` TEXT, `g` and `n` BIGINT, `v` DOUBLE, `p` BOOLEAN), and awkward ones (`i` and `j` BIGINT, `x` and `y` DOUBLE,
/// `s` and `t` TEXT, `w` TIMESTAMP, `d` INTERVAL). The table `sites` has a `g` and a `site` for some values of `k`.
#pragma once

#include "tests/support/support.h"

#include <braid/braid.h>
#include <libpq-fe.h>

/// Give PostgreSQL the tables, and the functions that the queries need.
void data_prepare(PGconn *connection);

/// Replace PostgreSQL's rows, and declare them in a new engine, with random settings. With `watermarked`, rows are out
/// of order but never late; without, they are in any order. Gives the settings, as SQL.
const char *data_load(braid_arena *arena, uint64_t *seed, bool watermarked, PGconn *connection, braid_engine *engine);
