// Which entry reads or writes a file, under whatever name. An entry is listed by the file that its path led to when it
// was made, and by that path's last step, which still holds once the file has been made or replaced.
#include "inside.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static uint64_t hash_identity(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? braid_hash_word(file.st_dev, file.st_ino) | 1 : 0;
}

static uint64_t hash_last_step(const char *path)
{
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    return braid_hash_bytes(hash_identity(folder), name, strlen(name)) | 1;
}

braid_status braid_entry_list_file(braid_entry *entry, const char *path, braid_error *error)
{
    const uint64_t keys[] = {hash_identity(path), hash_last_step(path)};
    for (size_t i = 0; i < BRAID_COUNT(keys); i++) {
        if (keys[i] && !braid_dict_add(&entry->runtime->files, keys[i], entry))
            return braid_fail_memory(error);
        entry->file_keys[i] = keys[i];
    }
    return BRAID_OK;
}

void braid_entry_unlist_file(braid_entry *entry)
{
    for (size_t i = 0; i < BRAID_COUNT(entry->file_keys); i++)
        if (entry->file_keys[i])
            braid_dict_remove(&entry->runtime->files, entry->file_keys[i], entry);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && strcmp(a, "-") != 0 && stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static const char *path_read_by(const braid_entry *entry)
{
    return entry->input ? entry->input->request.path : NULL;
}

static const char *path_written_by(const braid_entry *entry)
{
    return entry->is_named ? entry->sink_path : NULL;
}

static const braid_entry *find(const braid_runtime *runtime, const char *path,
                               const char *(*path_of)(const braid_entry *entry))
{
    const uint64_t keys[] = {hash_identity(path), hash_last_step(path)};
    for (size_t i = 0; keys[0] && i < BRAID_COUNT(keys); i++)
        BRAID_DICT_EACH_MATCH(slot, &runtime->files, keys[i])
            if (is_same_file(path_of(slot->item), path))
                return slot->item;
    return NULL;
}

braid_status braid_file_check_unwritten(const braid_runtime *runtime, const char *path, const char *name,
                                        braid_error *error)
{
    const braid_entry *sink = find(runtime, path, path_written_by);
    return sink
               ? braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is written by the sink \"%s\"", name, sink->relation.name)
               : BRAID_OK;
}

braid_status braid_file_check_unused(const braid_runtime *runtime, const char *path, const char *name,
                                     braid_error *error)
{
    const braid_entry *reader = find(runtime, path, path_read_by);
    return reader ? braid_fail(error, BRAID_ERR_INVALID, "the sink would overwrite \"%s\", which \"%s\" reads", name,
                               reader->relation.name)
                  : braid_file_check_unwritten(runtime, path, name, error);
}
