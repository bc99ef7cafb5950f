// Subscriptions, and the rows that callbacks get.
#include "api.h"

struct braid_row {
    const braid_column *columns;
    size_t at;
    const braid_stamp *stamps;
    braid_schema schema;
    uint64_t missed;
    bool follows_gap;
};

void braid_row_caller_call(braid_row_caller *caller, const braid_batch *batch)
{
    braid_row row = {batch->columns, 0, batch->stamps, caller->schema, caller->missed, caller->follows_gap};
    for (size_t i = 0; i < batch->count; i++) {
        row.at = braid_batch_at(batch, i);
        caller->callback(&row, caller->user);
        if (BRAID_UNLIKELY(row.follows_gap)) {
            caller->missed = row.missed = 0;
            caller->follows_gap = row.follows_gap = false;
        }
    }
}

braid_status braid_subscribe(braid_engine *engine, const char *name, braid_row_callback *callback, void *user,
                             braid_subscription **out, braid_error *error)
{
    return braid_subscribe_where(engine, name, NULL, callback, user, out, error);
}

braid_status braid_subscribe_where(braid_engine *engine, const char *name, const char *condition,
                                   braid_row_callback *callback, void *user, braid_subscription **out,
                                   braid_error *error)
{
    braid_subscription *unwanted;
    out = out ? out : &unwanted;
    *out = NULL;
    BRAID_TRY(braid_require(name, "name", error));
    BRAID_TRY(braid_require(callback, "callback", error));
    const braid_row_caller caller = {.callback = callback, .user = user};
    return engine->operations->subscribe(engine, name, condition && *condition ? condition : NULL, caller, out,
                                         OR_SPARE(error));
}

braid_status braid_unsubscribe(braid_subscription *subscription)
{
    return subscription ? subscription->engine->operations->unsubscribe(subscription) : BRAID_OK;
}

uint64_t braid_missed(const braid_row *row)
{
    return row->missed;
}

bool braid_follows_gap(const braid_row *row)
{
    return row->follows_gap;
}

size_t braid_column_count(const braid_row *row)
{
    return row->schema.count;
}

const char *braid_column_name(const braid_row *row, size_t column)
{
    return column < row->schema.count ? row->schema.fields[column].name : NULL;
}

braid_type braid_column_type(const braid_row *row, size_t column)
{
    return column < row->schema.count ? row->schema.fields[column].type : BRAID_TYPE_NULL;
}

bool braid_is_delete(const braid_row *row)
{
    return row->stamps[row->at].flags & BRAID_ROW_DELETE;
}

braid_value braid_get_value(const braid_row *row, size_t column)
{
    const braid_value value =
        column < row->schema.count ? braid_column_get(&row->columns[column], row->at) : braid_null();
    return value.is_null ? braid_null() : value;
}

bool braid_is_null(const braid_row *row, size_t column)
{
    return braid_get_value(row, column).is_null;
}

bool braid_get_bool(const braid_row *row, size_t column)
{
    return braid_column_type(row, column) == BRAID_TYPE_BOOLEAN && braid_get_value(row, column).integer;
}

int64_t braid_get_int(const braid_row *row, size_t column)
{
    const braid_type type = braid_column_type(row, column);
    return type == BRAID_TYPE_DOUBLE || braid_type_has_bytes(type) ? 0 : braid_get_value(row, column).integer;
}

double braid_get_double(const braid_row *row, size_t column)
{
    const braid_type type = braid_column_type(row, column);
    const braid_value value = braid_get_value(row, column);
    if (type == BRAID_TYPE_DOUBLE)
        return value.real;
    return type == BRAID_TYPE_BIGINT ? (double)value.integer : 0;
}

const char *braid_get_text(const braid_row *row, size_t column, size_t *length)
{
    const braid_value value =
        braid_type_has_bytes(braid_column_type(row, column)) ? braid_get_value(row, column) : braid_null();
    if (length)
        *length = value.length;
    if (value.is_null)
        return NULL;
    return value.length ? value.bytes : "";
}
