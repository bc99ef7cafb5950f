// What the shell knows of SQL: where a statement ends, and which words could come next.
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

// ---- The end of a statement

static bool skip_prefix(braid_scan *scan, const char *prefix)
{
    const size_t length = strlen(prefix);
    const bool found = (size_t)(scan->end - scan->next) >= length && memcmp(scan->next, prefix, length) == 0;
    scan->next += found ? length : 0;
    return found;
}

// These give false if the text ends first.
static bool skip_past(braid_scan *scan, char close, bool has_escapes)
{
    while (scan->next < scan->end) {
        const char c = *scan->next++;
        if (c == close)
            return true;
        scan->next += has_escapes && c == '\\' && scan->next < scan->end;
    }
    return false;
}

static bool skip_comment(braid_scan *scan)
{
    for (size_t depth = 1; depth;) {
        if (scan->next == scan->end)
            return false;
        if (skip_prefix(scan, "*/"))
            depth--;
        else if (skip_prefix(scan, "/*"))
            depth++;
        else
            scan->next++;
    }
    return true;
}

// Between braces it is SPARQL, whose comments start with # and whose strings have escapes.
bool braid_statement_is_finished(const char *text, size_t length)
{
    size_t braces = 0;
    bool is_finished = true;
    for (braid_scan scan = {text, text + length}; scan.next < scan.end;) {
        const char c = *scan.next, before = (char)(scan.next > text ? scan.next[-1] : ' ');
        if (braces ? c == '#' && braid_is_space(before) : skip_prefix(&scan, "--")) {
            skip_past(&scan, '\n', false);
        } else if (!braces && skip_prefix(&scan, "/*")) {
            if (!skip_comment(&scan))
                return false;
        } else {
            const bool follows_e = (before | 0x20) == 'e' && (scan.next < text + 2 || !braid_is_letter(scan.next[-2]));
            scan.next++;
            if ((c == '\'' || c == '"' || c == '`') && !skip_past(&scan, c, braces || follows_e))
                return false;
            braces += (size_t)(c == '{') - (c == '}' && braces);
            is_finished = braid_is_space(c) ? is_finished : c == ';' && !braces;
        }
    }
    return is_finished;
}

// ---- Words. Whatever cannot be had, for want of a server or of memory, is left out.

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
