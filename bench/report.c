// Tables and targets, as text while they are measured and as JSON at the end.
#include "bench.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum { LABEL_WIDTH = 30, CELL_WIDTH = 9 };

static braid_buffer tables = {.memory = &bench_memory}, targets = {.memory = &bench_memory};
static braid_buffer verdicts = {.memory = &bench_memory};

static FILE *text(void)
{
    return bench.json ? stderr : stdout;
}

static void add_text(braid_buffer *out, const char *before, const char *string)
{
    braid_buffer_add_string(out, before);
    braid_json_quote(out, string, strlen(string));
}

static void add_number(braid_buffer *out, const char *before, double number)
{
    braid_buffer_add_string(out, before);
    braid_value_print_json(out, BRAID_TYPE_DOUBLE, braid_real(round(number * 1000) / 1000));
}

static int cell_width(const bench_table *table, size_t column)
{
    return (int)BRAID_MAX(strlen(table->columns[column]), CELL_WIDTH);
}

bool bench_table_begin(const bench_table *table)
{
    if (bench.only && !strstr(table->title, bench.only))
        return false;
    (void)fprintf(text(), "\n%s\n%-*s", table->title, LABEL_WIDTH, table->label);
    for (size_t i = 0; table->columns[i]; i++)
        (void)fprintf(text(), "  %*s", cell_width(table, i), table->columns[i]);
    (void)fputc('\n', text());
    return true;
}

void bench_table_add(bench_table *table, const double *cells, const char *format, ...)
{
    if (table->count == BENCH_ROWS)
        bench_fail("the table \"%s\" is full", table->title);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(table->labels[table->count], sizeof *table->labels, format, arguments);
    va_end(arguments);
    (void)fprintf(text(), "%-*s", LABEL_WIDTH, table->labels[table->count]);
    for (size_t i = 0; table->columns[i]; i++) {
        const double cell = table->cells[table->count][i] = cells[i];
        if (isnan(cell))
            (void)fprintf(text(), "  %*s", cell_width(table, i), "");
        else
            (void)fprintf(text(), "  %*.*f", cell_width(table, i), fabs(cell) < 10 ? 2 : fabs(cell) < 100, cell);
    }
    (void)fputc('\n', text());
    (void)fflush(text());
    table->count++;
}

void bench_table_end(const bench_table *table)
{
    add_text(&tables, tables.length ? ",\n{\"title\":" : "\n{\"title\":", table->title);
    braid_buffer_add_string(&tables, ",\"rows\":[");
    for (size_t row = 0; row < table->count; row++) {
        add_text(&tables, row ? ",\n {" : "\n {", table->label);
        add_text(&tables, ":", table->labels[row]);
        for (size_t i = 0; table->columns[i]; i++) {
            add_text(&tables, ",", table->columns[i]);
            add_number(&tables, ":", table->cells[row][i]);
        }
        braid_buffer_add_char(&tables, '}');
    }
    braid_buffer_add_string(&tables, "]}");
}

void bench_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(text(), format, arguments);
    (void)fputc('\n', text());
    va_end(arguments);
}

void bench_target(const char *what, double figure, bench_direction direction, double goal)
{
    const bool met = direction == BENCH_AT_LEAST ? figure >= goal : figure <= goal;
    const char *bound = direction == BENCH_AT_LEAST ? "at least" : "at most";
    braid_buffer_print(&verdicts, "  %-6s  %8.2f  %-8s %-5g %s\n", met ? "met" : "MISSED", figure, bound, goal, what);
    add_text(&targets, targets.length ? ",\n{\"target\":" : "\n{\"target\":", what);
    add_number(&targets, ",\"figure\":", figure);
    add_text(&targets, ",", bound);
    add_number(&targets, ":", goal);
    braid_buffer_print(&targets, ",\"met\":%s}", met ? "true" : "false");
}

void bench_write(const char *name, const char *ending, const braid_buffer *content)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s.%s", bench.folder, name, ending);
    FILE *file = mkdir(bench.folder, 0777) == 0 || errno == EEXIST ? fopen(path, "w") : NULL;
    if (!file || content->failed || fwrite(content->bytes, 1, content->length, file) != content->length || fclose(file))
        bench_fail("cannot write %s", path);
}

void bench_report_begin(const char *name)
{
    bench_note("== %s, on %zu cores of %s", name, bench.cores, bench.machine);
}

void bench_report_end(const char *name)
{
    braid_buffer all = {.memory = &bench_memory};
    add_text(&all, "{\"benchmark\":", name);
    add_text(&all, ",\"machine\":", bench.machine);
    braid_buffer_print(&all, ",\"cores\":%zu,\"tables\":[%s],\n\"targets\":[%s]}\n", bench.cores,
                       braid_buffer_string(&tables), braid_buffer_string(&targets));
    bench_write(name, "json", &all);
    bench_note("\nTargets\n%s\nThe results are in %s.\n", braid_buffer_string(&verdicts), bench.folder);
    if (bench.json)
        (void)fputs(braid_buffer_string(&all), stdout);
    braid_buffer_fini(&all);
    braid_buffer_fini(&tables);
    braid_buffer_fini(&targets);
    braid_buffer_fini(&verdicts);
}
