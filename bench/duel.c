#include "bench.h"

#include "scheduler/scheduler.h"

#include <stdlib.h>
#include <time.h>

// Each round starts with rows that are not timed, to fill the caches and wake the workers.
enum { WARMING_SHARE = 5 };

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_quantile(double *samples, size_t count, double fraction)
{
    qsort(samples, count, sizeof *samples, by_size);
    return samples[BRAID_MIN((size_t)((double)count * fraction), count - 1)];
}

double bench_round_trip_ns(void)
{
    braid_scheduler *scheduler;
    BENCH_CHECK(braid_scheduler_new(&bench_memory, &(braid_scheduler_options){.cores = BRAID_MIN(bench.cores, 2)},
                                    &scheduler, &error));
    const double round_trip_ns = braid_scheduler_measure_round_trip_ns(scheduler);
    braid_scheduler_free(scheduler);
    return round_trip_ns;
}

// What two readings of the clock differ by with nothing between them. Every sample holds this once.
static double clock_cost_ns(void)
{
    double samples[1001];
    for (size_t i = 0; i < BRAID_COUNT(samples); i++) {
        const int64_t before_ns = braid_steady_clock_ns();
        samples[i] = (double)(braid_steady_clock_ns() - before_ns);
    }
    return bench_quantile(samples, BRAID_COUNT(samples), 0.5);
}

// The last contender's workers must be asleep before the next one's need their cores.
static void let_workers_sleep(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 500 * 1000}, NULL);
}

static double time_row(bench_contender *self, int64_t due_ns)
{
    const uint64_t row = self->next_row++;
    if (self->prepare)
        self->prepare(self, row);
    int64_t now_ns = braid_steady_clock_ns(), began_ns = due_ns;
    while (now_ns < due_ns)
        began_ns = now_ns = braid_steady_clock_ns();
    self->answered_ns = 0;
    self->push(self, row);
    return (double)((self->answered_ns ? self->answered_ns : braid_steady_clock_ns()) - began_ns);
}

static void play_round(bench_contender *self, bench_arrivals arrivals, double *samples)
{
    const size_t warming = arrivals.rows / WARMING_SHARE;
    let_workers_sleep();
    self->is_timed = true;
    int64_t due_ns = 0;
    for (size_t i = 0; i < warming + arrivals.rows; i++) {
        due_ns = i == 0 || i == warming ? braid_steady_clock_ns() : due_ns;
        due_ns += (int64_t)(arrivals.gap_ns * (0.5 + bench_fraction(~self->next_row)));
        const double latency_ns = time_row(self, due_ns);
        if (i >= warming)
            samples[i - warming] = latency_ns;
    }
}

static void check_agreement(bench_contender *const *contenders, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (contenders[i]->results != contenders[0]->results || contenders[i]->digest != contenders[0]->digest)
            bench_fail("contenders 1 and %zu give different answers: %llu and %llu results", i + 1,
                       (unsigned long long)contenders[0]->results, (unsigned long long)contenders[i]->results);
    if (!contenders[0]->results)
        bench_fail("the workload has no results");
}

// The mean is the median of the rounds' means, so that one stall of the machine does not decide it.
static void summarise(bench_contender *self, double *samples, bench_arrivals arrivals, double clock_ns)
{
    const size_t count = arrivals.rows * arrivals.rounds;
    double *means = bench_allocate(arrivals.rounds * sizeof *means);
    for (size_t i = 0; i < count; i++)
        means[i / arrivals.rows] += samples[i] / (double)arrivals.rows;
    self->mean_ns = bench_quantile(means, arrivals.rounds, 0.5) - clock_ns;
    self->p50_ns = bench_quantile(samples, count, 0.5) - clock_ns;
    self->p99_ns = samples[count * 99 / 100] - clock_ns;
    self->p999_ns = samples[count * 999 / 1000] - clock_ns;
    braid_free(means);
}

void bench_duel(bench_contender *const *contenders, size_t count, bench_arrivals arrivals)
{
    arrivals.rounds = bench.quick ? 2 : arrivals.rounds;
    const size_t each = arrivals.rows * arrivals.rounds;
    double *samples = bench_allocate(count * each * sizeof *samples);
    for (size_t round = 0; round < arrivals.rounds; round++)
        for (size_t i = 0; i < count; i++)
            play_round(contenders[i], arrivals, samples + i * each + round * arrivals.rows);
    check_agreement(contenders, count);
    const double clock_ns = clock_cost_ns();
    for (size_t i = 0; i < count; i++)
        summarise(contenders[i], samples + i * each, arrivals, clock_ns);
    braid_free(samples);
}

static double race_round(bench_contender *self, size_t rows)
{
    let_workers_sleep();
    self->is_timed = false;
    const int64_t began_ns = braid_steady_clock_ns();
    for (const uint64_t end = self->next_row + rows; self->next_row < end; self->next_row++) {
        if (self->prepare)
            self->prepare(self, self->next_row);
        self->push(self, self->next_row);
    }
    return (double)(braid_steady_clock_ns() - began_ns) / (double)rows;
}

void bench_race(bench_contender *const *contenders, size_t count, size_t rows, size_t rounds)
{
    rounds = bench.quick ? 3 : rounds;
    double *samples = bench_allocate(count * rounds * sizeof *samples);
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < count; i++)
            samples[i * rounds + round] = race_round(contenders[i], rows);
    check_agreement(contenders, count);
    for (size_t i = 0; i < count; i++)
        contenders[i]->mean_ns = bench_quantile(samples + i * rounds, rounds, 0.5);
    braid_free(samples);
}

void bench_release(bench_contender *const *contenders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        contenders[i]->release(contenders[i]);
}
