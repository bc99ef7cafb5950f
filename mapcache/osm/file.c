#include "osm.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

braid_osm_format braid_osm_format_of(const char *bytes, size_t length)
{
    static const char mark[] = "\xEF\xBB\xBF", header[] = "\x0A\x09OSMHeader";
    if (length >= 4 + strlen(header) && memcmp(bytes + 4, header, strlen(header)) == 0)
        return BRAID_OSM_PBF;
    braid_scan text = {bytes, bytes + length};
    text.next += length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    braid_scan_spaces(&text);
    return braid_scan_char(&text, '<') ? BRAID_OSM_XML : BRAID_OSM_UNKNOWN;
}

braid_status braid_map_refuse_file(const char *path, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "\"%s\" is not a map", path);
    braid_error_hint(error, "Give OpenStreetMap data (.osm.pbf, .osm or .osm.gz), or a file that \"braid map import\" "
                            "has made. Unpack a .bz2 or .zip first.");
    return BRAID_ERR_DATA;
}

braid_status braid_osm_pass_fail(const braid_osm_pass *pass, const char *cause, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, cause);
    (void)vsnprintf(text, sizeof text, cause, arguments);
    va_end(arguments);
    braid_error_set(pass->error, BRAID_ERR_DATA, (braid_position){0}, "\"%s\" is damaged: %s", pass->request->path,
                    text);
    braid_error_hint(pass->error, "Download or export it again.");
    return BRAID_ERR_DATA;
}

braid_status braid_osm_pass_read(braid_osm_pass *pass, void *out, size_t size, size_t *length)
{
    const braid_osm_request *request = pass->request;
    int code;
    *length = gzfread(out, 1, size, pass->file);
    gzerror(pass->file, &code);
    if (code == Z_ERRNO)
        return braid_fail_system(pass->error, "read", request->path);
    if (code == Z_MEM_ERROR)
        return BRAID_ERR_NO_MEMORY;
    if (code != Z_OK)
        return braid_osm_pass_fail(pass, code == Z_BUF_ERROR ? "it is cut short" : "it cannot be unpacked");
    if (request->on_progress)
        request->on_progress(request->user, ((double)pass->number + (double)gzoffset(pass->file) / pass->file_bytes) /
                                                (double)pass->count);
    return BRAID_OK;
}

static braid_status read_through(braid_osm_pass *pass)
{
    char start[256];
    size_t length;
    BRAID_TRY(braid_osm_pass_read(pass, start, sizeof start, &length));
    if (gzrewind(pass->file) != 0)
        return braid_fail_system(pass->error, "go back to the start of", pass->request->path);
    const braid_osm_format format = braid_osm_format_of(start, length);
    if (format == BRAID_OSM_UNKNOWN)
        return braid_map_refuse_file(pass->request->path, pass->error);
    return format == BRAID_OSM_PBF ? braid_osm_read_pbf(pass) : braid_osm_read_xml(pass);
}

braid_status braid_osm_pass_run(braid_osm_pass *pass)
{
    const char *path = pass->request->path;
    struct stat facts;
    if (stat(path, &facts) != 0)
        return braid_fail_system(pass->error, "open", path);
    if (!S_ISREG(facts.st_mode))
        return braid_fail(pass->error, BRAID_ERR_IO, "\"%s\" is not a regular file, and a map is read more than once",
                          path);
    errno = 0;
    pass->file = gzopen(path, "rbe");
    if (!pass->file)
        return errno ? braid_fail_system(pass->error, "open", path) : BRAID_ERR_NO_MEMORY;
    pass->file_bytes = (double)BRAID_MAX(facts.st_size, 1);
    const braid_status status = read_through(pass);
    gzclose(pass->file);
    braid_free(pass->element.tags.items);
    braid_free(pass->element.nodes.items);
    pass->element = (braid_osm_element){0};
    pass->number++;
    return status;
}
