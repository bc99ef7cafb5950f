#include "tables.h"

enum { MOST_CELLS = 5 };

static const char find_table_sql[] =
    "SELECT quote_ident(schema), quote_ident(name), coalesce(comment, ''), found FROM ("
    "  SELECT nspname::text AS schema, relname::text AS name, obj_description(c.oid, 'pg_class') AS comment,"
    "         'yes' AS found, rank"
    "  FROM (VALUES ($1::text, 1), (lower($1::text), 2)) AS asked (spelling, rank), pg_class c"
    "  JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
    "  AND (relname::text = spelling AND pg_table_is_visible(c.oid) OR nspname || '.' || relname = spelling)"
    "  UNION ALL SELECT nspname::text, substr($1, length(nspname) + 2), '', '', 3 FROM pg_namespace"
    "  WHERE starts_with($1, nspname || '.')"
    "  UNION ALL SELECT coalesce(current_schema()::text, 'public'), $1, '', '', 4"
    ") AS tables ORDER BY rank LIMIT 1";

static const char list_columns_sql[] =
    "SELECT attname::text, quote_ident(attname), quote_literal(attname), coalesce(base.typname, own.typname)::text"
    " FROM pg_attribute JOIN pg_type own ON own.oid = atttypid LEFT JOIN pg_type base ON base.oid = own.typbasetype"
    " WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

static bool copy_texts(const PGresult *result, int row, braid_arena *arena, const char *texts[MOST_CELLS])
{
    bool whole = true;
    for (int column = 0; column < PQnfields(result) && column < MOST_CELLS; column++)
        whole &= (texts[column] = braid_arena_print(arena, "%s", PQgetvalue(result, row, column))) != NULL;
    return whole;
}

braid_status braid_postgres_find_table(braid_postgres *server, const char *name, braid_arena *arena,
                                       braid_postgres_table *out, braid_error *error)
{
    PGresult *result;
    const char *texts[MOST_CELLS] = {"", "", "", ""};
    BRAID_TRY(braid_postgres_ask(server, find_table_sql, &name, 1, &result, error));
    const char *quoted =
        copy_texts(result, 0, arena, texts) ? braid_arena_print(arena, "%s.%s", texts[0], texts[1]) : NULL;
    PQclear(result);
    if (!quoted)
        return braid_fail_memory(error);
    *out = (braid_postgres_table){name, quoted, texts[0], texts[1], texts[2], texts[3][0]};
    return BRAID_OK;
}

braid_status braid_postgres_list_columns(braid_postgres *server, const braid_postgres_table *table, braid_arena *arena,
                                         braid_postgres_columns *out, braid_error *error)
{
    PGresult *result;
    const char *texts[MOST_CELLS] = {0};
    bool whole = true;
    *out = (braid_postgres_columns){0};
    BRAID_TRY(braid_postgres_ask(server, list_columns_sql, &table->quoted, 1, &result, error));
    for (int row = 0; whole && row < PQntuples(result); row++)
        whole = copy_texts(result, row, arena, texts) &&
                braid_arena_push(arena, out, (braid_postgres_column){texts[0], texts[1], texts[2], texts[3]});
    PQclear(result);
    return whole ? BRAID_OK : braid_fail_memory(error);
}

const braid_postgres_column *braid_postgres_find_column(const braid_postgres_columns *columns, const char *name)
{
    const braid_postgres_column *alike = NULL;
    for (size_t i = 0; i < columns->count; i++) {
        if (strcmp(columns->items[i].name, name) == 0)
            return &columns->items[i];
        if (!alike && braid_name_equal(columns->items[i].name, name))
            alike = &columns->items[i];
    }
    return alike;
}
