#include "row.h"

void braid_row_pack(braid_value *block, const braid_value *values, size_t width)
{
    braid_row_copy(block, values, width);
    for (size_t i = 0; i < width; i++)
        if (block[i].length)
            block[i].integer = block[i].bytes - (const char *)block;
}

void braid_row_open(braid_value *block, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (block[i].length)
            block[i].bytes = (const char *)block + block[i].integer;
}
