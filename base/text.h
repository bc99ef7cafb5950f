/// UTF-8, names, and reading text byte by byte.
#pragma once

#include "language.h"

bool braid_utf8_valid(const char *text, size_t length);

/// The number of characters in valid text.
size_t braid_utf8_count(const char *text, size_t length);

/// The character at `*cursor`, which moves past it. A byte that starts no valid character gives U+FFFD.
uint32_t braid_utf8_next(const char **cursor, const char *end);

/// The length of the valid character at `text`, which is before `end`; 0 if none starts there.
size_t braid_utf8_length(const char *text, const char *end);

/// Whether a byte is one of a character's after the first.
static inline bool braid_utf8_continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/// The length of the text if it is cut, between two characters, to at most `most` bytes.
size_t braid_utf8_cut(const char *text, size_t length, size_t most);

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

static inline bool braid_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/// ASCII only, as is braid_is_space(): neither asks the locale.
static inline bool braid_is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool braid_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/// The value of a hexadecimal digit, or -1.
static inline int braid_hex_digit(char c)
{
    if (braid_is_digit(c))
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/// Text being read from left to right.
typedef struct {
    const char *next, *end;
} braid_scan;

/// The next byte, or 0 at the end.
static inline char braid_scan_peek(const braid_scan *scan)
{
    if (scan->next == scan->end)
        return '\0';
    return *scan->next;
}

/// Move past the next byte if it is `c`.
static inline bool braid_scan_char(braid_scan *scan, char c)
{
    const bool found = scan->next < scan->end && *scan->next == c;
    scan->next += found;
    return found;
}

/// Move past a `+` or `-`, if there is one. True for `-`.
static inline bool braid_scan_minus(braid_scan *scan)
{
    return !braid_scan_char(scan, '+') && braid_scan_char(scan, '-');
}

static inline void braid_scan_spaces(braid_scan *scan)
{
    while (braid_is_space(braid_scan_peek(scan)))
        scan->next++;
}

/// Take the next byte of a URL, before its end. "%41" gives 'A', and a "%" that starts no such escape gives itself.
static inline char braid_scan_url_byte(braid_scan *scan)
{
    const char *at = scan->next;
    const bool is_escape =
        *at == '%' && scan->end - at > 2 && braid_hex_digit(at[1]) >= 0 && braid_hex_digit(at[2]) >= 0;
    scan->next += is_escape ? 3 : 1;
    return (char)(is_escape ? 16 * braid_hex_digit(at[1]) + braid_hex_digit(at[2]) : *at);
}

/// Move past the next run of letters if it is `word`, in any letter case.
bool braid_scan_word(braid_scan *scan, const char *word);
