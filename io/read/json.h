/// What the parts of the JSON reader share.
#pragma once

#include "chunk.h"

/// A place in a record that some column reads, or that lies on the way to one. Its slot is that of its value.
struct braid_json_node {
    const braid_json_node *parent;
    braid_value key; ///< NULL for an element of an array.
    int64_t index;
    uint32_t slot;
    bool is_read; ///< By a column.
    bool has_members, has_elements;
};

/// Make the nodes for the declared columns, and give those their slots.
braid_status braid_json_plant_paths(braid_layout *layout, braid_error *error);

/// The `discover` of the JSON format.
braid_status braid_json_discover(braid_layout *layout, const braid_text_record *record, braid_error *error);

/// `node` is NULL for a value that no column reads.
typedef void braid_json_visitor(void *user, const braid_json_node *node, braid_json value);

/// Visit, in the order of the text, the record and each value in a container on the way to a column.
void braid_json_visit(const braid_layout *layout, braid_json record, braid_json_visitor *visit, void *user);

/// The node that a record's own key leads to, or NULL. `*is_sure` is false if the key is a node's in another letter
/// case, as the record's other keys then decide.
const braid_json_node *braid_json_find_key(const braid_layout *layout, braid_value key, bool *is_sure);

void braid_json_learn(braid_chunk *chunk, const braid_text_record *record);
void braid_json_rush(braid_chunk *chunk);
