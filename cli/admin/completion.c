// Which words could come next in the shell. Whatever cannot be had, for want of a server or of memory, is left out.
#include "admin.h"

#include "sql/sql.h"

#include <stdlib.h>
#include <strings.h>

enum { MOST_DESCRIBED = 64 };

static const char *const keywords[] = {
    "ANALYZE",    "AND",      "BETWEEN", "BIGINT",   "BOOLEAN",  "BYTES",     "CASE",    "CAST",    "CHANGES",
    "CHECKPOINT", "CREATE",   "DELETE",  "DESCRIBE", "DISTINCT", "DOUBLE",    "DROP",    "ELSE",    "EMIT",
    "EXISTS",     "EXPLAIN",  "FALSE",   "FROM",     "GEOMETRY", "GROUP",     "HAVING",  "HISTORY", "HOP",
    "INSERT",     "INTERVAL", "INTO",    "JOIN",     "JSON",     "LEFT",      "LIKE",    "LIMIT",   "METADATA",
    "NEAREST",    "NOT",      "NULL",    "ORDER",    "OVER",     "PARTITION", "PAUSE",   "PRIMARY", "QUERIES",
    "QUERY",      "RANGE",    "REPLACE", "RESUME",   "ROWS",     "SELECT",    "SESSION", "SET",     "SHOW",
    "SINK",       "SINKS",    "SPARQL",  "STREAM",   "STREAMS",  "TABLE",     "TABLES",  "TEXT",    "THEN",
    "TIMESTAMP",  "TRUE",     "TUMBLE",  "UNION",    "VALUES",   "WATERMARK", "WHEN",    "WHERE",   "WITH"};

typedef struct {
    braid_arena *arena;
    braid_words names;
    bool has_names;
} listing;

static braid_status take_heading(void *user, const braid_heading *heading, BRAID_UNUSED braid_error *error)
{
    ((listing *)user)->has_names = heading->schema.count && heading->schema.fields[0].type == BRAID_TYPE_TEXT;
    return BRAID_OK;
}

static braid_status take_names(void *user, const braid_batch *batch, braid_error *error)
{
    listing *self = user;
    for (size_t i = 0; self->has_names && i < batch->count; i++) {
        const braid_value value = braid_column_get(&batch->columns[0], i);
        const char *name = braid_arena_string(self->arena, value.bytes, value.length);
        if (!name || !braid_arena_push(self->arena, &self->names, name))
            return braid_fail_memory(error);
    }
    return BRAID_OK;
}

static void list(braid_visit *visit, const char *sql, listing *into)
{
    braid_answer answer = {.on_heading = take_heading, .on_rows = take_names, .user = into};
    if (visit->client && sql)
        (void)braid_client_ask(visit->client, (braid_message){.kind = BRAID_ASK_EXEC, .text = braid_span_of(sql)},
                               &answer, NULL);
}

static const char *as_typed(const char *name, braid_arena *arena)
{
    braid_buffer text = {.memory = arena->memory};
    braid_sql_print_name(&text, name);
    const char *copy = braid_arena_print(arena, "%s", braid_buffer_string(&text));
    braid_buffer_fini(&text);
    return copy ? copy : name;
}

static bool is_word_byte(char c)
{
    return braid_is_letter(c) || braid_is_digit(c) || c == '_';
}

static bool mentions(const char *statement, const char *name)
{
    for (const char *at = statement; *name && (at = strcasestr(at, name)); at++)
        if ((at == statement || !is_word_byte(at[-1])) && !is_word_byte(at[strlen(name)]))
            return true;
    return false;
}

static void list_columns(braid_visit *visit, const char *statement, listing *into)
{
    const size_t relations = into->names.count;
    bool mentions_some = false;
    for (size_t i = 0; i < relations; i++)
        mentions_some |= mentions(statement, into->names.items[i]);
    for (size_t i = 0; i < relations; i++)
        if (mentions_some ? mentions(statement, into->names.items[i]) : i < MOST_DESCRIBED)
            list(visit, braid_arena_print(into->arena, "DESCRIBE %s", as_typed(into->names.items[i], into->arena)),
                 into);
}

static void offer(braid_words *words, const char *word, const char *prefix, braid_arena *arena)
{
    const size_t skipped = *word == '"' && *prefix != '"';
    bool is_new = strncasecmp(word + skipped, prefix, strlen(prefix)) == 0;
    for (size_t i = 0; is_new && i < words->count; i++)
        is_new = strcasecmp(words->items[i], word) != 0;
    if (is_new)
        (void)braid_arena_push(arena, words, word);
}

// A keyword is offered in the letter case in which it was begun.
static const char *cased_like(const char *prefix, const char *keyword, braid_arena *arena)
{
    char *lower = *prefix >= 'a' && *prefix <= 'z' ? braid_arena_print(arena, "%s", keyword) : NULL;
    for (char *c = lower; c && *c; c++)
        *c |= 0x20;
    return lower ? lower : keyword;
}

static int compare_words(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

braid_words braid_words_find(braid_visit *visit, const char *statement, const char *prefix, braid_arena *arena)
{
    listing found = {.arena = arena};
    braid_words words = {0};
    list(visit, "SHOW STREAMS; SHOW TABLES; SHOW QUERIES", &found);
    list_columns(visit, statement, &found);
    list(visit, "SHOW SINKS", &found);
    for (size_t i = 0; i < found.names.count; i++)
        offer(&words, as_typed(found.names.items[i], arena), prefix, arena);
    for (size_t i = 0; *prefix && i < BRAID_COUNT(keywords); i++)
        offer(&words, cased_like(prefix, keywords[i], arena), prefix, arena);
    if (words.count)
        qsort((void *)words.items, words.count, sizeof *words.items, compare_words);
    return words;
}
