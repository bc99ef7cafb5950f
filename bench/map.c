// The nearest road of each fix: Braid against PostGIS and GEOS, and with a slow store against the published form.
#include "map.h"

#include <time.h>

enum { POSTGIS, GEOS, FIRST_MESH, MESHES = 3, MEASURING = FIRST_MESH + MESHES, CONTENDERS };
enum { TIMED_ROWS = 200, ROUNDS = 7, GAP_NS = 800 * 1000, SETTLING_US = 200 * 1000, DRIVE_S = 3 };

static const int meshes_m[MESHES] = {25, 50, 100};
static const size_t fleets[] = {1, 10, 100, 1000};

// Each vehicle's first fix is a jump, which waits for its meshes. It comes before anything is timed.
static void take_first_fixes(bench_matcher *matcher)
{
    for (; matcher->base.next_row < matcher->drive->vehicles; matcher->base.next_row++)
        matcher->base.push(&matcher->base, matcher->base.next_row);
    nanosleep(&(struct timespec){.tv_nsec = SETTLING_US * 1000L}, NULL);
}

// ---- Against the peers ----------------------------------------------------------------------------------------------

typedef struct {
    double over_postgis, over_geos;
} least_gains;

static void duel(bench_table *table, bench_drive drive, least_gains *gains)
{
    bench_drive_make(&drive);
    bench_matcher *matchers[CONTENDERS] = {bench_postgis_matcher(&drive), bench_geos_matcher(&drive),
                                           [MEASURING] =
                                               bench_engine_matcher(&drive, (bench_map_setup){50, .measures = true})};
    for (size_t i = 0; i < MESHES; i++)
        matchers[FIRST_MESH + i] = bench_engine_matcher(&drive, (bench_map_setup){.mesh_m = meshes_m[i]});
    bench_contender *contenders[CONTENDERS];
    for (size_t i = 0; i < CONTENDERS; i++) {
        take_first_fixes(matchers[i]);
        contenders[i] = &matchers[i]->base;
    }
    bench_duel(contenders, CONTENDERS, (bench_arrivals){GAP_NS, TIMED_ROWS, ROUNDS});

    double cells[CONTENDERS + 2], slowest_us = 0;
    for (size_t i = 0; i < CONTENDERS; i++) {
        bench_matchers_compare(matchers[POSTGIS], matchers[i]);
        cells[i] = contenders[i]->mean_ns / 1000;
        slowest_us = i >= FIRST_MESH && i < MEASURING ? fmax(slowest_us, cells[i]) : slowest_us;
    }
    cells[CONTENDERS] = cells[POSTGIS] / slowest_us;
    cells[CONTENDERS + 1] = cells[GEOS] / slowest_us;
    *gains = (least_gains){fmin(gains->over_postgis, cells[CONTENDERS]), fmin(gains->over_geos, cells[CONTENDERS + 1])};
    bench_table_add(table, cells, "%zu", drive.vehicles);
    bench_release(contenders, CONTENDERS);
    braid_free(drive.fixes);
}

static void against_peers(const bench_roads *roads, bool is_convoy)
{
    bench_table table = {
        .title = is_convoy ? "Vehicles near one car, against MAP_AROUND it: mean latency in us"
                           : "A roaming fleet, against the whole map: mean latency in us",
        .label = "vehicles",
        .columns = {"PostGIS", "GEOS", "mesh 25", "mesh 50", "mesh 100", "50+metres", "x PostGIS", "x GEOS"}};
    least_gains gains = {INFINITY, INFINITY};
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(fleets); i++)
        duel(&table, (bench_drive){roads, fleets[i], fleets[i] + (size_t)2 * TIMED_ROWS * ROUNDS, is_convoy, NULL},
             &gains);
    bench_table_end(&table);
    bench_plot(&table, MEASURING, "mean latency (us)", is_convoy ? "map-around" : "map-fleet");
    bench_note(
        "The gains are those of the slowest mesh. \"50+metres\" also selects ST_Distance, which the peers do not.");
    bench_target(is_convoy ? "MAP_AROUND: least gain in mean latency over PostGIS"
                           : "whole map: least gain in mean latency over PostGIS",
                 gains.over_postgis, BENCH_AT_LEAST, 100);
    bench_target(is_convoy ? "MAP_AROUND: least gain in mean latency over GEOS"
                           : "whole map: least gain in mean latency over GEOS",
                 gains.over_geos, BENCH_AT_LEAST, 3);
}

// ---- With a slow store ----------------------------------------------------------------------------------------------

typedef struct {
    double crossings, waits, worst_us;
} outcome;

static bool crosses(const bench_drive *drive, size_t row, int mesh_m)
{
    const braid_box box = drive->roads->box;
    const braid_point degree = braid_degree_metres(box.south), a = drive->fixes[row - drive->vehicles],
                      b = drive->fixes[row];
    return floor((a.x - box.west) * degree.x / mesh_m) != floor((b.x - box.west) * degree.x / mesh_m) ||
           floor((a.y - box.south) * degree.y / mesh_m) != floor((b.y - box.south) * degree.y / mesh_m);
}

// A few vehicles would take minutes to cross enough meshes, so their drives are played faster, which is only harder.
static size_t haste_of(size_t vehicles)
{
    return vehicles < 100 ? 10 : 1;
}

// A fix's time is that of its push, whatever the fixes before it took.
static outcome drive_slowly(const bench_drive *drive, bench_map_setup setup)
{
    bench_matcher *matcher = bench_engine_matcher(drive, setup);
    take_first_fixes(matcher);
    const uint64_t first_waits = bench_engine_waits(matcher);
    const int64_t gap_ns = 1000000000 / (int64_t)(BENCH_FIXES_A_SECOND * drive->vehicles * haste_of(drive->vehicles));
    outcome result = {0};
    int64_t due_ns = braid_steady_clock_ns();
    for (size_t row = drive->vehicles; row < drive->count; row++, due_ns += gap_ns) {
        int64_t began_ns;
        while ((began_ns = braid_steady_clock_ns()) < due_ns)
            continue;
        matcher->base.push(&matcher->base, row);
        const double took_us = (double)(braid_steady_clock_ns() - began_ns) / 1000;
        if (crosses(drive, row, setup.mesh_m))
            result = (outcome){result.crossings + 1, 0, fmax(result.worst_us, took_us)};
    }
    result.waits = (double)(bench_engine_waits(matcher) - first_waits);
    if (matcher->base.results != drive->count)
        bench_fail("only %llu of %zu fixes were matched", (unsigned long long)matcher->base.results, drive->count);
    matcher->base.release(&matcher->base);
    return result;
}

static double compare_refills(bench_table *table, bench_drive drive)
{
    double waits = 0;
    drive.count = drive.vehicles * (1 + BENCH_FIXES_A_SECOND * haste_of(drive.vehicles) * (bench.quick ? 1 : DRIVE_S));
    bench_drive_make(&drive);
    for (size_t i = 0; i < MESHES; i++) {
        const outcome ours = drive_slowly(&drive, (bench_map_setup){meshes_m[i], .is_slow = true});
        const outcome published =
            drive_slowly(&drive, (bench_map_setup){meshes_m[i], .is_slow = true, .is_inline = true});
        bench_table_add(table,
                        (double[]){ours.crossings, ours.waits, ours.worst_us, published.waits, published.worst_us},
                        "%s of %zu, mesh %d", drive.is_convoy ? "MAP_AROUND" : "fleet", drive.vehicles, meshes_m[i]);
        waits += ours.waits;
    }
    braid_free(drive.fixes);
    return waits;
}

static void with_slow_store(const bench_roads *roads)
{
    bench_table table = {
        .title = "A slow store, 5 ms more for each call: waits, and the worst latency at a mesh crossing in us",
        .label = "drive",
        .columns = {"crossings", "waits", "worst", "inline waits", "inline worst"}};
    if (!bench_table_begin(&table))
        return;
    double waits = compare_refills(&table, (bench_drive){.roads = roads, .vehicles = 1, .is_convoy = true});
    waits += compare_refills(&table, (bench_drive){.roads = roads, .vehicles = 1});
    waits += compare_refills(&table, (bench_drive){.roads = roads, .vehicles = 1000});
    bench_table_end(&table);
    bench_note("Vehicles drive at %d m/s, and a lone one at ten times that. \"inline\" refills on the data path, as "
               "published.",
               BENCH_SPEED_M_S);
    bench_target("rows that waited for a slow store, after each vehicle's first", waits, BENCH_AT_MOST, 0);
}

void bench_map(void)
{
    const bench_roads *roads = bench_roads_load();
    bench_note("%s: %zu roads of %zu segments. Each vehicle reports %d times a second.", roads->title,
               roads->road_count, roads->segments.count / 2, BENCH_FIXES_A_SECOND);
    against_peers(roads, false);
    against_peers(roads, true);
    with_slow_store(roads);
}
