// The route of each input's rows: which inputs they probe, on which keys, in which waves.
#include "plan.h"

uint64_t braid_join_keys_of(const braid_join_plan *plan, uint32_t inputs)
{
    uint64_t keys = 0;
    BRAID_EACH_BIT(input, inputs)
        keys |= plan->sides[input].keys;
    return keys;
}

braid_join_column *braid_join_locate_keys(const braid_join_plan *plan, braid_arena *arena, uint64_t keys,
                                          uint32_t inputs)
{
    braid_join_column *columns = BRAID_ARENA_NEW(arena, braid_join_column, (size_t)__builtin_popcountll(keys));
    size_t count = 0;
    BRAID_EACH_BIT(key, columns ? keys : 0) {
        const uint32_t input = (uint32_t)__builtin_ctz(plan->keys.items[key].inputs & inputs);
        columns[count++] = (braid_join_column){input, plan->sides[input].key_at[key]};
    }
    return columns;
}

static bool is_narrowed(const braid_join_plan *plan, size_t input, uint32_t bound)
{
    for (size_t i = 0; i < plan->tests.count; i++)
        if (braid_join_test_is_completed_by(&plan->tests.items[i], input, bound))
            return true;
    return false;
}

bool braid_join_is_tied(const braid_join_plan *plan, size_t input, uint32_t bound)
{
    return is_narrowed(plan, input, bound) || plan->sides[input].bounded_with & bound;
}

static bool is_tested(const braid_join_plan *plan, size_t input)
{
    for (size_t i = 0; i < plan->tests.count; i++)
        if (plan->tests.items[i].inputs & 1U << input)
            return true;
    return false;
}

// An input is probed as soon as the bound rows give one of its keys. One that has no key is scanned as soon as
// something narrows it, or if nothing ever will. When neither holds, one input is scanned to get further.
static uint32_t next_wave(const braid_join_plan *plan, uint32_t bound)
{
    const uint64_t known_keys = braid_join_keys_of(plan, bound);
    const uint32_t left = braid_join_everyone(plan) & ~bound;
    uint32_t wave = 0, tied = 0;
    BRAID_EACH_BIT(input, left) {
        const uint64_t keys = plan->sides[input].keys;
        const bool is_tied = braid_join_is_tied(plan, input, bound);
        tied |= (uint32_t)is_tied << input;
        if (keys ? (keys & known_keys) != 0 : is_tied || !is_tested(plan, input))
            wave |= 1U << input;
    }
    return wave ? wave : 1U << __builtin_ctz(tied ? tied : left);
}

static bool join_index(braid_join_plan *plan, braid_arena *arena, uint64_t keys, braid_join_probe *probe)
{
    probe->index = 0;
    while (probe->index < plan->indexes.count && plan->indexes.items[probe->index].keys != keys)
        probe->index++;
    if (probe->index == plan->indexes.count) {
        braid_join_index index = {.keys = keys};
        BRAID_EACH_BIT(key, keys)
            index.types[index.width++] = plan->keys.items[key].of[probe->input]->type;
        if (!braid_arena_push(arena, &plan->indexes, index))
            return false;
    }
    plan->indexes.items[probe->index].inputs |= 1U << probe->input;
    return true;
}

// Lane 0 holds the times. The array has room for every lane.
static size_t find_lane(size_t column, void *user)
{
    braid_join_numbers *lanes = user;
    size_t lane = 0;
    while (lane < lanes->count && lanes->items[lane] != column)
        lane++;
    if (lane == lanes->capacity)
        return SIZE_MAX;
    lanes->items[lane] = (uint32_t)column;
    lanes->count = BRAID_MAX(lanes->count, lane + 1);
    return lane + 1;
}

static bool add_tests(braid_join_plan *plan, braid_arena *arena, braid_join_probe *probe, uint32_t bound,
                      uint32_t beside)
{
    for (size_t i = 0; i < plan->tests.count; i++) {
        braid_join_test test = plan->tests.items[i];
        if (braid_join_test_is_completed_by(&test, probe->input, bound)) {
            probe->reads |= test.inputs & bound;
            if (braid_sieve_new(arena, test.expr, probe->input, find_lane, &plan->sides[probe->input].lanes,
                                &test.sieve) != BRAID_OK ||
                !braid_arena_push(arena, &probe->tests, test))
                return false;
        } else if (braid_join_test_is_completed_by(&test, probe->input, bound | beside) &&
                   !braid_arena_push(arena, &probe->tests_across, test)) {
            return false;
        }
    }
    return true;
}

// `bound` are the inputs of earlier waves, and `beside` the earlier ones of this wave.
static bool plan_probe(braid_join_plan *plan, braid_arena *arena, braid_join_probe *probe, uint32_t bound,
                       uint32_t beside)
{
    const braid_join_side *side = &plan->sides[probe->input];
    const uint64_t keys = side->keys & braid_join_keys_of(plan, bound);
    probe->key = braid_join_locate_keys(plan, arena, keys, bound);
    probe->bounded_by = side->bounded_with & bound;
    probe->bounded_across = side->bounded_with & beside;
    return probe->key && join_index(plan, arena, keys, probe) && add_tests(plan, arena, probe, bound, beside);
}

// Of inputs that share a key that is not known yet, only the first is probed in this wave. The others then know more.
static uint32_t without_dependents(const braid_join_plan *plan, uint32_t wave, uint32_t bound)
{
    const uint64_t known_keys = braid_join_keys_of(plan, bound);
    uint64_t found_keys = 0;
    BRAID_EACH_BIT(input, wave) {
        const uint64_t new_keys = plan->sides[input].keys & ~known_keys;
        if (new_keys & found_keys)
            wave &= ~(1U << input);
        else
            found_keys |= new_keys;
    }
    return wave;
}

// An input whose tests all need rows that are not bound yet waits for them, if any other input with tests can go first.
// Otherwise the wave's product would be made in full, only to be filtered.
static uint32_t without_unnarrowed(const braid_join_plan *plan, uint32_t wave, uint32_t bound)
{
    uint32_t narrowed = 0, waiting = 0;
    BRAID_EACH_BIT(input, wave) {
        if (is_narrowed(plan, input, bound))
            narrowed |= 1U << input;
        else if (is_tested(plan, input))
            waiting |= 1U << input;
    }
    return wave & ~(narrowed ? waiting : waiting & (waiting - 1));
}

static bool plan_route(braid_join_plan *plan, braid_arena *arena, size_t from)
{
    braid_join_route *route = &plan->routes[from];
    route->probes = BRAID_ARENA_NEW(arena, braid_join_probe, plan->count - 1);
    route->waves = BRAID_ARENA_NEW(arena, braid_join_wave, plan->count - 1);
    if (!route->probes || !route->waves)
        return false;
    for (uint32_t bound = 1U << from, next = 0; bound != braid_join_everyone(plan);) {
        const uint32_t inputs =
            without_dependents(plan, without_unnarrowed(plan, next_wave(plan, bound), bound), bound);
        braid_join_wave *wave = &route->waves[route->wave_count++];
        wave->first = next;
        BRAID_EACH_BIT(input, inputs) {
            braid_join_probe *probe = &route->probes[next++];
            probe->input = (uint32_t)input;
            if (!plan_probe(plan, arena, probe, bound, inputs & ((1U << input) - 1)))
                return false;
            wave->has_tests |= probe->tests.count > 0;
            wave->has_tests_across |= probe->tests_across.count > 0;
            wave->has_bounds |= probe->bounded_by || probe->bounded_across;
        }
        wave->end = next;
        wave->inputs = inputs;
        bound |= inputs;
    }
    return true;
}

// Slots are known only when every route has joined its indexes.
static bool find_homes(braid_join_plan *plan, braid_arena *arena, size_t input)
{
    braid_join_side *side = &plan->sides[input];
    for (uint32_t i = 0; i < plan->indexes.count; i++) {
        const braid_join_index *index = &plan->indexes.items[i];
        if (index->inputs & 1U << input &&
            !braid_arena_push(arena, &side->homes, (braid_join_home){i, (uint32_t)braid_join_slot(index, input)}))
            return false;
    }
    for (size_t i = 0; i + 1 < plan->count; i++) {
        braid_join_probe *probe = &plan->routes[input].probes[i];
        probe->slot = (uint32_t)braid_join_slot(&plan->indexes.items[probe->index], probe->input);
        probe->home = (int)side->homes.count - 1;
        while (probe->home >= 0 && side->homes.items[probe->home].index != probe->index)
            probe->home--;
    }
    const braid_join_route *route = &plan->routes[input];
    for (braid_join_wave *wave = route->waves; wave < route->waves + route->wave_count; wave++) {
        wave->home = route->probes[wave->first].home;
        for (size_t i = wave->first; i < wave->end; i++)
            wave->home = route->probes[i].home == wave->home ? wave->home : -1;
    }
    return true;
}

bool braid_join_plan_routes(braid_join_plan *plan, braid_arena *arena)
{
    plan->routes = BRAID_ARENA_NEW(arena, braid_join_route, plan->count);
    bool whole = plan->routes;
    for (size_t i = 0; whole && i < plan->count; i++) {
        braid_join_numbers *lanes = &plan->sides[i].lanes;
        *lanes = (braid_join_numbers){BRAID_ARENA_NEW(arena, uint32_t, BRAID_MAX_JOIN_LANES), 0, BRAID_MAX_JOIN_LANES};
        whole = lanes->items;
    }
    for (size_t i = 0; whole && i < plan->count; i++)
        whole = plan_route(plan, arena, i);
    for (size_t i = 0; whole && i < plan->count; i++)
        whole = find_homes(plan, arena, i);
    return whole;
}
