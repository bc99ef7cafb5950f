/// A real server, as a child of the test: `braid serve`, from the same build.
#pragma once

#include "support.h"

#include <sys/types.h>

/// Start it in `folder`, or again there, and wait until it takes connections. It has ended when this program has.
/// Its log is added to FOLDER.log.
pid_t served_start(const char *folder);

/// Send it a signal and wait for its end. After SIGTERM, the test fails unless it has stopped cleanly.
void served_stop(pid_t server, int signal);

/// A folder in the scratch folder that no call has given before.
const char *served_new_folder(void);
