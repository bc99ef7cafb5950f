// Whether a stream has the columns and the time that a chosen Scan needs, and where they are in its rows.
#include "inside.h"

#define pass_over(why, stream, format, ...)                                           \
    braid_fail(why, BRAID_ERR_INVALID, "the %s \"%s\" is passed over, since " format, \
               braid_sql_object_name((stream)->kind), (stream)->name, __VA_ARGS__)

bool braid_stream_find_column(const braid_relation *stream, const char *name, size_t *place, braid_type *type)
{
    const size_t own = stream->schema.count, hidden = stream->kind == BRAID_SQL_STREAM ? BRAID_HIDDEN_COLUMNS : 0;
    for (*place = 0; *place < own + hidden; ++*place) {
        const braid_field *field = *place < own ? &stream->schema.fields[*place] : &braid_hidden_fields[*place - own];
        *type = field->type;
        if (braid_name_equal(field->name, name))
            return true;
    }
    return false;
}

const char *braid_need_name(const braid_need *need, braid_offer offer)
{
    if (need->cell == BRAID_NO_CELL)
        return need->name;
    const braid_term *term = offer.cells ? offer.cells[need->cell] : NULL;
    return term && term->kind == BRAID_TERM_LITERAL && !term->datatype ? term->text : NULL;
}

bool braid_stream_is_timed_by(const braid_relation *stream, size_t place)
{
    if (stream->kind == BRAID_SQL_STREAM)
        return place == stream->time_column;
    return braid_tie_is_exact(stream->facts[place].tie) && !stream->facts[place].tie.low_us;
}

bool braid_is_hidden_field(const char *name)
{
    for (size_t i = 0; i < BRAID_HIDDEN_COLUMNS; i++)
        if (braid_name_equal(braid_hidden_fields[i].name, name))
            return true;
    return false;
}

// A variable that is unbound gives NULL, and so do the hidden columns of a query.
static braid_status fit_column(const braid_need *need, braid_offer offer, braid_pick_column *out, braid_error *why)
{
    const char *name = braid_need_name(need, offer);
    braid_type type;
    size_t place;
    *out = (braid_pick_column){.place = BRAID_PICK_NOTHING};
    if (!name && offer.cells && offer.cells[need->cell])
        return pass_over(why, offer.stream, "its %s is not a string with a column's name", need->name);
    if (!name)
        return BRAID_OK;
    if (braid_name_equal(need->name, BRAID_SOURCE_COLUMN)) {
        out->place = BRAID_PICK_NAME;
        return BRAID_OK;
    }
    if (!braid_stream_find_column(offer.stream, name, &place, &type))
        return braid_is_hidden_field(name) ? BRAID_OK : pass_over(why, offer.stream, "it has no column \"%s\"", name);
    *out = (braid_pick_column){place, type == BRAID_TYPE_BIGINT && need->type == BRAID_TYPE_DOUBLE};
    if (type == need->type || out->widens)
        return BRAID_OK;
    return pass_over(why, offer.stream, "its column \"%s\" is %s, not %s", name, braid_type_name(type),
                     braid_type_name(need->type));
}

braid_status braid_requirements_fit(const braid_requirements *required, braid_offer offer, braid_pick *pick,
                                    braid_error *why)
{
    const char *time = "its time";
    pick->time_place = BRAID_PICK_NOTHING;
    if (offer.stream->deletes)
        return pass_over(why, offer.stream, "%s", "its rows may be deletes");
    for (size_t i = 0; i < required->needs.count; i++) {
        const braid_need *need = &required->needs.items[i];
        braid_pick_column column;
        BRAID_TRY(fit_column(need, offer, &column, why));
        if (pick->columns)
            pick->columns[i] = column;
        if (!need->is_time || column.place == BRAID_PICK_NOTHING)
            continue;
        time = braid_need_name(need, offer);
        if (!braid_stream_is_timed_by(offer.stream, column.place))
            pick->time_place = column.place;
    }
    pick->marks_time = offer.stream->watermarked && pick->time_place == BRAID_PICK_NOTHING;
    if (offer.cells && required->needs_watermark && offer.stream->live && !pick->marks_time)
        return pass_over(why, offer.stream, "it is live and has no WATERMARK FOR %s", time);
    return BRAID_OK;
}
