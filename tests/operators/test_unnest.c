#include "rig.h"

static const braid_type types[] = {BRAID_TYPE_TEXT, BRAID_TYPE_JSON};

/// UNNEST(text::JSON), with a row for each text, all in one batch.
static braid_status unnest_texts(rig *r, braid_memory *memory, const char *const *texts, size_t count)
{
    rig_init(r, memory, 1, 1);
    const braid_builder builder = {.arena = r->arena, .error = &r->turn.error};
    const braid_expr *array =
        braid_build_cast(&builder, braid_build_column(&builder, BRAID_TYPE_TEXT, 0), BRAID_TYPE_JSON);
    rig_row *rows = must(BRAID_ARENA_NEW(r->arena, rig_row, count));
    for (size_t i = 0; i < count; i++)
        rows[i] = rig_make_row(r, (braid_stamp){i, 7, BRAID_ROW_LATE}, (braid_value[]){braid_string(texts[i])}, 1);
    BRAID_TRY(braid_unnest_new(&r->site, &(braid_unnest_spec){1, .array = must(array)}, &r->op));
    return rig_feed(r, 0, 1, rows, count);
}

static braid_status try_elements(braid_memory *memory, void *user BRAID_UNUSED)
{
    const char *const texts[] = {"[]", " [1, \"a,]\" ,null]", NULL, "null", "[[2,3],{\"k\":[]}]"};
    const char *const elements[] = {"1", "\"a,]\"", "null", "[2,3]", "{\"k\":[]}"};
    rig r;
    const braid_status status = unnest_texts(&r, memory, texts, BRAID_COUNT(texts));
    assert_int_equal(r.rejects.count, 0);
    if (status == BRAID_OK)
        assert_int_equal(r.rows.count, BRAID_COUNT(elements));
    for (size_t i = 0; i < BRAID_MIN(r.rows.count, BRAID_COUNT(elements)); i++) {
        const size_t source = i < 3 ? 1 : 4;
        const braid_value wanted[] = {braid_string(texts[source]), braid_string(elements[i])};
        assert_same_stamp(r.rows.items[i].stamp, (braid_stamp){source, 7, BRAID_ROW_LATE});
        assert_same_values(types, r.rows.items[i].values, wanted, 2);
    }
    rig_fini(&r);
    return status;
}

static void test_unnest_gives_a_row_for_each_element(void **state BRAID_UNUSED)
{
    fail_each_allocation(try_elements, NULL);
}

static void test_unnest_rejects_what_is_not_an_array(void **state BRAID_UNUSED)
{
    const char *const texts[] = {"{\"a\":1}", "\"[1]\"", "-1", "false", "[1", "[5]"};
    const char *const causes[] = {"not an object", "not a string", "not a number", "not a boolean", "[1"};
    rig r;
    assert_int_equal(unnest_texts(&r, NULL, texts, BRAID_COUNT(texts)), BRAID_OK);
    assert_int_equal(r.rows.count, 1);
    assert_int_equal(r.rejects.count, BRAID_COUNT(causes));
    for (size_t i = 0; i < BRAID_COUNT(causes); i++)
        assert_contains(r.rejects.items[i].detail, causes[i]);
    rig_fini(&r);
}

static void test_an_array_may_be_longer_than_a_batch(void **state BRAID_UNUSED)
{
    enum { ELEMENTS = 3 * BRAID_BATCH_ROWS };
    char text[2 * ELEMENTS + 2] = "[";
    for (size_t i = 0; i < ELEMENTS; i++) {
        text[2 * i + 1] = (char)('0' + i % 10);
        text[2 * i + 2] = i + 1 < ELEMENTS ? ',' : ']';
    }
    rig r;
    assert_int_equal(unnest_texts(&r, NULL, (const char *[]){text}, 1), BRAID_OK);
    assert_int_equal(r.rows.count, ELEMENTS);
    for (size_t i = 0; i < ELEMENTS; i++)
        assert_int_equal(*r.rows.items[i].values[1].bytes, '0' + i % 10);
    rig_fini(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unnest_gives_a_row_for_each_element),
        cmocka_unit_test(test_unnest_rejects_what_is_not_an_array),
        cmocka_unit_test(test_an_array_may_be_longer_than_a_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
