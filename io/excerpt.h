/// Text that may be damaged or very long, made fit to keep and to show.
#pragma once

#include "base/base.h"

/// How much of a bad row's text is kept.
enum { BRAID_RAW_BYTES = 64 << 10 };

/// The start of the text as valid UTF-8, in the text or the arena. NULL if memory ran out.
braid_value braid_text_excerpt(braid_arena *arena, const char *at, const char *end, size_t most_bytes);
