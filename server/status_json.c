// The JSON of a status, to which the supervisor and the node both add.
#include "orders.h"

#include <inttypes.h>

void braid_status_add_text(braid_buffer *out, const char *key, const char *text)
{
    braid_buffer_print(out, "%s\"%s\":", out->length && out->bytes[out->length - 1] == '{' ? "" : ",", key);
    if (text && *text)
        braid_json_quote(out, text, strlen(text));
    else
        braid_buffer_add_string(out, "null");
}

void braid_status_add_count(braid_buffer *out, const char *key, uint64_t count, bool is_known)
{
    if (is_known)
        braid_buffer_print(out, ",\"%s\":%" PRIu64, key, count);
    else
        braid_status_add_text(out, key, NULL);
}

void braid_status_open_object(braid_buffer *out, const char *name)
{
    braid_buffer_add_string(out, out->length && out->bytes[out->length - 1] == '[' ? "{" : ",{");
    braid_status_add_text(out, "name", name);
}
