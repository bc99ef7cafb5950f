#include "crowd.h"

#include <stdio.h>
#include <stdlib.h>

enum { END_MARK = UINT16_MAX };

static void insist(bool holds)
{
    if (!holds)
        abort();
}

static double next_fraction(uint64_t *seed)
{
    return (double)((braid_hash_word(0xC0FFEE, ++*seed) >> 11) + 1) / 0x1p53;
}

static braid_extent next_extent(uint64_t *seed, double width)
{
    const double radius = sqrt(-2 * log(next_fraction(seed)));
    const double centre = 21 + 1.5 * radius * cos(2 * M_PI * next_fraction(seed));
    const double reach = width * (0.25 + next_fraction(seed) / 2);
    return (braid_extent){centre - reach, centre + reach};
}

crowd *crowd_new(size_t nodes, size_t attribute_count, size_t count, double width, uint64_t seed)
{
    crowd *self = calloc(1, sizeof *self);
    insist(self);
    self->attribute_count = attribute_count;
    self->count = count;
    insist((self->boxes = BRAID_NEW(&self->memory, braid_extent, (count + 1) * attribute_count)));
    seed <<= 32;
    for (size_t i = 0; i < count * attribute_count; i++)
        self->boxes[i] = next_extent(&seed, width);
    insist(braid_regions_new(&self->memory, attribute_count, &self->map, NULL) == BRAID_OK);
    for (size_t i = 0; i < nodes; i++) {
        char name[BRAID_NUMBER_CHARS];
        (void)snprintf(name, sizeof name, "n%zu", i);
        insist(braid_regions_add(self->map, name, NULL, NULL) == BRAID_OK);
    }
    braid_regions_divide(self->map, (braid_extent){0, CROWD_RANGE});
    crowd_place(self);
    return self;
}

void crowd_free(crowd *self)
{
    for (size_t i = 0; i < BRAID_COUNT(self->loads); i++)
        braid_free(self->loads[i]);
    braid_regions_free(self->map);
    braid_free(self->holders.items);
    braid_free(self->old_holders.items);
    braid_free(self->boxes);
    free(self);
}

static void place_box(crowd *self, const braid_extent *box)
{
    size_t nodes[BRAID_REGIONS_MAX_NODES];
    const size_t count = braid_regions_overlapping(self->map, box, nodes);
    for (size_t i = 0; i < count; i++) {
        braid_load_add(self->loads[nodes[i]], box);
        insist(braid_array_push(&self->memory, &self->holders, (uint16_t)nodes[i]));
    }
    insist(braid_array_push(&self->memory, &self->holders, END_MARK));
    self->copies += count ? count - 1 : 0;
}

void crowd_place(crowd *self)
{
    const size_t nodes = braid_regions_count(self->map);
    for (size_t i = 0; i < nodes; i++) {
        insist(self->loads[i] || (self->loads[i] = braid_allocate_raw(&self->memory, sizeof(braid_load))));
        braid_load_init(self->loads[i], self->attribute_count);
    }
    self->holders.count = self->copies = self->heaviest = 0;
    for (size_t i = 0; i < self->count; i++)
        place_box(self, self->boxes + i * self->attribute_count);
    for (size_t i = 0; i < nodes; i++)
        self->heaviest = BRAID_MAX(self->heaviest, self->loads[i]->count);
    self->unevenness = (double)(self->heaviest * nodes) / (double)(self->count + self->copies);
}

static void count_moves(crowd *self)
{
    const uint16_t *old = self->old_holders.items;
    for (size_t i = 0; i < self->holders.count; i++) {
        while (*old < self->holders.items[i])
            old++;
        if (*old == self->holders.items[i])
            old++;
        else
            self->moved++;
    }
}

bool crowd_balance(crowd *self, braid_balancer balancer)
{
    bool moved;
    insist(braid_regions_balance(self->map, balancer, crowd_loads(self), &moved, NULL) == BRAID_OK);
    if (!moved)
        return false;
    insist(braid_array_reserve(&self->memory, &self->old_holders, self->holders.count));
    memcpy(self->old_holders.items, self->holders.items, self->holders.count * sizeof(uint16_t));
    crowd_place(self);
    count_moves(self);
    return true;
}
