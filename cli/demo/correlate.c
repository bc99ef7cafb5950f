// A tour of correlation: among sensors that each go their own way, a group starts to move together.
#include "demo.h"

#include <braid/braid.h>
#include <stdio.h>
#include <stdlib.h>

#define PICTURE "braid-correlate.svg"
#define START_US (INT64_C(1717243200) * BRAID_SECOND_US)

enum { SENSORS = 48, FAULT_S = 600, END_S = 1200, EVERY = 60 };
enum { FIRST_IN_GROUP = 16, GROUP = 12, OPPOSED = 3 }; // The last few of the group move against the others.
enum { CELL = 7, MAP = SENSORS * CELL, MARGIN = 40, MAPS = 3 };

static const char sql[] =
    "CREATE STREAM readings (ts TIMESTAMP, sensor TEXT, temp DOUBLE, WATERMARK FOR ts AS ts);\n\n"
    "CREATE QUERY pairs AS\n"
    "SELECT window_end, a, b, r\n"
    "FROM CORRELATE(readings, series => sensor, value => temp, step => INTERVAL '1' SECOND,\n"
    "               points => 300, every => 60, threshold => 0);\n\n"
    "CREATE QUERY together AS\n"
    "SELECT window_end, count(*) FILTER (WHERE abs(r) >= 0.8) AS pairs, max(abs(r)) AS strongest\n"
    "FROM pairs GROUP BY window_end;\n";

static const struct {
    int second;
    const char *caption;
} maps[MAPS] = {
    {FAULT_S, "before the fault"}, {FAULT_S + 2 * EVERY, "two minutes into it"}, {END_S, "ten minutes into it"}};

typedef struct {
    double own[SENSORS], fault; // Each wanders, and is drawn back to zero.
    uint64_t draws;
    double r[MAPS][SENSORS][SENSORS];
} tour;

// ---- The plant ------------------------------------------------------------------------------------------------------

static double wander(tour *self, double *level)
{
    const double shock = (double)(braid_hash_word(8, self->draws++) >> 11) / 0x1p52 - 1;
    return *level = 0.8 * *level + shock;
}

static double share_of_fault(int sensor, int second)
{
    const int member = sensor - FIRST_IN_GROUP;
    if (second < FAULT_S || member < 0 || member >= GROUP)
        return 0;
    return (member < GROUP - OPPOSED ? 1 : -1) * (2.0 + member % 4 * 0.7);
}

static braid_status push_second(tour *self, braid_writer *readings, int second, braid_error *error)
{
    const double fault = wander(self, &self->fault);
    for (int sensor = 0; sensor < SENSORS; sensor++) {
        const char name[] = {'s', (char)('0' + sensor / 10), (char)('0' + sensor % 10)};
        braid_set_timestamp(readings, 0, START_US + second * BRAID_SECOND_US);
        braid_set_text(readings, 1, name, sizeof name);
        braid_set_double(readings, 2, 60 + wander(self, &self->own[sensor]) + share_of_fault(sensor, second) * fault);
        BRAID_TRY(braid_push(readings, error));
    }
    return BRAID_OK;
}

// ---- The results ----------------------------------------------------------------------------------------------------

static int second_of(const braid_row *row)
{
    return (int)((braid_get_int(row, 0) - START_US) / BRAID_SECOND_US);
}

static int sensor_in(const braid_row *row, size_t column)
{
    const char *name = braid_get_value(row, column).bytes;
    return (name[1] - '0') * 10 + name[2] - '0';
}

static void on_pair(const braid_row *row, void *user)
{
    tour *self = user;
    const int a = sensor_in(row, 1), b = sensor_in(row, 2);
    for (size_t map = 0; map < MAPS; map++)
        if (second_of(row) == maps[map].second)
            self->r[map][a][b] = self->r[map][b][a] = braid_get_double(row, 3);
}

static void on_window(const braid_row *row, BRAID_UNUSED void *user)
{
    char time[BRAID_TIME_CHARS];
    printf("  %.*s  %5lld  %9.2f%s\n", (int)braid_timestamp_print(braid_get_int(row, 0), time), time,
           (long long)braid_get_int(row, 1), braid_get_double(row, 2),
           second_of(row) == FAULT_S ? "  the fault begins" : "");
}

// ---- The picture ----------------------------------------------------------------------------------------------------

// From blue through white to red.
static void draw_cell(FILE *out, int x, int y, double r)
{
    static const double red[] = {178, 24, 43}, blue[] = {33, 102, 172};
    const double *full = r > 0 ? red : blue;
    (void)fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#", x, y, CELL, CELL);
    for (size_t i = 0; i < 3; i++)
        (void)fprintf(out, "%02x", (unsigned)(255 + (full[i] - 255) * fabs(r)));
    (void)fputs("\"/>\n", out);
}

static void draw_map(const tour *self, FILE *out, int map)
{
    (void)fprintf(out, "<g transform=\"translate(%d %d)\">\n<text y=\"-10\" font-size=\"14\">12:%02d, %s</text>\n",
                  MARGIN + map * (MAP + MARGIN), MARGIN, maps[map].second / 60, maps[map].caption);
    for (int a = 0; a < SENSORS; a++)
        for (int b = 0; b < SENSORS; b++)
            draw_cell(out, b * CELL, a * CELL, a == b ? 1 : self->r[map][a][b]);
    for (int sensor = 0; sensor < SENSORS; sensor += 8)
        (void)fprintf(out,
                      "<text x=\"-4\" y=\"%d\" text-anchor=\"end\">s%02d</text><text x=\"%d\" y=\"%d\">s%02d</text>\n",
                      (sensor + 1) * CELL, sensor, sensor * CELL, MAP + 14, sensor);
    (void)fprintf(out, "<rect width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#888\"/>\n</g>\n", MAP, MAP);
}

static void draw(const tour *self, FILE *out)
{
    enum { SHADES = 10, KEY_X = MARGIN + 20, KEY_Y = MAP + 2 * MARGIN };
    (void)fprintf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" "
        "font-size=\"11\" shape-rendering=\"crispEdges\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
        MARGIN + MAPS * (MAP + MARGIN), KEY_Y + MARGIN);
    for (int map = 0; map < MAPS; map++)
        draw_map(self, out, map);
    for (int shade = -SHADES; shade <= SHADES; shade++)
        draw_cell(out, KEY_X + (shade + SHADES) * CELL, KEY_Y, (double)shade / SHADES);
    (void)fprintf(
        out,
        "<g font-size=\"13\"><text x=\"%d\" y=\"%d\">-1</text><text x=\"%d\" y=\"%d\">+1: r between each two "
        "sensors over the last five minutes. Red move together, and blue against each other.</text></g>\n</svg>\n",
        MARGIN, KEY_Y + CELL + 1, KEY_X + (2 * SHADES + 2) * CELL, KEY_Y + CELL + 1);
}

static braid_status write_picture(const tour *self, braid_error *error)
{
    FILE *out = fopen(PICTURE, "we");
    if (out)
        draw(self, out);
    return out && fclose(out) == 0 ? BRAID_OK : braid_fail_system(error, "write", PICTURE);
}

static braid_status take_tour(tour *self, braid_engine *engine, braid_error *error)
{
    braid_writer *readings;
    printf("%d sensors each go their own way, until a fault starts to drive %d of them. A threshold of 0 gives every\n"
           "pair, for the picture; with thousands of sensors, set it to the least that is of interest.\n\n-- The "
           "SQL\n\n%s",
           SENSORS, GROUP, sql);
    BRAID_TRY(braid_exec(engine, sql, error));
    BRAID_TRY(braid_subscribe(engine, "pairs", on_pair, self, NULL, error));
    BRAID_TRY(braid_subscribe(engine, "together", on_window, NULL, NULL, error));
    BRAID_TRY(braid_writer_open(engine, "readings", &readings, error));
    printf("\n-- The rows of \"together\"\n\n  %-20s  %5s  %9s\n", "window_end", "pairs", "strongest");
    for (int second = 0; second <= END_S; second++)
        BRAID_TRY(push_second(self, readings, second, error));
    BRAID_TRY(braid_flush(engine, error));
    BRAID_TRY(write_picture(self, error));
    printf("\nThe %d sensors make %d pairs. Three of the windows are drawn as heat maps in " PICTURE ".\n"
           "Next: docs/correlation.md does the same with your own readings.\n",
           GROUP, GROUP * (GROUP - 1) / 2);
    return BRAID_OK;
}

int braid_demo_correlate(const braid_arguments *arguments)
{
    static tour self;
    braid_engine *engine;
    braid_error error;
    braid_status status =
        braid_open(&(braid_options){.size = sizeof(braid_options), .cores = arguments->cores}, &engine, &error);
    if (status == BRAID_OK)
        status = take_tour(&self, engine, &error);
    braid_close(engine);
    return status == BRAID_OK ? EXIT_DONE : braid_say_failure(&error);
}
