// A server's status for people. It knows few names, so whatever the server adds is shown.
#include "admin.h"

#include <stdio.h>

enum { MOST_COLUMNS = 32 };

// The member that says what holds an entry up. It is a phrase, too long for a cell.
static const char cause_key[] = "waiting";

typedef struct {
    braid_arena arena;
    braid_buffer *out;
    braid_buffer causes;
} page;

static const char *text_of(page *self, braid_json value)
{
    char *text = braid_arena_string(&self->arena, value.bytes, value.length);
    self->out->failed |= !text;
    if (!text)
        return "";
    if (*text == '"')
        text[braid_json_unquote(value, text)] = '\0';
    for (char *c = text; *c; c++) // Names and causes quote users' data, which must not drive the terminal.
        if ((unsigned char)*c < ' ' || *c == 0x7F || (*c == '\xC2' && (unsigned char)c[1] < 0xA0 && (*c++ = ' ')))
            *c = ' ';
    return text;
}

static bool find_member(braid_json entry, const char *key, braid_json *out)
{
    return braid_json_member(entry, key, strlen(key), out) && *out->bytes != 'n' &&
           !(*out->bytes == '"' && out->length == 2);
}

// A key that ends in a unit is shown without it, and its values with the unit that suits them.
static const struct unit {
    const char *ending;
    double step;
    const char *names[4];
} units[] = {{"_bytes", 1024, {"B", "KiB", "MiB", "GiB"}},
             {"_ns", 1000, {"ns", "µs", "ms", "s"}},
             {"_us", 1000, {"µs", "ms", "s"}}};

static const struct unit *unit_of(const char *key)
{
    for (size_t i = 0; i < BRAID_COUNT(units); i++)
        if (braid_name_ends_with(key, units[i].ending))
            return &units[i];
    return NULL;
}

static const char *title_of(page *self, const char *key)
{
    static const char per_second[] = "_per_second";
    const bool is_rate = braid_name_ends_with(key, per_second);
    const size_t cut = is_rate ? strlen(per_second) : unit_of(key) ? strlen(unit_of(key)->ending) : 0;
    char *title = braid_arena_print(&self->arena, "%.*s%s", (int)(strlen(key) - cut), key, is_rate ? "/s" : "");
    for (char *c = title; c && (c = strchr(c, '_'));)
        *c = ' ';
    return title ? title : key;
}

static braid_value cell_of(page *self, braid_json entry, const braid_field *column, const char *key)
{
    const struct unit *unit = unit_of(key);
    braid_json value;
    double number;
    size_t scale = 0;
    if (!find_member(entry, key, &value))
        return column->type == BRAID_TYPE_TEXT ? braid_string("") : braid_null();
    if (!braid_real_parse(value.bytes, value.length, &number))
        return column->type == BRAID_TYPE_TEXT ? braid_string(text_of(self, value)) : braid_null();
    if (column->type == BRAID_TYPE_BIGINT)
        return braid_integer(fabs(number) < 0x1p62 ? llround(number) : INT64_MAX);
    if (!unit)
        return braid_string(text_of(self, value));
    for (; number >= unit->step && scale + 1 < BRAID_COUNT(unit->names) && unit->names[scale + 1]; scale++)
        number /= unit->step;
    return braid_string(braid_arena_print(&self->arena, "%.*f %s", scale && number < 100, number, unit->names[scale]));
}

typedef struct {
    const char *keys[MOST_COLUMNS];
    braid_field fields[MOST_COLUMNS];
    size_t count;
} columns;

// The keys that have a value in some entry, in the order of their first use.
static void add_columns(page *self, braid_json entry, columns *found)
{
    braid_json_walk members = braid_json_enter(entry);
    for (braid_json quoted, value; found->count < MOST_COLUMNS && braid_json_next(&members, &quoted, &value);) {
        const char *key = text_of(self, quoted);
        bool is_new = strcmp(key, cause_key) != 0 && find_member(entry, key, &value);
        for (size_t i = 0; is_new && i < found->count; i++)
            is_new = strcmp(key, found->keys[i]) != 0;
        if (!is_new)
            continue;
        const bool is_count = braid_is_digit(*value.bytes) && !unit_of(key);
        found->keys[found->count] = key;
        found->fields[found->count++] =
            (braid_field){title_of(self, key), is_count ? BRAID_TYPE_BIGINT : BRAID_TYPE_TEXT};
    }
}

static void add_row(page *self, braid_formatter *table, const columns *shown, braid_json entry)
{
    braid_value cells[MOST_COLUMNS];
    braid_column views[MOST_COLUMNS];
    braid_json name, cause;
    for (size_t i = 0; i < shown->count; i++)
        cells[i] = cell_of(self, entry, &shown->fields[i], shown->keys[i]);
    braid_columns_view(views, shown->count, cells, shown->count);
    (void)braid_formatter_row(table, views, 0, 0, self->out); // The buffer remembers a failure.
    if (find_member(entry, "name", &name) && find_member(entry, cause_key, &cause))
        braid_buffer_print(&self->causes, "  %s waits for %s\n", text_of(self, name), text_of(self, cause));
}

static void add_table(page *self, braid_json list)
{
    columns shown = {0};
    braid_formatter *table;
    braid_json entry;
    for (braid_json_walk entries = braid_json_enter(list); braid_json_next(&entries, NULL, &entry);)
        if (*entry.bytes == '{')
            add_columns(self, entry, &shown);
    if (braid_formatter_new(self->out->memory, BRAID_OUTPUT_TABLE, (braid_schema){shown.fields, shown.count},
                            BRAID_FORMATTER_DEFAULTS, &table) != BRAID_OK) {
        self->out->failed = true;
        return;
    }
    (void)braid_formatter_header(table, self->out);
    for (braid_json_walk entries = braid_json_enter(list); braid_json_next(&entries, NULL, &entry);)
        add_row(self, table, &shown, entry);
    (void)braid_formatter_flush(table, self->out);
    braid_formatter_free(table);
}

static void add_title(page *self, const char *title)
{
    braid_buffer_print(self->out, "%s%c%s\n", self->out->length ? "\n" : "",
                       (char)braid_character_upper((unsigned char)*title), title + (*title != '\0'));
}

// A list of objects is a table, and any other list is lines.
static void add_list(page *self, const char *key, braid_json list)
{
    braid_json_walk entries = braid_json_enter(list);
    braid_json entry;
    if (*list.bytes != '[' || !braid_json_next(&entries, NULL, &entry))
        return;
    add_title(self, title_of(self, key));
    if (*entry.bytes == '{') {
        add_table(self, list);
        return;
    }
    do
        braid_buffer_print(self->out, "  %s\n", text_of(self, entry));
    while (braid_json_next(&entries, NULL, &entry));
}

void braid_status_describe(braid_json status, braid_buffer *out)
{
    page self = {{.memory = out->memory}, out, {.memory = out->memory}};
    braid_json_walk members = braid_json_enter(status);
    for (braid_json key, list; braid_json_next(&members, &key, &list);)
        add_list(&self, text_of(&self, key), list);
    if (self.causes.length)
        add_title(&self, "waiting");
    braid_buffer_add(out, self.causes.bytes, self.causes.length);
    out->failed |= self.causes.failed;
    braid_buffer_fini(&self.causes);
    braid_arena_fini(&self.arena);
}
