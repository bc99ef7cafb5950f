// A tour of maps: a car drives through a made-up town, is matched to its road, and is warned of what lies ahead.
#include "demo.h"
#include "town.h"

#include <braid/braid.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PICTURE "braid-map.svg"

enum {
    BLOCKS = 7,
    MESH_M = 50,
    SPAN = 5,
    FIXES_A_BLOCK = 8,
    NOISE_M = 7,
    MARGIN_M = 25,
    ROADS = 2 * BLOCKS * (BLOCKS + 1)
};

static const char sql[] =
    "CREATE STREAM ego (ts TIMESTAMP, lon DOUBLE, lat DOUBLE, course DOUBLE);\n"
    "CREATE TABLE incidents (id BIGINT PRIMARY KEY, what TEXT, street TEXT, place GEOMETRY);\n\n"
    "CREATE QUERY around AS SELECT * FROM MAP_AROUND(town, ego, lon, lat, mesh => 50, span => 5);\n\n"
    "CREATE QUERY matched AS\n"
    "SELECT ST_Point(e.lon, e.lat) AS fix, ST_ClosestPoint(r.geom, ST_Point(e.lon, e.lat)) AS place,\n"
    "       r.name AS street, e.ts, e.course\n"
    "FROM ego e NEAREST JOIN around r ON r.layer = 'road' AND ST_DWithin(r.geom, ST_Point(e.lon, e.lat), 25);\n\n"
    "CREATE QUERY warnings AS\n"
    "SELECT m.place, m.ts, m.street, i.what, ST_Distance(m.place, i.place) AS metres\n"
    "FROM matched m NEAREST JOIN incidents i\n"
    "  ON i.street = m.street AND ST_DWithin(m.place, i.place, 120)\n"
    " AND cos(ST_Azimuth(m.place, i.place) - radians(m.course)) > 0.8;\n";

// In blocks. The second incident is near the route but on another street, so it gives no warning.
static const braid_point route[] = {{0.3, 1}, {2, 1}, {2, 3}, {5, 3}, {5, 5.4}};
static const struct {
    const char *what, *street;
    braid_point at;
} incidents[] = {{"accident", "Dock Street", {4.4, 3}}, {"roadworks", "Cedar Street", {2.6, 2}}};

typedef struct {
    braid_engine *engine;
    braid_box box;
    braid_point degree, last_fix;
    braid_buffer roads, signals, marks; // Layers of the picture.
    bool is_in_range[ROADS + 1];        // By id.
    size_t fixes, matches, inserts, deletes;
} tour;

// ---- The picture, in metres from the north-west corner --------------------------------------------------------------

static braid_point on_paper(const tour *self, braid_point place)
{
    return (braid_point){(place.x - self->box.west) * self->degree.x, (self->box.north - place.y) * self->degree.y};
}

static braid_point point_in(const tour *self, const braid_row *row, size_t column)
{
    braid_point place = {0};
    braid_geometry_as_point(braid_get_value(row, column), &place);
    return on_paper(self, place);
}

static void draw_dot(braid_buffer *out, const char *class, braid_point at, double radius)
{
    braid_buffer_print(out, "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"/>\n", class, at.x, at.y, radius);
}

static void draw_feature(const braid_row *row, void *user)
{
    tour *self = user;
    const braid_value geometry = braid_get_value(row, 1);
    if (!braid_paths_of(geometry).dimension) {
        draw_dot(&self->signals, "signal", point_in(self, row, 1), 5);
        return;
    }
    braid_buffer_print(&self->roads, "<path class=\"%s\" d=\"",
                       self->is_in_range[braid_get_int(row, 0)] ? "near" : "road");
    BRAID_EACH_SEGMENT(walk, geometry) {
        const braid_point from = on_paper(self, walk.from), to = on_paper(self, walk.to);
        braid_buffer_print(&self->roads, "M%.1f %.1fL%.1f %.1f", from.x, from.y, to.x, to.y);
    }
    braid_buffer_add_string(&self->roads, "\"/>\n");
}

// A square of meshes, `reach` to each side of the one that the car is in.
static void draw_range(const tour *self, FILE *out, const char *class, int reach)
{
    const braid_point at = on_paper(self, self->last_fix), foot = on_paper(self, (braid_point){0, self->box.south});
    const double left = (floor(at.x / MESH_M) - reach) * MESH_M,
                 top = foot.y - (floor((foot.y - at.y) / MESH_M) + reach + 1) * MESH_M;
    const int side = (2 * reach + 1) * MESH_M;
    (void)fprintf(out, "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%d\" height=\"%d\"/>\n", class, left, top,
                  side, side);
}

static void draw(tour *self, FILE *out)
{
    const braid_point size = on_paper(self, (braid_point){self->box.east, self->box.south});
    (void)fprintf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"%d %d %.0f %.0f\" font-family=\"sans-serif\" "
                  "font-size=\"13\">\n"
                  "<style>path{fill:none;stroke-linecap:round} .mesh{stroke:#d5dbe1} .road{stroke:#aab;stroke-width:5}"
                  " .near{stroke:#2b6cb0;stroke-width:5} .cache{fill:#edf4fb} .range{fill:#cfe2f6} .fix{fill:#222}"
                  " .link{stroke:#222} .match{fill:#2f9e44} .warned{fill:#f08c00} .incident{fill:#e03131}"
                  " .signal{fill:#fff;stroke:#555;stroke-width:2}</style>\n"
                  "<rect x=\"%d\" y=\"%d\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  -MARGIN_M, -MARGIN_M, size.x + 2 * MARGIN_M, size.y + 4 * MARGIN_M, -MARGIN_M, -MARGIN_M);
    draw_range(self, out, "cache", SPAN / 2 + 1);
    draw_range(self, out, "range", SPAN / 2);
    for (int metres = 0; metres < size.x; metres += MESH_M)
        (void)fprintf(out, "<path class=\"mesh\" d=\"M%d 0V%.1f\"/>\n", metres, size.y);
    for (int metres = 0; metres < size.y; metres += MESH_M)
        (void)fprintf(out, "<path class=\"mesh\" d=\"M0 %.1fH%.1f\"/>\n", size.y - metres, size.x);
    (void)fprintf(out,
                  "%s%s%s<text y=\"%.0f\">Black: GPS fixes. Green: their matches. Orange: warned. Red: incidents. "
                  "White: signals.</text>\n"
                  "<text y=\"%.0f\">Blue: the roads in the last output range, which is shaded, inside the ring that is "
                  "cached.</text>\n</svg>\n",
                  braid_buffer_string(&self->roads), braid_buffer_string(&self->signals),
                  braid_buffer_string(&self->marks), size.y + 1.4 * MARGIN_M, size.y + 2.2 * MARGIN_M);
}

static braid_status write_picture(tour *self, braid_error *error)
{
    const braid_listener drawer = {.size = sizeof drawer, .on_row = draw_feature, .user = self};
    BRAID_TRY(braid_exec_with(self->engine, "SELECT id, geom FROM town", &drawer, error));
    FILE *out = fopen(PICTURE, "we");
    if (out)
        draw(self, out);
    return out && fclose(out) == 0 ? BRAID_OK : braid_fail_system(error, "write", PICTURE);
}

// ---- The drive ------------------------------------------------------------------------------------------------------

static void on_map_row(const braid_row *row, void *user)
{
    tour *self = user;
    *(braid_is_delete(row) ? &self->deletes : &self->inserts) += 1;
    if (braid_paths_of(braid_get_value(row, BRAID_MAP_GEOM)).dimension)
        self->is_in_range[braid_get_int(row, BRAID_MAP_ID)] = !braid_is_delete(row);
}

static void on_match(const braid_row *row, void *user)
{
    tour *self = user;
    const braid_point fix = point_in(self, row, 0), place = point_in(self, row, 1);
    braid_buffer_print(&self->marks, "<path class=\"link\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", fix.x, fix.y, place.x,
                       place.y);
    draw_dot(&self->marks, "match", place, 3);
    draw_dot(&self->marks, "fix", fix, 1.6);
    self->matches++;
}

static void on_warning(const braid_row *row, void *user)
{
    tour *self = user;
    char time[BRAID_TIME_CHARS];
    const braid_value street = braid_get_value(row, 2), what = braid_get_value(row, 3);
    printf("  %.*s  %.*s %3.0f m ahead on %.*s\n", (int)braid_timestamp_print(braid_get_int(row, 1), time), time,
           (int)what.length, what.bytes, braid_get_double(row, 4), (int)street.length, street.bytes);
    draw_dot(&self->marks, "warned", point_in(self, row, 0), 4);
}

static braid_point along_leg(size_t leg, double share)
{
    const braid_point from = route[leg], to = route[leg + 1];
    return braid_town_place(from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share);
}

static double noise_m(size_t fix, uint64_t axis)
{
    return ((double)(braid_hash_word(axis, fix) >> 11) / 0x1p52 - 1) * NOISE_M;
}

static braid_status drive_leg(tour *self, braid_writer *ego, size_t leg, braid_error *error)
{
    const int count = (int)(hypot(route[leg + 1].x - route[leg].x, route[leg + 1].y - route[leg].y) * FIXES_A_BLOCK);
    for (int i = 0; i < count; i++, self->fixes++) {
        const braid_point at = along_leg(leg, (double)i / count), next = along_leg(leg, (i + 1.0) / count);
        self->last_fix = (braid_point){at.x + noise_m(self->fixes, 1) / self->degree.x,
                                       at.y + noise_m(self->fixes, 2) / self->degree.y};
        braid_set_timestamp(ego, 0, (INT64_C(1717243200) + (int64_t)self->fixes) * BRAID_SECOND_US);
        braid_set_double(ego, 1, self->last_fix.x);
        braid_set_double(ego, 2, self->last_fix.y);
        braid_set_double(ego, 3, braid_point_azimuth(at, next) / BRAID_RADIANS_PER_DEGREE);
        BRAID_TRY(braid_push(ego, error));
    }
    return braid_flush(self->engine, error);
}

static void widen_box(const braid_row *row, void *box)
{
    *(braid_box *)box = braid_box_join(*(braid_box *)box, braid_geometry_box(braid_get_value(row, 0)));
}

// The town is a file that has no name, and is read once.
static braid_status make_town(tour *self, braid_error *error)
{
    braid_buffer osm = {.memory = self->roads.memory};
    const int file = memfd_create("town.osm", MFD_CLOEXEC);
    char create[128];
    (void)snprintf(create, sizeof create,
                   "CREATE MAP town WITH (path = '/proc/self/fd/%d', layers = 'road, furniture')", file);
    if (file < 0)
        return braid_fail_system(error, "make", "town.osm");
    braid_town_write(&osm, BLOCKS);
    braid_status status = braid_write_out(file, "town.osm", &osm, error);
    if (status == BRAID_OK)
        status = braid_exec(self->engine, create, error);
    close(file);
    braid_buffer_fini(&osm);
    BRAID_TRY(status);
    const braid_listener surveyor = {.size = sizeof surveyor, .on_row = widen_box, .user = &self->box};
    BRAID_TRY(braid_exec_with(self->engine, "SELECT geom FROM town", &surveyor, error));
    self->degree = braid_degree_metres(self->box.south);
    return BRAID_OK;
}

static braid_status report_incidents(tour *self, braid_error *error)
{
    for (size_t i = 0; i < BRAID_COUNT(incidents); i++) {
        const braid_point place = braid_town_place(incidents[i].at.x, incidents[i].at.y);
        char insert[160];
        (void)snprintf(insert, sizeof insert, "INSERT INTO incidents VALUES (%zu, '%s', '%s', ST_Point(%.5f, %.5f));",
                       i + 1, incidents[i].what, incidents[i].street, place.x, place.y);
        puts(insert);
        BRAID_TRY(braid_exec(self->engine, insert, error));
        draw_dot(&self->signals, "incident", on_paper(self, place), 9);
    }
    return BRAID_OK;
}

static braid_status take_tour(tour *self, braid_error *error)
{
    braid_writer *ego;
    printf("A car drives through a made-up town. The map around it comes as a stream, each GPS fix is matched to the\n"
           "nearest road, and the driver is warned of an incident ahead on that road.\n\n-- The SQL\n\n"
           "CREATE MAP town WITH (path = 'town.osm', layers = 'road, furniture');\n%s\n",
           sql);
    BRAID_TRY(make_town(self, error));
    BRAID_TRY(braid_exec(self->engine, sql, error));
    BRAID_TRY(report_incidents(self, error));
    BRAID_TRY(braid_subscribe(self->engine, "around", on_map_row, self, NULL, error));
    BRAID_TRY(braid_subscribe(self->engine, "matched", on_match, self, NULL, error));
    BRAID_TRY(braid_subscribe(self->engine, "warnings", on_warning, self, NULL, error));
    BRAID_TRY(braid_writer_open(self->engine, "ego", &ego, error));
    printf("\n-- The warnings\n\n");
    for (size_t leg = 0; leg + 1 < BRAID_COUNT(route); leg++)
        BRAID_TRY(drive_leg(self, ego, leg, error));
    BRAID_TRY(write_picture(self, error));
    printf("\n%zu of %zu fixes were matched to a road. %zu features came into range, and %zu left it.\n"
           "The roads, the meshes and the matches are drawn in " PICTURE ".\n"
           "Next: docs/maps.md does the same with a real extract and a GPS receiver.\n",
           self->matches, self->fixes, self->inserts, self->deletes);
    return BRAID_OK;
}

int braid_demo_map(const braid_arguments *arguments)
{
    braid_memory *memory = arguments->arena.memory;
    tour self = {.box = BRAID_EMPTY_BOX, .roads.memory = memory, .signals.memory = memory, .marks.memory = memory};
    braid_error error;
    braid_status status =
        braid_open(&(braid_options){.size = sizeof(braid_options), .cores = arguments->cores}, &self.engine, &error);
    if (status == BRAID_OK)
        status = take_tour(&self, &error);
    braid_close(self.engine);
    braid_buffer_fini(&self.roads);
    braid_buffer_fini(&self.signals);
    braid_buffer_fini(&self.marks);
    return status == BRAID_OK ? EXIT_DONE : braid_say_failure(&error);
}
