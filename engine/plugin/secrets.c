// Passwords that were written out are kept from the screen. Where a url can be read in two ways, more is hidden.
#include "secrets.h"

static const char *find_any(const char *at, const char *end, const char *marks)
{
    while (at < end && !strchr(marks, *at))
        at++;
    return at;
}

static void add_range(braid_buffer *out, const char *at, const char *end)
{
    braid_buffer_add(out, at, (size_t)(end - at));
}

static void add_secret(braid_buffer *out, const char *at, const char *end)
{
    const bool is_variable = end - at > 2 && at[0] == '$' && at[1] == '{' && find_any(at, end, "}") == end - 1;
    if (is_variable || at == end)
        add_range(out, at, end);
    else
        braid_buffer_add_string(out, "***");
}

static bool is_secret_key(const char *at, const char *end)
{
    static const char *const endings[] = {"password", "token", "secret"};
    for (size_t i = 0; i < BRAID_COUNT(endings); i++) {
        const size_t length = strlen(endings[i]);
        if ((size_t)(end - at) >= length && braid_name_matches(endings[i], end - length, length))
            return true;
    }
    return false;
}

// Where the value of the next parameter such as "&password=" starts; or `end`.
static const char *find_secret_parameter(const char *at, const char *end)
{
    while ((at = find_any(at, end, "?&")) < end) {
        const char *key = at + 1;
        at = find_any(key, end, "?&=");
        if (at < end && *at == '=' && is_secret_key(key, at))
            return at + 1;
    }
    return end;
}

// A name with no password after it may be a token. Gives the place where it stopped.
static const char *add_credentials(braid_buffer *out, const char *at, const char *end)
{
    const char *sign = memrchr(at, '@', (size_t)(end - at));
    if (!sign)
        return at;
    const char *colon = find_any(at, sign, ":");
    if (sign - colon > 2 && colon[1] == '/' && colon[2] == '/') {
        add_range(out, at, colon + strlen("://"));
        at = colon + strlen("://");
        colon = find_any(at, sign, ":");
    }
    const char *secret = colon < sign ? colon + 1 : at;
    add_range(out, at, secret);
    add_secret(out, secret, sign);
    return sign;
}

static void add_url(braid_buffer *out, const char *at, const char *end)
{
    at = add_credentials(out, at, find_secret_parameter(at, end));
    while (at < end) {
        const char *secret = find_secret_parameter(at, end);
        add_range(out, at, secret);
        at = find_any(secret, end, "&");
        add_secret(out, secret, at);
    }
}

static const char *finish(braid_buffer *text, braid_arena *arena)
{
    const char *copy = text->failed ? NULL : braid_arena_string(arena, text->bytes, text->length);
    braid_buffer_fini(text);
    return copy;
}

const char *braid_hide_in_url(const char *url, braid_arena *arena)
{
    braid_buffer text = {.memory = arena->memory};
    add_url(&text, url, url + strlen(url));
    return finish(&text, arena);
}

// An option's value as the statement spells it, without its quotes.
static braid_value spelling_of(const braid_sql_statement *statement, const braid_sql_option *option)
{
    const char *start = statement->text + (option->value.position.offset - statement->position.offset);
    const char *end = statement->text + statement->length, quote[] = {*start, '\0'};
    if (!strchr("'\"`", *quote))
        return braid_bytes(start, (size_t)(find_any(start, end, ",)") - start));
    const char *stop = find_any(++start, end, quote);
    while (end - stop > 1 && stop[1] == *quote)
        stop = find_any(stop + 2, end, quote);
    return braid_bytes(start, (size_t)(stop - start));
}

static braid_value hide_in_statement(const braid_sql_statement *statement, braid_arena *arena)
{
    if (!braid_option_find(statement, "url"))
        return braid_bytes(statement->text, statement->length);
    braid_buffer text = {.memory = arena->memory};
    const char *at = statement->text;
    for (size_t i = 0; i < statement->options.count; i++) {
        const char *key = statement->options.items[i].key.text;
        const bool is_url = braid_name_equal(key, "url");
        if (!is_url && !is_secret_key(key, key + strlen(key)))
            continue;
        const braid_value value = spelling_of(statement, &statement->options.items[i]);
        if (value.bytes < at)
            continue;
        add_range(&text, at, value.bytes);
        at = value.bytes + value.length;
        (is_url ? add_url : add_secret)(&text, value.bytes, at);
    }
    add_range(&text, at, statement->text + statement->length);
    return braid_string(finish(&text, arena));
}

braid_status braid_statement_note_words(const braid_statement *statement)
{
    const braid_value words = hide_in_statement(statement->syntax, &statement->runtime->transaction.arena);
    braid_runtime_note_said(statement->runtime, words.bytes, words.length);
    return words.bytes ? BRAID_OK : braid_fail_memory(statement->error);
}
