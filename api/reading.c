// Subscriptions, and the rows that callbacks get.
#include "api.h"

struct braid_row {
    const braid_column *columns;
    size_t at;
    const braid_stamp *stamps;
    braid_schema schema;
};

// It is its outlet's receiver, and goes with it.
struct braid_subscription {
    braid_row_caller caller;
    braid_runtime *runtime;
    braid_outlet *outlet;
};

static braid_status call_for_each(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    const braid_row_caller *caller = user;
    braid_row row = {batch->columns, 0, batch->stamps, caller->schema};
    for (size_t i = 0; i < batch->count; i++) {
        row.at = braid_batch_at(batch, i);
        caller->callback(&row, caller->user);
    }
    return BRAID_OK;
}

braid_status braid_row_caller_open(void *caller, braid_schema schema, BRAID_UNUSED bool deletes, braid_receiver *out,
                                   braid_error *error)
{
    braid_subscription *copy = BRAID_NEW(((braid_row_caller *)caller)->memory, braid_subscription, 1);
    if (!copy)
        return braid_fail_memory(error);
    copy->caller = *(braid_row_caller *)caller;
    copy->caller.schema = schema;
    *out = (braid_receiver){.write = call_for_each, .close = braid_free, .user = copy};
    return BRAID_OK;
}

typedef struct {
    braid_row_caller caller;
    braid_subscription *made;
} request;

static braid_status open_subscription(void *user, braid_schema schema, bool deletes, braid_receiver *out,
                                      braid_error *error)
{
    request *asked = user;
    BRAID_TRY(braid_row_caller_open(&asked->caller, schema, deletes, out, error));
    asked->made = out->user;
    return BRAID_OK;
}

braid_status braid_subscribe(braid_engine *engine, const char *name, braid_row_callback *callback, void *user,
                             braid_subscription **out, braid_error *error)
{
    request asked = {.caller = {.callback = callback, user, braid_runtime_memory(engine->runtime)}};
    braid_outlet *outlet;
    if (out)
        *out = NULL;
    BRAID_TRY(braid_require(name, "name", error));
    BRAID_TRY(braid_require(callback, "callback", error));
    BRAID_TRY(braid_outlet_open(engine->runtime, name, open_subscription, &asked, &outlet, OR_SPARE(error)));
    asked.made->runtime = engine->runtime;
    asked.made->outlet = outlet;
    if (out)
        *out = asked.made;
    return BRAID_OK;
}

braid_status braid_unsubscribe(braid_subscription *subscription)
{
    return subscription ? braid_outlet_close(subscription->runtime, subscription->outlet) : BRAID_OK;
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
