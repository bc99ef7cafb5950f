#include "town.h"

enum { BLOCK_M = 110, STEPS = 4, MAIN_EVERY = 3 };

static const braid_point corner = {11.5, 48.1};
static const char *const names[] = {"Ash",  "Birch", "Cedar", "Dock", "Elm", "Fir",
                                    "Gate", "Hill",  "Ivy",   "June", "Kiln"};

braid_point braid_town_place(double east, double north)
{
    const braid_point degree = braid_degree_metres(corner.y);
    return (braid_point){corner.x + (east + 0.22 * sin(north * 0.9)) * BLOCK_M / degree.x,
                         corner.y + (north + 0.18 * sin(east * 0.7 + 1)) * BLOCK_M / degree.y};
}

// Nodes lie on a lattice of STEPS to a block.
static int node_id(int blocks, int east, int north)
{
    return 1 + east + north * (blocks * STEPS + 1);
}

static void write_node(braid_buffer *out, int blocks, int east, int north)
{
    const braid_point place = braid_town_place((double)east / STEPS, (double)north / STEPS);
    const bool has_signals = east % (STEPS * MAIN_EVERY) == 0 && north % (STEPS * MAIN_EVERY) == 0;
    braid_buffer_print(out, "<node id=\"%d\" lon=\"%.7f\" lat=\"%.7f\">%s</node>\n", node_id(blocks, east, north),
                       place.x, place.y, has_signals ? "<tag k=\"highway\" v=\"traffic_signals\"/>" : "");
}

// One block's length of a street, which runs east, or of an avenue, which runs north.
static void write_way(braid_buffer *out, int blocks, bool is_avenue, int number, int block)
{
    braid_buffer_print(out, "<way id=\"%d\">", 1 + is_avenue + 2 * (block + number * blocks));
    for (int along = block * STEPS; along <= (block + 1) * STEPS; along++)
        braid_buffer_print(out, "<nd ref=\"%d\"/>",
                           is_avenue ? node_id(blocks, number * STEPS, along) : node_id(blocks, along, number * STEPS));
    braid_buffer_print(out, "<tag k=\"highway\" v=\"%s\"/><tag k=\"name\" v=\"%s %s\"/></way>\n",
                       number % MAIN_EVERY ? "residential" : "secondary", names[(size_t)number % BRAID_COUNT(names)],
                       is_avenue ? "Avenue" : "Street");
}

void braid_town_write(braid_buffer *out, int blocks)
{
    braid_buffer_add_string(out, "<osm version=\"0.6\">\n");
    for (int north = 0; north <= blocks * STEPS; north++)
        for (int east = 0; east <= blocks * STEPS; east++)
            if (east % STEPS == 0 || north % STEPS == 0)
                write_node(out, blocks, east, north);
    for (int number = 0; number <= blocks; number++)
        for (int block = 0; block < blocks; block++) {
            write_way(out, blocks, false, number, block);
            write_way(out, blocks, true, number, block);
        }
    braid_buffer_add_string(out, "</osm>\n");
}
