// NMEA 0183. A sentence that ends in `*` is given its checksum, so that its fields are read.
#include "fuzz.h"

static void add_checksums(braid_scan text, braid_buffer *out)
{
    for (unsigned sum = 0; size_of(text);) {
        const char c = *text.next++;
        braid_buffer_add_char(out, c);
        if (c == '*' && braid_scan_peek(&text) == '\n')
            braid_buffer_print(out, "%02X", sum);
        sum = c == '$' ? 0 : sum ^ (unsigned char)c;
    }
}

void fuzz_nmea(braid_scan input)
{
    static const char *const columns[] = {NULL, "lat DOUBLE, ts TIMESTAMP, speed DOUBLE"};
    const char *chosen = TAKE_ONE_OF(&input, columns);
    braid_memory memory = {0};
    braid_buffer text = {.memory = &memory};
    add_checksums(input, &text);
    const char *bytes = braid_buffer_string(&text);
    check_rows("nmea", chosen, (braid_scan){bytes, bytes + text.length});
    braid_buffer_fini(&text);
}
