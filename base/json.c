#include "json.h"

#include "bounds.h"
#include "text.h"

#include <endian.h>

// The letters that may follow a backslash, and what each stands for.
static const char escape_letters[] = "\"\\bfnrt/", escaped_bytes[] = "\"\\\b\f\n\r\t/";

static inline bool is_blank(char c)
{
    return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

static inline void skip_blanks(braid_scan *scan)
{
    while (scan->next < scan->end && is_blank(*scan->next))
        scan->next++;
}

// Past the ASCII that stands for itself in a string: all but quotes, backslashes and control characters.
static inline const char *skip_plain(const char *text, const char *end)
{
    const uint64_t ones = 0x0101010101010101ULL;
    for (uint64_t word; end - text >= 8; text += 8) {
        memcpy(&word, text, 8);
        word = le64toh(word);
        const uint64_t borrows = (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
        const uint64_t special = (word | borrows) & ones * 0x80;
        if (special)
            return text + __builtin_ctzll(special) / 8;
    }
    while (text < end && (signed char)*text >= ' ' && *text != '"' && *text != '\\')
        text++;
    return text;
}

// The code unit of the \uXXXX at `text`, or -1.
static int32_t code_unit_at(const char *text, const char *end)
{
    if (end - text < 6 || text[0] != '\\' || text[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        if (braid_hex_digit(text[i]) < 0)
            return -1;
        unit = unit * 16 + braid_hex_digit(text[i]);
    }
    return unit;
}

static size_t escape_length(const char *text, const char *end)
{
    if (end - text >= 2 && memchr(escape_letters, text[1], sizeof escape_letters - 1))
        return 2;
    return code_unit_at(text, end) < 0 ? 0 : 6;
}

// Each check_ function moves past what it checks, and returns NULL or the cause of a fault.

static const char *check_rest_of_string(braid_scan *scan)
{
    for (;;) {
        scan->next = skip_plain(scan->next, scan->end);
        if (braid_scan_char(scan, '"'))
            return NULL;
        if (scan->next == scan->end)
            return "a string is not closed";
        if ((unsigned char)*scan->next < ' ')
            return "a string holds a control character";
        const bool escape = *scan->next == '\\';
        const size_t length = escape ? escape_length(scan->next, scan->end) : braid_utf8_length(scan->next, scan->end);
        if (!length)
            return escape ? "a string holds an unknown escape" : "a string is not UTF-8";
        scan->next += length;
    }
}

static inline bool skip_digits(braid_scan *scan)
{
    const char *start = scan->next;
    while (scan->next < scan->end && braid_is_digit(*scan->next))
        scan->next++;
    return scan->next > start;
}

static const char *check_number(braid_scan *scan)
{
    braid_scan_char(scan, '-');
    bool complete =
        (braid_scan_char(scan, '0') || skip_digits(scan)) && (!braid_scan_char(scan, '.') || skip_digits(scan));
    if (complete && (braid_scan_char(scan, 'e') || braid_scan_char(scan, 'E'))) {
        braid_scan_minus(scan);
        complete = skip_digits(scan);
    }
    return complete ? NULL : "a number lacks digits";
}

static inline bool skip_literal(braid_scan *scan, const char *word)
{
    const size_t length = strlen(word);
    if ((size_t)(scan->end - scan->next) < length || memcmp(scan->next, word, length) != 0)
        return false;
    scan->next += length;
    return true;
}

static const char *check_scalar(braid_scan *scan)
{
    const char first = braid_scan_peek(scan);
    if (braid_scan_char(scan, '"'))
        return check_rest_of_string(scan);
    if (first == '-' || braid_is_digit(first))
        return check_number(scan);
    if (skip_literal(scan, "true") || skip_literal(scan, "false") || skip_literal(scan, "null"))
        return NULL;
    return "a value is missing";
}

static const char *check_key(braid_scan *scan)
{
    skip_blanks(scan);
    const char *fault = braid_scan_char(scan, '"') ? check_rest_of_string(scan) : "a key in double quotes is missing";
    if (fault)
        return fault;
    skip_blanks(scan);
    return braid_scan_char(scan, ':') ? NULL : "a colon is missing after a key";
}

// The brackets that will close the open containers, innermost last.
typedef struct {
    char closers[BRAID_MAX_NESTING];
    size_t depth;
} nesting;

// Open containers until a scalar or an empty container has been passed.
static const char *check_descent(braid_scan *scan, nesting *open)
{
    for (;;) {
        const char *fault = open->depth && open->closers[open->depth - 1] == '}' ? check_key(scan) : NULL;
        if (fault)
            return fault;
        skip_blanks(scan);
        const char first = braid_scan_peek(scan), closer = first == '[' ? ']' : '}';
        if (first != '[' && first != '{')
            return check_scalar(scan);
        if (open->depth == BRAID_MAX_NESTING)
            return "the nesting is deeper than the limit of 200";
        scan->next++;
        skip_blanks(scan);
        if (braid_scan_char(scan, closer))
            return NULL;
        open->closers[open->depth++] = closer;
    }
}

// Close containers until a comma has been passed, or none is open.
static const char *check_ascent(braid_scan *scan, nesting *open)
{
    for (; open->depth; open->depth--) {
        skip_blanks(scan);
        if (braid_scan_char(scan, ','))
            break;
        if (!braid_scan_char(scan, open->closers[open->depth - 1]))
            return "a comma or a closing bracket is missing";
    }
    return NULL;
}

const char *braid_json_skip(const char *text, const char *end, const char **fault)
{
    braid_scan scan = {text, end};
    nesting open;
    open.depth = 0;
    const char *cause;
    do {
        cause = check_descent(&scan, &open);
        if (!cause)
            cause = check_ascent(&scan, &open);
    } while (!cause && open.depth);
    if (cause && fault)
        *fault = cause;
    return cause ? NULL : scan.next;
}

bool braid_json_valid(const char *text, size_t length, const char **fault)
{
    braid_scan rest = {braid_json_skip(text, text + length, fault), text + length};
    if (!rest.next)
        return false;
    skip_blanks(&rest);
    if (rest.next != rest.end && fault)
        *fault = "there is more text after the value";
    return rest.next == rest.end;
}

braid_json_walk braid_json_enter(braid_json container)
{
    braid_scan scan = {container.bytes, container.bytes + container.length};
    skip_blanks(&scan);
    const bool is_object = braid_scan_char(&scan, '{');
    return (braid_json_walk){is_object || braid_scan_char(&scan, '[') ? scan.next : scan.end, scan.end, is_object};
}

// Take a value and the comma or colon after it. False at a closing bracket.
static bool take_value(braid_json_walk *walk, braid_json *out)
{
    braid_scan scan = {walk->next, walk->end};
    skip_blanks(&scan);
    const char *end = braid_json_skip(scan.next, scan.end, NULL);
    if (!end)
        return false;
    if (out)
        *out = (braid_json){scan.next, (size_t)(end - scan.next)};
    scan.next = end;
    skip_blanks(&scan);
    walk->next = braid_scan_char(&scan, ',') || braid_scan_char(&scan, ':') ? scan.next : scan.end;
    return true;
}

bool braid_json_next(braid_json_walk *walk, braid_json *key, braid_json *value)
{
    return (!walk->is_object || take_value(walk, key)) && take_value(walk, value);
}

// Decode the escape at the cursor into `out`, and return its length there. Half a surrogate pair becomes U+FFFD.
static size_t decode_escape(braid_scan *scan, char out[4])
{
    int32_t character = code_unit_at(scan->next, scan->end);
    if (character < 0) {
        out[0] = escaped_bytes[strchrnul(escape_letters, scan->next[1]) - escape_letters];
        scan->next += 2;
        return 1;
    }
    scan->next += 6;
    const int32_t second = character >= 0xD800 && character < 0xDC00 ? code_unit_at(scan->next, scan->end) : -1;
    if (second >= 0xDC00 && second < 0xE000) {
        character = 0x10000 + (character - 0xD800) * 0x400 + (second - 0xDC00);
        scan->next += 6;
    }
    return braid_utf8_put(character >= 0xD800 && character < 0xE000 ? 0xFFFD : (uint32_t)character, out);
}

static braid_scan inside_quotes(braid_json string)
{
    return (braid_scan){string.bytes + 1, string.bytes + string.length - 1};
}

size_t braid_json_unquote(braid_json string, char *out)
{
    char *end = out;
    for (braid_scan scan = inside_quotes(string); scan.next < scan.end;) {
        const char *escape = memchr(scan.next, '\\', (size_t)(scan.end - scan.next));
        const size_t plain = (size_t)((escape ? escape : scan.end) - scan.next);
        memmove(end, scan.next, plain);
        end += plain;
        scan.next += plain;
        if (escape)
            end += decode_escape(&scan, end);
    }
    return (size_t)(end - out);
}

static bool string_equals(braid_json string, const char *text, size_t length)
{
    braid_scan scan = inside_quotes(string), wanted = {text, text + length};
    while (scan.next < scan.end) {
        char bytes[4] = {*scan.next};
        size_t count = 1;
        if (bytes[0] == '\\')
            count = decode_escape(&scan, bytes);
        else
            scan.next++;
        for (size_t i = 0; i < count; i++)
            if (!braid_scan_char(&wanted, bytes[i]))
                return false;
    }
    return wanted.next == wanted.end;
}

bool braid_json_member(braid_json object, const char *name, size_t name_length, braid_json *out)
{
    bool found = false;
    braid_json_walk walk = braid_json_enter(object);
    for (braid_json key, value; walk.is_object && braid_json_next(&walk, &key, &value);) {
        if (string_equals(key, name, name_length)) {
            *out = value;
            found = true;
        }
    }
    return found;
}

bool braid_json_element(braid_json array, int64_t index, braid_json *out)
{
    braid_json_walk walk = braid_json_enter(array);
    if (walk.is_object)
        return false;
    if (index < 0)
        for (braid_json_walk counting = walk; take_value(&counting, NULL);)
            index++;
    while (index > 0 && take_value(&walk, NULL))
        index--;
    return index == 0 && take_value(&walk, out);
}

// Append the character at `text`, which is not plain, and return its end.
static const char *quote_special(braid_buffer *out, const char *text, const char *end)
{
    const char *escaped = memchr(escaped_bytes, *text, sizeof escaped_bytes - 1);
    const size_t length = braid_utf8_length(text, end);
    if (escaped)
        braid_buffer_add(out, (char[]){'\\', escape_letters[escaped - escaped_bytes]}, 2);
    else if (length == 1)
        braid_buffer_print(out, "\\u%04x", (unsigned)*text);
    else if (length)
        braid_buffer_add(out, text, length);
    else
        braid_buffer_add_string(out, "\uFFFD");
    return text + BRAID_MAX(length, 1);
}

void braid_json_quote(braid_buffer *out, const char *text, size_t length)
{
    braid_buffer_add_char(out, '"');
    for (const char *end = text + length; text < end;) {
        const char *special = skip_plain(text, end);
        braid_buffer_add(out, text, (size_t)(special - text));
        text = special < end ? quote_special(out, special, end) : end;
    }
    braid_buffer_add_char(out, '"');
}

void braid_json_compact(braid_buffer *out, braid_json value)
{
    for (braid_scan scan = {value.bytes, value.bytes + value.length}; scan.next < scan.end; skip_blanks(&scan)) {
        const char *start = scan.next;
        while (scan.next < scan.end && !is_blank(*scan.next))
            if (*scan.next++ == '"')
                check_rest_of_string(&scan);
        braid_buffer_add(out, start, (size_t)(scan.next - start));
    }
}
