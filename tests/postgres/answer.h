/// What a query gave in Braid or in PostgreSQL, in one form.
#pragma once

#include "tests/support/support.h"

#include <braid/braid.h>
#include <libpq-fe.h>

enum { MOST_COLUMNS = 16 };

typedef struct {
    braid_arena *arena;
    braid_type types[MOST_COLUMNS];
    size_t width;
    BRAID_ARRAY(braid_value *) rows;
    size_t rejects;      ///< In PostgreSQL, the notices: each_row() raises one for each row that fails.
    const char *remark;  ///< The cause of the last reject, or NULL.
    const char *refusal; ///< NULL if the query ran.
} answer;

answer answer_of_braid(braid_arena *arena, braid_engine *engine, const char *sql);
answer answer_of_postgres(braid_arena *arena, PGconn *connection, const char *sql);

/// NULL if they agree: in their rejects, and in their rows, with doubles to nine digits. Otherwise what differs.
const char *answer_difference(const answer *braid, const answer *postgres, bool ordered);
