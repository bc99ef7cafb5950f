// The interactive shell. libedit is loaded only here, so that no other command, and no server, pays for it.
#include "admin.h"

#include <dlfcn.h>
#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>

enum { HISTORY_ENTRIES = 1000, MOST_LISTED = 200 };

static const char help[] = "A statement ends with a semicolon, and may take several lines.\n"
                           "  Tab        Complete a name or keyword\n"
                           "  Up, Down   Move between lines, and then through the history; Ctrl-R searches it\n"
                           "  Ctrl-C     End a running SELECT, or drop what has been typed\n"
                           "  \\d [NAME]  List the streams, tables, queries and sinks, or describe one\n"
                           "  \\q         Leave, as do \"exit\" and Ctrl-D\n";

// Keys that nobody types, bound to the editor's own commands so that ours can call them.
#define ACCEPT "\030\005"
#define PREVIOUS_LINE "\030\001"
#define NEXT_LINE "\030\002"
#define PREVIOUS_ENTRY "\030\020"
#define NEXT_ENTRY "\030\016"

#define EACH_LIBEDIT_CALL(call)                                                                               \
    call(el_init) call(el_set) call(el_gets) call(el_line) call(el_insertstr) call(el_deletestr) \
        call(el_push) call(history_init) call(history)

// The editor's callbacks have no argument for it.
static struct {
    braid_visit *visit;
    EditLine *editor;
    History *entries;
    const char *history_path;
    braid_buffer statement; // Its earlier lines, if the editor takes one at a time.
#define DECLARE(name) __typeof__(name) *(name);
    EACH_LIBEDIT_CALL(DECLARE)
} shell;

// ---- The shell's own commands

static bool is_word(braid_span text, const char *word)
{
    while (text.length && (braid_is_space(text.bytes[text.length - 1]) || text.bytes[text.length - 1] == ';'))
        text.length--;
    return braid_name_matches(word, text.bytes, text.length);
}

static bool asks_to_leave(braid_span text)
{
    return is_word(text, "\\q") || is_word(text, "exit") || is_word(text, "quit");
}

static bool is_finished(braid_span text)
{
    return (text.length && *text.bytes == '\\') || asks_to_leave(text) || is_word(text, "help") ||
           braid_statement_is_finished(text.bytes, text.length);
}

// ---- Keys

static char *prompt(BRAID_UNUSED EditLine *editor)
{
    static char first[] = "braid> ", later[] = "  ...> ";
    return shell.statement.length ? later : first;
}

static unsigned char on_enter(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *line = shell.el_line(editor);
    if (shell.statement.length || is_finished((braid_span){line->buffer, (size_t)(line->lastchar - line->buffer)})) {
        shell.el_push(editor, ACCEPT);
        return CC_NORM;
    }
    return shell.el_insertstr(editor, "\n") == 0 ? CC_REFRESH : CC_ERROR;
}

static unsigned char on_up(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *line = shell.el_line(editor);
    shell.el_push(editor,
                  memchr(line->buffer, '\n', (size_t)(line->cursor - line->buffer)) ? PREVIOUS_LINE : PREVIOUS_ENTRY);
    return CC_NORM;
}

static unsigned char on_down(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *line = shell.el_line(editor);
    shell.el_push(editor, memchr(line->cursor, '\n', (size_t)(line->lastchar - line->cursor)) ? NEXT_LINE : NEXT_ENTRY);
    return CC_NORM;
}

static size_t common_length(braid_words words)
{
    size_t length = strlen(words.items[0]);
    for (size_t i = 1; i < words.count; i++)
        while (strncasecmp(words.items[0], words.items[i], length) != 0)
            length--;
    while (!braid_utf8_valid(words.items[0], length))
        length--;
    return length;
}

static unsigned char show_choices(braid_words words)
{
    putchar('\n');
    for (size_t i = 0; i < BRAID_MIN(words.count, MOST_LISTED); i++)
        printf("%s  ", words.items[i]);
    puts(words.count > MOST_LISTED ? "..." : "");
    return CC_REDISPLAY;
}

static unsigned char complete(EditLine *editor, const char *statement, const char *prefix, braid_arena *arena)
{
    const braid_words words = braid_words_find(shell.visit, statement, prefix, arena);
    if (!words.count)
        return CC_REFRESH_BEEP;
    const size_t length = common_length(words);
    if (words.count > 1 && length <= strlen(prefix))
        return show_choices(words);
    const char *longer = braid_arena_print(arena, "%.*s%s", (int)length, words.items[0], words.count == 1 ? " " : "");
    if (!longer)
        return CC_ERROR;
    shell.el_deletestr(editor, (int)braid_utf8_count(prefix, strlen(prefix)));
    return shell.el_insertstr(editor, longer) == 0 ? CC_REFRESH : CC_ERROR;
}

// At the start of a line a tab is indentation, as in pasted text.
static unsigned char on_tab(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *line = shell.el_line(editor);
    const char *start = line->cursor, *blank = start;
    while (blank > line->buffer && blank[-1] == ' ')
        blank--;
    if (blank == line->buffer || blank[-1] == '\n')
        return shell.el_insertstr(editor, "    ") == 0 ? CC_REFRESH : CC_ERROR;
    while (start > line->buffer && !strchr(" \n(),.;=<>+-*/|:'", start[-1]))
        start--;
    braid_arena arena = {.memory = shell.statement.memory};
    const char *statement = braid_arena_string(&arena, line->buffer, (size_t)(line->lastchar - line->buffer));
    const char *prefix = braid_arena_string(&arena, start, (size_t)(line->cursor - start));
    const unsigned char outcome = statement && prefix ? complete(editor, statement, prefix, &arena) : CC_ERROR;
    braid_arena_fini(&arena);
    return outcome;
}

// ---- The editor

static bool load_libedit(void)
{
    void *library = dlopen("libedit.so.2", RTLD_NOW);
    library = library ? library : dlopen("libedit.so.0", RTLD_NOW);
    bool whole = library;
#define LOAD(name) whole = whole && (shell.name = (__typeof__(name) *)dlsym(library, #name));
    EACH_LIBEDIT_CALL(LOAD)
    return whole;
}

static void bind_keys(EditLine *editor)
{
    static const char *const bindings[][2] = {{"\r", "braid-enter"},
                                              {"\n", "braid-enter"},
                                              {"\t", "braid-complete"},
                                              {"^P", "braid-up"}, {"\033[A", "braid-up"}, {"\033OA", "braid-up"}, {"\033[B", "braid-down"}, {"\033OB", "braid-down"},
                                              {"^N", "braid-down"},
                                              {"^R", "em-inc-search-prev"},
                                              {"^W", "ed-delete-prev-word"},
                                              {ACCEPT, "ed-newline"},
                                              {PREVIOUS_LINE, "ed-prev-line"},
                                              {NEXT_LINE, "ed-next-line"},
                                              {PREVIOUS_ENTRY, "ed-prev-history"},
                                              {NEXT_ENTRY, "ed-next-history"}};
    shell.el_set(editor, EL_ADDFN, "braid-enter", "Run the statement, or begin its next line", on_enter);
    shell.el_set(editor, EL_ADDFN, "braid-complete", "Complete a name or keyword", on_tab);
    shell.el_set(editor, EL_ADDFN, "braid-up", "Go to the line or entry before", on_up);
    shell.el_set(editor, EL_ADDFN, "braid-down", "Go to the line or entry after", on_down);
    for (size_t i = 0; i < BRAID_COUNT(bindings); i++)
        shell.el_set(editor, EL_BIND, bindings[i][0], bindings[i][1], NULL);
}

static const char *find_history(braid_arena *arena)
{
    const char *chosen = getenv("BRAID_HISTORY"), *home = getenv("HOME");
    return chosen || !home ? chosen : braid_arena_print(arena, "%s/.braid_history", home);
}

static void start_editor(void)
{
    HistEvent event;
    (void)setlocale(LC_CTYPE, "");
    if (MB_CUR_MAX == 1)
        (void)setlocale(LC_CTYPE, "C.UTF-8"); // Statements are UTF-8, and the editor would drop what is not ASCII.
    if (!load_libedit() || !(shell.entries = shell.history_init()) ||
        !(shell.editor = shell.el_init("braid", stdin, stdout, stderr))) {
        braid_say("note: libedit is not installed, so there is no history, editing or completion");
        return;
    }
    shell.history_path = find_history(&shell.visit->arguments->arena);
    shell.history(shell.entries, &event, H_SETSIZE, HISTORY_ENTRIES);
    shell.history(shell.entries, &event, H_SETUNIQUE, 1);
    if (shell.history_path)
        shell.history(shell.entries, &event, H_LOAD, shell.history_path);
    shell.el_set(shell.editor, EL_EDITOR, "emacs");
    shell.el_set(shell.editor, EL_SIGNAL, 1);
    shell.el_set(shell.editor, EL_PROMPT, prompt);
    shell.el_set(shell.editor, EL_HIST, shell.history, shell.entries);
    bind_keys(shell.editor);
}

static void remember(const char *statement)
{
    HistEvent event;
    if (!shell.editor)
        return;
    shell.history(shell.entries, &event, H_ENTER, statement);
    if (shell.history_path)
        shell.history(shell.entries, &event, H_SAVE, shell.history_path);
}

// False at the end of input, or after a signal.
static bool read_line(void)
{
    static char plain[4096];
    int count;
    if (!shell.editor) {
        (void)fputs(prompt(NULL), stderr);
        clearerr(stdin);
    }
    const char *line = shell.editor ? shell.el_gets(shell.editor, &count) : fgets(plain, sizeof plain, stdin);
    if (line)
        braid_buffer_add_string(&shell.statement, line);
    (void)fflush(stdout);
    return line && *line && !shell.statement.failed;
}

// ---- Running

// After a restart of the server, the next statement attaches again.
static void send_statements(const char *sql)
{
    braid_visit *visit = shell.visit;
    if (visit->client && braid_client_is_cut_off(visit->client))
        braid_visit_detach(visit);
    visit->printer.has_printed = false;
    if (visit->client || braid_visit_attach(visit) == EXIT_DONE)
        braid_visit_exec(visit, &(braid_script_text){.name = "input", .text = sql, .length = strlen(sql)});
    if (braid_visit_signal())
        (void)fputc('\n', stderr);
}

static void obey(braid_span text)
{
    braid_buffer sql = {.memory = shell.statement.memory};
    if (is_word(text, "\\d")) {
        send_statements("SHOW STREAMS; SHOW TABLES; SHOW QUERIES; SHOW SINKS");
    } else if (strncmp(text.bytes, "\\d ", strlen("\\d ")) == 0) {
        braid_buffer_print(&sql, "DESCRIBE%s", text.bytes + strlen("\\d"));
        send_statements(braid_buffer_string(&sql));
    } else if (*text.bytes == '\\' || is_word(text, "help")) {
        (void)fputs(help, stderr);
    } else {
        send_statements(text.bytes);
    }
    braid_buffer_fini(&sql);
}

// False when it is time to leave.
static bool take_statement(void)
{
    braid_buffer *statement = &shell.statement;
    statement->length = 0;
    braid_visit_catch_signals(shell.visit);
    do {
        if (!read_line() || !statement->bytes) {
            (void)fputc('\n', stderr);
            return braid_visit_signal() == SIGINT;
        }
    } while (!is_finished((braid_span){statement->bytes, statement->length}));
    while (statement->length && braid_is_space(statement->bytes[statement->length - 1]))
        statement->length--;
    const braid_span text = braid_span_of(braid_buffer_string(statement));
    if (asks_to_leave(text))
        return false;
    if (text.length) {
        remember(text.bytes);
        obey(text);
    }
    return braid_visit_signal() != SIGTERM;
}

// The editor stays until the program ends, since el_end() leaks the names of added commands.
int braid_shell_run(braid_visit *visit)
{
    shell.visit = visit;
    shell.statement.memory = visit->arguments->arena.memory;
    start_editor();
    (void)fputs("Braid " BRAID_VERSION ". Type \"help\" for help, and Ctrl-D to leave.\n", stderr);
    while (take_statement())
        continue;
    braid_buffer_fini(&shell.statement);
    return EXIT_DONE;
}
