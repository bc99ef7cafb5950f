// What reading Turtle and reading SPARQL have in common: positions and encoding.
#include "graph.h"

braid_position braid_position_after(braid_position position, const char *text, size_t length)
{
    position.offset += (uint32_t)length;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n') {
            position.line++;
            position.column = 1;
        } else if (!braid_utf8_continues(text[i])) {
            position.column++;
        }
    }
    return position;
}

const char *braid_text_fault(const char *text, const char *end)
{
    for (size_t length; text < end; text += length) {
        length = *text ? braid_utf8_length(text, end) : 0;
        if (!length)
            return text;
    }
    return NULL;
}
