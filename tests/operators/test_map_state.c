// MapAround and NearestJoin carry on from saved or adopted state as if nothing had happened.
#include "rig.h"

typedef struct {
    rig rig;
    braid_atlas *atlas;
} fixture;

static braid_status open_fixture(fixture *f, braid_memory *memory, size_t input_count)
{
    rig_init(&f->rig, memory, input_count, 1);
    f->atlas = braid_atlas_new(
        f->rig.site.memory,
        &(braid_atlas_spec){.name = "m",
                            .store = braid_map_file_store,
                            .request = {.location = BRAID_SOURCE_DIR "/tests/samples/map-1.map", .layers = 1},
                            .extent = BRAID_EMPTY_BOX,
                            .refills_inline = true});
    return f->atlas ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void close_fixture(fixture *f)
{
    braid_atlas_release(f->atlas);
    rig_fini(&f->rig);
}

static braid_status feed(fixture *f, size_t input, uint32_t flags, const braid_value *values, size_t width)
{
    const rig_row row = rig_make_row(&f->rig, (braid_stamp){.flags = flags}, values, width);
    return rig_feed(&f->rig, input, width, &row, 1);
}

// The BIGINT in one column of each row that has come out, negated for a delete, as the digits of a text.
static const char *column_of(fixture *f, size_t column)
{
    const char *text = "";
    for (const rig_row *row = f->rig.rows.items; row < f->rig.rows.items + f->rig.rows.count; row++)
        text = must(braid_arena_print(f->rig.arena, "%s %s%d", text, row->stamp.flags & BRAID_ROW_DELETE ? "-" : "",
                                      (int)row->values[column].integer));
    return text;
}

static braid_status make_around(fixture *f, braid_operator **out)
{
    const braid_map_around_spec spec = {f->atlas, braid_expr_column(f->rig.arena, BRAID_TYPE_DOUBLE, 0),
                                        braid_expr_column(f->rig.arena, BRAID_TYPE_DOUBLE, 1), 20, 1};
    return braid_map_around_new(&f->rig.site, &spec, out);
}

static braid_status move_to(fixture *f, double longitude, double latitude)
{
    return feed(f, 0, 0, (braid_value[]){braid_real(longitude), braid_real(latitude)}, 2);
}

static braid_status play_around(fixture *f, bool adopts)
{
    braid_operator *first, *second;
    BRAID_TRY(make_around(f, &first));
    f->rig.op = first;
    BRAID_TRY(move_to(f, -0.0009, 51.50005));
    BRAID_TRY(make_around(f, &second));
    BRAID_TRY(rig_hand_over(&f->rig, second, adopts));
    BRAID_TRY(move_to(f, -0.0009, 51.50005));
    BRAID_TRY(move_to(f, 0.0005, 51.501));
    assert_string_equal(column_of(f, BRAID_MAP_ID), " 1 2 -1 3");
    return BRAID_OK;
}

static braid_status make_join(fixture *f, braid_operator **out)
{
    static const braid_field right[] = {{"id", BRAID_TYPE_BIGINT}, {"geom", BRAID_TYPE_GEOMETRY}};
    braid_arena *arena = f->rig.arena;
    const braid_expr *always = braid_expr_constant(arena, BRAID_TYPE_BOOLEAN, braid_integer(true));
    const braid_nearest_spec spec = {.right = {right, 2},
                                     .left_side = {braid_expr_column(arena, BRAID_TYPE_GEOMETRY, 0), always},
                                     .right_side = {braid_expr_field(arena, BRAID_TYPE_GEOMETRY, 0, 1), always}};
    return braid_nearest_join_new(&f->rig.site, &spec, out);
}

static braid_status change(fixture *f, int64_t id, uint32_t flags)
{
    char bytes[BRAID_POINT_BYTES];
    return feed(f, 1, flags,
                (braid_value[]){braid_integer(id), braid_geometry_of_point((braid_point){(double)id, 0}, bytes)}, 2);
}

static braid_status ask(fixture *f)
{
    char bytes[BRAID_POINT_BYTES];
    return feed(f, 0, 0, (braid_value[]){braid_geometry_of_point((braid_point){0}, bytes)}, 1);
}

// A row that has come twice is there until it has been deleted twice.
static braid_status play_join(fixture *f, bool adopts)
{
    braid_operator *first, *second;
    BRAID_TRY(make_join(f, &first));
    f->rig.op = first;
    for (int64_t i = 0; i < 3; i++)
        BRAID_TRY(change(f, 1 + i % 2, 0));
    BRAID_TRY(make_join(f, &second));
    BRAID_TRY(rig_hand_over(&f->rig, second, adopts));
    for (int64_t i = 0; i < 4; i++) {
        BRAID_TRY(ask(f));
        BRAID_TRY(change(f, 1 + i / 2, BRAID_ROW_DELETE));
    }
    assert_string_equal(column_of(f, 0), " 1 1 2");
    return BRAID_OK;
}

typedef struct {
    braid_status (*play)(fixture *f, bool adopts);
    size_t input_count;
    bool adopts;
} scenario;

static braid_status attempt(braid_memory *memory, void *user)
{
    const scenario *given = user;
    fixture f;
    braid_status status = open_fixture(&f, memory, given->input_count);
    if (status == BRAID_OK)
        status = given->play(&f, given->adopts);
    close_fixture(&f);
    return status;
}

static void test_map_around_sends_nothing_twice_after_a_hand_over(BRAID_UNUSED void **state)
{
    fail_each_allocation(attempt, &(scenario){play_around, 1, false});
    fail_each_allocation(attempt, &(scenario){play_around, 1, true});
}

static void test_a_join_keeps_its_right_rows_through_a_hand_over(BRAID_UNUSED void **state)
{
    fail_each_allocation(attempt, &(scenario){play_join, 2, false});
    fail_each_allocation(attempt, &(scenario){play_join, 2, true});
}

static void expect_damage_noticed(const scenario *given, braid_status (*make)(fixture *, braid_operator **))
{
    fixture f;
    braid_operator *next = NULL;
    assert_int_equal(open_fixture(&f, NULL, given->input_count), BRAID_OK);
    assert_int_equal(given->play(&f, false), BRAID_OK);
    if (given->input_count > 1)
        assert_int_equal(change(&f, 5, 0), BRAID_OK);
    braid_buffer saved = {.memory = f.rig.site.memory};
    assert_int_equal(f.rig.op->class->save(f.rig.op, &saved), BRAID_OK);
    for (size_t length = 0; length < saved.length; length += 7) {
        assert_int_equal(make(&f, &next), BRAID_OK);
        assert_int_equal(
            next->class->restore(next, &(braid_snapshot){saved.bytes, saved.bytes + length, false}, &f.rig.turn),
            BRAID_ERR_DATA);
        braid_operator_fini(next);
    }
    braid_buffer_fini(&saved);
    close_fixture(&f);
}

static void test_state_that_is_cut_short_is_refused(BRAID_UNUSED void **state)
{
    expect_damage_noticed(&(scenario){play_around, 1, false}, make_around);
    expect_damage_noticed(&(scenario){play_join, 2, false}, make_join);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_map_around_sends_nothing_twice_after_a_hand_over),
        cmocka_unit_test(test_a_join_keeps_its_right_rows_through_a_hand_over),
        cmocka_unit_test(test_state_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
