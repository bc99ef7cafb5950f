/// The plain data of Braid's interface. Programs include <braid/braid.h>, which includes this.
#ifndef BRAID_TYPES_H
#define BRAID_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    BRAID_OK = 0,
    BRAID_ERR_NO_MEMORY, ///< The allocator failed, or the memory limit was reached.
    BRAID_ERR_SYNTAX,    ///< The text is not well formed.
    BRAID_ERR_NOT_FOUND, ///< No stream, column, function or option has that name.
    BRAID_ERR_INVALID,   ///< Well formed, but refused: a wrong type, argument or plan.
    BRAID_ERR_LIMIT,     ///< Past a documented limit.
    BRAID_ERR_DATA,      ///< A value or a file's content cannot be read or computed.
    BRAID_ERR_IO,        ///< The operating system refused.
    BRAID_ERR_STATE,     ///< Not now: inside a callback, or after the end of the stream.
} braid_status;

/// Why a call failed. The caller owns it, and it needs no clean-up.
typedef struct {
    braid_status status;
    uint32_t line;     ///< Where in the statement's text, from 1; 0 if the failure has no place there.
    uint32_t column;   ///< In characters, from 1.
    uint32_t offset;   ///< The same place in bytes, from 0.
    char message[512]; ///< A lower-case fact that quotes the culprit.
    char hint[496];    ///< A sentence that says what to try, or empty.
} braid_error;

typedef enum {
    BRAID_TYPE_NULL = 0,  ///< The type of a bare NULL; no column has it.
    BRAID_TYPE_BOOLEAN,   ///< `integer`, 0 or 1.
    BRAID_TYPE_BIGINT,    ///< `integer`.
    BRAID_TYPE_DOUBLE,    ///< `real`.
    BRAID_TYPE_TIMESTAMP, ///< `integer`: microseconds since 1970 in UTC.
    BRAID_TYPE_INTERVAL,  ///< `integer`: microseconds.
    BRAID_TYPE_TEXT,      ///< `bytes` and `length`: UTF-8, not terminated.
    BRAID_TYPE_BYTES,     ///< `bytes` and `length`.
    BRAID_TYPE_JSON,      ///< `bytes` and `length`: a valid JSON text.
    BRAID_TYPE_GEOMETRY,  ///< `bytes` and `length`: little-endian well-known binary.
} braid_type;

/// One cell. Its column's type says which member holds it. It never owns `bytes`.
typedef struct {
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
    uint32_t length;  ///< Of `bytes`; 0 for the other types.
    uint32_t is_null; ///< 1 for NULL, else 0.
} braid_value;

/// Where an engine takes its memory. Any thread may call either function.
typedef struct {
    void *(*allocate)(void *user, size_t size); ///< Aligned to 16 bytes, or NULL.
    void (*release)(void *user, void *block, size_t size);
    void *user;
} braid_allocator;

/// A SQL function written in C. It stores its answer in `*result`, which starts as NULL. Bytes in the result are
/// copied on return. To reject the row, it writes `error->message` and returns another status than BRAID_OK.
typedef braid_status braid_function_call(const braid_value *arguments, braid_value *result, void *user,
                                         braid_error *error);

/// What braid_register_function() takes.
typedef struct {
    size_t size; ///< sizeof(braid_function), as the caller compiled it.
    const char *name;
    const braid_type *argument_types;
    size_t argument_count;
    braid_function_call *call;
    void *user;
    braid_type result_type;
    /// Its result depends on its arguments alone and it has no effect. Braid may then call it on any thread, on
    /// several at once, twice for one row, or for a row that turns out not to need it.
    bool pure;
    bool takes_null;  ///< Call it for NULL arguments too. By default they give NULL.
    bool reserved[2]; ///< Leave zero.
} braid_function;

#endif
