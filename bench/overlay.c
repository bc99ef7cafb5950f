// A simulation of balancing: the real map, reports and balancers on a crowd of boxes, with no network and no clock.
#include "../tests/overlay/crowd.h"
#include "bench.h"

enum { BOXES = 100000, ATTRIBUTES = 3, MOST_ROUNDS = 400, MOST_NEIGHBOURS = 64 };

static const double even = 1.1, narrow = 0.08, wide = 2;

typedef struct {
    double rounds; ///< NaN if the loads never became even.
    double unevenness, heaviest, moved, copies;
} outcome;

// From equal regions, until the loads are even.
static outcome simulate(size_t nodes, size_t attribute_count, double width, braid_balancer balancer)
{
    crowd *all = crowd_new(nodes, attribute_count, BOXES, width, 1);
    int rounds = 0;
    while (balancer != BRAID_BALANCE_EQUAL && all->unevenness > even && rounds < MOST_ROUNDS &&
           crowd_balance(all, balancer))
        rounds++;
    const outcome found = {all->unevenness > even ? (double)NAN : rounds, all->unevenness, (double)all->heaviest,
                           (double)all->moved, (double)all->copies};
    crowd_free(all);
    return found;
}

static void compare_with_published(void)
{
    static const double published[][3] = {{4, 3.0, 3}, {8, 5.9, 6}, {16, 9.3, 19}, {64, 10.5, 227}};
    static bench_table table = {"Simulation: neighbour balancing beside its published figures",
                                "nodes",
                                {"equal regions", "published ratio", "rounds to 1.1", "published rounds"},
                                .count = 0};
    if (!bench_table_begin(&table))
        return;
    double furthest = 0;
    for (size_t i = 0; i < BRAID_COUNT(published) - bench.quick; i++) {
        const size_t nodes = (size_t)published[i][0];
        const double equal = simulate(nodes, 1, narrow, BRAID_BALANCE_EQUAL).unevenness;
        const double rounds = simulate(nodes, 1, narrow, BRAID_BALANCE_NEIGHBOURS).rounds;
        bench_table_add(&table, (double[]){equal, published[i][1], rounds, published[i][2]}, "%zu", nodes);
        furthest = fmax(furthest, fabs(equal - published[i][1]));
    }
    bench_table_end(&table);
    bench_target("simulated equal regions: furthest from the published ratios", furthest, BENCH_AT_MOST, 0.1);
}

static void compare_balancers(bench_table *table, double width, const char *target)
{
    static const size_t sizes[] = {4, 16, 64, 256, 1024};
    static const struct {
        braid_balancer balancer;
        const char *name;
    } balancers[] = {{BRAID_BALANCE_EQUAL, "equal regions"},
                     {BRAID_BALANCE_NEIGHBOURS, "neighbours"},
                     {BRAID_BALANCE_QUANTILES, "quantiles"}};
    if (!bench_table_begin(table))
        return;
    for (size_t i = 0; i < (bench.quick ? 2 : BRAID_COUNT(sizes)); i++) {
        for (size_t k = 0; k < BRAID_COUNT(balancers); k++) {
            const braid_balancer balancer = balancers[k].balancer;
            if (balancer == BRAID_BALANCE_NEIGHBOURS && sizes[i] > MOST_NEIGHBOURS)
                continue;
            const outcome found = simulate(sizes[i], ATTRIBUTES, width, balancer);
            bench_table_add(table,
                            (double[]){found.rounds, found.unevenness, found.heaviest, found.moved, found.copies},
                            "%zu, %s", sizes[i], balancers[k].name);
            if (balancer == BRAID_BALANCE_QUANTILES && sizes[i] == 64)
                bench_target(target, found.rounds, BENCH_AT_MOST, 5);
        }
    }
    bench_table_end(table);
}

#define BALANCERS_TABLE(title)                                                                              \
    {                                                                                                       \
        title, "nodes, balancer", {"rounds to 1.1", "over mean", "heaviest", "moved", "copies"}, .count = 0 \
    }

void bench_overlay(void)
{
    static bench_table with_narrow = BALANCERS_TABLE("Simulation: 100,000 narrow boxes in three attributes");
    static bench_table with_wide = BALANCERS_TABLE("Simulation: 100,000 wide boxes in three attributes");
    compare_with_published();
    compare_balancers(&with_narrow, narrow, "simulated rounds to within 1.1 of the mean at 64 nodes, narrow boxes");
    compare_balancers(&with_wide, wide, "simulated rounds to within 1.1 of the mean at 64 nodes, wide boxes");
    bench_note("\nNeighbour balancing stops at 64 nodes here, since its rounds grow with the square of their number.");
}
