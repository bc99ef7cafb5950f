#include "flow.h"

enum { LONGEST_LABEL = 400 };

void braid_label_text(braid_compiler *compiler, const char *text)
{
    braid_buffer_add_string(&compiler->label, text);
}

void braid_label_expr(braid_compiler *compiler, const char *lead, const braid_sql_expr *expr)
{
    if (!expr)
        return;
    braid_label_text(compiler, lead);
    braid_sql_print_expr(&compiler->label, expr);
}

void braid_label_items(braid_compiler *compiler, const char *lead, braid_items items)
{
    for (size_t i = 0; i < items.count && compiler->label.length <= LONGEST_LABEL; i++) {
        const braid_item *item = &items.items[i];
        braid_label_expr(compiler, i ? ", " : lead, item->expr);
        if (item->name && !(item->expr->kind == BRAID_SQL_COLUMN && strcmp(item->expr->name, item->name) == 0)) {
            braid_label_text(compiler, " AS ");
            braid_sql_print_name(&compiler->label, item->name);
        }
        if (item->descending)
            braid_label_text(compiler, " DESC");
    }
}

void braid_label_interval(braid_compiler *compiler, const char *lead, int64_t us)
{
    char text[BRAID_TIME_CHARS];
    if (us == BRAID_ABSENT)
        return;
    braid_label_text(compiler, lead);
    braid_buffer_add(&compiler->label, text, braid_interval_print(us, text));
}

void braid_label_count(braid_compiler *compiler, const char *lead, int64_t count)
{
    if (count != BRAID_ABSENT)
        braid_buffer_print(&compiler->label, "%s%lld", lead, (long long)count);
}

const char *braid_label_take(braid_compiler *compiler)
{
    braid_buffer *label = &compiler->label;
    if (label->length > LONGEST_LABEL) {
        label->length = braid_utf8_cut(label->bytes, label->length, LONGEST_LABEL);
        braid_label_text(compiler, "...");
    }
    for (size_t i = 0; i < label->length; i++)
        if ((unsigned char)label->bytes[i] < ' ')
            label->bytes[i] = ' ';
    const char *text = braid_buffer_string(label);
    const char *line = label->failed ? NULL : braid_arena_string(&compiler->circuit->arena, text, label->length);
    label->length = 0;
    return line;
}
