#include "geometry.h"

#include "number.h"
#include "text.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie in memory");

// The first six are the codes of well-known binary. The others are parts, which have no header there.
typedef enum { POINT = 1, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, RING, POSITION } shape;

// Every shape but a position is a list of parts, at most four deep. A point is a list of one, without a count.
static const struct {
    const char *name;
    shape part;
    uint32_t least_parts;
} shapes[] = {
    [POINT] = {"POINT", POSITION, 1},
    [LINE] = {"LINESTRING", POSITION, 2},
    [POLYGON] = {"POLYGON", RING, 1},
    [MULTIPOINT] = {"MULTIPOINT", POINT, 1},
    [MULTILINE] = {"MULTILINESTRING", LINE, 1},
    [MULTIPOLYGON] = {"MULTIPOLYGON", POLYGON, 1},
    [RING] = {NULL, POSITION, 4},
};

enum { LITTLE_ENDIAN_MARK = 1 };

typedef struct {
    double x, y;
} position;

typedef struct {
    braid_scan text;
    char *out;
    size_t size;
    position latest;
} parser;

static void put(parser *p, const void *bytes, size_t size)
{
    if (p->out)
        memcpy(p->out + p->size, bytes, size);
    p->size += size;
}

static bool accept_mark(parser *p, char mark)
{
    braid_scan_spaces(&p->text);
    return braid_scan_char(&p->text, mark);
}

static bool accept_word(parser *p, const char *word)
{
    braid_scan_spaces(&p->text);
    return braid_scan_word(&p->text, word);
}

static bool parse_coordinate(braid_scan *text, double *out)
{
    braid_scan_spaces(text);
    const char *start = text->next;
    while (text->next < text->end && !braid_is_space(*text->next) && *text->next != ',' && *text->next != ')')
        text->next++;
    return braid_real_parse(start, (size_t)(text->next - start), out) && isfinite(*out);
}

static bool parse_position(parser *p)
{
    if (!parse_coordinate(&p->text, &p->latest.x) || !parse_coordinate(&p->text, &p->latest.y))
        return false;
    put(p, &p->latest, sizeof p->latest);
    return true;
}

// Inside a MULTIPOINT the brackets may be left out.
static bool parse_point(parser *p, bool is_part)
{
    if (accept_word(p, "EMPTY")) {
        put(p, &(position){NAN, NAN}, sizeof(position));
        return true;
    }
    return accept_mark(p, '(') ? parse_position(p) && accept_mark(p, ')') : is_part && parse_position(p);
}

static bool parse_shape(parser *p, shape kind, bool is_part);

static bool parse_list(parser *p, shape kind)
{
    const size_t count_at = p->size;
    uint32_t count = 0;
    position first = {0};
    put(p, &count, sizeof count);
    if (!accept_mark(p, '('))
        return kind != RING && accept_word(p, "EMPTY");
    do {
        if (!parse_shape(p, shapes[kind].part, true))
            return false;
        if (count++ == 0)
            first = p->latest;
    } while (accept_mark(p, ','));
    if (p->out)
        memcpy(p->out + count_at, &count, sizeof count);
    const bool closed = first.x == p->latest.x && first.y == p->latest.y;
    return accept_mark(p, ')') && count >= shapes[kind].least_parts && (kind != RING || closed);
}

static bool parse_shape(parser *p, shape kind, bool is_part)
{
    if (kind == POSITION)
        return parse_position(p);
    if (kind != RING)
        put(p, (char[]){LITTLE_ENDIAN_MARK, (char)kind, 0, 0, 0}, 5);
    return kind == POINT ? parse_point(p, is_part) : parse_list(p, kind);
}

size_t braid_geometry_parse(const char *text, size_t length, char *out)
{
    static const char system[] = "SRID=4326;"; // WGS 84, which is the only one.
    parser p = {.text = {text, text + length}, .out = out};
    if (length >= strlen(system) && braid_name_matches(system, text, strlen(system)))
        p.text.next += strlen(system);
    shape kind = POINT;
    while (kind <= MULTIPOLYGON && !accept_word(&p, shapes[kind].name))
        kind++;
    if (kind > MULTIPOLYGON || !parse_shape(&p, kind, false))
        return 0;
    braid_scan_spaces(&p.text);
    return p.text.next == p.text.end ? p.size : 0;
}

static bool take(braid_scan *in, void *out, size_t size)
{
    if ((size_t)(in->end - in->next) < size)
        return false;
    memcpy(out, in->next, size);
    in->next += size;
    return true;
}

// The shape that a header names, or 0.
static shape take_header(braid_scan *in)
{
    uint32_t code;
    return braid_scan_char(in, LITTLE_ENDIAN_MARK) && take(in, &code, sizeof code) && code <= MULTIPOLYGON ? code : 0;
}

static bool print_position(braid_buffer *out, braid_scan *in)
{
    position at;
    char text[BRAID_NUMBER_CHARS];
    if (!take(in, &at, sizeof at))
        return false;
    braid_buffer_add(out, text, braid_real_print(at.x, text));
    braid_buffer_add_char(out, ' ');
    braid_buffer_add(out, text, braid_real_print(at.y, text));
    return true;
}

// An empty point has a position all the same, of NaNs.
static bool take_count(braid_scan *in, shape kind, uint32_t *count)
{
    if (kind != POINT)
        return take(in, count, sizeof *count);
    braid_scan ahead = *in;
    position at;
    if (!take(&ahead, &at, sizeof at))
        return false;
    const bool empty = isnan(at.x);
    *count = !empty;
    if (empty)
        *in = ahead;
    return true;
}

static bool print_list(braid_buffer *out, braid_scan *in, shape kind, bool is_part)
{
    const shape part = shapes[kind].part;
    uint32_t count;
    if (!take_count(in, kind, &count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        braid_buffer_add_char(out, i ? ',' : '(');
        if (part < RING && take_header(in) != part)
            return false;
        if (!(part == POSITION ? print_position(out, in) : print_list(out, in, part, true)))
            return false;
    }
    braid_buffer_add_string(out, count ? ")" : is_part ? "EMPTY" : " EMPTY");
    return true;
}

bool braid_geometry_print(braid_buffer *out, const char *bytes, size_t length)
{
    braid_scan in = {bytes, bytes + length};
    const size_t start = out->length;
    const shape kind = take_header(&in);
    if (!kind)
        return false;
    braid_buffer_add_string(out, shapes[kind].name);
    if (print_list(out, &in, kind, false) && in.next == in.end)
        return true;
    out->length = start;
    return false;
}
