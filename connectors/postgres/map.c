// The store: one statement for each batch of boxes or of keys, which are sent as an array.
#include "map.h"

// Measuring a table and indexing one both read all of it.
enum { SURVEY_TIMEOUT_MS = 3600 * 1000, FETCH_TIMEOUT_MS = 10 * 1000 };

void braid_postgres_map_close(void *store)
{
    braid_postgres_map *map = store;
    const braid_allocator *allocator = map->request->allocator;
    braid_postgres_fini(&map->server);
    braid_buffer_fini(&map->text);
    braid_arena_fini(&map->arena);
    allocator->release(allocator->user, map, sizeof *map);
}

braid_status braid_postgres_map_new(const braid_map_request *request, braid_postgres_map_starter *start, void **out,
                                    braid_error *error)
{
    braid_postgres_map *map = *out = request->allocator->allocate(request->allocator->user, sizeof *map);
    if (!map)
        return braid_fail_memory(error);
    *map = (braid_postgres_map){.request = request,
                                .memory.allocator = request->allocator,
                                .arena.memory = &map->memory,
                                .server = {.url = request->location, .timeout_ms = FETCH_TIMEOUT_MS},
                                .text.memory = &map->memory};
    braid_status status = braid_postgres_find_table(&map->server, request->table ? request->table : "roads",
                                                    &map->arena, &map->table, error);
    map->server.timeout_ms = SURVEY_TIMEOUT_MS;
    if (status == BRAID_OK)
        status = start(map, error);
    if (status != BRAID_OK)
        braid_postgres_map_close(map);
    return status;
}

static braid_status open_map(const braid_map_request *request, void **store, braid_box *bounds, braid_error *error)
{
    BRAID_TRY(braid_postgres_map_new(request, braid_postgres_map_survey, store, error));
    braid_postgres_map *map = *store;
    map->server.timeout_ms = FETCH_TIMEOUT_MS;
    *bounds = map->bounds;
    return BRAID_OK;
}

// `text` holds the elements of the one parameter, each after a comma.
static braid_status ask_with_array(braid_postgres_map *map, const char *sql, PGresult **out, braid_error *error)
{
    braid_buffer_add_char(&map->text, '}');
    const char *array = braid_buffer_string(&map->text);
    if (map->text.failed) {
        braid_buffer_fini(&map->text);
        map->text = (braid_buffer){.memory = &map->memory};
        return braid_fail_memory(error);
    }
    map->text.bytes[0] = '{';
    map->text.length = 0;
    return braid_postgres_ask(&map->server, sql, &array, 1, out, error);
}

static braid_feature_key key_at(const PGresult *result, int row)
{
    return (braid_feature_key){braid_postgres_bigint(result, row, 0),
                               (braid_layer)braid_postgres_bigint(result, row, 1), 0};
}

// A box is cut down to the map, so that it is one that the table's own projection can hold.
static void add_box(braid_postgres_map *map, braid_box box)
{
    const braid_box all = map->bounds;
    const double sides[] = {fmax(box.west, all.west), fmax(box.south, all.south), fmin(box.east, all.east),
                            fmin(box.north, all.north)};
    for (size_t i = 0; i < BRAID_COUNT(sides); i++) {
        char number[BRAID_NUMBER_CHARS];
        braid_buffer_add_char(&map->text, ',');
        braid_buffer_add(&map->text, number, braid_real_print(sides[i], number));
    }
}

static braid_status ask_for_keys(braid_postgres_map *map, const braid_box *boxes, size_t count, PGresult **out,
                                 braid_error *error)
{
    const braid_box all = map->bounds;
    if (!count || braid_box_is_empty(all))
        return braid_postgres_ask(&map->server, "SELECT WHERE false", NULL, 0, out, error);
    if (count == 1 && boxes->west <= all.west && boxes->south <= all.south && boxes->east >= all.east &&
        boxes->north >= all.north)
        return braid_postgres_ask(&map->server, map->list_sql, NULL, 0, out, error);
    for (size_t i = 0; i < count; i++)
        add_box(map, boxes[i]);
    return ask_with_array(map, map->find_sql, out, error);
}

static braid_status find(void *store, const braid_box *boxes, size_t count, braid_key_taker *take, void *user,
                         braid_error *error)
{
    PGresult *result;
    braid_status status = BRAID_OK;
    BRAID_TRY(ask_for_keys(store, boxes, count, &result, error));
    for (int row = 0; status == BRAID_OK && row < PQntuples(result); row++)
        status = take(user, (size_t)braid_postgres_bigint(result, row, 2), key_at(result, row));
    PQclear(result);
    return status;
}

static bool is_among(const braid_feature_key *keys, size_t count, braid_feature_key key)
{
    for (size_t i = 0; i < count; i++)
        if (keys[i].id == key.id && keys[i].layer == key.layer)
            return true;
    return false;
}

// The server is asked by id alone, and a road and a sign may share one.
static braid_status fetch(void *store, const braid_feature_key *keys, size_t count, braid_feature_taker *take,
                          void *user, braid_error *error)
{
    braid_postgres_map *map = store;
    PGresult *result;
    braid_status status = BRAID_OK;
    if (!count)
        return BRAID_OK;
    for (size_t i = 0; i < count; i++)
        braid_buffer_print(&map->text, ",%lld", (long long)keys[i].id);
    BRAID_TRY(ask_with_array(map, map->fetch_sql, &result, error));
    for (int row = 0; status == BRAID_OK && row < PQntuples(result); row++)
        if (is_among(keys, count, key_at(result, row)))
            status =
                take(user, &(braid_feature){key_at(result, row), braid_postgres_bytes(result, row, 2),
                                            braid_postgres_bytes(result, row, 3), braid_postgres_bytes(result, row, 4),
                                            braid_postgres_bytes(result, row, 5)});
    PQclear(result);
    return status;
}

const braid_map_store braid_postgres_map_store = {.size = sizeof(braid_map_store),
                                                  .open = open_map,
                                                  .find = find,
                                                  .fetch = fetch,
                                                  .close = braid_postgres_map_close,
                                                  .create = braid_postgres_map_create,
                                                  .add = braid_postgres_map_add,
                                                  .commit = braid_postgres_map_commit,
                                                  .finish = braid_postgres_map_close};
