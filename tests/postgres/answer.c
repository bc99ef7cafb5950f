#include "answer.h"

enum { REJECT_DETAIL_COLUMN = 3 };

/// PostgreSQL counts time from 2000.
#define POSTGRES_EPOCH_US (INT64_C(946684800) * BRAID_SECOND_US)

static braid_value *add_row(answer *self, size_t width)
{
    assert_true(width <= MOST_COLUMNS);
    braid_value *row = must(BRAID_ARENA_NEW(self->arena, braid_value, width));
    assert_true(braid_arena_push(self->arena, &self->rows, row));
    self->width = width;
    return row;
}

static braid_value owned(answer *self, braid_value value)
{
    if (value.length)
        value.bytes = must(braid_arena_copy(self->arena, value.bytes, value.length));
    return value;
}

static void add_reject(answer *self, const char *cause, size_t length)
{
    self->rejects++;
    self->remark = must(braid_arena_string(self->arena, cause, length));
}

// ---- Braid ----------------------------------------------------------------------------------------------------------

static void on_row(const braid_row *row, void *user)
{
    answer *self = user;
    braid_value *values = add_row(self, braid_column_count(row));
    for (size_t i = 0; i < self->width; i++) {
        self->types[i] = braid_column_type(row, i);
        values[i] = owned(self, braid_get_value(row, i));
    }
}

static void on_reject(const braid_row *row, void *user)
{
    const braid_value detail = braid_get_value(row, REJECT_DETAIL_COLUMN);
    add_reject(user, detail.bytes, detail.length);
}

answer answer_of_braid(braid_arena *arena, braid_engine *engine, const char *sql)
{
    answer made = {.arena = arena};
    const braid_listener listener = {.size = sizeof listener, .on_row = on_row, .user = &made};
    braid_subscription *rejects;
    braid_error error;
    assert_ok(braid_subscribe(engine, "braid_rejects", on_reject, &made, &rejects, &error), error);
    if (braid_exec_with(engine, sql, &listener, &error) != BRAID_OK)
        made.refusal = must(braid_arena_print(arena, "Braid refuses it: %s", error.message));
    assert_int_equal(braid_unsubscribe(rejects), BRAID_OK);
    return made;
}

// ---- PostgreSQL -----------------------------------------------------------------------------------------------------

static braid_type type_of(Oid oid)
{
    static const struct {
        Oid oid;
        braid_type type;
    } types[] = {{16, BRAID_TYPE_BOOLEAN},   {20, BRAID_TYPE_BIGINT},  {23, BRAID_TYPE_BIGINT},
                 {25, BRAID_TYPE_TEXT},      {701, BRAID_TYPE_DOUBLE}, {1184, BRAID_TYPE_TIMESTAMP},
                 {1186, BRAID_TYPE_INTERVAL}};
    for (size_t i = 0; i < BRAID_COUNT(types); i++)
        if (types[i].oid == oid)
            return types[i].type;
    stop_test("PostgreSQL's type %u has no counterpart", oid);
}

static int64_t big_endian(const char *bytes, size_t length)
{
    uint64_t word = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++)
        word = word << 8 | (unsigned char)bytes[i];
    return (int64_t)word;
}

static braid_value decode(braid_type type, const char *bytes, size_t length)
{
    if (type == BRAID_TYPE_TEXT)
        return braid_bytes(bytes, length);
    if (type == BRAID_TYPE_INTERVAL)
        return braid_integer(big_endian(bytes, 8) + big_endian(bytes + 8, 4) * BRAID_DAY_US);
    return braid_integer(big_endian(bytes, length) + (type == BRAID_TYPE_TIMESTAMP ? POSTGRES_EPOCH_US : 0));
}

static void take_row(answer *self, const PGresult *result, int row)
{
    braid_value *values = add_row(self, (size_t)PQnfields(result));
    for (int i = 0; i < PQnfields(result); i++) {
        self->types[i] = type_of(PQftype(result, i));
        values[i] =
            PQgetisnull(result, row, i)
                ? braid_null()
                : owned(self, decode(self->types[i], PQgetvalue(result, row, i), (size_t)PQgetlength(result, row, i)));
    }
}

static void on_notice(void *user, const char *message)
{
    add_reject(user, message, strcspn(message, "\n"));
}

answer answer_of_postgres(braid_arena *arena, PGconn *connection, const char *sql)
{
    answer made = {.arena = arena};
    const PQnoticeProcessor usual = PQsetNoticeProcessor(connection, on_notice, &made);
    PGresult *result = PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, /*resultFormat=*/1);
    PQsetNoticeProcessor(connection, usual, NULL);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        made.refusal = must(braid_arena_print(arena, "PostgreSQL refuses it: %s", PQresultErrorMessage(result)));
    for (int row = 0; row < PQntuples(result); row++)
        take_row(&made, result, row);
    PQclear(result);
    return made;
}

// ---- Comparing ------------------------------------------------------------------------------------------------------

static bool values_agree(braid_type type, braid_value a, braid_value b)
{
    if (braid_value_same(type, a, b))
        return true;
    return type == BRAID_TYPE_DOUBLE && !a.is_null && !b.is_null && isfinite(a.real - b.real) &&
           fabs(a.real - b.real) <= 1e-9 * fmax(1, fabs(a.real));
}

static bool rows_agree(const answer *shape, const braid_value *a, const braid_value *b)
{
    for (size_t i = 0; i < shape->width; i++)
        if (!values_agree(shape->types[i], a[i], b[i]))
            return false;
    return true;
}

static const char *show_value(braid_arena *arena, braid_type type, braid_value value)
{
    if (value.is_null)
        return "NULL";
    if (braid_type_has_bytes(type))
        return must(braid_arena_print(arena, "'%.*s'", (int)value.length, value.length ? value.bytes : ""));
    return must(type == BRAID_TYPE_DOUBLE ? braid_arena_print(arena, "%.17g", value.real)
                                          : braid_arena_print(arena, "%lld", (long long)value.integer));
}

/// The first row of `self` that `other` has no match for, as text.
static const char *unmatched_row(const answer *self, const answer *other, bool ordered)
{
    bool *matched = must(BRAID_ARENA_NEW(self->arena, bool, other->rows.count + 1));
    for (size_t i = 0; i < self->rows.count; i++) {
        const braid_value *row = self->rows.items[i];
        const size_t end = ordered ? BRAID_MIN(i + 1, other->rows.count) : other->rows.count;
        size_t at = 0;
        while (at < end && (matched[at] || !rows_agree(self, row, other->rows.items[at])))
            at++;
        matched[at] = true;
        if (at < end)
            continue;
        const char *text = "";
        for (size_t j = 0; j < self->width; j++)
            text = must(braid_arena_print(self->arena, "%s %s", text, show_value(self->arena, self->types[j], row[j])));
        return text;
    }
    return NULL;
}

static const char *summary(const answer *self, const char *unmatched)
{
    return must(braid_arena_print(self->arena, "%zu rows, first unmatched:%s; %zu rejects, last: %s", self->rows.count,
                                  unmatched ? unmatched : " none", self->rejects,
                                  self->remark ? self->remark : "none"));
}

const char *answer_difference(const answer *braid, const answer *postgres, bool ordered)
{
    if (braid->refusal || postgres->refusal)
        return braid->refusal ? braid->refusal : postgres->refusal;
    if (braid->width && postgres->width && memcmp(braid->types, postgres->types, sizeof braid->types) != 0)
        return "the columns differ in type";
    const char *extra = unmatched_row(braid, postgres, ordered), *missing = unmatched_row(postgres, braid, ordered);
    if (!extra && !missing && braid->rejects == postgres->rejects)
        return NULL;
    return must(braid_arena_print(braid->arena, "Braid has %s\nPostgreSQL has %s", summary(braid, extra),
                                  summary(postgres, missing)));
}
