// Working out the SQL that reads a table as a map.
#include "map.h"

enum { WGS_84 = 4326 };

// Each text is SQL over the table, which is called t. After a failed allocation they are empty.
typedef struct {
    braid_postgres_map *map;
    braid_postgres_columns columns;
    const braid_postgres_column *id, *geometry;
    const char *layer;    // Its number.
    const char *wanted;   // The rows that are features of the map.
    const char *degrees;  // Its geometry, in WGS 84.
    const char *envelope; // The box `e`, in the terms of the geometry's index.
    bool failed;
} survey;

static const char *keep(survey *work, const char *text)
{
    work->failed |= !text;
    return text ? text : "";
}

#define SQL(work, ...) keep(work, braid_arena_print(&(work)->map->arena, __VA_ARGS__))

static bool has_type(const braid_postgres_column *column, const char *const *types)
{
    while (*types && strcmp(*types, column->type) != 0)
        types++;
    return *types;
}

// `types` ends with NULL.
static braid_status require_column(survey *work, const char *option, const char *name, const char *const *types,
                                   const braid_postgres_column **out, braid_error *error)
{
    *out = braid_postgres_find_column(&work->columns, name);
    if (*out && has_type(*out, types))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "the table \"%s\" has no column \"%s\" of type %s",
                    work->map->table.name, name, types[0]);
    braid_error_hint(error, "Name one with the option %s.", option);
    for (size_t i = work->columns.count; i-- > 0;)
        if (has_type(&work->columns.items[i], types))
            braid_error_hint(error, "Try %s = %s.", option, work->columns.items[i].literal);
    return BRAID_ERR_DATA;
}

static braid_status check_table(const braid_postgres_map *map, braid_error *error)
{
    const braid_postgres_table *table = &map->table;
    if (!table->exists) {
        braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "PostgreSQL has no table \"%s\"", table->name);
        braid_error_hint(error, "Name one with the option table, or make it with \"braid map import\".");
        return BRAID_ERR_DATA;
    }
    if (!braid_postgres_map_is_imported(map) ||
        strcmp(table->comment, BRAID_POSTGRES_MAP_MARK BRAID_POSTGRES_MAP_VERSION) == 0)
        return BRAID_OK;
    return braid_fail(error, BRAID_ERR_DATA,
                      "the table \"%s\" is a %s, and this Braid reads version " BRAID_POSTGRES_MAP_VERSION, table->name,
                      table->comment);
}

static braid_status find_columns(survey *work, braid_error *error)
{
    static const char *const integers[] = {"int8", "int4", "int2", NULL};
    static const char *const shapes[] = {"geometry", "geography", NULL};
    braid_postgres_map *map = work->map;
    const braid_map_request *request = map->request;
    BRAID_TRY(braid_postgres_list_columns(&map->server, &map->table, &map->arena, &work->columns, error));
    BRAID_TRY(
        require_column(work, "id_column", request->id_column ? request->id_column : "id", integers, &work->id, error));
    return require_column(work, "geometry_column", request->geometry_column ? request->geometry_column : "geom", shapes,
                          &work->geometry, error);
}

// All the rows of someone's own table are in the first layer that the map asks for.
static void choose_rows(survey *work)
{
    const uint64_t layers = work->map->request->layers;
    work->layer = braid_postgres_map_is_imported(work->map) ? "(t.layer <> 'road')::int"
                                                            : SQL(work, "%d", __builtin_ctzll(layers));
    work->wanted =
        SQL(work, "t.%s IS NOT NULL AND (%d >> %s) & 1 = 1", work->geometry->quoted, (int)layers, work->layer);
}

static braid_status ask(survey *work, const char *sql, PGresult **out, braid_error *error)
{
    return work->failed ? braid_fail_memory(error) : braid_postgres_ask(&work->map->server, sql, NULL, 0, out, error);
}

// Where the index is not in degrees, a box's edges are bent and its corners rounded, so it gets more points and a
// margin.
static braid_status choose_projection(survey *work, braid_error *error)
{
    static const char box[] = "ST_MakeEnvelope(e.west, e.south, e.east, e.north, %d)";
    const char *column = work->geometry->quoted;
    PGresult *result;
    BRAID_TRY(ask(work,
                  SQL(work, "SELECT ST_SRID(t.%s::geometry)::int8 FROM %s t WHERE %s LIMIT 1", column,
                      work->map->table.quoted, work->wanted),
                  &result, error));
    const int srid = (int)braid_postgres_bigint(result, 0, 0);
    PQclear(result);
    const bool is_degrees = srid == 0 || srid == WGS_84;
    const char *bent = SQL(work, "ST_Segmentize(ST_Expand(%s, 1e-5), 0.01)", SQL(work, box, WGS_84));
    work->degrees = SQL(work, is_degrees ? "t.%s::geometry" : "ST_Transform(t.%s::geometry, 4326)", column);
    work->envelope = strcmp(work->geometry->type, "geography") == 0 ? SQL(work, "%s::geography", bent)
                     : is_degrees                                   ? SQL(work, box, srid)
                                                                    : SQL(work, "ST_Transform(%s, %d)", bent, srid);
    return BRAID_OK;
}

static braid_status measure(survey *work, braid_error *error)
{
    braid_postgres_map *map = work->map;
    PGresult *result;
    BRAID_TRY(
        ask(work,
            SQL(work,
                "SELECT min(ST_XMin(b)), min(ST_YMin(b)), max(ST_XMax(b)), max(ST_YMax(b)),"
                " count(*) - count(DISTINCT id) FILTER (WHERE layer = 0) - count(DISTINCT id) FILTER (WHERE layer = 1)"
                " FROM (SELECT t.%s AS id, %s AS layer, Box3D(%s) AS b FROM %s t WHERE %s OFFSET 0) AS boxes",
                work->id->quoted, work->layer, work->degrees, map->table.quoted, work->wanted),
            &result, error));
    map->bounds = braid_postgres_bytes(result, 0, 0).is_null
                      ? BRAID_EMPTY_BOX
                      : (braid_box){braid_postgres_double(result, 0, 0), braid_postgres_double(result, 0, 1),
                                    braid_postgres_double(result, 0, 2), braid_postgres_double(result, 0, 3)};
    const int64_t repeats = braid_postgres_bigint(result, 0, 4);
    PQclear(result);
    if (!repeats)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "\"%s\" is NULL or repeated in %lld rows of \"%s\"",
                    work->id->name, (long long)repeats, map->table.name);
    braid_error_hint(error, "Give id_column a column that is a key, or read a view that groups the rows by it.");
    return BRAID_ERR_DATA;
}

static const char *text_of(survey *work, const char *name, const char *other_name)
{
    const braid_postgres_column *column = braid_postgres_find_column(&work->columns, name);
    if (!column)
        column = braid_postgres_find_column(&work->columns, other_name);
    return column ? SQL(work, "t.%s::text", column->quoted) : "NULL::text";
}

// With no column of JSON called "tags", they are the other columns, as strings.
static const char *tags_of(survey *work)
{
    const braid_postgres_column *tags = braid_postgres_find_column(&work->columns, "tags");
    if (tags && has_type(tags, (const char *[]){"json", "jsonb", NULL}))
        return SQL(work, "t.%s::text", tags->quoted);
    braid_buffer *pairs = &work->map->text;
    for (size_t i = 0; i < work->columns.count; i++) {
        const braid_postgres_column *column = &work->columns.items[i];
        if (column != work->id && column != work->geometry)
            braid_buffer_print(pairs, "%s%s, t.%s::text", pairs->length ? ", " : "", column->literal, column->quoted);
    }
    const char *sql = SQL(work, "json_strip_nulls(json_object(ARRAY[%s]::text[]))::text", braid_buffer_string(pairs));
    work->failed |= pairs->failed;
    pairs->length = 0;
    return sql;
}

// OFFSET 0 keeps the planner from turning the look-up of each box in the index into a scan of the table.
static void write_statements(survey *work)
{
    braid_postgres_map *map = work->map;
    const char *key = SQL(work, "t.%s::int8, %s::int8", work->id->quoted, work->layer);
    const char *rows = SQL(work, "FROM %s t WHERE %s", map->table.quoted, work->wanted);
    map->list_sql = SQL(work, "SELECT %s, 0::int8 %s", key, rows);
    map->find_sql =
        SQL(work,
            "SELECT found.*, (e.at - 1) / 4 FROM (SELECT at, west, lead(west, 1) OVER w AS south,"
            " lead(west, 2) OVER w AS east, lead(west, 3) OVER w AS north"
            " FROM unnest($1::float8[]) WITH ORDINALITY AS sides (west, at) WINDOW w AS (ORDER BY at)) AS e,"
            " LATERAL (SELECT %s %s AND t.%s && %s OFFSET 0) AS found WHERE e.at %% 4 = 1",
            key, rows, work->geometry->quoted, work->envelope);
    map->fetch_sql =
        SQL(work,
            "SELECT %s, %s, %s, %s, ST_AsBinary(ST_Force2D(CASE WHEN GeometryType(t.%s::geometry) ="
            " 'GEOMETRYCOLLECTION' THEN ST_CollectionExtract(ST_CurveToLine(%s)) ELSE ST_CurveToLine(%s) END),"
            " 'NDR') %s AND t.%s = ANY ($1::int8[])",
            key, text_of(work, "kind", "highway"), text_of(work, "name", "name"), tags_of(work), work->geometry->quoted,
            work->degrees, work->degrees, rows, work->id->quoted);
}

braid_status braid_postgres_map_survey(braid_postgres_map *map, braid_error *error)
{
    survey work = {.map = map};
    BRAID_TRY(check_table(map, error));
    BRAID_TRY(find_columns(&work, error));
    choose_rows(&work);
    BRAID_TRY(choose_projection(&work, error));
    BRAID_TRY(measure(&work, error));
    write_statements(&work);
    return work.failed ? braid_fail_memory(error) : BRAID_OK;
}
