// What EXPLAIN says of a join.
#include "inside.h"

#include <inttypes.h>

static void add_interval(braid_buffer *out, int64_t us)
{
    char text[BRAID_TIME_CHARS];
    braid_buffer_add(out, text, braid_interval_print(us, text));
}

static void describe_keeping(const braid_join_plan *plan, size_t input, braid_buffer *out)
{
    const braid_join_input *spec = plan->sides[input].spec;
    int64_t longest_us = 0;
    for (size_t other = 0; other < plan->count; other++)
        longest_us = BRAID_MAX(longest_us, braid_join_after(plan, input, other));
    if (spec->keep == BRAID_KEEP_ROWS) {
        braid_buffer_print(out, "keeps %zu row%s%s", spec->rows, spec->rows == 1 ? "" : "s",
                           spec->partition_count ? " of each partition" : "");
    } else if (longest_us == BRAID_UNBOUNDED) {
        braid_buffer_add_string(out, "keeps every row");
    } else {
        braid_buffer_add_string(out, "keeps ");
        add_interval(out, longest_us);
    }
}

static void describe_route(const braid_join *join, size_t input, braid_buffer *out)
{
    const braid_join_plan *plan = join->plan;
    const braid_join_route *route = &plan->routes[input];
    for (const braid_join_wave *wave = route->waves; wave < route->waves + route->wave_count; wave++) {
        braid_buffer_add_string(out, wave == route->waves ? ", probes " : ", then ");
        for (size_t i = wave->first; i < wave->end; i++) {
            const braid_join_probe *probe = &route->probes[join->routes[input].order[i]];
            braid_buffer_print(out, "%s%s%s", i == wave->first ? "" : " | ", plan->sides[probe->input].spec->name,
                               plan->indexes.items[probe->index].keys ? "" : " (no key)");
        }
    }
}

static void describe_strategy(const braid_join *join, bool analyze, braid_buffer *out)
{
    const braid_join_choice *choice = &join->choice;
    braid_buffer_add_string(out, join->race || join->wants_trees ? "strategy: trees" : "strategy: MJoin");
    if (join->no_trees)
        braid_buffer_print(out, ", not trees: %s", join->no_trees);
    if (choice->is_open)
        braid_buffer_add_string(out, ", or whichever is measured to be faster");
    if (choice->is_open && analyze)
        braid_buffer_print(out, " (MJoin %" PRId64 " ns, trees %" PRId64 " ns, after %" PRIu32 " trials)",
                           (int64_t)choice->mean_ns[BY_MJOIN], (int64_t)choice->mean_ns[BY_TREES], choice->trials);
    if (analyze)
        braid_buffer_print(out, "; holds %zu rows", join->store.row_count);
    braid_buffer_add_char(out, '\n');
}

void braid_join_describe(const braid_operator *self, bool analyze, braid_buffer *out)
{
    const braid_join *join = (const braid_join *)self;
    const bool by_trees = join->race || join->wants_trees;
    describe_strategy(join, analyze, out);
    for (size_t input = 0; input < join->plan->count; input++) {
        braid_buffer_print(out, "%s: ", join->plan->sides[input].spec->name);
        describe_keeping(join->plan, input, out);
        if (!by_trees)
            describe_route(join, input, out);
        braid_buffer_add_char(out, '\n');
    }
    if (by_trees) {
        braid_race_describe(join, analyze, out);
    } else if (join->plan->count > 2) {
        braid_buffer_add_string(out, "fork of probes: ");
        braid_fork_describe(&join->fork, analyze, out);
        braid_buffer_add_char(out, '\n');
    }
}
