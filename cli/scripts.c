// The scripts of the command line, as text.
#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

braid_status braid_read_file(const char *path, braid_buffer *out, braid_error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        return braid_fail_system(error, "open", path);
    for (size_t got = 1; got && braid_buffer_room(out, BUFSIZ); out->length += got)
        got = fread(out->bytes + out->length, 1, BUFSIZ, file);
    const bool was_interrupted = ferror(file) && errno == EINTR; // What came before the signal is not to be run.
    const braid_status status = ferror(file) && !was_interrupted ? braid_fail_system(error, "read", path) : BRAID_OK;
    if (was_interrupted)
        out->length = 0;
    if (file != stdin)
        (void)fclose(file);
    return out->failed ? braid_fail_memory(error) : status;
}

bool braid_name_ends_with(const char *name, const char *ending)
{
    const size_t length = strlen(name), ending_length = strlen(ending);
    return length > ending_length && strcasecmp(name + length - ending_length, ending) == 0;
}

static bool is_named_as_data(const char *path)
{
    static const char *const endings[] = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".nmea", ".gz"};
    for (size_t i = 0; i < BRAID_COUNT(endings); i++)
        if (braid_name_ends_with(path, endings[i]))
            return true;
    return false;
}

static int refuse_data(const char *path)
{
    braid_say("\"%s\" is named like data, and this takes a script", path);
    braid_say_hint("To see its rows, try: braid run -e \"SELECT * FROM '%s'\"", path);
    return EXIT_REFUSED;
}

static int refuse_unread(const char *path, const braid_error *error)
{
    braid_say_error(error, NULL, NULL, 0);
    if (strpbrk(path, " \n") && !braid_name_ends_with(path, ".sql"))
        braid_say_hint("If that is SQL, put -e before it.");
    return EXIT_REFUSED;
}

static braid_status load_file(braid_arena *arena, const char *path, braid_script_text *out, braid_error *error)
{
    braid_buffer text = {.memory = arena->memory};
    const char *slash = strrchr(path, '/');
    const braid_status status = braid_read_file(path, &text, error);
    *out = (braid_script_text){path, slash ? braid_arena_string(arena, path, (size_t)(slash - path)) : NULL,
                               braid_arena_string(arena, text.bytes, text.length), text.length};
    braid_buffer_fini(&text);
    return status == BRAID_OK && (!out->text || (slash && !out->folder)) ? braid_fail_memory(error) : status;
}

int braid_script_load(braid_arguments *arguments, braid_script_argument script, braid_script_text *out)
{
    braid_error error;
    *out = (braid_script_text){"-e", NULL, script.text, strlen(script.text)};
    if (script.is_inline)
        return EXIT_DONE;
    if (is_named_as_data(script.text))
        return refuse_data(script.text);
    return load_file(&arguments->arena, script.text, out, &error) == BRAID_OK ? EXIT_DONE
                                                                              : refuse_unread(script.text, &error);
}
