#include "grammar.h"

enum { MOST_KEPT = 16, DEEPEST_FREE_CHOICE = 5 };

typedef struct {
    braid_arena *arena;
    uint64_t *seed;
    struct {
        const char *name, *text;
    } kept[MOST_KEPT];
    size_t kept_count;
} expansion;

static const char *expand(expansion *self, const char *pattern, size_t depth);

static const char *const *choices_of(const char *name)
{
    static const rule *const lists[] = {value_rules, expression_rules, query_rules};
    for (size_t i = 0; i < BRAID_COUNT(lists); i++)
        for (const rule *it = lists[i]; it->name; it++)
            if (braid_name_equal(it->name, name))
                return it->choices;
    stop_test("there is no rule \"%s\"", name);
}

static const char *choose(expansion *self, const char *name, size_t depth)
{
    const char *const *choices = choices_of(name);
    size_t count = 1;
    while (choices[count])
        count++;
    const bool recurs = choices[0][0] == '$';
    const bool ends = recurs && depth > random_below(self->seed, DEEPEST_FREE_CHOICE) + 1;
    return expand(self, choices[ends ? 0 : random_below(self->seed, count)], depth + recurs);
}

static const char *choose_once(expansion *self, const char *name, size_t depth)
{
    for (size_t i = 0; i < self->kept_count; i++)
        if (strcmp(self->kept[i].name, name) == 0)
            return self->kept[i].text;
    const char *text = choose(self, name, depth);
    assert_true(self->kept_count < MOST_KEPT);
    self->kept[self->kept_count].name = name;
    return self->kept[self->kept_count++].text = text;
}

static const char *expand(expansion *self, const char *pattern, size_t depth)
{
    const char *mark = strchr(pattern, '$');
    while (mark && mark[1] == '$')
        mark = strchr(mark + 2, '$');
    if (!mark)
        return pattern;
    const size_t length = 1 + strspn(mark + 2, "abcdefghijklmnopqrstuvwxyz_");
    const char *name = must(braid_arena_string(self->arena, mark + 1, length));
    const char *chosen = (*name < 'a' ? choose_once : choose)(self, name, depth);
    const char *rest = expand(self, mark + 1 + length, depth);
    return must(braid_arena_print(self->arena, "%.*s%s%s", (int)(mark - pattern), pattern, chosen, rest));
}

/// Keep one side of each pair of braces, which may nest. A bit of `dropped` stands for each pair that is open.
static const char *in_dialect(braid_arena *arena, const char *text, bool second)
{
    char *kept = must(braid_arena_zeroed(arena, strlen(text) + 1)), *next = kept;
    for (uint64_t dropped = 0; *text; text++) {
        if (*text == '{')
            dropped = dropped << 1 | second;
        else if (*text == ';')
            dropped ^= 1;
        else if (*text == '}')
            dropped >>= 1;
        else if (!dropped)
            *next++ = *text;
    }
    return kept;
}

dialects grammar_expand(braid_arena *arena, uint64_t *seed, const char *pattern)
{
    const char *text = expand(&(expansion){.arena = arena, .seed = seed}, pattern, 0);
    return (dialects){in_dialect(arena, text, false), in_dialect(arena, text, true)};
}
