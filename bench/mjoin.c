// MJoin on one core and on several, beside one written by hand; and the shortest way through the engine.
#include "bench.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HAND, NEVER, ALWAYS, CONTENDERS };

static bench_table star_table(const char *title, const char *label)
{
    return (bench_table){.title = title,
                         .label = label,
                         .columns = {"hand p50", "never p50", "always p50", "never p99", "always p99", "never p99.9",
                                     "always p99.9", "speed-up", "round trip"}};
}

// Returns how many times lower 'always' has its median than 'never'.
static double add_star(bench_table *table, bench_star star, double expected_ns, const char *label, size_t number)
{
    bench_contender *all[] = {bench_star_by_hand(star), bench_star_engine(star, (bench_mode){1, "never", "mjoin"}),
                              bench_star_engine(star, (bench_mode){bench.cores, "always", "mjoin"})};
    const double gap_ns = 4 * expected_ns + 4000;
    bench_duel(all, CONTENDERS, (bench_arrivals){gap_ns, (size_t)BRAID_MIN(2e7 / gap_ns + 50, 1000), 15});
    const double speed_up = all[NEVER]->p50_ns / all[ALWAYS]->p50_ns;
    const double cells[] = {all[HAND]->p50_ns,    all[NEVER]->p50_ns,  all[ALWAYS]->p50_ns,  all[NEVER]->p99_ns,
                            all[ALWAYS]->p99_ns,  all[NEVER]->p999_ns, all[ALWAYS]->p999_ns, speed_up,
                            bench_round_trip_ns()};
    bench_table_add(table, cells, "%s%zu", label, number);
    bench_release(all, CONTENDERS);
    return speed_up;
}

static void sweep_inputs(double cost_ns, const char *title, const char *plot)
{
    static const size_t inputs[] = {2, 3, 5, 9, 17, 32};
    bench_table table = star_table(title, "inputs");
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(inputs); i++) {
        const double speed_up = add_star(&table, (bench_star){.inputs = inputs[i], 1024, 1, cost_ns},
                                         (double)inputs[i] * (cost_ns + 50), "", inputs[i]);
        if (cost_ns > 0 && (inputs[i] == 5 || inputs[i] == 9))
            bench_target(inputs[i] == 5 ? "'never' over 'always', 5 inputs, probes of 5 us"
                                        : "'never' over 'always', 9 inputs, probes of 5 us",
                         speed_up, BENCH_AT_LEAST, 1.6);
    }
    bench_table_end(&table);
    bench_plot(&table, CONTENDERS, "ns", plot);
}

static void sweep_cost(void)
{
    static const size_t costs_ns[] = {50, 200, 1000, 5000, 20000};
    bench_table table = star_table("Probe cost: 5 inputs, windows of 1,024 (ns)", "cost of a probe (ns)");
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(costs_ns); i++)
        add_star(&table, (bench_star){.inputs = 5, 1024, 1, (double)costs_ns[i]}, 4 * (double)costs_ns[i], "",
                 costs_ns[i]);
    bench_table_end(&table);
    bench_plot(&table, CONTENDERS, "ns", "mjoin-cost");
}

static void sweep_window(void)
{
    bench_table table =
        star_table("Window size: 5 inputs, 4 keys, a distance to each candidate (ns)", "rows in a window");
    if (!bench_table_begin(&table))
        return;
    for (size_t window = 64; window <= 256 * 1024; window *= 8)
        add_star(&table, (bench_star){.inputs = 5, window, window / 4}, (double)window, "", window);
    bench_table_end(&table);
    bench_plot(&table, CONTENDERS, "ns", "mjoin-window");
}

static void compare_cheap_join(void)
{
    bench_table table = {.title = "A cheap 5-way equi-join on one core, pushed row by row: all the work for a row (ns)",
                         .label = "rows in a window",
                         .columns = {"by hand", "Braid", "ratio"}};
    if (!bench_table_begin(&table))
        return;
    for (size_t window = 1024; window <= 256 * 1024; window *= 16) {
        const bench_star star = {.inputs = 5, window, 1};
        bench_contender *both[] = {bench_star_by_hand(star),
                                   bench_star_engine(star, (bench_mode){1, "never", "mjoin"})};
        bench_race(both, 2, 100000, 21);
        const double ratio = both[1]->mean_ns / both[0]->mean_ns;
        bench_table_add(&table, (double[]){both[0]->mean_ns, both[1]->mean_ns, ratio}, "%zu", window);
        bench_target(window == 1024        ? "Braid over hand-written, cheap 5-way join, windows of 1,024"
                     : window == 16 * 1024 ? "the same, windows of 16,384"
                                           : "the same, windows of 262,144",
                     ratio, BENCH_AT_MOST, 3);
        bench_release(both, 2);
    }
    bench_table_end(&table);
}

// Half of a round trip of 24 bytes to a process that is blocked in read().
static double socket_hop_ns(void)
{
    int ends[2];
    char message[24] = {0};
    double samples[3000];
    const pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
    if (child < 0)
        bench_fail("cannot start a process to echo");
    close(ends[!child]);
    while (!child && read(ends[0], message, sizeof message) > 0 && write(ends[0], message, sizeof message) > 0)
        continue;
    if (!child)
        _exit(0);
    for (size_t i = 0; i < BRAID_COUNT(samples); i++) {
        const int64_t began_ns = braid_steady_clock_ns();
        if (write(ends[1], message, sizeof message) < 0 || read(ends[1], message, sizeof message) <= 0)
            bench_fail("the echo has gone");
        samples[i] = (double)(braid_steady_clock_ns() - began_ns) / 2;
    }
    close(ends[1]);
    waitpid(child, NULL, 0);
    return bench_quantile(samples, BRAID_COUNT(samples), 0.5);
}

static void compare_filter(void)
{
    bench_table table = {.title = "From push to callback through a filter, with the default settings (ns)",
                         .label = "way",
                         .columns = {"p50", "p99", "p99.9"}};
    if (!bench_table_begin(&table))
        return;
    double hops_ns[3] = {socket_hop_ns(), socket_hop_ns()};
    bench.counting = true;
    bench_contender *filter =
        bench_branching_engine((bench_branches){.count = 1, .pass = 1}, (bench_mode){0, "auto", NULL});
    bench.counting = false;
    bench_race(&filter, 1, 100, 1);
    const uint64_t before = bench_allocations();
    bench_duel(&filter, 1, (bench_arrivals){2000, 10000, 15});
    const uint64_t allocations = bench_allocations() - before;
    bench_table_add(&table, (double[]){filter->p50_ns, filter->p99_ns, filter->p999_ns}, "Braid");
    const double filter_ns = filter->p50_ns;
    bench_release(&filter, 1);
    hops_ns[2] = socket_hop_ns();
    const double hop_ns = bench_quantile(hops_ns, 3, 0.5);
    bench_table_add(&table, (double[]){hop_ns, NAN, NAN}, "one hop over a Unix socket");
    bench_table_end(&table);
    bench_target("a Unix-socket hop over push to callback", hop_ns / filter_ns, BENCH_AT_LEAST, 100);
    bench_target("allocations while those rows were pushed", (double)allocations, BENCH_AT_MOST, 0);
}

void bench_mjoin(void)
{
    sweep_inputs(0, "Inputs: a cheap equi-join, windows of 1,024 (ns)", "mjoin-inputs-cheap");
    sweep_inputs(5000, "Inputs: probes of 5 us, windows of 1,024 (ns)", "mjoin-inputs");
    sweep_cost();
    sweep_window();
    compare_cheap_join();
    compare_filter();
}
