/// Characters and lines, as every format sees them. A line ends with LF, CR or CRLF.
#pragma once

#include "base/base.h"

static inline bool braid_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool braid_is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static inline bool braid_is_white(char c)
{
    return braid_is_blank(c) || braid_is_line_end(c);
}

static inline const char *braid_skip_blanks(const char *at, const char *end)
{
    while (at < end && braid_is_blank(*at))
        at++;
    return at;
}

static inline const char *braid_skip_white(const char *at, const char *end)
{
    while (at < end && braid_is_white(*at))
        at++;
    return at;
}

static inline const char *braid_skip_digits(const char *at, const char *end)
{
    while (at < end && braid_is_digit(*at))
        at++;
    return at;
}

/// The bytes from `start` to `end`, without blanks at either side.
static inline braid_value braid_trim(const char *start, const char *end)
{
    start = braid_skip_blanks(start, end);
    while (end > start && braid_is_blank(end[-1]))
        end--;
    return braid_bytes(start, (size_t)(end - start));
}

/// Where the line stops: at its line end, or at `end`.
static inline const char *braid_line_stop(const char *at, const char *end)
{
    // In steps, so that text with one kind of line end is not searched to its end for the other.
    for (size_t step; at < end; at += step) {
        step = BRAID_MIN((size_t)(end - at), 1024);
        const char *feed = memchr(at, '\n', step);
        const char *carriage = memchr(at, '\r', feed ? (size_t)(feed - at) : step);
        if (carriage || feed)
            return carriage ? carriage : feed;
    }
    return end;
}

/// The start of the line after the one that stops at `stop`.
static inline const char *braid_line_after(const char *stop, const char *end)
{
    return stop == end ? end : stop + 1 + (*stop == '\r' && stop + 1 < end && stop[1] == '\n');
}

static inline uint32_t braid_count_line_ends(const char *at, const char *end)
{
    uint32_t count = 0;
    for (; (at = braid_line_stop(at, end)) < end; at = braid_line_after(at, end))
        count++;
    return count;
}

/// The length of the whole lines at the start of the text.
static inline size_t braid_whole_lines(const char *text, size_t length)
{
    while (length && !braid_is_line_end(text[length - 1]))
        length--;
    return length;
}
