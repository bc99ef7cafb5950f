// The interactive shell. libedit is loaded only here, so that no other command, and no server, pays for it.
#include "admin.h"

#include "sql/sql.h"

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

#define EACH_LIBEDIT_CALL(call)                                                                                \
    call(el_init) call(el_set) call(el_gets) call(el_line) call(el_insertstr) call(el_deletestr) call(el_push) \
        call(el_cursor) call(history_init) call(history)

// The editor's callbacks have no argument for it.
static struct {
    braid_visit *visit;
    EditLine *editor;
    History *entries;
    const char *history_path;
    bool has_recalled;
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
           braid_sql_is_finished(text.bytes, text.length);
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

static const char *line_start(const LineInfo *text)
{
    const char *before = memrchr(text->buffer, '\n', (size_t)(text->cursor - text->buffer));
    return before ? before + 1 : text->buffer;
}

static const char *line_end(const LineInfo *text)
{
    const char *end = memchr(text->cursor, '\n', (size_t)(text->lastchar - text->cursor));
    return end ? end : text->lastchar;
}

static unsigned char on_up(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *text = shell.el_line(editor);
    const bool is_first_line = line_start(text) == text->buffer;
    shell.has_recalled |= is_first_line;
    shell.el_push(editor, is_first_line ? PREVIOUS_ENTRY : PREVIOUS_LINE);
    return CC_NORM;
}

// Before any entry has been recalled, the editor's next one would wipe what has been typed.
static unsigned char on_down(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *text = shell.el_line(editor);
    const bool is_last_line = line_end(text) == text->lastchar;
    if (!is_last_line || shell.has_recalled)
        shell.el_push(editor, is_last_line ? NEXT_ENTRY : NEXT_LINE);
    return CC_NORM;
}

static unsigned char on_home(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *text = shell.el_line(editor);
    shell.el_cursor(editor, -(int)braid_utf8_count(line_start(text), (size_t)(text->cursor - line_start(text))));
    return CC_CURSOR;
}

static unsigned char on_end(EditLine *editor, BRAID_UNUSED int key)
{
    const LineInfo *text = shell.el_line(editor);
    shell.el_cursor(editor, (int)braid_utf8_count(text->cursor, (size_t)(line_end(text) - text->cursor)));
    return CC_CURSOR;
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
    static const struct {
        const char *name;
        unsigned char (*action)(EditLine *editor, int key); // NULL for one of the editor's own.
        const char *keys[4];
    } commands[] = {
        {"braid-enter", on_enter, {"\r", "\n"}},
        {"braid-complete", on_tab, {"\t"}},
        {"braid-up", on_up, {"^P", "\033[A", "\033OA"}},
        {"braid-down", on_down, {"^N", "\033[B", "\033OB"}},
        {"braid-home", on_home, {"^A", "\033[H", "\033OH"}},
        {"braid-end", on_end, {"^E", "\033[F", "\033OF"}},
        {"ed-delete-next-char", NULL, {"\033[3~"}},
        {"ed-delete-prev-word", NULL, {"^W"}},
        {"em-inc-search-prev", NULL, {"^R"}},
        {"ed-newline", NULL, {ACCEPT}},
        {"ed-prev-line", NULL, {PREVIOUS_LINE}},
        {"ed-next-line", NULL, {NEXT_LINE}},
        {"ed-prev-history", NULL, {PREVIOUS_ENTRY}},
        {"ed-next-history", NULL, {NEXT_ENTRY}},
    };
    for (size_t i = 0; i < BRAID_COUNT(commands); i++) {
        if (commands[i].action)
            shell.el_set(editor, EL_ADDFN, commands[i].name, commands[i].name, commands[i].action);
        for (const char *const *key = commands[i].keys; *key; key++)
            shell.el_set(editor, EL_BIND, *key, commands[i].name, NULL);
    }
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
    shell.has_recalled = false;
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
