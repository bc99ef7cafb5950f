#include "tray.h"

enum { FULL_ROWS = 256, FULL_BYTES = 256 << 10 };

// ---- Filling

static braid_status add_fault(braid_tray *tray, const char *cause, braid_value raw)
{
    const braid_value text = braid_text_excerpt(&tray->bytes, cause, cause + strlen(cause), BRAID_RAW_BYTES);
    raw = raw.length ? braid_text_excerpt(&tray->bytes, raw.bytes, raw.bytes + raw.length, BRAID_RAW_BYTES)
                     : braid_bytes("", 0);
    if (text.is_null || raw.is_null)
        return BRAID_ERR_NO_MEMORY;
    const braid_tray_fault fault = {tray->row_count, braid_arena_string(&tray->bytes, text.bytes, text.length),
                                    braid_bytes(braid_arena_string(&tray->bytes, raw.bytes, raw.length), raw.length)};
    tray->byte_count += raw.length;
    return fault.cause && fault.raw.bytes && braid_array_push(tray->bytes.memory, &tray->faults, fault)
               ? BRAID_OK
               : BRAID_ERR_NO_MEMORY;
}

static braid_status refuse_value(braid_tray *tray, size_t column, const char *fault, braid_value raw)
{
    const char *cause = braid_arena_print(&tray->bytes, "for the column \"%s\", the connector gave a value that %s",
                                          tray->schema.fields[column].name, fault);
    return cause ? add_fault(tray, cause, raw) : BRAID_ERR_NO_MEMORY;
}

// The decoder's values are sound. Those that come straight from the connector are checked.
static braid_status add_row(braid_tray *tray, const braid_column *content, size_t at, const braid_incoming *delivery)
{
    const size_t width = tray->schema.count;
    size_t size = 0;
    if (!braid_array_reserve(tray->bytes.memory, &tray->values, (tray->row_count + 1) * width))
        return BRAID_ERR_NO_MEMORY;
    braid_value *row = tray->values.items + tray->row_count * width;
    for (size_t i = 0; i < width; i++) {
        const braid_column_origin origin = tray->origins[i];
        row[i] = !origin.is_metadata  ? braid_column_get(&content[origin.place], at)
                 : delivery->metadata ? delivery->metadata[origin.place]
                                      : braid_null();
        const char *fault =
            origin.is_metadata || !tray->decoder ? braid_value_adopt(tray->schema.fields[i].type, &row[i]) : NULL;
        if (fault)
            return refuse_value(tray, i, fault, delivery->payload);
        size += row[i].length;
        if (size > BRAID_MAX_ROW_BYTES)
            return add_fault(tray, "the row is larger than the limit of 16 MiB", delivery->payload);
        if (row[i].length && !(row[i].bytes = braid_arena_copy(&tray->bytes, row[i].bytes, row[i].length)))
            return BRAID_ERR_NO_MEMORY;
    }
    tray->row_count++;
    tray->byte_count += size;
    return BRAID_OK;
}

static braid_status decode(braid_tray *tray, const braid_incoming *delivery)
{
    BRAID_TRY(braid_decoder_start(tray->decoder, delivery->payload.bytes, delivery->payload.length));
    for (braid_piece piece;;) {
        BRAID_TRY(braid_decoder_next(tray->decoder, &piece));
        if (piece.kind == BRAID_PIECE_END)
            return BRAID_OK;
        if (piece.kind == BRAID_PIECE_MALFORMED)
            BRAID_TRY(add_fault(tray, piece.cause, braid_bytes(piece.raw, piece.raw_length)));
        for (size_t at = 0; piece.kind == BRAID_PIECE_ROWS && at < piece.count; at++)
            BRAID_TRY(add_row(tray, piece.columns, at, delivery));
    }
}

static braid_status add(braid_tray *tray, const braid_incoming *delivery)
{
    if (delivery->fault)
        return add_fault(tray, delivery->fault, delivery->payload);
    if (delivery->payload.length > BRAID_MAX_ROW_BYTES)
        return add_fault(tray, "the message is larger than the limit of 16 MiB", delivery->payload);
    if (tray->decoder)
        return decode(tray, delivery);
    if (!delivery->row && tray->content_width)
        return add_fault(tray, "the connector gave no row", delivery->payload);
    braid_columns_view(tray->content, tray->content_width, delivery->row, 0);
    return add_row(tray, tray->content, 0, delivery);
}

braid_status braid_tray_add(braid_tray *tray, const braid_incoming *delivery)
{
    const size_t rows = tray->row_count, faults = tray->faults.count;
    const braid_status status = add(tray, delivery);
    if (status != BRAID_OK) {
        tray->row_count = rows;
        tray->faults.count = faults;
    }
    return status;
}

bool braid_tray_is_full(const braid_tray *tray)
{
    return tray->row_count + tray->faults.count >= FULL_ROWS || tray->byte_count >= FULL_BYTES;
}

// ---- Emptying

void braid_tray_admit(const braid_tray *tray, braid_unit *source)
{
    for (size_t i = 0, done = 0; i <= tray->faults.count; i++) {
        const braid_tray_fault *fault = i < tray->faults.count ? &tray->faults.items[i] : NULL;
        const size_t until = fault ? fault->rows_before : tray->row_count;
        if (until > done)
            braid_source_admit(source, tray->values.items + done * tray->schema.count, until - done);
        if (fault)
            braid_source_refuse(source, fault->cause, fault->raw);
        done = until;
    }
}

// The rows of a tray, by a table's key.
typedef struct {
    const braid_relation *table;
    size_t *places; // Of the key's columns in the tray's rows.
    braid_dict rows;
} key_index;

static bool has_key(void *user, const braid_column *columns, size_t at)
{
    const key_index *index = user;
    const braid_relation *table = index->table;
    uint64_t hash = 0;
    for (size_t k = 0; k < table->key_count; k++)
        hash = braid_value_hash(hash, table->schema.fields[table->key[k]].type,
                                braid_column_get(&columns[table->key[k]], at));
    BRAID_DICT_EACH_MATCH(slot, &index->rows, hash) {
        const braid_value *row = slot->item;
        size_t k = 0;
        while (k < table->key_count && braid_value_same(table->schema.fields[table->key[k]].type, row[index->places[k]],
                                                        braid_column_get(&columns[table->key[k]], at)))
            k++;
        if (k == table->key_count)
            return true;
    }
    return false;
}

// False if there is no key, or part of it is computed.
static bool place_key(const braid_entry *table, size_t *places)
{
    const braid_input *input = table->input;
    for (size_t k = 0; k < table->relation.key_count; k++) {
        while (places[k] < input->read.count && input->shape.places[places[k]] != table->relation.key[k])
            places[k]++;
        if (places[k] == input->read.count)
            return false;
    }
    return table->relation.key_count;
}

static bool index_rows(const braid_tray *tray, key_index *index)
{
    for (size_t i = 0; i < tray->row_count; i++) {
        braid_value *row = tray->values.items + i * tray->schema.count;
        uint64_t hash = 0;
        for (size_t k = 0; k < index->table->key_count; k++)
            hash = braid_value_hash(hash, tray->schema.fields[index->places[k]].type, row[index->places[k]]);
        if (!braid_dict_add(&index->rows, hash, row))
            return false;
    }
    return true;
}

braid_status braid_tray_replace_table(const braid_tray *tray, const braid_entry *table, braid_error *error)
{
    braid_memory *memory = tray->bytes.memory;
    key_index index = {&table->relation, BRAID_NEW(memory, size_t, table->relation.key_count + 1), {.memory = memory}};
    const bool has_keys = index.places && place_key(table, index.places);
    const braid_status status = index.places && (!has_keys || index_rows(tray, &index))
                                    ? braid_source_prune(table->input->source, has_keys ? has_key : NULL, &index, error)
                                    : braid_fail_memory(error);
    if (status == BRAID_OK)
        braid_tray_admit(tray, table->input->source);
    braid_dict_fini(&index.rows);
    braid_free(index.places);
    return status;
}

static void release(braid_tray *tray)
{
    braid_memory *memory = tray->bytes.memory;
    braid_arena_fini(&tray->bytes);
    braid_free(tray->values.items);
    braid_free(tray->faults.items);
    tray->bytes = (braid_arena){.memory = memory};
    memset(&tray->values, 0, sizeof tray->values);
    memset(&tray->faults, 0, sizeof tray->faults);
}

// The room that a table or a very large message has needed is given back.
void braid_tray_clear(braid_tray *tray)
{
    if (tray->row_count + tray->faults.count > 8 * (size_t)FULL_ROWS || tray->byte_count > 8 * (size_t)FULL_BYTES)
        release(tray);
    braid_arena_rewind(&tray->bytes, (braid_arena_mark){0});
    tray->row_count = tray->byte_count = tray->faults.count = 0;
}

void braid_tray_fini(braid_tray *tray)
{
    braid_decoder_free(tray->decoder);
    release(tray);
}
