// How latency changes with cores, branches, their cost, join inputs, selectivity and the rate of arrivals; whether
// 'auto' finds the better of 'never' and 'always'; and what it costs where forking cannot pay.
#include "bench.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NEVER, ALWAYS, AUTO, SERIAL_TREE, PARALLEL_TREES, STRATEGIES };
enum { SETTINGS = 3, ROUNDS = 21 };

static const char *const settings[] = {"never", "always", "auto"};

// Over all points: how far 'auto' was behind the better setting, as a share of what it is allowed.
static double worst_auto;

static double judge_auto(bench_contender *const *all)
{
    const double best_ns = fmin(all[NEVER]->p50_ns, all[ALWAYS]->p50_ns);
    worst_auto = fmax(worst_auto, (all[AUTO]->p50_ns - best_ns) / fmax(best_ns / 10, 30));
    return all[AUTO]->p50_ns / best_ns;
}

static bench_arrivals arrivals_apart(double gap_ns)
{
    return (bench_arrivals){gap_ns, (size_t)BRAID_MIN(1e7 / gap_ns + 20, 600), ROUNDS};
}

static bench_table branch_table(const char *title, const char *label)
{
    return (bench_table){.title = title,
                         .label = label,
                         .columns = {"never", "always", "auto", "speed-up", "auto / best", "round trip"}};
}

// Returns the speed-up of 'always'. With no `gap_ns`, one core is busy a third of the time.
static double add_branches(bench_table *table, bench_branches shape, double gap_ns, const char *format, double number)
{
    bench_contender *all[SETTINGS];
    for (size_t i = 0; i < SETTINGS; i++)
        all[i] = bench_branching_engine(shape, (bench_mode){i == NEVER ? 1 : bench.cores, settings[i], NULL});
    bench_duel(all, SETTINGS, arrivals_apart(gap_ns > 0 ? gap_ns : 3 * (double)shape.count * shape.cost_ns + 4000));
    const double speed_up = all[NEVER]->p50_ns / all[ALWAYS]->p50_ns;
    bench_table_add(table,
                    (double[]){all[NEVER]->p50_ns, all[ALWAYS]->p50_ns, all[AUTO]->p50_ns, speed_up, judge_auto(all),
                               bench_round_trip_ns()},
                    format, number);
    bench_release(all, SETTINGS);
    return speed_up;
}

static void finish(const bench_table *table, size_t lines, const char *plot)
{
    bench_table_end(table);
    bench_plot(table, lines, "ns", plot);
}

static void sweep_branch_cost(void)
{
    static const double costs_ns[] = {0, 50, 100, 200, 400, 800, 2000, 5000, 20000};
    bench_table table = branch_table("Branch cost: two conjuncts (p50, ns)", "cost of a branch (ns)");
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(costs_ns); i++) {
        const double speed_up =
            add_branches(&table, (bench_branches){.count = 2, costs_ns[i], 1}, 0, "%.0f", costs_ns[i]);
        if (costs_ns[i] == 5000)
            bench_target("one core over a fork, two branches of 5 us", speed_up, BENCH_AT_LEAST, 1.75);
    }
    finish(&table, SETTINGS, "latency-branch-cost");
}

static void sweep_branches(void)
{
    static const size_t counts[] = {1, 2, 3, 4, 8, 16};
    bench_table table = branch_table("Branches: conjuncts of 2 us (p50, ns)", "branches");
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(counts); i++)
        add_branches(&table, (bench_branches){.count = counts[i], 2000, 1}, 0, "%.0f", (double)counts[i]);
    finish(&table, SETTINGS, "latency-branches");
}

static void sweep_kinds(void)
{
    static const char *const kinds[] = {"%.0f conjuncts", "%.0f columns", "%.0f separate queries"};
    bench_table table = branch_table("Kinds of branch: 2 us each (p50, ns)", "branches");
    if (!bench_table_begin(&table))
        return;
    for (size_t kind = 0; kind < BRAID_COUNT(kinds); kind++)
        add_branches(&table, (bench_branches){.kind = (bench_branching)kind, 4, 2000, 1}, 0, kinds[kind], 4);
    bench_table_end(&table);
}

static void sweep_selectivity(void)
{
    static const double passes[] = {0.05, 0.3, 0.7, 0.95};
    bench_table table = branch_table("Selectivity: two conjuncts of 5 us (p50, ns)", "rows that each passes");
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(passes); i++)
        add_branches(&table, (bench_branches){.count = 2, 5000, passes[i]}, 0, "%.0f%%", 100 * passes[i]);
    finish(&table, SETTINGS, "latency-selectivity");
}

static const double rates[] = {500, 2000, 10000, 40000};

static void sweep_rate(void)
{
    bench_table table = branch_table("Arrival rate: two conjuncts of 5 us (p50, ns)", "rows a second");
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(rates); i++)
        add_branches(&table, (bench_branches){.count = 2, 5000, 1}, 1e9 / rates[i], "%.0f", rates[i]);
    finish(&table, SETTINGS, "latency-rate");
}

// ---- Joins

static bench_table join_table(const char *title, const char *label)
{
    return (bench_table){
        .title = title,
        .label = label,
        .columns = {"MJoin", "parallel MJoin", "auto", "serial tree", "parallel trees", "auto / best"}};
}

static bench_mode join_mode(size_t strategy, size_t cores)
{
    const bench_mode modes[] = {{1, "never", "mjoin"},
                                {cores, "always", "mjoin"},
                                {cores, "auto", "auto"},
                                {1, "never", "trees"},
                                {cores, "always", "trees"}};
    return modes[strategy];
}

static void add_join(bench_table *table, bench_star star, size_t cores, double gap_ns, const char *format,
                     double number)
{
    bench_contender *all[STRATEGIES];
    double cells[STRATEGIES + 1];
    for (size_t i = 0; i < STRATEGIES; i++)
        all[i] = bench_star_engine(star, join_mode(i, cores));
    bench_duel(all, STRATEGIES, arrivals_apart(gap_ns > 0 ? gap_ns : 4 * (double)star.inputs * star.cost_ns + 4000));
    for (size_t i = 0; i < STRATEGIES; i++)
        cells[i] = all[i]->p50_ns;
    cells[STRATEGIES] = judge_auto(all);
    bench_table_add(table, cells, format, number);
    bench_release(all, STRATEGIES);
}

static size_t next_core_count(size_t cores)
{
    return cores < bench.cores ? BRAID_MIN(cores < 4 ? cores + 1 : 2 * cores, bench.cores) : 2 * cores;
}

static void sweep_joins(void)
{
    static const size_t inputs[] = {3, 5, 9, 17};
    static const double costs_ns[] = {100, 1000, 10000}, passes[] = {0.3, 0.6, 0.9};
    const bench_star usual = {.inputs = 5, 256, 1, 2000};
    bench_table table = join_table("Join inputs: a star with probes of 2 us (p50, ns)", "inputs");
    if (bench_table_begin(&table)) {
        for (size_t i = 0; i < BRAID_COUNT(inputs); i++)
            add_join(&table, (bench_star){.inputs = inputs[i], 256, 1, 2000}, bench.cores, 0, "%.0f",
                     (double)inputs[i]);
        finish(&table, STRATEGIES, "latency-join-inputs");
    }
    table = join_table("Join probe cost: 5 inputs (p50, ns)", "cost of a probe (ns)");
    if (bench_table_begin(&table)) {
        for (size_t i = 0; i < BRAID_COUNT(costs_ns); i++)
            add_join(&table, (bench_star){.inputs = 5, 256, 1, costs_ns[i]}, bench.cores, 0, "%.0f", costs_ns[i]);
        finish(&table, STRATEGIES, "latency-join-cost");
    }
    table = join_table("Join selectivity: 5 inputs, probes of 2 us (p50, ns)", "rows that each probe passes");
    if (bench_table_begin(&table)) {
        for (size_t i = 0; i < BRAID_COUNT(passes); i++)
            add_join(&table, (bench_star){5, 256, 1, 2000, passes[i]}, bench.cores, 0, "%.0f%%", 100 * passes[i]);
        finish(&table, STRATEGIES, "latency-join-selectivity");
    }
    table = join_table("Join arrival rate: 5 inputs, probes of 2 us (p50, ns)", "rows a second");
    if (bench_table_begin(&table)) {
        for (size_t i = 0; i < BRAID_COUNT(rates); i++)
            add_join(&table, usual, bench.cores, 1e9 / rates[i], "%.0f", rates[i]);
        finish(&table, STRATEGIES, "latency-join-rate");
    }
    table = join_table("Join cores: 17 inputs, probes of 2 us (p50, ns)", "cores");
    if (bench_table_begin(&table)) {
        for (size_t cores = 1; cores <= bench.cores; cores = next_core_count(cores))
            add_join(&table, (bench_star){.inputs = 17, 256, 1, 2000}, cores, 0, "%.0f", (double)cores);
        finish(&table, STRATEGIES, "latency-join-cores");
    }
}

static void compare_drift(void)
{
    static const char *const labels[] = {"one tree: (a b) c", "one tree: (c b) a", "racing trees", "MJoin", "auto"};
    bench_table table = {.title = "Drift: a chain a - b - c whose rates and selectivities change places (ns)",
                         .label = "strategy",
                         .columns = {"mean", "p50", "p99"}};
    if (!bench_table_begin(&table))
        return;
    bench_contender *all[] = {
        bench_drifting_chain("abc", join_mode(SERIAL_TREE, 1)), bench_drifting_chain("cba", join_mode(SERIAL_TREE, 1)),
        bench_drifting_chain("abc", join_mode(PARALLEL_TREES, bench.cores)),
        bench_drifting_chain("abc", join_mode(NEVER, 1)), bench_drifting_chain("abc", join_mode(AUTO, bench.cores))};
    bench_duel(all, BRAID_COUNT(all), (bench_arrivals){100000, 2 * BENCH_PHASE_ROWS, 21});
    for (size_t i = 0; i < BRAID_COUNT(all); i++)
        bench_table_add(&table, (double[]){all[i]->mean_ns, all[i]->p50_ns, all[i]->p99_ns}, "%s", labels[i]);
    bench_target("the best single tree over racing trees, mean under drift",
                 fmin(all[0]->mean_ns, all[1]->mean_ns) / all[2]->mean_ns, BENCH_AT_LEAST, 1.3);
    bench_table_end(&table);
    bench_release(all, BRAID_COUNT(all));
}

// ---- Cores

// What giving a share to one worker costs the holder: the row is decided by the first branch, so the rest is not
// awaited.
static double posting_ns(void)
{
    const bench_branches shape = {.count = 2, 2000, 0.05};
    bench_contender *both[] = {bench_branching_engine(shape, (bench_mode){1, "never", NULL}),
                               bench_branching_engine(shape, (bench_mode){2, "always", NULL})};
    bench_duel(both, 2, arrivals_apart(16000));
    const double cost_ns = fmax(both[1]->p50_ns - both[0]->p50_ns, 0);
    bench_release(both, 2);
    return cost_ns;
}

// The model: the longest share, plus a hand-off, plus a little for each further worker. The first two are fitted to one
// and two cores, and the last to the most cores measured; with only two, it is what one posting costs.
static void sweep_cores(void)
{
    enum { BRANCHES = 32, MOST_MODELLED = 32 };
    const bench_branches shape = {.count = BRANCHES, 2000, 1};
    bench_table table = {.title = "Cores: 32 conjuncts of 2 us (p50, ns)",
                         .label = "cores",
                         .columns = {"measured", "modelled", "speed-up"}};
    bench_contender *all[BENCH_ROWS];
    size_t counts[BENCH_ROWS], measured = 0;
    if (!bench_table_begin(&table))
        return;
    for (size_t cores = 1; cores <= bench.cores; cores = next_core_count(cores)) {
        counts[measured] = cores;
        all[measured++] = bench_branching_engine(shape, (bench_mode){cores, "always", NULL});
    }
    bench_duel(all, measured, arrivals_apart(150000));
    const double branch_ns = all[0]->p50_ns / BRANCHES, most = (double)BRAID_MIN(bench.cores, BRANCHES);
    const double handoff_ns = measured > 1 ? fmax(all[1]->p50_ns - all[0]->p50_ns / 2, 0) : NAN;
    const double worker_ns =
        most > 2 ? fmax(all[measured - 1]->p50_ns - ceil(BRANCHES / most) * branch_ns - handoff_ns, 0) / (most - 2)
                 : posting_ns();
    for (size_t i = 0; i < measured; i++)
        bench_table_add(
            &table,
            (double[]){all[i]->p50_ns, i + 1 == measured ? all[i]->p50_ns : NAN, all[0]->p50_ns / all[i]->p50_ns},
            "%zu", counts[i]);
    for (size_t cores = 2 * bench.cores; measured > 1 && cores <= MOST_MODELLED; cores *= 2) {
        const double shares = (double)BRAID_MIN(cores, BRANCHES);
        const double model_ns = ceil(BRANCHES / shares) * branch_ns + handoff_ns + (shares - 2) * worker_ns;
        bench_table_add(&table, (double[]){NAN, model_ns, all[0]->p50_ns / model_ns}, "%zu*", cores);
    }
    bench_note("* Modelled, not measured: a branch takes %.0f ns, a hand-off %.0f, and each further worker %.0f.",
               branch_ns, handoff_ns, worker_ns);
    finish(&table, 2, "latency-cores");
    bench_release(all, measured);
}

// ---- Where forking cannot pay

static void pin(int first, int second)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)first, &set);
    CPU_SET((size_t)second, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        bench_fail("cannot pin this thread");
}

static pid_t start_busy_process(int cpu)
{
    const pid_t child = fork();
    if (child < 0)
        bench_fail("cannot start a busy process");
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pin(cpu, cpu);
    for (;;)
        bench_work(0, 1000000);
}

static void compare_with_busy_core(void)
{
    bench_table table = {.title = "A busy process on the spare core: two conjuncts of 5 us (ns)",
                         .label = "parallel",
                         .columns = {"p50", "p99", "p99.9"}};
    cpu_set_t allowed;
    if (bench.cores < 2 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 || !bench_table_begin(&table))
        return;
    int own = sched_getcpu(), spare = 0;
    while (spare == own || !CPU_ISSET((size_t)spare, &allowed))
        spare++;
    const pid_t busy = start_busy_process(spare);
    bench_contender *all[SETTINGS];
    pin(own, spare);
    for (size_t i = 0; i < SETTINGS; i++)
        all[i] = bench_branching_engine((bench_branches){.count = 2, 5000, 1},
                                        (bench_mode){i == NEVER ? 1 : 2, settings[i], NULL});
    pin(own, own);
    bench_duel(all, SETTINGS, (bench_arrivals){50000, 1000, ROUNDS});
    kill(busy, SIGKILL);
    waitpid(busy, NULL, 0);
    for (size_t i = 0; i < SETTINGS; i++)
        bench_table_add(&table, (double[]){all[i]->p50_ns, all[i]->p99_ns, all[i]->p999_ns}, "%s", settings[i]);
    bench_target("p99 of 'auto' over 'never', with the spare core busy", all[AUTO]->p99_ns / all[NEVER]->p99_ns,
                 BENCH_AT_MOST, 2);
    bench_table_end(&table);
    bench_release(all, SETTINGS);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void compare_saturation(void)
{
    static const double costs_ns[] = {0, 100, 400, 2000};
    bench_table table = {.title = "Saturation: two conjuncts, pushed without a pause (ns a row)",
                         .label = "cost of a branch, rows a push",
                         .columns = {"one core", "auto", "speed-up", "noise"}};
    double least = INFINITY;
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < 2 * BRAID_COUNT(costs_ns); i++) {
        const bench_branches shape = {BENCH_CONJUNCTS, 2, costs_ns[i / 2], 1, i % 2 ? 256 : 0};
        bench_contender *all[] = {bench_branching_engine(shape, (bench_mode){1, "never", NULL}),
                                  bench_branching_engine(shape, (bench_mode){bench.cores, "auto", NULL}),
                                  bench_branching_engine(shape, (bench_mode){1, "never", NULL})};
        bench_race(all, 3, 256 * (size_t)(2e4 / (shape.cost_ns + 50) + 8), 31);
        const double one_ns = (all[0]->mean_ns + all[2]->mean_ns) / 2, speed_up = one_ns / all[1]->mean_ns;
        least = fmin(least, speed_up);
        bench_table_add(&table,
                        (double[]){one_ns, all[1]->mean_ns, speed_up, fabs(all[0]->mean_ns - all[2]->mean_ns) / one_ns},
                        "%.0f ns, %zu", shape.cost_ns, BRAID_MAX(shape.batch, 1));
        bench_release(all, 3);
    }
    bench_note("Noise is how far apart two one-core engines were, as a share of their time.");
    bench_target("throughput of 'auto' over one core's, at its worst", least, BENCH_AT_LEAST, 1);
    bench_table_end(&table);
}

static double cpu_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void measure_idle(void)
{
    bench_table table = {
        .title = "Idle: the second after the last fork", .label = "parallel", .columns = {"% of a core"}};
    if (!bench_table_begin(&table))
        return;
    bench_contender *engine =
        bench_branching_engine((bench_branches){.count = 2, 5000, 1}, (bench_mode){bench.cores, "auto", NULL});
    bench_race(&engine, 1, 1000, 3);
    const double before = cpu_seconds();
    sleep(1);
    const double percent = 100 * (cpu_seconds() - before);
    bench_table_add(&table, &percent, "auto");
    bench_target("per cent of a core when idle", percent, BENCH_AT_MOST, 1);
    bench_table_end(&table);
    bench_release(&engine, 1);
}

void bench_latency(void)
{
    sweep_cores();
    sweep_branch_cost();
    sweep_branches();
    sweep_kinds();
    sweep_selectivity();
    sweep_rate();
    sweep_joins();
    if (!bench.only)
        bench_target("how far 'auto' is behind the better setting at its worst point, where 1 is 10% or 30 ns",
                     worst_auto, BENCH_AT_MOST, 1);
    compare_drift();
    compare_with_busy_core();
    compare_saturation();
    measure_idle();
}
