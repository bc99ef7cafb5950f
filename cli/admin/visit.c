// Attaching to the server, and signals while attached.
#include "admin.h"

#include <signal.h>
#include <unistd.h>

static _Atomic(braid_visit *) attached;
static volatile sig_atomic_t last_signal;

// NOLINTBEGIN(bugprone-signal-handler): these calls only set a flag and write.
static void on_signal(int number)
{
    const braid_visit *visit = atomic_load(&attached);
    last_signal = number;
    if (visit) {
        braid_client_cancel(visit->client);
        braid_watch_nudge(visit->watch);
    }
}
// NOLINTEND(bugprone-signal-handler)

void braid_visit_catch_signals(braid_visit *visit)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    last_signal = 0;
    atomic_store(&attached, visit->watch ? visit : NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int braid_visit_signal(void)
{
    return last_signal;
}

static braid_status attach(braid_visit *visit, braid_error *error)
{
    braid_memory *memory = visit->arguments->arena.memory;
    BRAID_TRY(braid_client_connect(memory, visit->arguments->dir, &visit->client, error));
    BRAID_TRY(braid_watch_new(memory, false, &visit->watch, error));
    return braid_watch_add_descriptor(visit->watch, braid_client_lifeline(visit->client), error);
}

int braid_visit_attach(braid_visit *visit)
{
    braid_error error;
    if (attach(visit, &error) == BRAID_OK)
        return EXIT_DONE;
    braid_say_error(&error, NULL, NULL, 0);
    braid_visit_detach(visit);
    return EXIT_FAILED;
}

void braid_visit_detach(braid_visit *visit)
{
    atomic_store(&attached, NULL);
    braid_channels_close(visit);
    braid_watch_free(visit->watch);
    braid_client_free(visit->client);
    visit->watch = NULL;
    visit->client = NULL;
}

int braid_visit_run(braid_arguments *arguments, int (*work)(braid_visit *visit))
{
    braid_visit visit = {.arguments = arguments};
    int status = braid_printer_init(&visit.printer, arguments);
    if (status == EXIT_DONE)
        status = braid_visit_attach(&visit);
    if (status == EXIT_DONE)
        status = work(&visit);
    braid_visit_detach(&visit);
    return braid_printer_fini(&visit.printer, status);
}

static braid_status keep_text(void *out, braid_span text, braid_error *error)
{
    braid_buffer_add(out, text.bytes, text.length);
    return ((braid_buffer *)out)->failed ? braid_fail_memory(error) : BRAID_OK;
}

braid_status braid_visit_ask_text(braid_visit *visit, braid_message request, braid_buffer *out, braid_error *error)
{
    braid_answer answer = {.on_text = keep_text, .on_notice = braid_say_notice, .user = out};
    return braid_client_ask(visit->client, request, &answer, error);
}
