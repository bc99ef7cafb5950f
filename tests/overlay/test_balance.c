// The balancers, judged by the true loads of a crowd of boxes that they see only samples of.
#include "crowd.h"
#include "tests/support/support.h"

#include <stdio.h>

static const braid_extent anything = {-INFINITY, INFINITY};
static const braid_balancer balancers[] = {BRAID_BALANCE_QUANTILES, BRAID_BALANCE_NEIGHBOURS, BRAID_BALANCE_EQUAL};
static braid_error error;

// Returns the rounds that moved something.
static int settle(crowd *all, braid_balancer balancer, int most_rounds)
{
    int rounds = 0;
    for (crowd_place(all); crowd_balance(all, balancer);)
        if (++rounds > most_rounds)
            stop_test("balancer %d still moves after %d rounds, at %g", balancer, most_rounds, all->unevenness);
    return rounds;
}

static void expect_even(const crowd *all)
{
    if (all->unevenness > 1.1)
        stop_test("the heaviest node has %g times the mean", all->unevenness);
}

static void test_quantiles_even_out_64_nodes_within_five_rounds(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(64, 3, 50000, 0.08, 1);
    assert_true(all->unevenness > 10);
    settle(all, BRAID_BALANCE_QUANTILES, 5);
    expect_even(all);
    assert_true(all->copies < all->count / 4); // Cuts in one attribute would make about one for each box.
    crowd_free(all);
}

static void test_quantiles_settle_for_any_number_of_nodes_and_any_width(BRAID_UNUSED void **state)
{
    for (size_t nodes = 2; nodes < 12; nodes++) {
        crowd *all = crowd_new(nodes, 1 + nodes % 3, 4000, nodes % 2 ? 2 : 0.01, nodes);
        settle(all, BRAID_BALANCE_QUANTILES, 5);
        expect_even(all);
        crowd_free(all);
    }
}

static void test_neighbours_take_the_published_rounds(BRAID_UNUSED void **state)
{
    static const struct {
        size_t nodes;
        double at_first;
        int rounds;
    } published[] = {{4, 3.0, 3}, {8, 5.9, 6}, {16, 9.3, 19}};
    for (size_t i = 0; i < BRAID_COUNT(published); i++) {
        crowd *all = crowd_new(published[i].nodes, 1, 20000, 0.08, 1);
        assert_true(fabs(all->unevenness - published[i].at_first) < 0.15);
        int rounds = 0;
        while (all->unevenness > 1.1 && crowd_balance(all, BRAID_BALANCE_NEIGHBOURS))
            rounds++;
        expect_even(all);
        assert_in_range(rounds, published[i].rounds - 1, published[i].rounds + 1);
        crowd_free(all);
    }
}

static void test_two_neighbours_share_out_half_their_difference(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(2, 1, 100, 0, 1);
    for (size_t i = 0; i < all->count; i++)
        all->boxes[i] = (braid_extent){(double)i, (double)i};
    assert_int_equal(settle(all, BRAID_BALANCE_NEIGHBOURS, 1), 1);
    assert_int_equal(all->moved, (80 - 20) / 2);
    assert_int_equal(all->heaviest, 50);
    crowd_free(all);
}

static void test_each_balancer_takes_over_from_another_and_comes_to_rest(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(7, 2, 3000, 2, 1);
    for (size_t i = 0; i <= BRAID_COUNT(balancers); i++) {
        const braid_balancer balancer = balancers[i % BRAID_COUNT(balancers)];
        assert_true(settle(all, balancer, 40) > 0);
        if (balancer != BRAID_BALANCE_EQUAL)
            expect_even(all);
    }
    crowd_free(all);
}

static void test_a_settled_map_stays_still_while_boxes_come_and_go(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(5, 3, 5000, 0.5, 1), *others = crowd_new(1, 3, 5000, 0.5, 2);
    int moves = 0;
    settle(all, BRAID_BALANCE_QUANTILES, 5);
    for (size_t start = 0; start < all->count * 3; start += 750) {
        memcpy(all->boxes + start, others->boxes + start, 750 * sizeof(braid_extent));
        moves += settle(all, BRAID_BALANCE_QUANTILES, 1);
    }
    assert_in_range(moves, 0, 1);
    crowd_free(all);
    crowd_free(others);
}

static void test_a_new_node_halves_the_heaviest_and_a_loss_is_made_up_for(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(1, 2, 5000, 0.01, 1);
    for (size_t count = 1; count < 6; count++) {
        char name[BRAID_NUMBER_CHARS];
        (void)snprintf(name, sizeof name, "new%zu", count);
        const size_t heaviest = all->heaviest;
        assert_ok(braid_regions_add(all->map, name, crowd_loads(all), &error), error);
        crowd_place(all);
        assert_in_range(all->loads[braid_regions_find(all->map, name)]->count, heaviest * 4 / 10, heaviest * 6 / 10);
        settle(all, BRAID_BALANCE_QUANTILES, 5);
        expect_even(all);
    }
    while (braid_regions_count(all->map) > 1) {
        braid_regions_remove(all->map, braid_regions_count(all->map) / 2);
        settle(all, BRAID_BALANCE_QUANTILES, 5);
        expect_even(all);
    }
    crowd_free(all);
}

static void test_cuts_leave_an_attribute_that_every_box_spans(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(6, 3, 3000, 0.001, 1);
    for (size_t i = 0; i < all->count; i++)
        all->boxes[3 * i] = all->boxes[3 * i + 1] = anything;
    settle(all, BRAID_BALANCE_QUANTILES, 5);
    assert_in_range(all->heaviest, 500, 550);
    crowd_free(all);
}

static void test_boxes_that_no_cut_can_part_move_nothing(BRAID_UNUSED void **state)
{
    for (int kind = 0; kind < 4; kind++) {
        crowd *all = crowd_new(5, 1, kind ? 2000 : 0, 0.1, 1);
        for (size_t i = 0; i < all->count; i++)
            all->boxes[i] = (braid_extent[]){{20, 22}, anything, {all->boxes[i].low, INFINITY}}[kind - 1];
        settle(all, BRAID_BALANCE_QUANTILES, 0);
        settle(all, BRAID_BALANCE_NEIGHBOURS, 0);
        settle(all, BRAID_BALANCE_EQUAL, 1);
        crowd_free(all);
    }
}

static void test_thresholds_above_and_below_are_parted(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(2, 1, 2000, 0, 1);
    for (size_t i = 0; i < all->count; i++)
        all->boxes[i] = i % 2 ? (braid_extent){all->boxes[i].low + 100, INFINITY}
                              : (braid_extent){-INFINITY, all->boxes[i].low + 50};
    settle(all, BRAID_BALANCE_QUANTILES, 2);
    assert_in_range(all->copies, 0, 40); // The sample misses the last few of each kind.
    assert_in_range(all->heaviest, 1000, 1040);
    crowd_free(all);
}

static void test_a_missing_report_stops_a_round_and_a_foreign_one_is_refused(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(2, 2, 500, 0.1, 1), *other = crowd_new(1, 1, 500, 0.1, 1);
    const braid_load *loads[] = {NULL, all->loads[1]};
    bool moved;
    assert_ok(braid_regions_balance(all->map, BRAID_BALANCE_QUANTILES, loads, &moved, &error), error);
    assert_false(moved);
    loads[0] = other->loads[0];
    assert_int_equal(braid_regions_balance(all->map, BRAID_BALANCE_QUANTILES, loads, &moved, &error), BRAID_ERR_DATA);
    assert_contains(error.message, "\"n0\" reports 1 attributes");
    crowd_free(all);
    crowd_free(other);
}

static braid_status balance_a_copy(braid_memory *account, void *user)
{
    const crowd *all = user;
    braid_buffer bytes = {.memory = &((crowd *)user)->memory};
    braid_regions *map;
    braid_regions_encode(all->map, &bytes);
    braid_status status = braid_regions_decode(account, bytes.bytes, bytes.length, &map, &error);
    for (size_t i = 0; status == BRAID_OK && i < BRAID_COUNT(balancers); i++) {
        bool moved;
        status = braid_regions_balance(map, balancers[i], crowd_loads(all), &moved, &error);
        if (i == 0)
            assert_int_equal(moved, status == BRAID_OK);
    }
    braid_regions_free(map);
    braid_buffer_fini(&bytes);
    return status;
}

static void test_every_allocation_may_fail(BRAID_UNUSED void **state)
{
    crowd *all = crowd_new(4, 2, 100, 0.5, 1);
    fail_each_allocation(balance_a_copy, all);
    crowd_free(all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quantiles_even_out_64_nodes_within_five_rounds),
        cmocka_unit_test(test_quantiles_settle_for_any_number_of_nodes_and_any_width),
        cmocka_unit_test(test_neighbours_take_the_published_rounds),
        cmocka_unit_test(test_two_neighbours_share_out_half_their_difference),
        cmocka_unit_test(test_each_balancer_takes_over_from_another_and_comes_to_rest),
        cmocka_unit_test(test_a_settled_map_stays_still_while_boxes_come_and_go),
        cmocka_unit_test(test_a_new_node_halves_the_heaviest_and_a_loss_is_made_up_for),
        cmocka_unit_test(test_cuts_leave_an_attribute_that_every_box_spans),
        cmocka_unit_test(test_boxes_that_no_cut_can_part_move_nothing),
        cmocka_unit_test(test_thresholds_above_and_below_are_parted),
        cmocka_unit_test(test_a_missing_report_stops_a_round_and_a_foreign_one_is_refused),
        cmocka_unit_test(test_every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
