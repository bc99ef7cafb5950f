// The map file: an SQLite database with the features by key and an R-tree of their boxes. SQLite has no checksums, so
// each feature has its own.
#include "map_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#define APPLICATION_ID "1112689997" // "BRMM", which is at byte 68.

enum { FORMAT_VERSION = 1, APPLICATION_ID_AT = 68, LAYER_SLOTS = 4, PARTS = 4, CHECKED_PAGES = 4096 };

// A feature's `key` is its id times LAYER_SLOTS, plus its layer.
static const char schema[] = "PRAGMA application_id = " APPLICATION_ID "; PRAGMA user_version = 1;"
                             "PRAGMA journal_mode = OFF; BEGIN;"
                             "CREATE TABLE features (key INTEGER PRIMARY KEY, kind TEXT, name TEXT, tags TEXT, "
                             "geom BLOB, checksum INTEGER);"
                             "CREATE VIRTUAL TABLE boxes USING rtree (key, west, east, south, north);"
                             "CREATE TABLE layers (layer INTEGER PRIMARY KEY, west REAL, south REAL, east REAL, "
                             "north REAL, checksum INTEGER);";

typedef struct {
    const braid_map_request *request;
    sqlite3 *database;
    sqlite3_stmt *by_key, *by_box; // A writer's insert, and a reader's select.
    braid_box bounds[BRAID_LAYERS];
    char draft[PATH_MAX]; // Where a writer's file is until it is committed. Empty if there is no such file.
    bool is_writing;
} map_file;

bool braid_map_file_recognise(const char *bytes, size_t length)
{
    return length >= APPLICATION_ID_AT + 4 && memcmp(bytes, "SQLite format 3", 16) == 0 &&
           memcmp(bytes + APPLICATION_ID_AT, "BRMM", 4) == 0;
}

// SQLite takes a read that fails for damage too, but the file may well be sound.
static braid_status fail_damaged(const map_file *file, const char *cause, braid_error *error)
{
    int failure = 0;
    (void)sqlite3_file_control(file->database, NULL, SQLITE_FCNTL_LAST_ERRNO, &failure);
    errno = failure;
    if (failure)
        return braid_fail_system(error, "read", file->request->location);
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "\"%s\" is damaged: %s", file->request->location,
                    cause);
    braid_error_hint(error, "Make it again with \"braid map import\".");
    return BRAID_ERR_DATA;
}

static braid_status check(const map_file *file, int code, braid_error *error)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return BRAID_OK;
    if (code == SQLITE_NOMEM)
        return braid_fail_memory(error);
    const char *cause = sqlite3_errmsg(file->database);
    if (!file->is_writing && code != SQLITE_IOERR && code != SQLITE_CANTOPEN && code != SQLITE_BUSY)
        return fail_damaged(file, cause, error);
    const char *action = !file->is_writing ? "read" : file->draft[0] ? "write" : "write a temporary copy of";
    return braid_fail(error, BRAID_ERR_IO, "cannot %s \"%s\": %s", action, file->request->location, cause);
}

static braid_status run(const map_file *file, const char *sql, braid_error *error)
{
    return check(file, sqlite3_exec(file->database, sql, NULL, NULL, NULL), error);
}

static braid_status prepare(const map_file *file, const char *sql, sqlite3_stmt **statement, braid_error *error)
{
    sqlite3_finalize(*statement);
    return check(file, sqlite3_prepare_v2(file->database, sql, -1, statement, NULL), error);
}

static braid_status step(const map_file *file, sqlite3_stmt *statement, bool *has_row, braid_error *error)
{
    const int code = sqlite3_step(statement);
    *has_row = code == SQLITE_ROW;
    return check(file, code, error);
}

static void bind_box(sqlite3_stmt *statement, int64_t key, braid_box box)
{
    const double sides[] = {box.west, box.south, box.east, box.north};
    sqlite3_reset(statement);
    sqlite3_bind_int64(statement, 1, key);
    for (int i = 0; i < 4; i++)
        sqlite3_bind_double(statement, 2 + i, sides[i]);
}

static int64_t checksum(int64_t key, const braid_value *parts, size_t count)
{
    uLong sum = crc32(0, (const Bytef *)&key, sizeof key);
    for (size_t i = 0; i < count; i++)
        sum = parts[i].length ? crc32(sum, (const Bytef *)parts[i].bytes, parts[i].length) : sum;
    return (int64_t)sum;
}

static int64_t checksum_of_box(int64_t layer, braid_box box)
{
    box = (braid_box){box.west + 0.0, box.south + 0.0, box.east + 0.0, box.north + 0.0}; // SQLite keeps no -0.
    return checksum(layer, &(braid_value){.bytes = (const char *)&box, .length = sizeof box}, 1);
}

void braid_map_file_close(void *store)
{
    map_file *file = store;
    sqlite3_finalize(file->by_key);
    sqlite3_finalize(file->by_box);
    sqlite3_close(file->database);
    if (file->draft[0])
        unlink(file->draft);
    file->request->allocator->release(file->request->allocator->user, file, sizeof *file);
}

typedef braid_status starter(map_file *file, braid_box *bounds, braid_error *error);

static braid_status start(const braid_map_request *request, starter *begin, void **out, braid_box *bounds,
                          braid_error *error)
{
    map_file *file = *out = request->allocator->allocate(request->allocator->user, sizeof *file);
    if (!file)
        return braid_fail_memory(error);
    *file = (map_file){.request = request};
    const braid_status status = begin(file, bounds, error);
    if (status != BRAID_OK)
        braid_map_file_close(file);
    return status;
}

// With "./" in front, SQLite takes no path for a URI or for ":memory:". An empty one is a temporary file.
static braid_status connect_to(map_file *file, const char *path, int flags, braid_error *error)
{
    char plain[PATH_MAX + 2];
    (void)snprintf(plain, sizeof plain, "%s%s", path[0] && path[0] != '/' ? "./" : "", path);
    BRAID_TRY(check(file, sqlite3_open_v2(plain, &file->database, flags | SQLITE_OPEN_NOMUTEX, NULL), error));
    sqlite3_db_config(file->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(file->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return BRAID_OK;
}

// ---- Reading --------------------------------------------------------------------------------------------------------

// The answer is in the first column of `by_key`.
static braid_status ask(map_file *file, const char *sql, braid_error *error)
{
    BRAID_TRY(prepare(file, sql, &file->by_key, error));
    return check(file, sqlite3_step(file->by_key), error);
}

static braid_status check_version(map_file *file, braid_error *error)
{
    BRAID_TRY(ask(file, "PRAGMA user_version", error));
    const int version = sqlite3_column_int(file->by_key, 0);
    if (version == FORMAT_VERSION)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0},
                    "\"%s\" is a map file of version %d, and this Braid reads %d", file->request->location, version,
                    FORMAT_VERSION);
    braid_error_hint(error, "Use a newer Braid, or make the file again with \"braid map import\".");
    return BRAID_ERR_DATA;
}

// Damage to the index would only lose features, so it is looked for, where that is quick.
static braid_status check_structure(map_file *file, braid_error *error)
{
    static const char *const checks[] = {"PRAGMA quick_check(1)", "SELECT rtreecheck('boxes')"};
    BRAID_TRY(ask(file, "PRAGMA page_count", error));
    if (sqlite3_column_int64(file->by_key, 0) > CHECKED_PAGES)
        return BRAID_OK;
    for (size_t i = 0; i < BRAID_COUNT(checks); i++) {
        BRAID_TRY(ask(file, checks[i], error));
        const char *verdict = (const char *)sqlite3_column_text(file->by_key, 0);
        if (!verdict || strcmp(verdict, "ok") != 0)
            return fail_damaged(file, "its pages do not fit together", error);
    }
    return BRAID_OK;
}

static braid_status read_bounds(map_file *file, braid_box *bounds, braid_error *error)
{
    *bounds = BRAID_EMPTY_BOX;
    BRAID_TRY(
        prepare(file, "SELECT west, south, east, north, checksum FROM layers WHERE layer = ?", &file->by_key, error));
    BRAID_EACH_BIT(layer, file->request->layers) {
        sqlite3_stmt *row = file->by_key;
        bool has_row;
        sqlite3_reset(row);
        sqlite3_bind_int(row, 1, (int)layer);
        BRAID_TRY(step(file, row, &has_row, error));
        const braid_box box = {sqlite3_column_double(row, 0), sqlite3_column_double(row, 1),
                               sqlite3_column_double(row, 2), sqlite3_column_double(row, 3)};
        if (!has_row || sqlite3_column_int64(row, 4) != checksum_of_box((int64_t)layer, box))
            return fail_damaged(file, "its extent fails its checksum", error);
        *bounds = braid_box_join(*bounds, box);
    }
    return BRAID_OK;
}

// One transaction lasts for as long as it is open, which spares each statement the locks.
braid_status braid_map_file_start_reading(void *writer, braid_box *bounds, braid_error *error)
{
    map_file *file = writer;
    file->is_writing = false;
    BRAID_TRY(run(file, "PRAGMA cache_size = -1024; BEGIN", error));
    BRAID_TRY(read_bounds(file, bounds, error));
    BRAID_TRY(
        prepare(file, "SELECT kind, name, tags, geom, checksum FROM features WHERE key = ?", &file->by_key, error));
    return prepare(file, "SELECT key FROM boxes WHERE east >= ?2 AND north >= ?3 AND west <= ?4 AND south <= ?5",
                   &file->by_box, error);
}

static braid_status begin_reading(map_file *file, braid_box *bounds, braid_error *error)
{
    BRAID_TRY(connect_to(file, file->request->location, SQLITE_OPEN_READONLY, error));
    BRAID_TRY(check_version(file, error));
    BRAID_TRY(check_structure(file, error));
    return braid_map_file_start_reading(file, bounds, error);
}

static braid_status open_file(const braid_map_request *request, void **store, braid_box *bounds, braid_error *error)
{
    return start(request, begin_reading, store, bounds, error);
}

braid_status braid_map_file_find(void *store, const braid_box *boxes, size_t count, braid_key_taker *take, void *user,
                                 braid_error *error)
{
    const map_file *file = store;
    for (size_t i = 0; i < count; i++) {
        int code;
        bind_box(file->by_box, 0, boxes[i]);
        while ((code = sqlite3_step(file->by_box)) == SQLITE_ROW) {
            const int64_t key = sqlite3_column_int64(file->by_box, 0), id = braid_floor_divide(key, LAYER_SLOTS);
            BRAID_TRY(take(user, i, (braid_feature_key){id, (braid_layer)(key - id * LAYER_SLOTS), 0}));
        }
        BRAID_TRY(check(file, code, error));
    }
    return BRAID_OK;
}

static braid_value read_part(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return braid_null();
    const char *bytes = sqlite3_column_blob(row, column);
    return bytes ? braid_bytes(bytes, (size_t)sqlite3_column_bytes(row, column)) : braid_string("");
}

braid_status braid_map_file_fetch(void *store, const braid_feature_key *keys, size_t count, braid_feature_taker *take,
                                  void *user, braid_error *error)
{
    const map_file *file = store;
    sqlite3_stmt *row = file->by_key;
    for (size_t i = 0; i < count; i++) {
        const int64_t key = keys[i].id * LAYER_SLOTS + keys[i].layer;
        bool has_row;
        sqlite3_reset(row);
        sqlite3_bind_int64(row, 1, key);
        BRAID_TRY(step(file, row, &has_row, error));
        const braid_value parts[PARTS] = {read_part(row, 0), read_part(row, 1), read_part(row, 2), read_part(row, 3)};
        if (!has_row || sqlite3_column_int64(row, PARTS) != checksum(key, parts, PARTS))
            return fail_damaged(file, has_row ? "a feature fails its checksum" : "a feature is missing", error);
        BRAID_TRY(take(user, &(braid_feature){keys[i], parts[0], parts[1], parts[2], parts[3]}));
    }
    return BRAID_OK;
}

// ---- Writing --------------------------------------------------------------------------------------------------------

static braid_status begin_writing(map_file *file, braid_box *bounds BRAID_UNUSED, braid_error *error)
{
    file->is_writing = true;
    for (size_t layer = 0; layer < BRAID_LAYERS; layer++)
        file->bounds[layer] = BRAID_EMPTY_BOX;
    BRAID_TRY(connect_to(file, file->draft, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, error));
    BRAID_TRY(run(file, schema, error));
    BRAID_TRY(prepare(file, "REPLACE INTO features VALUES (?, ?, ?, ?, ?, ?)", &file->by_key, error));
    return prepare(file, "REPLACE INTO boxes VALUES (?1, ?2, ?4, ?3, ?5)", &file->by_box, error);
}

braid_status braid_map_file_create_temporary(const braid_map_request *request, void **writer, braid_error *error)
{
    return start(request, begin_writing, writer, NULL, error);
}

// Swapped arguments must not cost anyone their extract.
static braid_status check_replaceable(const char *path, braid_error *error)
{
    const braid_map_store *store;
    if (access(path, F_OK) != 0 ||
        (braid_map_store_of_file(path, &store, error) == BRAID_OK && store == &braid_map_file_store))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" exists, and is not a map file", path);
    braid_error_hint(error, "Choose another name, or remove it first.");
    return BRAID_ERR_INVALID;
}

// A killed import leaves its draft behind, and in a container the next one has the same id. Gives -1 with `errno` set.
static int open_draft(map_file *file)
{
    for (unsigned number = (unsigned)gettid();; number++) {
        const int length = snprintf(file->draft, sizeof file->draft, "%s.%u.partial", file->request->location, number);
        if ((size_t)length >= sizeof file->draft) {
            errno = ENAMETOOLONG;
            return -1;
        }
        const int descriptor = open(file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
}

static braid_status begin_draft(map_file *file, braid_box *bounds, braid_error *error)
{
    const char *path = file->request->location;
    BRAID_TRY(check_replaceable(path, error));
    const int descriptor = open_draft(file);
    if (descriptor < 0) {
        file->draft[0] = '\0';
        return braid_fail_system(error, "write", path);
    }
    close(descriptor);
    return begin_writing(file, bounds, error);
}

static braid_status create_file(const braid_map_request *request, void **writer, braid_error *error)
{
    return start(request, begin_draft, writer, NULL, error);
}

static braid_status add_feature(void *writer, const braid_feature *feature, braid_error *error)
{
    map_file *file = writer;
    int64_t key;
    if (__builtin_mul_overflow(feature->key.id, LAYER_SLOTS, &key))
        return braid_fail(error, BRAID_ERR_DATA, "the id %lld is too large for a map", (long long)feature->key.id);
    key += feature->key.layer;
    const braid_value parts[PARTS] = {feature->kind, feature->name, feature->tags, feature->geom};
    sqlite3_stmt *insert = file->by_key;
    sqlite3_reset(insert);
    sqlite3_bind_int64(insert, 1, key);
    for (int i = 0; i < PARTS - 1; i++)
        sqlite3_bind_text(insert, 2 + i, parts[i].is_null ? NULL : parts[i].bytes, (int)parts[i].length, SQLITE_STATIC);
    sqlite3_bind_blob(insert, 1 + PARTS, feature->geom.bytes, (int)feature->geom.length, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 2 + PARTS, checksum(key, parts, PARTS));
    BRAID_TRY(check(file, sqlite3_step(insert), error));

    const braid_box box = braid_geometry_box(feature->geom);
    file->bounds[feature->key.layer] = braid_box_join(file->bounds[feature->key.layer], box);
    bind_box(file->by_box, key, box);
    return check(file, sqlite3_step(file->by_box), error);
}

static braid_status commit(void *writer, braid_error *error)
{
    map_file *file = writer;
    BRAID_TRY(prepare(file, "INSERT INTO layers VALUES (?, ?, ?, ?, ?, ?)", &file->by_box, error));
    for (int64_t layer = 0; layer < BRAID_LAYERS; layer++) {
        bind_box(file->by_box, layer, file->bounds[layer]);
        sqlite3_bind_int64(file->by_box, 6, checksum_of_box(layer, file->bounds[layer]));
        BRAID_TRY(check(file, sqlite3_step(file->by_box), error));
    }
    BRAID_TRY(run(file, "COMMIT", error));
    if (file->draft[0] && rename(file->draft, file->request->location) != 0)
        return braid_fail_system(error, "write", file->request->location);
    file->draft[0] = '\0';
    return BRAID_OK;
}

const braid_map_store braid_map_file_store = {.size = sizeof(braid_map_store),
                                              .open = open_file,
                                              .find = braid_map_file_find,
                                              .fetch = braid_map_file_fetch,
                                              .close = braid_map_file_close,
                                              .create = create_file,
                                              .add = add_feature,
                                              .commit = commit,
                                              .finish = braid_map_file_close};
