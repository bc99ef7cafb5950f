/// How an operator, a form or a function is described, and what its code has to work with.
#pragma once

#include "expr.h"

// Short names for the tables of signatures.
#define BOOLEAN BRAID_TYPE_BOOLEAN
#define BIGINT BRAID_TYPE_BIGINT
#define DOUBLE BRAID_TYPE_DOUBLE
#define TIMESTAMP BRAID_TYPE_TIMESTAMP
#define INTERVAL BRAID_TYPE_INTERVAL
#define TEXT BRAID_TYPE_TEXT
#define BYTES BRAID_TYPE_BYTES
#define JSON BRAID_TYPE_JSON
#define GEOMETRY BRAID_TYPE_GEOMETRY

// What a signature may hold beside types. As a result, ANY and COMMON are the type of the first argument.
#define ANY ((braid_type)(GEOMETRY + 1))     ///< Any type, as it is.
#define COMMON ((braid_type)(GEOMETRY + 2))  ///< The common type of all the arguments.
#define SPELLED ((braid_type)(GEOMETRY + 3)) ///< Any type, cast to TEXT.

enum { MOST_PARAMETERS = 6 };

#define SETTING(argument) (1U << (argument))

/// A function's arguments, none of which is NULL.
typedef struct {
    braid_value arguments[MOST_PARAMETERS];
    size_t count;
    const void *prepared; ///< What `prepare` made.
    const braid_expr *expr;
    braid_eval *eval;
} braid_call;

typedef braid_value braid_body(const braid_call *call);

/// Where a binary node finds its arguments. A leaf of a known kind is read in place, without a call.
typedef enum {
    SHAPE_GENERAL,
    SHAPE_TREE_CONSTANT,
    SHAPE_COLUMN_CONSTANT,
    SHAPE_FIELD_CONSTANT,
    SHAPE_COLUMN_COLUMN,
    SHAPE_FIELD_FIELD,
    SHAPE_COUNT,
} braid_operand_shape;

/// One overload. It has a `body`, a `kernel` or `shapes`.
typedef struct braid_builtin {
    const char *name;
    braid_type result;
    braid_type parameters[MOST_PARAMETERS];
    braid_body *body;            ///< Not called if an argument is NULL: the result is then NULL.
    braid_kernel *kernel;        ///< Evaluates the arguments itself.
    braid_kernel *const *shapes; ///< A kernel for each braid_operand_shape.
    double (*real)(double);      ///< For a body that many functions share.

    /// Digests the arguments in the mask `settings`, such as a pattern, in the scratch arena, and gives the result
    /// through braid_prepared(). That is done once if they are constants, and otherwise for each row.
    braid_body *prepare;
    uint32_t settings;

    braid_expr_kind kind; ///< Zero for a CALL.
    uint32_t traits;
    uint32_t cost_ns; ///< Zero for the usual.
    uint8_t optional; ///< How many of the last parameters may be left out.
    bool repeats;     ///< The last parameter may be given any number of times.
    bool zoned;       ///< It needs `expr->zone`.
    bool compares;    ///< Its arguments must be of a type that can be compared.
    bool paired;      ///< Its arguments come in twos.
    bool never_fails; ///< Unless an argument does.
    bool foreign;     ///< It is registered from C, and so is never folded.
} braid_builtin;

/// Each table ends with an entry that has no name. Of two overloads that fit equally well, the earlier is taken.
extern const braid_builtin braid_comparison_builtins[], braid_arithmetic_builtins[], braid_conditional_builtins[],
    braid_maths_builtins[], braid_text_builtins[], braid_encoding_builtins[], braid_like_builtins[],
    braid_regex_builtins[], braid_calendar_builtins[], braid_time_format_builtins[], braid_json_builtins[],
    braid_geometry_builtins[];

/// The kernel of every builtin that has a body.
braid_value braid_call_body(const braid_expr *expr, braid_eval *eval);

// ---- Results --------------------------------------------------------------------------------------------------------

static inline braid_value braid_prepared(const void *digest)
{
    return braid_bytes(digest, 0);
}

#define braid_eval_fail(eval, ...) \
    (braid_error_set((eval)->error, BRAID_ERR_DATA, (braid_position){0}, __VA_ARGS__), braid_failure())

braid_value braid_eval_fail_memory(braid_eval *eval);

/// Fail with the cause and the operands: "division by zero in 1 / 0", "argument out of range in sqrt(-1)".
braid_value braid_call_fail(const braid_call *call, const char *cause);
braid_value braid_operator_fail(const braid_expr *expr, braid_eval *eval, braid_value a, braid_value b,
                                const char *cause) __attribute__((cold));

/// A value as a message quotes it, cut short if it is long.
typedef struct {
    char text[80];
} braid_shown;

braid_shown braid_value_show(braid_type type, braid_value value);

/// A result of `length` unwritten bytes at `*room`; or a failure, if that is too long or memory ran out.
braid_value braid_result_take(const braid_expr *expr, braid_eval *eval, uint64_t length, char **room);
braid_value braid_result_copy(const braid_expr *expr, braid_eval *eval, const char *bytes, size_t length);

/// A result whose length is not known beforehand: a buffer that grows in the scratch arena. It must not be moved.
typedef struct {
    braid_buffer out;
    braid_memory account;
    braid_allocator allocator;
    braid_eval *eval;
    bool too_long;
} braid_draft;

braid_buffer *braid_draft_start(braid_draft *draft, braid_eval *eval);
braid_value braid_draft_finish(braid_draft *draft, const braid_expr *expr);

/// The nearest integer, halves going to the even one. False if there is none.
static inline bool braid_real_round(double real, int64_t *out)
{
    const double whole = rint(real);
    const bool fits = whole >= -0x1p63 && whole < 0x1p63;
    *out = fits ? (int64_t)whole : 0;
    return fits;
}

/// Append a value as its cast to TEXT spells it.
void braid_value_spell(braid_buffer *out, braid_type type, braid_value value, const braid_zone *zone);

/// Append an offset from UTC as +01, or with the minutes and seconds that it needs.
void braid_offset_spell(braid_buffer *out, int64_t offset_us);

/// A JSON scalar as TEXT, and anything else as it is written. JSON's null is NULL.
braid_value braid_json_as_text(const braid_expr *expr, braid_eval *eval, braid_value value);

/// The body of to_json(), and of casts to JSON.
braid_value braid_call_to_json(const braid_call *call);

/// Append bytes as pairs of hexadecimal digits.
void braid_hex_spell(braid_buffer *out, braid_value bytes);
