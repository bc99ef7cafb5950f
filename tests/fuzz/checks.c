#include "fuzz.h"

void check_value(braid_type type, braid_value value)
{
    const char *fault = braid_value_fault(type, &value);
    if (fault)
        stop_test("a %s %s", braid_type_name(type), fault);
}

bool check_outcome(braid_status status, const braid_error *error)
{
    if (status == BRAID_OK)
        return true;
    assert_int_equal(error->status, status);
    assert_in_range(strnlen(error->message, sizeof error->message), 1, sizeof error->message - 1);
    return false;
}

static bool parse(braid_type type, const char *text, size_t length, braid_arena *arena, braid_value *out)
{
    braid_error error;
    return check_outcome(braid_value_parse(type, text, length, NULL, arena, out, &error), &error);
}

void check_round_trip(braid_type type, braid_scan text)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    braid_buffer once = {.memory = &memory}, twice = {.memory = &memory};
    braid_value first, second;
    if (braid_utf8_valid(text.next, size_of(text)) && parse(type, text.next, size_of(text), &arena, &first)) {
        check_value(type, first);
        braid_value_print(&once, type, first);
        if (!parse(type, once.bytes, once.length, &arena, &second))
            stop_test("the %s \"%s\" does not read back", braid_type_name(type), braid_buffer_string(&once));
        braid_value_print(&twice, type, second);
        assert_string_equal(braid_buffer_string(&once), braid_buffer_string(&twice));
        assert_true(braid_type_has_bytes(type) || braid_value_same(type, first, second));
    }
    braid_buffer_fini(&once);
    braid_buffer_fini(&twice);
    braid_arena_fini(&arena);
}
