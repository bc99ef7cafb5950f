// Filling a map's table. It is written under another name in one transaction, so readers of the old one are held up
// only for the moment at which it is replaced.
#include "map.h"

#include <endian.h>

enum { COPY_BYTES = 64 << 10, LONGEST_NAME = 63, COLUMNS = 6 };

#define RUN(map, error, ...) run(map, braid_arena_print(&(map)->arena, __VA_ARGS__), error)

static braid_status run(braid_postgres_map *map, const char *sql, braid_error *error)
{
    return sql ? braid_postgres_ask(&map->server, sql, NULL, 0, NULL, error) : braid_fail_memory(error);
}

static braid_status check_replaceable(const braid_postgres_map *map, braid_error *error)
{
    if (strlen(map->table.own_name) > LONGEST_NAME)
        return braid_fail(error, BRAID_ERR_LIMIT, "the table's name is past the limit of %d bytes", LONGEST_NAME);
    if (!map->table.exists || braid_postgres_map_is_imported(map))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the table \"%s\" exists, and is not from an import",
                    map->table.name);
    braid_error_hint(error, "Choose another with --table, or drop it first.");
    return BRAID_ERR_INVALID;
}

static braid_status begin(braid_postgres_map *map, braid_error *error)
{
    static const char header[19] = "PGCOPY\n\377\r\n";
    BRAID_TRY(check_replaceable(map, error));
    BRAID_TRY(run(map, "BEGIN", error));
    map->server.needs_session = true;
    map->draft =
        braid_arena_print(&map->arena, "%s.braid_map_%d", map->table.schema, PQbackendPID(map->server.connection));
    if (!map->draft)
        return braid_fail_memory(error);
    BRAID_TRY(run(map, "CREATE EXTENSION IF NOT EXISTS postgis", error));
    BRAID_TRY(RUN(map, error,
                  "CREATE TABLE %s (id bigint NOT NULL, layer text NOT NULL, kind text, name text, tags json,"
                  " geom geometry(Geometry, 4326) NOT NULL)",
                  map->draft));
    braid_buffer_add(&map->text, header, sizeof header);
    return RUN(map, error, "COPY %s FROM STDIN (FORMAT binary)", map->draft);
}

braid_status braid_postgres_map_create(const braid_map_request *request, void **writer, braid_error *error)
{
    return braid_postgres_map_new(request, begin, writer, error);
}

static braid_status send_rows(braid_postgres_map *map, braid_error *error)
{
    const size_t length = map->text.length;
    map->text.length = 0;
    return map->text.failed ? braid_fail_memory(error)
                            : braid_postgres_copy(&map->server, map->text.bytes, length, error);
}

braid_status braid_postgres_map_add(void *writer, const braid_feature *feature, braid_error *error)
{
    braid_postgres_map *map = writer;
    const uint64_t id = htobe64((uint64_t)feature->key.id);
    const braid_value cells[COLUMNS] = {braid_bytes((const char *)&id, sizeof id),
                                        braid_string(braid_layer_name(feature->key.layer)),
                                        feature->kind,
                                        feature->name,
                                        feature->tags,
                                        feature->geom};
    braid_buffer_add(&map->text, &(uint16_t){htobe16(COLUMNS)}, sizeof(uint16_t));
    for (size_t i = 0; i < COLUMNS; i++) {
        braid_buffer_add(&map->text, &(uint32_t){htobe32(cells[i].is_null ? UINT32_MAX : cells[i].length)},
                         sizeof(uint32_t));
        braid_buffer_add(&map->text, cells[i].bytes, cells[i].length);
    }
    return map->text.length < COPY_BYTES ? BRAID_OK : send_rows(map, error);
}

// As in a map file, the last of a feature that came twice is kept. COPY fills a new table in the order of `ctid`.
static braid_status drop_repeats(braid_postgres_map *map, braid_error *error)
{
    return RUN(map, error, "DELETE FROM %s a USING %s b WHERE a.id = b.id AND a.layer = b.layer AND a.ctid < b.ctid",
               map->draft, map->draft);
}

braid_status braid_postgres_map_commit(void *writer, braid_error *error)
{
    braid_postgres_map *map = writer;
    braid_buffer_add(&map->text, &(uint16_t){UINT16_MAX}, sizeof(uint16_t));
    BRAID_TRY(send_rows(map, error));
    BRAID_TRY(braid_postgres_end_copy(&map->server, error));
    BRAID_TRY(drop_repeats(map, error));
    BRAID_TRY(RUN(map, error, "ALTER TABLE %s ADD PRIMARY KEY (id, layer)", map->draft));
    BRAID_TRY(RUN(map, error, "CREATE INDEX ON %s USING gist (geom)", map->draft));
    BRAID_TRY(
        RUN(map, error, "COMMENT ON TABLE %s IS '" BRAID_POSTGRES_MAP_MARK BRAID_POSTGRES_MAP_VERSION "'", map->draft));
    BRAID_TRY(RUN(map, error, "ANALYZE %s", map->draft));
    if (map->table.exists)
        BRAID_TRY(RUN(map, error, "DROP TABLE %s", map->table.quoted));
    BRAID_TRY(RUN(map, error, "ALTER TABLE %s RENAME TO %s", map->draft, map->table.own_name));
    return run(map, "COMMIT", error);
}
