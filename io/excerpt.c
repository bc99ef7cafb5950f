#include "excerpt.h"

braid_value braid_text_excerpt(braid_arena *arena, const char *at, const char *end, size_t most_bytes)
{
    const char *last = at + BRAID_MIN((size_t)(end - at), most_bytes);
    if (braid_utf8_valid(at, (size_t)(last - at)))
        return braid_bytes(at, (size_t)(last - at));
    char *text = braid_arena_take(arena, 3 * (size_t)(last - at) + 4);
    if (!text)
        return braid_null();
    size_t length = 0;
    while (at < last)
        length += braid_utf8_put(braid_utf8_next(&at, end), text + length);
    return braid_bytes(text, length);
}
