// The XML format, through Expat.
#include "osm.h"

#include <expat.h>

enum { CHUNK_BYTES = 64 << 10 };

typedef enum { OTHER, NODE, WAY } element_kind;

typedef struct {
    braid_osm_pass *pass;
    XML_Parser parser;
    braid_arena texts; // Of the present element's tags.
    size_t depth;
    element_kind kind;
    braid_status status;
} reader;

// Empty if there is none.
static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return "";
}

static braid_status fail_here(const reader *r, const char *cause)
{
    return braid_osm_pass_fail(r->pass, "line %lu: %s", XML_GetCurrentLineNumber(r->parser), cause);
}

static bool read_integer(const char **attributes, const char *name, int64_t *out)
{
    const char *text = attribute(attributes, name);
    return braid_integer_parse(text, strlen(text), out);
}

static bool read_real(const char **attributes, const char *name, double *out)
{
    const char *text = attribute(attributes, name);
    return braid_real_parse(text, strlen(text), out);
}

// An editor keeps what has been deleted in its file, and marks it.
static braid_status begin_element(reader *r, const char *name, const char **attributes)
{
    braid_osm_element *element = &r->pass->element;
    r->kind = strcmp(name, "node") == 0 && r->pass->take_node ? NODE
              : strcmp(name, "way") == 0 && r->pass->take_way ? WAY
                                                              : OTHER;
    if (r->kind == OTHER || strcmp(attribute(attributes, "action"), "delete") == 0 ||
        strcmp(attribute(attributes, "visible"), "false") == 0) {
        r->kind = OTHER;
        return BRAID_OK;
    }
    element->tags.count = element->nodes.count = 0;
    braid_arena_rewind(&r->texts, (braid_arena_mark){0});
    if (!read_integer(attributes, "id", &element->id))
        return fail_here(r, "the id is not a whole number");
    if (r->kind == NODE &&
        !(read_real(attributes, "lon", &element->position.x) && read_real(attributes, "lat", &element->position.y)))
        return fail_here(r, "the node has no lat and lon that are numbers");
    return BRAID_OK;
}

static braid_value keep_text(reader *r, const char *text)
{
    return braid_string(braid_arena_string(&r->texts, text, strlen(text)));
}

static braid_status add_part(reader *r, const char *name, const char **attributes)
{
    braid_osm_element *element = &r->pass->element;
    if (strcmp(name, "tag") == 0) {
        const braid_osm_tag tag = {keep_text(r, attribute(attributes, "k")), keep_text(r, attribute(attributes, "v"))};
        const bool added =
            !tag.key.is_null && !tag.value.is_null && braid_array_push(r->texts.memory, &element->tags, tag);
        return added ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    int64_t id;
    if (strcmp(name, "nd") != 0)
        return BRAID_OK;
    if (!read_integer(attributes, "ref", &id))
        return fail_here(r, "the ref is not a whole number");
    return braid_array_push(r->texts.memory, &element->nodes, id) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void note(reader *r, braid_status status)
{
    if (status != BRAID_OK)
        XML_StopParser(r->parser, XML_FALSE);
    r->status = status;
}

static void on_start(void *user, const char *name, const char **attributes)
{
    reader *r = user;
    if (++r->depth > BRAID_MAX_NESTING)
        note(r, fail_here(r, "the elements are nested too deeply"));
    else if (r->depth == 1 && strcmp(name, "osm") != 0)
        note(r, braid_map_refuse_file(r->pass->request->path, r->pass->error));
    else if (r->depth == 2)
        note(r, begin_element(r, name, attributes));
    else if (r->depth == 3 && r->kind != OTHER)
        note(r, add_part(r, name, attributes));
}

// Expat still ends an empty element whose start has stopped it.
static void on_end(void *user, const char *name BRAID_UNUSED)
{
    reader *r = user;
    if (r->depth-- == 2 && r->kind != OTHER && r->status == BRAID_OK)
        note(r, (r->kind == NODE ? r->pass->take_node : r->pass->take_way)(r->pass, &r->pass->element));
}

static braid_status parse(reader *r)
{
    XML_SetUserData(r->parser, r);
    XML_SetElementHandler(r->parser, on_start, on_end);
    for (size_t length = CHUNK_BYTES; length;) {
        void *room = XML_GetBuffer(r->parser, CHUNK_BYTES);
        if (!room)
            return BRAID_ERR_NO_MEMORY;
        BRAID_TRY(braid_osm_pass_read(r->pass, room, CHUNK_BYTES, &length));
        if (XML_ParseBuffer(r->parser, (int)length, !length) == XML_STATUS_OK)
            continue;
        BRAID_TRY(r->status);
        return fail_here(r, length ? XML_ErrorString(XML_GetErrorCode(r->parser)) : "it is cut short");
    }
    return BRAID_OK;
}

braid_status braid_osm_read_xml(braid_osm_pass *pass)
{
    reader r = {pass, XML_ParserCreate(NULL), .texts.memory = pass->request->memory};
    const braid_status status = r.parser ? parse(&r) : BRAID_ERR_NO_MEMORY;
    XML_ParserFree(r.parser);
    braid_arena_fini(&r.texts);
    return status;
}
