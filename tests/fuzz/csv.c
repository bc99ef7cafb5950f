// CSV, with its dialect sniffed and its columns inferred or declared.
#include "fuzz.h"

void fuzz_csv(braid_scan input)
{
    static const char *const columns[] = {
        NULL,
        "ts TIMESTAMP, id BIGINT, v DOUBLE, s TEXT",
        "ok BOOLEAN, span INTERVAL, doc JSON, raw BYTES, place GEOMETRY",
        "v DOUBLE",
    };
    const char *chosen = TAKE_ONE_OF(&input, columns);
    check_rows("csv", chosen, input);
}
