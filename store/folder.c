// Making a folder, and becoming its one owner.
#include "inside.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// A killed owner lets go only when the system has cleared it away, which takes a moment.
enum { LOCK_TRIES = 50, LOCK_PAUSE_US = 10 * 1000 };

braid_status braid_folder_make(const char *path, braid_error *error)
{
    char part[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (!braid_path_print(part, "%.*s", (int)(end - path), path))
            return braid_fail_system(error, "make the folder", path);
        if (mkdir(part, 0700) == 0)
            (void)braid_sync_name(part); // The folder above may be one that we cannot read.
        else if (errno != EEXIST)
            return braid_fail_system(error, "make the folder", part);
    }
    return BRAID_OK;
}

static braid_status take_lock(int descriptor, const char *folder, braid_error *error)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
            return BRAID_OK;
        if (errno != EWOULDBLOCK)
            return braid_fail_system(error, "lock", folder);
        usleep(LOCK_PAUSE_US);
    }
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "\"%s\" is in use by another engine", folder);
    braid_error_hint(error, "Stop that one first, or choose another folder.");
    return BRAID_ERR_STATE;
}

braid_status braid_folder_lock(const char *path, int *descriptor, braid_error *error)
{
    char lock[PATH_MAX];
    *descriptor = -1;
    if (!*path)
        return braid_fail(error, BRAID_ERR_INVALID, "the folder's name is empty");
    BRAID_TRY(braid_folder_make(path, error));
    const int opened = braid_path_print(lock, "%s/lock", path) ? open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (opened < 0)
        return braid_fail_system(error, "use the folder", path);
    const braid_status status = take_lock(opened, path, error);
    if (status == BRAID_OK)
        *descriptor = opened;
    else
        close(opened);
    return status;
}
