// The baseline: dsyrk adds the new basic window to the cross-products and takes the old one off, and they are scanned.
#include "correlate.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { ROW_MAJOR = 101, TRANSPOSED = 112, UPPER = 121, STRETCH = 32, ROWS_PER_ITEM = 16, MOST_HANDS = 2 };

static struct {
    void (*dsyrk)(int order, int triangle, int form, int n, int k, double alpha, const double *a, int a_stride,
                  double beta, double *c, int c_stride);
    void (*set_threads)(int count);
    const char *(*name_kernels)(void);
} blas;

typedef struct {
    alignas(BRAID_CACHE_LINE) BRAID_ARRAY(braid_pair) pairs;
} findings;

typedef struct {
    bench_finder finder;
    braid_hands hands;
    size_t series, steps;
    double *ring, *products, *sums, *gains, *shifts;
    findings found[MOST_HANDS];
} baseline;

// OpenBLAS gives a processor that is newer than itself old kernels, so it is told what this one can do.
static const char *best_kernels(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return "SkylakeX";
    if (__builtin_cpu_supports("avx2"))
        return "Haswell";
#endif
    return NULL;
}

// It is loaded only now, because it starts threads that would disturb the other benchmarks.
const char *bench_blas_load(void)
{
    if (best_kernels())
        setenv("OPENBLAS_CORETYPE", best_kernels(), 0);
    void *library = dlopen("libopenblas.so.0", RTLD_NOW);
    if (!library)
        bench_fail("cannot load OpenBLAS: %s", dlerror());
    *(void **)&blas.dsyrk = dlsym(library, "cblas_dsyrk");
    *(void **)&blas.set_threads = dlsym(library, "openblas_set_num_threads");
    *(void **)&blas.name_kernels = dlsym(library, "openblas_get_corename");
    if (!blas.dsyrk || !blas.set_threads || !blas.name_kernels)
        bench_fail("libopenblas.so.0 lacks a function");
    return blas.name_kernels();
}

BRAID_INLINE double r_of(const baseline *self, size_t a, size_t b)
{
    return self->products[a * self->series + b] * self->gains[a] * self->gains[b] - self->shifts[a] * self->shifts[b];
}

// Each stretch is tested in vectors, into a mask. The arrays are padded for the last.
BRAID_VECTOR_CLONES
static void scan_row(baseline *self, size_t a, findings *found)
{
    for (size_t first = a + 1; first < self->series; first += STRETCH) {
        uint64_t hits = 0;
        for (uint64_t i = 0; i < STRETCH; i++)
            hits |= (uint64_t)(fabs(r_of(self, a, first + i)) >= BENCH_THRESHOLD) << i;
        BRAID_EACH_BIT(i, hits)
            if (!braid_array_push(&self->finder.memory, &found->pairs,
                                  (braid_pair){(uint32_t)a, (uint32_t)(first + i), r_of(self, a, first + i)}))
                bench_fail("out of memory");
    }
}

static void scan_rows(void *job, size_t item, size_t hand)
{
    baseline *self = job;
    for (size_t a = item * ROWS_PER_ITEM; a < BRAID_MIN((item + 1) * ROWS_PER_ITEM, self->series); a++)
        scan_row(self, a, &self->found[hand]);
}

static void scan(baseline *self)
{
    for (size_t i = 0; i < self->series; i++) {
        const double sum = self->sums[i];
        self->gains[i] = 1 / sqrt(self->products[i * self->series + i] - sum * sum / BENCH_POINTS);
        self->shifts[i] = sum / sqrt(BENCH_POINTS) * self->gains[i];
    }
    self->hands.share(self->hands.user, scan_rows, self, (self->series + ROWS_PER_ITEM - 1) / ROWS_PER_ITEM);
    for (findings *found = self->found; found < self->found + MOST_HANDS; found++) {
        for (size_t i = 0; i < found->pairs.count; i++)
            self->finder.digest += bench_pair_digest(found->pairs.items[i].a, found->pairs.items[i].b);
        self->finder.found += found->pairs.count;
        found->pairs.count = 0;
    }
}

BRAID_VECTOR_CLONES
static void add_sums(double *restrict sums, const double *restrict block, size_t series, double sign)
{
    for (size_t step = 0; step < BENCH_EVERY; step++, block += series) {
        size_t first = 0;
        for (; first + 8 <= series; first += 8)
            for (size_t i = 0; i < 8; i++)
                sums[first + i] += sign * block[first + i];
        for (; first < series; first++)
            sums[first] += sign * block[first];
    }
}

static void add_block(baseline *self, const double *block, double sign)
{
    const int n = (int)self->series;
    blas.dsyrk(ROW_MAJOR, UPPER, TRANSPOSED, n, BENCH_EVERY, sign, block, n, 1, self->products, n);
    add_sums(self->sums, block, self->series, sign);
}

static void take(bench_finder *finder, const double *rows, size_t steps)
{
    baseline *self = (baseline *)finder;
    blas.set_threads((int)self->hands.count);
    for (; steps; steps -= BENCH_EVERY, rows += BENCH_EVERY * self->series) {
        double *block = self->ring + self->steps % BENCH_POINTS * self->series;
        if (self->steps >= BENCH_POINTS)
            add_block(self, block, -1);
        add_block(self, memcpy(block, rows, BENCH_EVERY * self->series * sizeof *rows), 1);
        self->steps += BENCH_EVERY;
        if (self->steps >= BENCH_POINTS)
            scan(self);
    }
}

static void release(bench_finder *finder)
{
    baseline *self = (baseline *)finder;
    void *blocks[] = {self->ring,
                      self->products,
                      self->sums,
                      self->gains,
                      self->shifts,
                      self->found[0].pairs.items,
                      self->found[1].pairs.items,
                      self};
    for (size_t i = 0; i < BRAID_COUNT(blocks); i++)
        braid_free(blocks[i]);
}

static double *new_reals(baseline *self, size_t count)
{
    double *reals = braid_allocate_lines(&self->finder.memory, (count + STRETCH) * sizeof *reals);
    if (!reals)
        bench_fail("out of memory");
    return reals;
}

bench_finder *bench_blas_new(size_t series, braid_hands hands)
{
    baseline *self = braid_allocate_lines(&bench_memory, sizeof *self);
    if (!self)
        bench_fail("out of memory");
    *self = (baseline){.finder = {.take = take, .release = release}, .hands = hands, .series = series};
    self->ring = new_reals(self, BENCH_POINTS * series);
    self->products = new_reals(self, series * series);
    self->sums = new_reals(self, series);
    self->gains = new_reals(self, series);
    self->shifts = new_reals(self, series);
    return &self->finder;
}
