/// Looking through a file for what its first lines do not settle: types, decimal marks and the order of dates.
#pragma once

#include "feed.h"

/// Text to look at first.
typedef struct {
    const char *text;
    size_t length;
    braid_parse_state state;
    bool is_final;
    uint64_t line;
} braid_glimpse;

/// The file, should the glimpse not be enough.
typedef struct {
    braid_layout *layout;
    const braid_text_feed *feed;
    uint64_t line;           ///< Of the first row.
    braid_parse_state state; ///< Before the first row.
} braid_survey_scope;

/// Settle every convention on which a value in the glimpse depends, or fail.
braid_status braid_survey_conventions(braid_survey_scope scope, braid_glimpse glimpse, braid_error *error);

/// The same for the first rows of declared columns, with notices of what is odd in them.
braid_status braid_survey_first_rows(braid_survey_scope scope, braid_glimpse glimpse, braid_error *error);

/// Give the columns their types and conventions: from all of the file or, if it can wait, from the glimpse. If that
/// has no row and more may come, `*is_done` is false and nothing has changed.
braid_status braid_survey_types(braid_survey_scope scope, braid_glimpse glimpse, bool *is_done, braid_error *error);
