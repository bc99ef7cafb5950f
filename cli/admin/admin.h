/// The commands that talk to a server, and what they share.
#pragma once

#include "../cli.h"

#include "rdf/rdf.h"
#include "wire/wire.h"

extern const braid_command braid_sql_command, braid_publish_command, braid_subscribe_command, braid_status_command,
    braid_top_command;

#define DIR_HELP "  --dir DIR        The server's folder; by default $BRAID_DIR, then $XDG_STATE_HOME/braid\n"
#define FORMAT_HELP "  --format F       table (the default on a terminal), json (JSON Lines) or csv\n"

// Those that return an int give an exit status, and have printed the reason for any but EXIT_DONE.

// visit.c

/// A ring whose rows are being printed.
typedef struct braid_printed_channel braid_printed_channel;

/// A connection, and the rows that it prints. Zero but for the first two is one that is not attached.
typedef struct {
    braid_arguments *arguments;
    braid_printer printer;
    braid_client *client;
    braid_watch *watch;
    braid_printed_channel *channels;
    uint64_t printed; ///< From channels; --limit counts these.
    bool has_gaps;
    bool has_rejects;    ///< Among the rows of its statements.
    braid_error failure; ///< The first while printing channels.
} braid_visit;

int braid_visit_attach(braid_visit *visit);
void braid_visit_detach(braid_visit *visit);

/// Set up a printer, attach, call `work`, and clean up.
int braid_visit_run(braid_arguments *arguments, int (*work)(braid_visit *visit));

/// From now on SIGINT and SIGTERM cancel the request and end the printing of channels. A second one ends the program.
void braid_visit_catch_signals(braid_visit *visit);

/// The last of those signals since the last call of braid_visit_catch_signals(), or 0.
int braid_visit_signal(void);

/// Send a request whose answer is TEXT, and append that to `out`.
braid_status braid_visit_ask_text(braid_visit *visit, braid_message request, braid_buffer *out, braid_error *error);

// channels.c

/// For braid_answer, with the visit as `user`: begin to print a channel; and print what is waiting.
braid_status braid_channels_add(void *user, const braid_channel *channel, braid_error *error);
void braid_channels_print_waiting(void *user);

/// Print until all channels have ended, or until --limit, a signal or a failure.
int braid_channels_print(braid_visit *visit);
void braid_channels_close(braid_visit *visit);

// sql.c

/// Run statements and print their rows, those of live SELECTs too until they end.
int braid_visit_exec(braid_visit *visit, const braid_script_text *script);

// shell.c

int braid_shell_run(braid_visit *visit);

// completion.c

typedef BRAID_ARRAY(const char *) braid_words;

/// The keywords and the server's names that start with `prefix`, in order and as they would be typed. Columns come from
/// the streams, tables and queries that `statement` names, or else from all.
braid_words braid_words_find(braid_visit *visit, const char *statement, const char *prefix, braid_arena *arena);

// report.c

/// Append a server's status, which is valid JSON, as tables and sentences.
void braid_status_describe(braid_json status, braid_buffer *out);
