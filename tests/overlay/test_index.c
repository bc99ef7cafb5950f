// The box index against a loop over all boxes, which compares values in its own way.
#include "overlay/overlay.h"
#include "tests/support/support.h"

#include <float.h>
#include <stdio.h>

enum { WIDTH = 12, MOST_BOXES = 1500, NAMES = 400 };

static const braid_type types[WIDTH] = {BRAID_TYPE_DOUBLE,  BRAID_TYPE_BIGINT,    BRAID_TYPE_TEXT,
                                        BRAID_TYPE_BOOLEAN, BRAID_TYPE_TIMESTAMP, BRAID_TYPE_INTERVAL,
                                        BRAID_TYPE_DOUBLE,  BRAID_TYPE_BIGINT,    BRAID_TYPE_BYTES,
                                        BRAID_TYPE_DOUBLE,  BRAID_TYPE_BIGINT,    BRAID_TYPE_TEXT};

typedef struct {
    braid_range ranges[WIDTH];
    size_t count;
    braid_box_entry *entry; // NULL while it is not in the index.
    bool was_found;
} rule;

typedef struct {
    uint64_t seed;
    size_t first, width; // Of the attributes that boxes name.
    size_t most_ranges, boxes;
    braid_box_index *index;
    rule rules[MOST_BOXES];
    size_t matches;
} trial;

static braid_value random_name(uint64_t *seed)
{
    static char names[NAMES][24];
    static const char *const starts[] = {"", "a", "\xC3\xA9", "a-long-common-start-"};
    const size_t at = random_below(seed, NAMES);
    const int length = snprintf(names[at], sizeof names[at], "%s%zu", starts[at % 4], at / 4);
    return braid_bytes(names[at], at < 4 ? strlen(starts[at]) : (size_t)length + (at % 7 == 0)); // Some end in a zero.
}

static braid_value random_value(uint64_t *seed, braid_type type)
{
    static const double reals[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, 5e-324, -5e-324};
    static const int64_t integers[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX - 1, INT64_MAX, 1LL << 53, (1LL << 53) + 1};
    const int64_t number = (int64_t)random_below(seed, random_below(seed, 2) ? 40 : 4000) - 20;
    const bool is_odd = !random_below(seed, 12);
    if (braid_type_has_bytes(type))
        return random_name(seed);
    if (type == BRAID_TYPE_BOOLEAN)
        return braid_integer(number & 1);
    if (type == BRAID_TYPE_DOUBLE)
        return braid_real(is_odd ? reals[random_below(seed, BRAID_COUNT(reals))] : (double)number / 8);
    return braid_integer(is_odd ? integers[random_below(seed, BRAID_COUNT(integers))] : number);
}

static bool is_less(braid_type type, braid_value a, braid_value b)
{
    if (type == BRAID_TYPE_DOUBLE)
        return isnan(b.real) ? !isnan(a.real) : a.real < b.real;
    if (!braid_type_has_bytes(type))
        return a.integer < b.integer;
    const int order = memcmp(a.bytes, b.bytes, BRAID_MIN(a.length, b.length));
    return order ? order < 0 : a.length < b.length;
}

static braid_range random_range(uint64_t *seed, size_t attribute)
{
    const braid_type type = types[attribute];
    braid_range range = {(uint32_t)attribute,      type,
                         random_value(seed, type), random_value(seed, type),
                         random_below(seed, 2),    random_below(seed, 2),
                         !random_below(seed, 8)};
    switch (random_below(seed, 8)) {
    case 0:
        range.low = braid_null();
        break;
    case 1:
        range.high = braid_null();
        break;
    case 2:
    case 3:
        range.high = range.low;
        range.low_is_strict = range.high_is_strict = false;
        break;
    case 4:
    case 5:
        range.high = type == BRAID_TYPE_DOUBLE ? braid_real(range.low.real + 1) : range.high;
        break;
    default:
        break;
    }
    return range;
}

static bool matches(const rule *self, const braid_value *row)
{
    for (const braid_range *range = self->ranges; range < self->ranges + self->count; range++) {
        const braid_value value = row[range->attribute];
        const braid_type type = range->type;
        if (value.is_null) {
            if (!range->holds_null)
                return false;
        } else if ((!range->low.is_null &&
                    (range->low_is_strict ? !is_less(type, range->low, value) : is_less(type, value, range->low))) ||
                   (!range->high.is_null &&
                    (range->high_is_strict ? !is_less(type, value, range->high) : is_less(type, range->high, value)))) {
            return false;
        }
    }
    return true;
}

// False if memory ran out.
static bool add(trial *self, rule *new)
{
    const size_t start = random_below(&self->seed, self->width);
    new->count = random_below(&self->seed, 100) ? 1 + random_below(&self->seed, self->most_ranges) : 0;
    for (size_t i = 0; i < new->count; i++)
        new->ranges[i] = random_range(&self->seed, self->first + (start + i) % self->width);
    new->entry = braid_box_index_add(self->index, (braid_range_box){new->ranges, new->count}, new);
    return new->entry;
}

static void take_out(trial *self, rule *old)
{
    if (old->entry)
        braid_box_index_remove(self->index, old->entry);
    old->entry = NULL;
}

static void check_row(trial *self, const braid_value *row)
{
    static void *found[MOST_BOXES];
    braid_column columns[WIDTH];
    braid_columns_view(columns, WIDTH, row, 0);
    const size_t count = random_below(&self->seed, 2) ? braid_box_index_stab(self->index, row, found)
                                                      : braid_box_index_stab_at(self->index, columns, 3, found);
    size_t expected = 0, held = 0;
    for (size_t i = 0; i < count; i++)
        ((rule *)found[i])->was_found = true;
    for (rule *each = self->rules; each < self->rules + self->boxes; each++) {
        assert_int_equal(each->was_found, each->entry && matches(each, row));
        expected += each->was_found;
        held += each->entry != NULL;
        each->was_found = false;
    }
    assert_int_equal(count, expected);
    assert_int_equal(braid_box_index_count(self->index), held);
    self->matches += count;
}

static void check_random_row(trial *self)
{
    braid_value row[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        row[i] = random_below(&self->seed, 10) ? random_value(&self->seed, types[i]) : braid_null();
    check_row(self, row);
}

// It fills, churns and empties. Gives whether every box could be added.
static bool run(trial *self, size_t changes_a_row)
{
    bool is_whole = true;
    for (size_t step = 0; step < 4 * self->boxes; step++) {
        const size_t phase = step / self->boxes;
        rule *chosen = &self->rules[phase % 3 ? random_below(&self->seed, self->boxes) : step % self->boxes];
        take_out(self, chosen);
        if (phase < 3)
            is_whole &= add(self, chosen);
        if (step % changes_a_row == 0)
            check_random_row(self);
    }
    return is_whole;
}

static void test_it_finds_what_a_loop_finds_while_boxes_come_and_go(BRAID_UNUSED void **state)
{
    static const size_t shapes[][3] = {{0, 1, 1}, {1, 1, 1}, {2, 1, 1}, {0, 3, 3}, {0, WIDTH, 2}, {0, WIDTH, WIDTH}};
    static trial self;
    for (size_t i = 0; i < 2 * BRAID_COUNT(shapes); i++) {
        const size_t *shape = shapes[i / 2];
        braid_memory memory = {0};
        self = (trial){
            i, shape[0], shape[1], shape[2], i % 2 ? MOST_BOXES : 40, .index = must(braid_box_index_new(&memory))};
        assert_true(run(&self, i % 2 ? 12 : 1));
        assert_true(self.matches > 100);
        braid_box_index_free(self.index);
        assert_int_equal(memory.used_bytes, 0);
    }
}

static void test_boxes_in_ascending_order_are_told_apart_to_the_last_bit(BRAID_UNUSED void **state)
{
    enum { COUNT = 20000 };
    static void *found[COUNT];
    static char items[COUNT];
    braid_memory memory = {0};
    braid_box_index *index = must(braid_box_index_new(&memory));
    for (int64_t i = 0; i < COUNT; i++) {
        const braid_range range = {0, BRAID_TYPE_BIGINT, braid_integer(INT64_MAX - COUNT + i),
                                   braid_integer(INT64_MAX - COUNT + i + 1), .low_is_strict = true};
        must(braid_box_index_add(index, (braid_range_box){&range, 1}, &items[i]));
    }
    for (int64_t i = 0; i < COUNT; i++) {
        const braid_value value = braid_integer(INT64_MAX - COUNT + i + 1);
        assert_int_equal(braid_box_index_stab(index, &value, found), 1);
        assert_ptr_equal(found[0], &items[i]);
    }
    braid_box_index_free(index);
}

static void test_a_column_that_no_box_names_any_more_is_not_read(BRAID_UNUSED void **state)
{
    const braid_range ranges[] = {{0, BRAID_TYPE_BIGINT, .low = braid_integer(1), .high = braid_integer(1)},
                                  {1, BRAID_TYPE_TEXT, .low = braid_string("a"), .high = braid_null()}};
    const braid_value short_row = braid_integer(1);
    void *found[2];
    braid_memory memory = {0};
    braid_box_index *index = must(braid_box_index_new(&memory));
    braid_box_entry *wide = must(braid_box_index_add(index, (braid_range_box){ranges, 2}, NULL));
    must(braid_box_index_add(index, (braid_range_box){ranges, 1}, index));
    braid_box_index_remove(index, wide);
    assert_int_equal(braid_box_index_stab(index, &short_row, found), 1);
    assert_ptr_equal(found[0], index);
    braid_box_index_free(index);
}

static braid_status attempt(braid_memory *memory, void *user)
{
    trial *self = user;
    *self = (trial){7, 0, 2, 2, 36, .index = braid_box_index_new(memory)};
    const bool is_whole = self->index && run(self, 8);
    braid_box_index_free(self->index);
    return is_whole ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void test_it_stays_right_when_memory_runs_out(BRAID_UNUSED void **state)
{
    static trial self;
    fail_each_allocation(attempt, &self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_finds_what_a_loop_finds_while_boxes_come_and_go),
        cmocka_unit_test(test_boxes_in_ascending_order_are_told_apart_to_the_last_bit),
        cmocka_unit_test(test_a_column_that_no_box_names_any_more_is_not_read),
        cmocka_unit_test(test_it_stays_right_when_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
