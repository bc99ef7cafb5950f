/// The places in a JSON record that columns read, as a tree.
#include "json.h"

#include "notices.h"

/// No column is inferred from a longer key, or matched with it through escapes.
enum { LONGEST_KEY = 4096 };

/// One step of a PATH.
typedef struct {
    braid_json name; ///< With its quotes if it has any. No bytes for an index.
    int64_t index;
} step;

/// Returns what follows the step, or NULL if there is no valid one at `at`.
static const char *read_step(const char *at, step *out)
{
    const char *start = at + 1, *end = at + strlen(at), *stop;
    *out = (step){0};
    if (*at == '[') {
        stop = braid_skip_digits(start, end);
        return *stop == ']' && braid_integer_parse(start, (size_t)(stop - start), &out->index) ? stop + 1 : NULL;
    }
    if (*at != '.')
        return NULL;
    stop = *start == '"' ? braid_json_skip(start, end, NULL) : start + strcspn(start, ".[]\"*?() ");
    if (!stop || stop == start)
        return NULL;
    out->name = (braid_json){start, (size_t)(stop - start)};
    return stop;
}

static bool is_path(const char *at)
{
    if (*at++ != '$')
        return false;
    step ignored;
    for (size_t depth = 0; at && *at; depth++)
        at = depth < BRAID_MAX_NESTING ? read_step(at, &ignored) : NULL;
    return at;
}

braid_status braid_json_check_columns(const braid_read_request *request, braid_error *error)
{
    for (size_t i = 0; i < request->column_count; i++) {
        const braid_declared_column *column = &request->columns[i];
        if (!column->path || is_path(column->path))
            continue;
        (void)braid_fail(error, BRAID_ERR_INVALID, "column \"%s\" has the invalid PATH '%s'", column->name,
                         column->path);
        braid_error_hint(error, "Write $ and then up to 200 steps of .name, .\"name\" or [0], as in '$.env.temp'.");
        return BRAID_ERR_INVALID;
    }
    return BRAID_OK;
}

/// Keys that differ only in letter case hash alike.
static uint64_t hash_of(const braid_json_node *parent, braid_value key, int64_t index)
{
    uint64_t hash = (uint64_t)index;
    for (size_t i = 0; i < key.length; i++)
        if (!(key.bytes[i] & 0x80))
            hash = hash * 31 + (unsigned char)(key.bytes[i] | 0x20);
    return braid_hash_word(parent->slot, hash);
}

/// The child with just this key or index, or else one whose key differs in letter case, or NULL.
BRAID_INLINE braid_json_node *find_nearest(const braid_layout *layout, const braid_json_node *parent, braid_value key,
                                           int64_t index, bool *is_exact)
{
    const uint64_t hash = hash_of(parent, key, index);
    braid_json_node *similar = NULL;
    BRAID_DICT_EACH_MATCH(slot, &layout->keys, hash) {
        braid_json_node *child = slot->item;
        if (child->parent != parent || child->index != index || child->key.is_null != key.is_null)
            continue;
        *is_exact =
            child->key.length == key.length && (!key.length || memcmp(child->key.bytes, key.bytes, key.length) == 0);
        if (*is_exact)
            return child;
        if (!key.is_null && braid_name_matches(child->key.bytes, key.bytes, key.length))
            similar = child;
    }
    return similar;
}

/// A key matches in another letter case, unless `object` also has it in just the right one. `object` may be empty.
static braid_json_node *find_child(const braid_layout *layout, const braid_json_node *parent, braid_value key,
                                   int64_t index, braid_json object)
{
    bool is_exact = false;
    braid_json_node *child = find_nearest(layout, parent, key, index, &is_exact);
    if (!child || is_exact)
        return child;
    braid_json exact;
    return object.length && !braid_json_member(object, child->key.bytes, child->key.length, &exact) ? child : NULL;
}

const braid_json_node *braid_json_find_key(const braid_layout *layout, braid_value key, bool *is_sure)
{
    const braid_json_node *node = find_nearest(layout, layout->root, key, 0, is_sure);
    *is_sure = !node || *is_sure;
    if (!node && layout->stray)
        braid_notice_stray_field(layout, key);
    return node;
}

/// The child with just this key or index, which is made if there is none. NULL if memory ran out.
static braid_json_node *add_child(braid_layout *layout, braid_json_node *parent, braid_value key, int64_t index)
{
    braid_json_node *child = find_child(layout, parent, key, index, (braid_json){0});
    if (child)
        return child;
    child = BRAID_ARENA_NEW(&layout->arena, braid_json_node, 1);
    if (!child || (!key.is_null && !(key.bytes = braid_arena_string(&layout->arena, key.bytes, key.length))))
        return NULL;
    *child = (braid_json_node){parent, key, index, .slot = (uint32_t)layout->keys.count + 1};
    parent->has_elements |= key.is_null;
    parent->has_members |= !key.is_null;
    return braid_dict_add(&layout->keys, hash_of(parent, key, index), child) ? child : NULL;
}

/// `name` may have quotes. NULL if memory ran out.
static braid_json_node *add_member(braid_layout *layout, braid_json_node *parent, braid_json name)
{
    if (name.bytes[0] != '"')
        return add_child(layout, parent, braid_bytes(name.bytes, name.length), 0);
    char *key = braid_arena_take(&layout->arena, name.length);
    return key ? add_child(layout, parent, braid_bytes(key, braid_json_unquote(name, key)), 0) : NULL;
}

static braid_json_node *add_path(braid_layout *layout, const braid_declared_column *column)
{
    braid_json_node *node = layout->root;
    if (!column->path)
        return add_child(layout, node, braid_string(column->name), 0);
    for (const char *at = column->path + 1; node && at && *at;) {
        step next;
        at = read_step(at, &next);
        node =
            next.name.bytes ? add_member(layout, node, next.name) : add_child(layout, node, braid_null(), next.index);
    }
    return node;
}

braid_status braid_json_plant_paths(braid_layout *layout, braid_error *error)
{
    layout->root = BRAID_ARENA_NEW(&layout->arena, braid_json_node, 1);
    if (!layout->root)
        return braid_fail_memory(error);
    for (size_t i = 0; i < layout->columns.count; i++) {
        braid_json_node *node = add_path(layout, &layout->request->columns[i]);
        if (!node)
            return braid_fail_memory(error);
        node->is_read = true;
        layout->columns.items[i].slot = node->slot;
    }
    return braid_layout_link_slots(layout, layout->keys.count + 1, error);
}

static BRAID_NOINLINE const braid_json_node *find_member(const braid_layout *layout, const braid_json_node *parent,
                                                         braid_json key, braid_json object)
{
    if (!memchr(key.bytes, '\\', key.length))
        return find_child(layout, parent, braid_bytes(key.bytes + 1, key.length - 2), 0, object);
    char plain[LONGEST_KEY];
    if (key.length > sizeof plain)
        return NULL;
    return find_child(layout, parent, braid_bytes(plain, braid_json_unquote(key, plain)), 0, object);
}

static braid_status add_column(braid_layout *layout, braid_json_node *node, braid_value name, braid_error *error)
{
    if (!node)
        return braid_fail_memory(error);
    if (node->is_read)
        return BRAID_OK;
    node->is_read = true;
    return braid_layout_add_column(layout, name, BRAID_TYPE_NULL, node->slot, error);
}

braid_status braid_json_discover(braid_layout *layout, const braid_text_record *record, braid_error *error)
{
    const size_t known = layout->columns.count;
    if (!record || record->start[0] != '{') {
        // With no keys to go by, the record as a whole is the one column.
        if (!known)
            BRAID_TRY(add_column(layout, layout->root, braid_string("value"), error));
    } else if (!layout->root->is_read) {
        const braid_json object = {record->start, (size_t)(record->stop - record->start)};
        braid_json key, value;
        for (braid_json_walk walk = braid_json_enter(object); braid_json_next(&walk, &key, &value);) {
            if (key.length > LONGEST_KEY || find_member(layout, layout->root, key, object))
                continue;
            braid_json_node *node = add_member(layout, layout->root, key);
            BRAID_TRY(add_column(layout, node, node ? node->key : braid_null(), error));
        }
    }
    return layout->columns.count > known ? braid_layout_link_slots(layout, layout->keys.count + 1, error) : BRAID_OK;
}

/// It goes no deeper than the longest PATH.
static void visit_node(const braid_layout *layout, const braid_json_node *node, braid_json value,
                       braid_json_visitor *visit, void *user)
{
    visit(user, node, value);
    const bool is_object = value.bytes[0] == '{';
    if (!node || !(is_object ? node->has_members : value.bytes[0] == '[' && node->has_elements))
        return;
    braid_json key, inner;
    braid_json_walk walk = braid_json_enter(value);
    for (int64_t index = 0; braid_json_next(&walk, &key, &inner); index++) {
        const braid_json_node *child = is_object ? find_member(layout, node, key, value)
                                                 : find_child(layout, node, braid_null(), index, (braid_json){0});
        if (!child && is_object && layout->stray)
            braid_notice_stray_field(layout, braid_bytes(key.bytes + 1, key.length - 2));
        visit_node(layout, child, inner, visit, user);
    }
}

void braid_json_visit(const braid_layout *layout, braid_json record, braid_json_visitor *visit, void *user)
{
    visit_node(layout, layout->root, record, visit, user);
}
