#include "timeline.h"

static bool is_before(const braid_stretch *stretch, int64_t time_us)
{
    return stretch->first_us <= time_us;
}

static braid_stretch **child(braid_stretch *stretch, bool later)
{
    return later ? &stretch->later : &stretch->earlier;
}

/// Bring one of the two stretches on either side of a time to the root, from the top down.
static braid_stretch *splay(braid_stretch *root, int64_t time_us)
{
    if (!root)
        return NULL;
    braid_stretch *passed[2] = {NULL, NULL}; // What was passed on the way: the earlier tree, and the later.
    braid_stretch **hooks[2] = {&passed[0], &passed[1]};
    for (;;) {
        const bool way = is_before(root, time_us);
        braid_stretch *next = *child(root, way);
        if (next && is_before(next, time_us) == way) {
            *child(root, way) = *child(next, !way);
            *child(next, !way) = root;
            root = next;
            next = *child(root, way);
        }
        if (!next)
            break;
        *hooks[!way] = root;
        hooks[!way] = child(root, way);
        root = next;
    }
    *hooks[0] = root->earlier;
    *hooks[1] = root->later;
    root->earlier = passed[0];
    root->later = passed[1];
    return root;
}

braid_timeline_cut braid_timeline_split(braid_stretch *root, int64_t time_us)
{
    root = splay(root, time_us);
    if (!root)
        return (braid_timeline_cut){NULL, NULL};
    const bool way = is_before(root, time_us);
    braid_stretch *other = splay(*child(root, way), time_us);
    *child(root, way) = NULL;
    return way ? (braid_timeline_cut){root, other} : (braid_timeline_cut){other, root};
}
