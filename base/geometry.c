#include "geometry.h"

#include "number.h"
#include "text.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie in memory");

// The first six are the codes of well-known binary. The others are parts, which have no header there.
typedef enum { POINT = 1, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, RING, POSITION } shape;

// Every shape but a position is a list of parts, at most four deep. A point is a list of one, without a count.
static const struct {
    const char *name, *json_name;
    shape part;
    uint32_t least_parts;
} shapes[] = {
    [POINT] = {"POINT", "Point", POSITION, 1},
    [LINE] = {"LINESTRING", "LineString", POSITION, 2},
    [POLYGON] = {"POLYGON", "Polygon", RING, 1},
    [MULTIPOINT] = {"MULTIPOINT", "MultiPoint", POINT, 1},
    [MULTILINE] = {"MULTILINESTRING", "MultiLineString", LINE, 1},
    [MULTIPOLYGON] = {"MULTIPOLYGON", "MultiPolygon", POLYGON, 1},
    [RING] = {NULL, NULL, POSITION, 4},
};

enum { LITTLE_ENDIAN_MARK = 1 };

typedef struct {
    braid_scan text;
    char *out;
    size_t size;
    braid_point latest;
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
        put(p, &(braid_point){NAN, NAN}, sizeof(braid_point));
        return true;
    }
    return accept_mark(p, '(') ? parse_position(p) && accept_mark(p, ')') : is_part && parse_position(p);
}

static bool parse_shape(parser *p, shape kind, bool is_part);

static bool parse_list(parser *p, shape kind)
{
    const size_t count_at = p->size;
    uint32_t count = 0;
    braid_point first = {0};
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
    braid_point at;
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
    braid_point at;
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

static void print_json_coordinate(braid_buffer *out, double degrees)
{
    char text[BRAID_NUMBER_CHARS];
    braid_buffer_add(out, text,
                     braid_real_print(fabs(degrees) < 1e6 ? rint(degrees * 1e9) / 1e9 + 0.0 : degrees, text));
}

static bool print_json_position(braid_buffer *out, braid_scan *in)
{
    braid_point at;
    if (!take(in, &at, sizeof at) || !isfinite(at.x) || !isfinite(at.y))
        return false;
    print_json_coordinate(out, at.x);
    braid_buffer_add_char(out, ',');
    print_json_coordinate(out, at.y);
    return true;
}

static bool print_json_list(braid_buffer *out, braid_scan *in, shape kind)
{
    const shape part = kind == POSITION ? POSITION : shapes[kind].part;
    uint32_t count = 1;
    if (kind != POSITION && !take_count(in, kind, &count))
        return false;
    braid_buffer_add_char(out, '[');
    for (uint32_t i = 0; i < count; i++) {
        braid_buffer_add_string(out, i ? "," : "");
        if (kind == POINT || kind == POSITION
                ? !print_json_position(out, in)
                : (part < RING && take_header(in) != part) || !print_json_list(out, in, part))
            return false;
    }
    braid_buffer_add_char(out, ']');
    return true;
}

bool braid_geometry_print_json(braid_buffer *out, braid_value geometry)
{
    braid_scan in = {geometry.bytes, geometry.bytes + geometry.length};
    const shape kind = take_header(&in);
    if (!kind)
        return false;
    braid_buffer_print(out, "{\"type\":\"%s\",\"coordinates\":", shapes[kind].json_name);
    const bool whole = print_json_list(out, &in, kind);
    braid_buffer_add_char(out, '}');
    return whole && in.next == in.end;
}

// ---- Paths ----------------------------------------------------------------------------------------------------------

braid_paths braid_paths_of(braid_value geometry)
{
    braid_scan in = {geometry.bytes, geometry.bytes + geometry.length};
    const shape kind = take_header(&in);
    braid_paths paths = {.next = geometry.bytes, .end = in.end, .parts_left = 1, .is_damaged = !kind};
    if (kind >= MULTIPOINT) {
        paths.is_damaged = !take(&in, &paths.parts_left, sizeof paths.parts_left);
        paths.next = in.next;
    }
    paths.dimension = kind ? (kind - POINT) % 3 : 0;
    return paths;
}

// Move to the next run of positions. A polygon's header is followed by none of its own.
static bool step(braid_paths *paths, braid_scan *in, uint32_t *count)
{
    if (paths->rings_left) {
        paths->rings_left--;
        return take(in, count, sizeof *count);
    }
    const shape kind = POINT + paths->dimension;
    paths->parts_left--;
    return take_header(in) == kind && take_count(in, kind, kind == POLYGON ? &paths->rings_left : count);
}

bool braid_paths_next(braid_paths *paths)
{
    braid_scan in = {paths->next, paths->end};
    uint32_t count = 0;
    while (!count && !paths->is_damaged && (paths->parts_left || paths->rings_left))
        paths->is_damaged = !step(paths, &in, &count) || count > (size_t)(in.end - in.next) / sizeof(braid_point);
    paths->next = in.next;
    if (paths->is_damaged || !count)
        return false;
    paths->positions = in.next;
    paths->count = count;
    paths->next += count * sizeof(braid_point);
    return true;
}

braid_value braid_geometry_of_point(braid_point point, char out[BRAID_POINT_BYTES])
{
    memcpy(out, (char[]){LITTLE_ENDIAN_MARK, POINT, 0, 0, 0}, BRAID_POINT_BYTES - sizeof point);
    memcpy(out + BRAID_POINT_BYTES - sizeof point, &point, sizeof point);
    return (braid_value){.bytes = out, .length = BRAID_POINT_BYTES};
}

bool braid_geometry_as_point(braid_value geometry, braid_point *out)
{
    braid_scan in = {geometry.bytes, geometry.bytes + geometry.length};
    return take_header(&in) == POINT && take(&in, out, sizeof *out);
}

static void add_header(braid_buffer *out, shape kind, size_t count)
{
    braid_buffer_add(out, (char[]){LITTLE_ENDIAN_MARK, (char)kind, 0, 0, 0}, 5);
    braid_buffer_add(out, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
}

void braid_geometry_add_line(braid_buffer *out, const braid_point *points, size_t count)
{
    add_header(out, LINE, count);
    braid_buffer_add(out, points, count * sizeof *points);
}

void braid_geometry_begin_lines(braid_buffer *out, size_t count)
{
    add_header(out, MULTILINE, count);
}
