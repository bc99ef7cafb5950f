/// The `braid` program: a file for each command, and what they share.
#pragma once

#include "engine/engine.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_REFUSED = 2, EXIT_REJECTS = 3 };

/// The flags that a command may take.
enum {
    TAKES_SCRIPTS = 1 << 0, ///< Files and -e.
    TAKES_CORES = 1 << 1,
    TAKES_FORMAT = 1 << 2,
    TAKES_STRICT = 1 << 3,
    TAKES_ANALYZE = 1 << 4,
    TAKES_NAME = 1 << 5,
    TAKES_SPIN = 1 << 6,
    TAKES_ENGINE = 1 << 7, ///< --set, --memory and --plugin.
    TAKES_DIR = 1 << 8,
    TAKES_PROCESSES = 1 << 9,
    TAKES_SELECTION = 1 << 10, ///< --where and --limit.
    TAKES_DATASET = 1 << 11,   ///< --data and --named.
    TAKES_FILES = 1 << 12,     ///< Words after the name.
    NEEDS_SCRIPT = 1 << 13,
    TAKES_WITH = 1 << 14,
    TAKES_TABLE = 1 << 15,
    TAKES_HTTP = 1 << 16,
    TAKES_CLUSTER = 1 << 17, ///< --cluster and --node.
};

/// A file's name, or the text of a -e.
typedef struct {
    const char *text;
    bool is_inline;
} braid_script_argument;

/// What --set or --with gives.
typedef struct {
    const char *key, *value;
} braid_setting_argument;

typedef struct {
    braid_arena arena;
    BRAID_ARRAY(braid_script_argument) scripts;
    BRAID_ARRAY(braid_setting_argument) settings;
    BRAID_ARRAY(const char *) plugins, files, data;
    BRAID_ARRAY(const char *) named;                                         ///< IRI=FILE.
    const char *name, *format, *dir, *where, *table, *http, *cluster, *node; ///< NULL if they were not given.
    size_t cores, memory_bytes, processes;
    uint64_t limit;
    bool has_limit;
    bool strict, spin, analyze, help;
} braid_arguments;

typedef struct {
    const char *name, *summary, *usage, *flags_help;
    unsigned takes;
    int (*run)(braid_arguments *arguments);
} braid_command;

extern const braid_command braid_sparql_command, braid_run_command, braid_explain_command, braid_topology_command,
    braid_demo_command, braid_map_command;
extern const braid_command braid_serve_command, braid_worker_command, braid_http_command;

// arguments.c. Those that return an int give an exit status, and have printed the reason for any but EXIT_DONE.

int braid_arguments_parse(const braid_command *command, char **words, braid_arguments *out);

/// The place of `--format`'s value among `names`, which ends with NULL. `*out` is left alone if there was no --format.
int braid_arguments_format(const braid_arguments *arguments, const char *const *names, size_t *out);

// scripts.c

typedef struct {
    const char *name;   ///< For messages: its file, or "-e".
    const char *folder; ///< Of its file; NULL for the working directory.
    const char *text;
    size_t length;
} braid_script_text;

/// Read a script into the arguments' arena; "-" is standard input. Returns the exit status.
int braid_script_load(braid_arguments *arguments, braid_script_argument script, braid_script_text *out);

/// Append all of a file, or of standard input for "-".
braid_status braid_read_file(const char *path, braid_buffer *out, braid_error *error);

/// In any letter case.
bool braid_name_ends_with(const char *name, const char *ending);

// messages.c

/// Print "braid: " and a line to standard error, with control characters made harmless.
void braid_say(const char *format, ...) BRAID_PRINTF(1, 2);

/// Print an error with its hint, and if it has a place in `text`, the line and a caret. Returns the exit status.
int braid_say_error(const braid_error *error, const char *file, const char *text, size_t length);

/// Print an error that has no place in a text, and return EXIT_FAILED whatever its status.
int braid_say_failure(const braid_error *error);

/// Print "braid: note: " and a line.
void braid_say_notice(void *unused, const char *text);

/// Print "hint: " and a line.
void braid_say_hint(const char *format, ...) BRAID_PRINTF(1, 2);

/// Show how far the files have been read, if standard error is a terminal and they take long; and take that away.
void braid_progress_show(void *unused, braid_read_progress progress);
void braid_progress_clear(void);

// printer.c

/// Standard output, which the rows of all statements share.
typedef struct {
    braid_output_format format;
    braid_buffer buffer;
    struct braid_printed_rows *last; ///< Whose rows came last.
    bool is_terminal;
    bool has_printed;
    bool was_cut_short;  ///< Then a statement with no rows has no answer, rather than an empty one.
    braid_error failure; ///< The first to write. Nothing is written after it.
} braid_printer;

/// In the format of --format, or else in that which suits standard output. Returns the exit status.
int braid_printer_init(braid_printer *printer, const braid_arguments *arguments);

/// Release it. Gives the exit status: `status`, unless that would hide that some output was not written.
int braid_printer_fini(braid_printer *printer, int status);

/// A braid_receiver_maker whose `user` is a printer.
braid_status braid_printer_open(void *user, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error);

// session.c

/// Run the scripts of the command line in a new runtime, then their files unless it is only planning, and then `after`,
/// which may be NULL. `printer` may be NULL too. Returns the exit status.
int braid_run_scripts(braid_arguments *arguments, braid_runtime_mode mode, braid_printer *printer,
                      void (*after)(braid_runtime *runtime, void *user), void *user);
