// The roads of the `map` benchmark, and drives along them.
#include "../cli/demo/town.h"
#include "map.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define MONACO "../shared/data/maps/monaco.osm.pbf"

enum { TOWN_BLOCKS = 40, NOISE_M = 5, CONVOY_FIXES = 10 };

static braid_arena texts = {.memory = &bench_memory};

static int compare_points(braid_point a, braid_point b)
{
    return a.x != b.x ? braid_real_compare(a.x, b.x) : braid_real_compare(a.y, b.y);
}

static int by_start(const void *a, const void *b)
{
    const bench_segment *x = a, *y = b;
    const int order = compare_points(x->from, y->from);
    return order ? order : compare_points(x->to, y->to);
}

static braid_status add_road(void *user, const braid_feature *feature)
{
    bench_roads *roads = user;
    roads->road_count++;
    roads->box = braid_box_join(roads->box, braid_geometry_box(feature->geom));
    BRAID_EACH_SEGMENT(walk, feature->geom)
        if (compare_points(walk.from, walk.to) != 0 &&
            !(braid_array_push(&bench_memory, &roads->segments, (bench_segment){walk.from, walk.to, feature->key.id}) &&
              braid_array_push(&bench_memory, &roads->segments, (bench_segment){walk.to, walk.from, feature->key.id})))
            return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}

void bench_roads_import(const bench_roads *roads, const char *location)
{
    const char *arguments[] = {bench.braid, "map", "import", roads->osm_path, location, NULL};
    pid_t pid;
    int status;
    if (posix_spawn(&pid, bench.braid, NULL, NULL, (char **)arguments, environ) != 0 || waitpid(pid, &status, 0) < 0 ||
        status)
        bench_fail("cannot import %s", roads->osm_path);
}

const bench_roads *bench_roads_load(void)
{
    static bench_roads roads;
    braid_buffer town = {.memory = &bench_memory};
    braid_town_write(&town, TOWN_BLOCKS);
    bench_write("town", "osm", &town);
    braid_buffer_fini(&town);
    const char *named = getenv("BRAID_BENCH_MAP");
    roads.osm_path = named                       ? named
                     : access(MONACO, R_OK) == 0 ? MONACO
                                                 : braid_arena_print(&texts, "%s/town.osm", bench.folder);
    roads.title = strrchr(roads.osm_path, '/') ? strrchr(roads.osm_path, '/') + 1 : roads.osm_path;
    roads.map_path = braid_arena_print(&texts, "%s/roads.map", bench.folder);
    roads.box = BRAID_EMPTY_BOX;
    BENCH_CHECK(braid_osm_read(
        &(braid_osm_request){roads.osm_path, 1 << BRAID_LAYER_ROAD, &bench_memory, NULL, add_road, &roads}, &error));
    if (!roads.segments.count)
        bench_fail("%s has no roads", roads.osm_path);
    qsort(roads.segments.items, roads.segments.count, sizeof *roads.segments.items, by_start);
    roads.degree = braid_degree_metres(braid_box_centre(roads.box).y);
    bench_roads_import(&roads, roads.map_path);
    return &roads;
}

// ---- Drives ---------------------------------------------------------------------------------------------------------

typedef struct {
    const bench_segment *segment;
    double along_m;
    uint64_t seed;
} vehicle;

static double length_m(const bench_roads *roads, const bench_segment *segment)
{
    return hypot((segment->to.x - segment->from.x) * roads->degree.x,
                 (segment->to.y - segment->from.y) * roads->degree.y);
}

// Any way on from the end of a segment. It turns back only at a dead end.
static const bench_segment *choose_turn(const bench_roads *roads, const bench_segment *segment, uint64_t choice)
{
    const bench_segment *all = roads->segments.items, *end = all + roads->segments.count;
    const bench_segment *back =
        bsearch(&(bench_segment){segment->to, segment->from, 0}, all, roads->segments.count, sizeof *all, by_start);
    const bench_segment *first = back, *last = back;
    while (first > all && compare_points(first[-1].from, back->from) == 0)
        first--;
    while (last + 1 < end && compare_points(last[1].from, back->from) == 0)
        last++;
    const bench_segment *chosen = first == last ? back : first + choice % (uint64_t)(last - first);
    return chosen + (first != last && chosen >= back);
}

static braid_point step_on(const bench_roads *roads, vehicle *car)
{
    car->along_m += (double)BENCH_SPEED_M_S / BENCH_FIXES_A_SECOND;
    while (car->along_m > length_m(roads, car->segment)) {
        car->along_m -= length_m(roads, car->segment);
        car->segment = choose_turn(roads, car->segment, car->seed = bench_random(car->seed));
    }
    const bench_segment *on = car->segment;
    const double share = car->along_m / length_m(roads, on);
    return (braid_point){on->from.x + (on->to.x - on->from.x) * share, on->from.y + (on->to.y - on->from.y) * share};
}

void bench_drive_make(bench_drive *drive)
{
    const bench_roads *roads = drive->roads;
    drive->fixes = bench_allocate(drive->count * sizeof *drive->fixes);
    for (size_t number = 0; number < drive->vehicles; number++) {
        const uint64_t seed = bench_random(drive->is_convoy ? 0 : number);
        vehicle car = {&roads->segments.items[seed % roads->segments.count], 0, seed};
        for (size_t lead = drive->is_convoy ? number % CONVOY_FIXES : 0; lead; lead--)
            step_on(roads, &car);
        for (size_t row = number; row < drive->count; row += drive->vehicles) {
            const braid_point at = step_on(roads, &car);
            drive->fixes[row] = (braid_point){at.x + (2 * bench_fraction(2 * row) - 1) * NOISE_M / roads->degree.x,
                                              at.y + (2 * bench_fraction(2 * row + 1) - 1) * NOISE_M / roads->degree.y};
        }
    }
}

// ---- Matchers -------------------------------------------------------------------------------------------------------

void *bench_matcher_new(const bench_drive *drive, size_t size, void (*push)(bench_contender *, uint64_t),
                        void (*release)(bench_contender *))
{
    bench_matcher *self = bench_allocate(size);
    *self =
        (bench_matcher){{.push = push, .release = release}, drive, bench_allocate(drive->count * sizeof *self->found)};
    return self;
}

void bench_matcher_free(bench_contender *self)
{
    braid_free(((bench_matcher *)self)->found);
    braid_free(self);
}

static double distance_m(const bench_roads *roads, int64_t road, braid_point fix)
{
    double least_m = INFINITY;
    braid_buffer line = {.memory = &bench_memory};
    char point[BRAID_POINT_BYTES];
    for (const bench_segment *each = roads->segments.items; each < roads->segments.items + roads->segments.count;
         each++) {
        if (each->road != road)
            continue;
        line.length = 0;
        braid_geometry_add_line(&line, (braid_point[]){each->from, each->to}, 2);
        least_m = fmin(least_m, braid_geometry_distance(braid_bytes(line.bytes, line.length),
                                                        braid_geometry_of_point(fix, point), NULL));
    }
    braid_buffer_fini(&line);
    return least_m;
}

// The peers measure in a plane, so they may differ where two roads are within a hundredth of each other.
void bench_matchers_compare(const bench_matcher *a, const bench_matcher *b)
{
    const bench_drive *drive = a->drive;
    for (size_t row = 0; row < a->base.next_row; row++) {
        if (a->found[row] == b->found[row])
            continue;
        const double first_m = distance_m(drive->roads, a->found[row], drive->fixes[row]);
        if (!(fabs(first_m - distance_m(drive->roads, b->found[row], drive->fixes[row])) <= 0.01 * first_m + 0.02))
            bench_fail("fix %zu is matched to road %lld and to road %lld", row, (long long)a->found[row],
                       (long long)b->found[row]);
    }
}
