/// UTF-8 and names.
#pragma once

#include "language.h"

bool braid_utf8_valid(const char *text, size_t length);

/// The number of characters in valid text.
size_t braid_utf8_count(const char *text, size_t length);

/// The character at `*cursor`, which moves past it. A byte that starts no valid character gives U+FFFD.
uint32_t braid_utf8_next(const char **cursor, const char *end);

/// Write a character and return its length.
size_t braid_utf8_put(uint32_t character, char out[4]);

uint32_t braid_character_lower(uint32_t character);
uint32_t braid_character_upper(uint32_t character);

/// Names match in any letter case, and hash alike when they do.
bool braid_name_equal(const char *a, const char *b);
bool braid_name_matches(const char *name, const char *text, size_t length);
uint64_t braid_name_hash(const char *name);

/// Finds the likeliest spelling of a misspelt name. Start with `(braid_nearest){.wanted = name}`.
typedef struct {
    const char *wanted;
    const char *best; ///< NULL while no offered name is close.
    size_t distance;
} braid_nearest;

void braid_nearest_offer(braid_nearest *nearest, const char *name);
