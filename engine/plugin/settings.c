// The options of a CREATE that has a url. What the environment puts into them goes to the connector and nowhere else.
#include "endpoint.h"

#include <stdlib.h>

// Shorter values would be found in every other word.
enum { LEAST_SECRET_BYTES = 3 };

static uint64_t hash_value(uint64_t hash, const braid_sql_option *option)
{
    return braid_hash_bytes(hash, option->value.text, strlen(option->value.text));
}

// ---- Secrets

static braid_status expand(braid_endpoint *self, const braid_sql_option *option, const char **out, braid_error *error)
{
    braid_arena *arena = &self->entry->arena;
    BRAID_TRY(braid_option_expand(option, arena, out, error));
    self->hash = hash_value(self->hash, option);
    for (const char *start = option->value.text; (start = strstr(start, "${")); start = strchr(start, '}')) {
        const size_t length = strcspn(start, "}") + 1;
        const char *name = braid_arena_string(arena, start + 2, length - 3);
        const char *value = name ? getenv(name) : NULL;
        const braid_secret secret = {value ? braid_arena_print(arena, "%s", value) : NULL,
                                     braid_arena_string(arena, start, length)};
        if (!secret.value || !secret.spelling ||
            (strlen(value) >= LEAST_SECRET_BYTES && !braid_arena_push(arena, &self->secrets, secret)))
            return braid_fail_memory(error);
    }
    return BRAID_OK;
}

static const braid_secret *secret_at(const braid_endpoint *self, const char *text)
{
    for (size_t i = 0; i < self->secrets.count; i++)
        if (strncmp(text, self->secrets.items[i].value, strlen(self->secrets.items[i].value)) == 0)
            return &self->secrets.items[i];
    return NULL;
}

static void clean(const braid_endpoint *self, char *text, size_t size)
{
    char written[sizeof(braid_error)];
    size_t length = 0;
    text[size - 1] = '\0';
    const char *end = stpcpy(written, text); // NOLINT(clang-analyzer-security.insecureAPI.strcpy): it fits.
    for (const char *at = written; at < end;) {
        const braid_secret *secret = secret_at(self, at);
        const size_t valid = braid_utf8_length(at, end);
        const braid_value shown = secret  ? braid_string(secret->spelling)
                                  : valid ? braid_bytes(at, valid)
                                          : braid_string("?");
        if (length + shown.length >= size)
            break;
        memcpy(text + length, shown.bytes, shown.length);
        length += shown.length;
        at += secret ? strlen(secret->value) : shown.length;
    }
    text[length] = '\0';
}

void braid_endpoint_clean_error(const braid_endpoint *self, braid_status status, braid_error *error)
{
    if (!error->message[0])
        braid_error_set(error, status, (braid_position){0},
                        status == BRAID_ERR_NO_MEMORY ? "out of memory" : "the connector failed, and gave no cause");
    error->status = status;
    clean(self, error->message, sizeof error->message);
    clean(self, error->hint, sizeof error->hint);
}

// ---- Options

braid_status braid_endpoint_find_connector(braid_endpoint *self, const braid_sql_statement *create,
                                           braid_connector *out, braid_error *error)
{
    self->url = braid_option_find(create, "url");
    BRAID_TRY(expand(self, self->url, &self->request.url, error));
    const braid_status status = braid_runtime_find_connector(self->runtime, self->request.url, out, error);
    if (status != BRAID_OK)
        braid_error_place(error, self->url->value.position);
    return status;
}

static int scheme_length(const braid_endpoint *self)
{
    return (int)strcspn(self->request.url, ":");
}

braid_status braid_endpoint_refuse_kind(const braid_endpoint *self, braid_error *error)
{
    return braid_fail_at(error, BRAID_ERR_INVALID, self->url->value.position, "a %s cannot have a %.*s:// url",
                         braid_sql_object_name(self->entry->relation.kind), scheme_length(self), self->request.url);
}

static size_t count_options(const braid_connector_option *options)
{
    size_t count = 0;
    while (options && options[count].key)
        count++;
    return count;
}

bool braid_endpoint_has_options_of(const braid_endpoint *self, const braid_connector_option *own,
                                   const braid_sql_statement *create)
{
    const braid_sql_option *url = braid_option_find(create, "url");
    uint64_t hash = url ? hash_value(0, url) : 0;
    for (size_t i = 0; i < create->options.count; i++)
        for (size_t k = 0; k < count_options(own); k++)
            if (braid_name_equal(own[k].key, create->options.items[i].key.text))
                hash = hash_value(hash, &create->options.items[i]);
    return url && hash == self->hash;
}

// `*value` becomes the choice as the connector spells it.
static braid_status choose(braid_arena *arena, const braid_sql_option *option, const char *choices, const char **value,
                           braid_error *error)
{
    for (const char *at = choices; *at; at += *at == '|') {
        const size_t length = strcspn(at, "|");
        if (braid_name_matches(*value, at, length))
            return (*value = braid_arena_string(arena, at, length)) ? BRAID_OK : braid_fail_memory(error);
        at += length;
    }
    const char *wanted = braid_arena_print(arena, "one of %s", choices);
    return wanted ? braid_option_refuse_value(option, wanted, error) : braid_fail_memory(error);
}

static braid_status take_own(braid_endpoint *self, const braid_connector_option *own, const braid_sql_option *option,
                             const char **value, braid_error *error)
{
    braid_arena *arena = &self->entry->arena;
    BRAID_TRY(expand(self, option, value, error));
    if (own->choices)
        return choose(arena, option, own->choices, value, error);
    if (own->flags & BRAID_OPTION_PATH)
        *value = braid_option_path(self->runtime, *value, arena);
    return *value ? BRAID_OK : braid_fail_memory(error);
}

// The keys that go to `take`, for `i` from 0; then NULL.
static const char *common_key(const braid_option_rules *rules, size_t i)
{
    size_t count = 0;
    while (rules->keys[count])
        count++;
    if (i < count || !rules->decodes)
        return rules->keys[BRAID_MIN(i, count)];
    const char *key = braid_read_option_key(i - count);
    return !key || braid_decoder_has_option(key) ? key : "format";
}

static braid_status refuse(const braid_endpoint *self, const braid_sql_option *option, const braid_option_rules *rules,
                           braid_error *error)
{
    braid_nearest nearest = {.wanted = option->key.text};
    braid_buffer own = {.memory = &self->runtime->memory};
    for (size_t i = 0; i < count_options(rules->own); i++) {
        braid_nearest_offer(&nearest, rules->own[i].key);
        braid_buffer_print(&own, ", %s", rules->own[i].key);
    }
    for (size_t i = 0; common_key(rules, i); i++)
        braid_nearest_offer(&nearest, common_key(rules, i));
    braid_error_set(error, BRAID_ERR_NOT_FOUND, option->key.position, "a %s on %.*s:// has no option \"%s\"",
                    braid_sql_object_name(self->entry->relation.kind), scheme_length(self), self->request.url,
                    option->key.text);
    if (nearest.best)
        braid_error_hint(error, "Try the option \"%s\".", nearest.best);
    else
        braid_error_hint(error, "Leave it out. The connector's own options are url%s.", braid_buffer_string(&own));
    braid_buffer_fini(&own);
    return BRAID_ERR_NOT_FOUND;
}

static braid_status take(braid_endpoint *self, const braid_sql_option *option, const braid_option_rules *rules,
                         const char **values, braid_error *error)
{
    for (size_t i = 0; i < count_options(rules->own); i++) {
        if (braid_name_equal(rules->own[i].key, option->key.text)) {
            self->given[i] = option;
            return take_own(self, &rules->own[i], option, &values[i], error);
        }
    }
    for (size_t i = 0; common_key(rules, i); i++)
        if (braid_name_equal(common_key(rules, i), option->key.text))
            return rules->take(rules->user, option, error);
    return option == self->url ? BRAID_OK : refuse(self, option, rules, error);
}

static braid_status refuse_absence(const braid_sql_statement *create, const char *key, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, create->name.position, "the %s \"%s\" has no %s",
                    braid_sql_object_name(create->object), create->name.text, key);
    braid_error_hint(error, "Add %s = '...' to its options.", key);
    return BRAID_ERR_INVALID;
}

braid_status braid_endpoint_read_options(braid_endpoint *self, const braid_sql_statement *create,
                                         const braid_option_rules *rules, braid_error *error)
{
    const size_t count = count_options(rules->own);
    const char **values = BRAID_ARENA_NEW(&self->entry->arena, const char *, count);
    self->given = BRAID_ARENA_NEW(&self->entry->arena, const braid_sql_option *, count);
    if (!values || !self->given)
        return braid_fail_memory(error);
    self->request.options = values;
    self->option_count = count;
    for (size_t i = 0; i < create->options.count; i++)
        BRAID_TRY(take(self, &create->options.items[i], rules, values, error));
    for (size_t i = 0; i < count; i++) {
        if (!values[i] && rules->own[i].flags & BRAID_OPTION_REQUIRED)
            return refuse_absence(create, rules->own[i].key, error);
        values[i] = values[i] ? values[i] : rules->own[i].usual;
    }
    return BRAID_OK;
}

braid_status braid_endpoint_check(braid_endpoint *self, braid_schema columns, braid_connector_check *check,
                                  braid_error *error)
{
    braid_arena *arena = &self->entry->arena;
    braid_connector_column *listed = BRAID_ARENA_NEW(arena, braid_connector_column, columns.count + 1);
    for (size_t i = 0; listed && i < columns.count; i++) {
        listed[i] = (braid_connector_column){braid_arena_print(arena, "%s", columns.fields[i].name),
                                             .type = columns.fields[i].type};
        listed = listed[i].name ? listed : NULL;
    }
    if (!listed)
        return braid_fail_memory(error);
    self->request.columns = listed;
    self->request.column_count = columns.count;
    size_t culprit = SIZE_MAX;
    braid_error why = {0};
    const braid_status status = check ? check(&self->request, &culprit, &why) : BRAID_OK;
    if (status == BRAID_OK)
        return status;
    braid_endpoint_clean_error(self, status == BRAID_ERR_NO_MEMORY ? status : BRAID_ERR_INVALID, &why);
    *error = why;
    braid_error_place(
        error,
        (culprit < self->option_count && self->given[culprit] ? self->given[culprit] : self->url)->value.position);
    return error->status;
}
