// Writing rows in batches, each one statement. A batch that is refused for its data is halved until one row is left.
#include "link.h"

enum { KEY = BRAID_POSTGRES_TABLE + 1 };
enum { MOST_PARAMETERS = 30000, MOST_ROWS = 1000 };

typedef struct {
    braid_postgres_link link;
    bool *is_key; // For each column; NULL if there is no key.
    size_t batch_rows;

    // The statement that is being written.
    braid_buffer sql, text;
    BRAID_ARRAY(const char *) parameters;
    braid_dict keys;
} writer;

static const braid_connector_option options[] = {{.key = "table", .flags = BRAID_OPTION_REQUIRED}, {.key = "key"}, {0}};

// ---- The key

// `is_key` may be NULL.
static braid_status find_key(const braid_connector_request *request, bool *is_key, braid_error *error)
{
    for (const char *at = request->options[KEY];; at++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ","), column = 0;
        while (length && at[length - 1] == ' ')
            length--;
        while (column < request->column_count && !braid_name_matches(request->columns[column].name, at, length))
            column++;
        if (column == request->column_count)
            return braid_fail(error, BRAID_ERR_INVALID, "the key names \"%.*s\", which is not a column of the sink",
                              (int)length, at);
        if (is_key)
            is_key[column] = true;
        at += strcspn(at, ",");
        if (!*at)
            return BRAID_OK;
    }
}

static braid_status check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    BRAID_TRY(braid_postgres_link_check(request, option, error));
    *option = KEY;
    if (request->options[KEY])
        return find_key(request, NULL, error);
    if (!request->has_deletes)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                    "some of the sink's rows are deletes, which need a key");
    braid_error_hint(error, "Add key = '...', with the columns of the table's primary key.");
    return BRAID_ERR_INVALID;
}

static uint64_t hash_key(const writer *self, const braid_value *row)
{
    const braid_connector_request *request = self->link.request;
    uint64_t hash = 0;
    for (size_t i = 0; i < request->column_count; i++)
        hash = self->is_key[i] ? braid_value_hash(hash, request->columns[i].type, row[i]) : hash;
    return hash;
}

// As in a unique index, a key with a NULL is like no other.
static bool have_one_key(const writer *self, const braid_value *a, const braid_value *b)
{
    const braid_connector_request *request = self->link.request;
    for (size_t i = 0; i < request->column_count; i++)
        if (self->is_key[i] && (a[i].is_null || !braid_value_same(request->columns[i].type, a[i], b[i])))
            return false;
    return true;
}

// One statement cannot change a row twice, so of those with one key it has only the last. They are asked last first.
static bool is_superseded(writer *self, const braid_value *row)
{
    const uint64_t hash = hash_key(self, row);
    BRAID_DICT_EACH_MATCH(slot, &self->keys, hash)
        if (have_one_key(self, slot->item, row))
            return true;
    self->sql.failed |= !braid_dict_add(&self->keys, hash, (void *)row);
    return false;
}

// ---- Statements

static void spell(braid_type type, braid_value value, const char *target, braid_buffer *out)
{
    char number[BRAID_NUMBER_CHARS];
    if (type == BRAID_TYPE_GEOMETRY && strncmp(target, "geo", strlen("geo")) == 0)
        braid_buffer_add_string(out, "SRID=4326;");
    if (type == BRAID_TYPE_DOUBLE)
        braid_buffer_add(out, number, braid_real_print(value.real, number));
    else if (type == BRAID_TYPE_INTERVAL && strcmp(target, "interval") == 0)
        braid_buffer_print(out, "%lld microseconds", (long long)value.integer);
    else
        braid_value_print(out, type, value);
}

// A parameter has no type, so its column's own reads it; but a fraction is rounded for a column of integers.
static void add_parameter(writer *self, size_t column, braid_value value)
{
    const braid_type type = self->link.request->columns[column].type;
    const char *target = self->link.columns[column].type, *text = NULL;
    self->text.length = 0;
    if (!value.is_null) {
        spell(type, value, target, &self->text);
        text = braid_arena_string(&self->link.arena, self->text.bytes, self->text.length);
    }
    self->sql.failed |= self->text.failed || (!value.is_null && !text) ||
                        !braid_array_push(&self->link.memory, &self->parameters, text);
    if (type == BRAID_TYPE_BYTES && strcmp(target, "bytea") == 0)
        braid_buffer_print(&self->sql, "decode($%zu, 'base64')", self->parameters.count);
    else
        braid_buffer_print(
            &self->sql, "$%zu%s", self->parameters.count,
            type == BRAID_TYPE_DOUBLE && !strncmp(target, "int", 3) && braid_is_digit(target[3]) ? "::float8" : "");
}

static void list_columns(writer *self, bool keys_only)
{
    const char *separator = "(";
    for (size_t i = 0; i < self->link.request->column_count; i++) {
        if (keys_only && !self->is_key[i])
            continue;
        braid_buffer_print(&self->sql, "%s%s", separator, self->link.columns[i].quoted);
        separator = ", ";
    }
    braid_buffer_add_char(&self->sql, ')');
}

static void list_rows(writer *self, const braid_outgoing *rows, size_t count, bool keys_only)
{
    bool is_left_out[MOST_ROWS];
    for (size_t i = count; i-- > 0;)
        is_left_out[i] = self->is_key && is_superseded(self, rows[i].row);
    for (size_t i = 0; i < count; i++) {
        const char *separator = self->parameters.count ? "), (" : "(";
        for (size_t column = 0; !is_left_out[i] && column < self->link.request->column_count; column++) {
            if (keys_only && !self->is_key[column])
                continue;
            braid_buffer_add_string(&self->sql, separator);
            add_parameter(self, column, rows[i].row[column]);
            separator = ", ";
        }
    }
    braid_buffer_add_char(&self->sql, ')');
}

static void write_insert(writer *self, const braid_outgoing *rows, size_t count)
{
    braid_buffer_print(&self->sql, "INSERT INTO %s ", self->link.table);
    list_columns(self, false);
    braid_buffer_add_string(&self->sql, " VALUES ");
    list_rows(self, rows, count, false);
    if (!self->is_key)
        return;
    braid_buffer_add_string(&self->sql, " ON CONFLICT ");
    list_columns(self, true);
    for (size_t i = 0; i < self->link.request->column_count; i++) {
        const char *name = self->link.columns[i].quoted;
        braid_buffer_print(&self->sql, "%s%s = excluded.%s", i ? ", " : " DO UPDATE SET ", name, name);
    }
}

static void write_delete(writer *self, const braid_outgoing *rows, size_t count)
{
    braid_buffer_print(&self->sql, "DELETE FROM %s WHERE ", self->link.table);
    list_columns(self, true);
    braid_buffer_add_string(&self->sql, " IN (");
    list_rows(self, rows, count, true);
    braid_buffer_add_char(&self->sql, ')');
}

static braid_status run_batch(writer *self, const braid_outgoing *rows, size_t count, braid_error *error)
{
    const braid_arena_mark mark = braid_arena_here(&self->link.arena);
    self->sql.length = self->parameters.count = 0;
    braid_dict_clear(&self->keys);
    (rows->is_delete ? write_delete : write_insert)(self, rows, count);
    const char *sql = braid_buffer_string(&self->sql);
    const braid_status status = self->sql.failed ? braid_fail_memory(error)
                                                 : braid_postgres_ask(&self->link.server, sql, self->parameters.items,
                                                                      (int)self->parameters.count, NULL, error);
    braid_arena_rewind(&self->link.arena, mark);
    return status;
}

// ---- Writing

// Text would be cut short there.
static bool has_zero_byte(const writer *self, const braid_value *row)
{
    const braid_connector_request *request = self->link.request;
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i].type == BRAID_TYPE_TEXT && row[i].length && memchr(row[i].bytes, 0, row[i].length))
            return true;
    return false;
}

// These classes of SQLSTATE are about rows: a key that came twice, bad data, constraints, checks, limits and triggers.
static bool is_about_rows(const char *state)
{
    return braid_postgres_is_of_class(state, (const char *[]){"21", "22", "23", "44", "54", "P0", NULL});
}

static braid_status write_sink(void *sink, const braid_outgoing *rows, size_t count, size_t *taken, braid_error *error)
{
    writer *self = sink;
    const size_t most =
        BRAID_MIN(BRAID_MIN(count, self->batch_rows), MOST_PARAMETERS / self->link.request->column_count);
    size_t batch = 0;
    while (batch < most && rows[batch].is_delete == rows->is_delete && !has_zero_byte(self, rows[batch].row))
        batch++;
    if (!batch)
        return braid_fail(error, BRAID_ERR_DATA, "PostgreSQL takes no text with a zero byte");
    if (rows->is_delete && !self->is_key)
        return braid_fail(error, BRAID_ERR_DATA, "a delete needs a key");
    const braid_status status = run_batch(self, rows, batch, error);
    if (status == BRAID_OK) {
        *taken = batch;
        self->batch_rows = BRAID_MIN(2 * self->batch_rows, MOST_ROWS);
    }
    if (status != BRAID_ERR_DATA)
        return status;
    if (!is_about_rows(self->link.server.refusal))
        return BRAID_ERR_INVALID;
    self->batch_rows = BRAID_MAX(batch / 2, 1);
    return batch == 1 ? BRAID_ERR_DATA : BRAID_OK;
}

// A server that has closed the connection has left something to read.
static braid_status idle(void *sink, braid_error *error)
{
    PGconn *connection = ((writer *)sink)->link.server.connection;
    return PQconsumeInput(connection) ? BRAID_OK
                                      : braid_fail(error, BRAID_ERR_STATE, "PostgreSQL has closed the connection");
}

static void close_sink(void *sink)
{
    writer *self = sink;
    braid_buffer_fini(&self->sql);
    braid_buffer_fini(&self->text);
    braid_free(self->parameters.items);
    braid_dict_fini(&self->keys);
    braid_postgres_link_close(&self->link, sizeof *self);
}

static braid_status open_sink(const braid_connector_request *request, void **out, braid_error *error)
{
    BRAID_TRY(braid_postgres_link_open(request, sizeof(writer), out, error));
    writer *self = *out;
    self->sql.memory = self->text.memory = self->keys.memory = &self->link.memory;
    self->batch_rows = MOST_ROWS;
    if (!request->options[KEY])
        return BRAID_OK;
    self->is_key = BRAID_ARENA_NEW(&self->link.arena, bool, request->column_count);
    const braid_status status = self->is_key ? find_key(request, self->is_key, error) : braid_fail_memory(error);
    if (status != BRAID_OK)
        close_sink(self);
    return status;
}

const braid_connector_sink braid_postgres_sink = {.size = sizeof braid_postgres_sink,
                                                  .options = options,
                                                  .takes_rows = true,
                                                  .check = check,
                                                  .open = open_sink,
                                                  .write = write_sink,
                                                  .idle = idle,
                                                  .close = close_sink};
