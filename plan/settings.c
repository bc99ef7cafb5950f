#include "triples.h"

const braid_choices braid_parallel_choices = {{"auto", "always", "never"}, "auto, always or never"};
const braid_choices braid_strategy_choices = {{"auto", "mjoin", "trees"}, "auto, mjoin or trees"};

const braid_property braid_settings_properties[] = {
    BRAID_PROPERTY(braid_settings, "timezone", TEXT, timezone, ),
    BRAID_PROPERTY(braid_settings, "parallel", CHOICE, parallel, .choices = &braid_parallel_choices),
    BRAID_PROPERTY(braid_settings, "process", TEXT, process, ),
    {0},
};

bool braid_choices_find(const braid_choices *choices, const char *word, unsigned *out)
{
    for (unsigned i = 0; i < BRAID_COUNT(choices->words); i++) {
        if (choices->words[i] && braid_name_equal(choices->words[i], word)) {
            *out = i;
            return true;
        }
    }
    return false;
}

static braid_status choose(const braid_choices *choices, const braid_sql_option *option, unsigned *out,
                           braid_error *error)
{
    if (braid_choices_find(choices, option->value.text, out))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, option->value.position, "%s cannot be \"%s\"", option->key.text,
                    option->value.text);
    braid_error_hint(error, "Use %s.", choices->hint);
    return BRAID_ERR_INVALID;
}

static braid_status copy_value(const braid_sql_option *option, braid_arena *arena, const char **out, braid_error *error)
{
    const char *copy = braid_arena_string(arena, option->value.text, strlen(option->value.text));
    if (!copy)
        return braid_fail_memory(error);
    *out = copy;
    return BRAID_OK;
}

static braid_status set_timezone(braid_settings *settings, const braid_sql_option *option, braid_arena *arena,
                                 braid_error *error)
{
    const braid_arena_mark mark = braid_arena_here(arena);
    const braid_zone *zone;
    const braid_status status = braid_zone_load(arena, option->value.text, &zone, error);
    braid_arena_rewind(arena, mark);
    if (status == BRAID_OK)
        return copy_value(option, arena, &settings->timezone, error);
    braid_error_place(error, option->value.position);
    return status;
}

braid_status braid_settings_apply(braid_settings *settings, const braid_sql_option *option, braid_arena *arena,
                                  braid_error *error)
{
    static const char *const keys[] = {"timezone", "process", "parallel", "join_strategy", "checkpoint_interval"};
    const char *key = option->key.text;
    if (braid_name_equal(key, "timezone"))
        return set_timezone(settings, option, arena, error);
    if (braid_name_equal(key, "process"))
        return copy_value(option, arena, &settings->process, error);
    if (braid_name_equal(key, "parallel"))
        return choose(&braid_parallel_choices, option, &settings->parallel, error);
    if (braid_name_equal(key, "join_strategy"))
        return choose(&braid_strategy_choices, option, &settings->join_strategy, error);
    braid_nearest nearest = {.wanted = key};
    for (size_t i = 0; i < BRAID_COUNT(keys); i++)
        braid_nearest_offer(&nearest, keys[i]);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, option->key.position, "there is no setting \"%s\"", key);
    braid_error_hint(error, "Try %s.",
                     nearest.best ? nearest.best : "timezone, parallel, join_strategy, process or checkpoint_interval");
    return BRAID_ERR_NOT_FOUND;
}
