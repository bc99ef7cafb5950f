/// The limits that users can meet.
#pragma once

enum {
    BRAID_MAX_STATEMENT_BYTES = 1 << 20,
    BRAID_MAX_NESTING = 200,
    BRAID_MAX_ROW_BYTES = 16 << 20,
    BRAID_MAX_COLUMNS = 8192,
    BRAID_MAX_JOIN_INPUTS = 32,
};
