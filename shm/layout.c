// Rows to the words of a slot, and back. They hold lengths only, and no pointer or offset that could lead elsewhere.
#include "inside.h"

enum { FLAG_BITS = 2, FLAG_MASK = BRAID_ROW_LATE | BRAID_ROW_DELETE, KEPT_SCRATCH_BYTES = 1 << 20 };

bool braid_slots_lay_out(row_layout *layout, braid_memory *memory, braid_schema schema)
{
    const size_t bit_words = (FLAG_BITS + schema.count + 63) / 64;
    *layout = (row_layout){.types = BRAID_NEW(memory, braid_type, schema.count + 1),
                           .width = schema.count,
                           .bit_words = bit_words,
                           .fixed_words = bit_words + schema.count};
    for (size_t i = 0; layout->types && i < schema.count; i++) {
        layout->types[i] = schema.fields[i].type;
        layout->has_bytes |= braid_type_has_bytes(schema.fields[i].type);
    }
    return layout->types;
}

void braid_scratch_reset(braid_buffer *scratch)
{
    scratch->length = 0;
    if (scratch->capacity > KEPT_SCRATCH_BYTES || scratch->failed)
        braid_buffer_fini(scratch);
}

static size_t words_for(size_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

// Most rows are a few numbers, and take loops that know so.
static bool is_plain(const row_layout *layout)
{
    return !layout->has_bytes && layout->bit_words == 1;
}

size_t braid_slots_measure(const row_layout *layout, const braid_batch *batch, size_t row)
{
    size_t bytes = 0;
    for (size_t i = 0; layout->has_bytes && i < layout->width; i++) {
        const braid_value value = braid_column_get(&batch->columns[i], braid_batch_at(batch, row));
        bytes += braid_type_has_bytes(layout->types[i]) && !value.is_null ? value.length : 0;
    }
    return layout->fixed_words + words_for(bytes);
}

// Column by column, so that the inner loop keeps all that it needs in registers.
static void encode_plain(size_t width, const braid_batch *batch, size_t first, size_t count, uint64_t *restrict out)
{
    const braid_batch rows = *batch;
    for (size_t row = 0; row < count; row++)
        out[row * (1 + width)] = rows.stamps ? rows.stamps[braid_batch_at(&rows, first + row)].flags & FLAG_MASK : 0;
    for (size_t i = 0; i < width; i++) {
        const braid_column column = rows.columns[i];
        uint64_t *words = out;
        for (size_t row = first; row < first + count; row++, words += 1 + width) {
            const braid_value *value = &column.values[braid_batch_at(&rows, row) * column.stride];
            words[1 + i] = (uint64_t)value->integer;
            if (BRAID_UNLIKELY(value->is_null))
                words[0] |= UINT64_C(1) << (FLAG_BITS + i);
        }
    }
}

static void encode_row(const row_layout *layout, const braid_batch *batch, size_t at, uint64_t *out)
{
    uint64_t *cells = out + layout->bit_words;
    char *bytes = (char *)(out + layout->fixed_words);
    memset(out, 0, layout->bit_words * sizeof *out);
    out[0] = batch->stamps ? batch->stamps[at].flags & FLAG_MASK : 0;
    for (size_t i = 0; i < layout->width; i++) {
        const braid_value value = braid_column_get(&batch->columns[i], at);
        const bool has_bytes = braid_type_has_bytes(layout->types[i]);
        out[(FLAG_BITS + i) / 64] |= (uint64_t)(value.is_null != 0) << (FLAG_BITS + i) % 64;
        cells[i] = has_bytes ? value.length : (uint64_t)value.integer;
        if (has_bytes && !value.is_null && value.length)
            bytes = mempcpy(bytes, value.bytes, value.length);
    }
}

size_t braid_slots_encode(const row_layout *layout, const braid_batch *batch, size_t first, uint64_t *out,
                          size_t *words)
{
    size_t count = batch->count - first, used = 0;
    if (is_plain(layout)) {
        if (count * layout->fixed_words > *words)
            count = *words / layout->fixed_words;
        encode_plain(layout->width, batch, first, count, out);
        *words = count * layout->fixed_words;
        return count;
    }
    for (count = 0; first + count < batch->count; count++) {
        const size_t needed = braid_slots_measure(layout, batch, first + count);
        if (needed > *words - used)
            break;
        out[used + needed - 1] = 0; // Its padding.
        encode_row(layout, batch, braid_batch_at(batch, first + count), out + used);
        used += needed;
    }
    *words = used;
    return count;
}

static void decode_plain(size_t width, const uint64_t *restrict in, size_t count, braid_value *restrict values,
                         braid_stamp *restrict stamps)
{
    const uint64_t columns = (UINT64_C(1) << width) - 1;
    for (size_t row = 0; row < count; row++, in += 1 + width, values += width) {
        stamps[row].time_us = BRAID_NO_TIME;
        stamps[row].flags = in[0] & FLAG_MASK;
        for (size_t i = 0; i < width; i++)
            values[i] = braid_integer((int64_t)in[1 + i]);
        BRAID_EACH_BIT(i, in[0] >> FLAG_BITS & columns)
            values[i] = braid_null();
    }
}

// The words that the row takes, or 0 if it does not lie within `words`.
static size_t decode_row(const row_layout *layout, const uint64_t *in, size_t words, braid_value *values,
                         braid_stamp *stamp)
{
    if (words < layout->fixed_words)
        return 0;
    const uint64_t *cells = in + layout->bit_words;
    const char *bytes = (const char *)(in + layout->fixed_words);
    const size_t room = (words - layout->fixed_words) * sizeof *in;
    size_t used = 0;
    stamp->time_us = BRAID_NO_TIME;
    stamp->flags = in[0] & FLAG_MASK;
    for (size_t i = 0; i < layout->width; i++) {
        if (in[(FLAG_BITS + i) / 64] >> (FLAG_BITS + i) % 64 & 1) {
            values[i] = braid_null();
        } else if (!braid_type_has_bytes(layout->types[i])) {
            values[i] = braid_integer((int64_t)cells[i]);
        } else {
            if (cells[i] > room - used)
                return 0;
            values[i] = braid_bytes(bytes + used, cells[i]);
            used += cells[i];
        }
    }
    return layout->fixed_words + words_for(used);
}

bool braid_slots_decode(const row_layout *layout, const uint64_t *in, size_t words, size_t count, braid_value *values,
                        braid_stamp *stamps)
{
    if (is_plain(layout)) {
        if (words != count * layout->fixed_words)
            return false;
        decode_plain(layout->width, in, count, values, stamps);
        return true;
    }
    for (size_t row = 0; row < count; row++) {
        const size_t used = decode_row(layout, in, words, values + row * layout->width, &stamps[row]);
        if (!used)
            return false;
        in += used;
        words -= used;
    }
    return !words;
}
