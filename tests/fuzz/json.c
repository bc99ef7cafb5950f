// JSON, as a value and as rows.
#include "fuzz.h"

#include <stdlib.h>

static void check_string(braid_json string)
{
    char *text = malloc(string.length);
    assert_non_null(text);
    assert_true(braid_utf8_valid(text, braid_json_unquote(string, text)));
    free(text);
}

/// Every part of a valid value is one too.
static void check_parts(braid_json value) // NOLINT(misc-no-recursion): valid JSON has a bounded depth.
{
    assert_true(braid_json_valid(value.bytes, value.length, NULL));
    if (value.bytes[0] == '"')
        check_string(value);
    braid_json_walk walk = braid_json_enter(value);
    for (braid_json key, part; braid_json_next(&walk, &key, &part);) {
        if (walk.is_object)
            check_string(key);
        check_parts(part);
    }
}

void fuzz_json(braid_scan input)
{
    static const char *const columns[] = {
        NULL,
        "ts TIMESTAMP, id BIGINT, v DOUBLE, s TEXT",
        "ok BOOLEAN, span INTERVAL, doc JSON, raw BYTES, place GEOMETRY",
        "v DOUBLE $.a.v, s TEXT $.a.list[1], id BIGINT $.b[0].id, doc JSON $.a",
    };
    const char *chosen = TAKE_ONE_OF(&input, columns);
    check_rows("json", chosen, input);

    input.next += BRAID_MIN(size_of(input), 2);
    check_round_trip(BRAID_TYPE_JSON, input);
    braid_scan_spaces(&input);
    if (braid_json_valid(input.next, size_of(input), NULL))
        check_parts((braid_json){input.next, (size_t)(braid_json_skip(input.next, input.end, NULL) - input.next)});
}
