/// Showing what was written, with *** for each password or token that is not a ${NAME}.
#pragma once

#include "../inside.h"

/// NULL if memory ran out.
const char *braid_hide_in_url(const char *url, braid_arena *arena);

/// Give the history the words of the running statement.
braid_status braid_statement_note_words(const braid_statement *statement);
