/// Sources and sinks for a URL scheme. Programs include <braid/plugin.h>, which includes this.
///
/// A connector only talks to the far end. The engine gives each stream, table and sink a thread, makes all its calls
/// there, and sees to formats, queues, checkpoints and trying again. Several of those threads may run at once.
///
/// A call that fails writes `error->message`. The engine shows that, closes the connection, and opens another after a
/// pause, for ever. BRAID_ERR_STATE means "out of reach for now"; any other status also fails the CREATE of a table.
#ifndef BRAID_CONNECTOR_H
#define BRAID_CONNECTOR_H

#include <braid/types.h>

enum {
    BRAID_OPTION_REQUIRED = 1,
    BRAID_OPTION_PATH = 2,    ///< A file's. The connector gets it as the script meant it.
    BRAID_OPTION_ADDRESS = 4, ///< Of a sink: it may hold {column}, and is filled in as each parcel's `address`.
};

/// An option of the connector's own. A list of them ends with one that has no key. This struct does not grow.
typedef struct {
    const char *key;
    const char *usual;   ///< Its value if it is left out; may be NULL.
    const char *choices; ///< The values that it can have, as in "0|1|2", in any letter case; NULL for any.
    uint64_t flags;
} braid_connector_option;

/// A list of them ends with one that has no name. This struct does not grow.
typedef struct {
    const char *name;
    braid_type type;
    uint32_t reserved; ///< Leave zero.
} braid_connector_column;

/// Which stream, table or sink is meant. It and all that it points to last until that is dropped.
typedef struct {
    size_t size; ///< sizeof(braid_connector_request), as the engine was compiled.
    const char *name;
    const char *url;            ///< It may hold a password, so it stays out of messages.
    const char *const *options; ///< For each of the connector's, in their order: its value, or NULL.
    /// A sink's columns, or those of a source that are neither computed nor METADATA.
    const braid_connector_column *columns;
    size_t column_count;
    /// Of a stream in an engine with a folder: 16 letters and digits, its own, that outlast restarts. Otherwise NULL.
    const char *identity;
    const braid_allocator *allocator; ///< For the connector's own memory.
    void *user;                       ///< As in the source or sink.
    /// It is readable while the engine wants a call to return, as it then should within about 100 ms. Only poll it.
    int stop_descriptor;
    bool has_deletes; ///< Some of a sink's rows may withdraw earlier ones.
    bool reserved[3];
} braid_connector_request;

/// Refuse a CREATE for what can be told without connecting, and so without `stop_descriptor`. Set `*option` to the
/// place in `request->options` of the one at fault, unless that is the url.
typedef braid_status braid_connector_check(const braid_connector_request *request, size_t *option, braid_error *error);

// ---- Sources

/// A message or a row. All of it is copied.
typedef struct {
    size_t size;                 ///< sizeof(braid_incoming), as the connector was compiled.
    braid_value payload;         ///< The bytes of a message, which the engine reads by `format`.
    const braid_value *row;      ///< In place of that, if the source `gives_rows`: a value for each of `columns`.
    const braid_value *metadata; ///< A value for each that the source lists; or NULL if they are all NULL.
    braid_value position;        ///< Bytes that tell `open` to go on after this; none to keep the last.
    const char *fault;           ///< If not NULL, it is rejected with this cause, and `payload` as its text.
} braid_incoming;

typedef struct braid_connector_intake braid_connector_intake;
struct braid_connector_intake {
    /// Call it only from inside `read`, which stops at a failure and returns that. It may wait for the queries.
    braid_status (*take)(braid_connector_intake *intake, const braid_incoming *delivery, braid_error *error);
    bool has_ended; ///< Set it when there will be no more. A table is loaded when its source has ended.
};

typedef struct {
    size_t size; ///< sizeof(braid_connector_source), as its author compiled it.
    void *user;
    const braid_connector_option *options;  ///< May be NULL.
    const braid_connector_column *metadata; ///< What METADATA columns can name. May be NULL.
    bool for_streams, for_tables;
    bool gives_rows; ///< It gives typed rows and not messages, so it has no `format`.
    bool reserved[5];

    braid_connector_check *check; ///< May be NULL.
    /// Connect, so that no later message can be missed. `position` is NULL, or that of the last delivery whose rows the
    /// engine holds, also after a crash. If it fails, it leaves nothing to close.
    braid_status (*open)(const braid_connector_request *request, braid_value position, void **source,
                         braid_error *error);
    /// Wait until something has come, and give that to `intake`. The rows run when it returns, or after some hundreds.
    /// It may also return with nothing.
    braid_status (*read)(void *source, braid_connector_intake *intake, braid_error *error);
    /// Unless it `will_resume`, nobody wants what comes from now on, and the far end need not keep it.
    void (*close)(void *source, bool will_resume);
    /// Whether, with these options, it goes on from a position without a gap. NULL if it never does.
    bool (*replays)(const braid_connector_request *request);
} braid_connector_source;

// ---- Sinks

/// A row on its way out. This struct does not grow.
typedef struct {
    braid_value address;    ///< The BRAID_OPTION_ADDRESS for this row. A zero byte follows it.
    braid_value payload;    ///< The row in the sink's `format`.
    const braid_value *row; ///< In place of those, if the sink `takes_rows`: a value for each of `columns`.
    uint64_t is_delete;
} braid_outgoing;

typedef struct {
    size_t size; ///< sizeof(braid_connector_sink), as its author compiled it.
    void *user;
    const braid_connector_option *options; ///< May be NULL.
    /// The characters that a column's value may not bring into an address. They become "_", as do white space and
    /// control characters. May be NULL.
    const char *separators;
    bool takes_rows; ///< It takes typed rows and not messages, so it has no `format` and no address.
    bool reserved[7];

    braid_connector_check *check; ///< May be NULL.
    /// Connect. If it fails, it leaves nothing to close.
    braid_status (*open)(const braid_connector_request *request, void **sink, braid_error *error);
    /// Send some of the parcels, in order, and set `*taken` to how many the far end surely has, whatever the status.
    /// The rest come again. BRAID_ERR_DATA says that it will never take the next: that row is rejected, and the
    /// connection stays.
    braid_status (*write)(void *sink, const braid_outgoing *parcels, size_t count, size_t *taken, braid_error *error);
    /// Called about once a second while there is nothing to write, to keep the connection alive. May be NULL.
    braid_status (*idle)(void *sink, braid_error *error);
    void (*close)(void *sink);
} braid_connector_sink;

#endif
