#include "text.h"

#include "dict.h"

size_t braid_utf8_cut(const char *text, size_t length, size_t most)
{
    if (length <= most)
        return length;
    while (most && braid_utf8_continues(text[most]))
        most--;
    return most;
}

size_t braid_utf8_length(const char *text, const char *end)
{
    const unsigned char first = (unsigned char)text[0];
    if (first < 0x80)
        return 1;
    const size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    if (first < 0xC2 || first > 0xF4 || (size_t)(end - text) < length)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!braid_utf8_continues(text[i]))
            return 0;
    const unsigned char second = (unsigned char)text[1];
    const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
    const bool no_character = (first == 0xED && second >= 0xA0) || (first == 0xF4 && second >= 0x90);
    return overlong || no_character ? 0 : length;
}

static const char *skip_ascii(const char *text, const char *end)
{
    for (uint64_t word; end - text >= 8; text += 8) {
        memcpy(&word, text, 8);
        if (word & 0x8080808080808080ULL)
            break;
    }
    while (text < end && !(*text & 0x80))
        text++;
    return text;
}

bool braid_utf8_valid(const char *text, size_t length)
{
    const char *end = text + length;
    while ((text = skip_ascii(text, end)) < end) {
        const size_t step = braid_utf8_length(text, end);
        if (!step)
            return false;
        text += step;
    }
    return true;
}

size_t braid_utf8_count(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += !braid_utf8_continues(text[i]);
    return count;
}

uint32_t braid_utf8_next(const char **cursor, const char *end)
{
    const unsigned char *bytes = (const unsigned char *)*cursor;
    const size_t length = braid_utf8_length(*cursor, end);
    *cursor += length ? length : 1;
    if (length <= 1)
        return length ? bytes[0] : 0xFFFD;
    uint32_t character = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++)
        character = character << 6 | (bytes[i] & 0x3FU);
    return character;
}

size_t braid_utf8_put(uint32_t character, char out[4])
{
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    const size_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3F));
    out[0] = (char)(0xF00U >> length | character);
    return length;
}

// Every `step`th character from `first` to `last` is a capital, and its small letter is `shift` further on.
typedef struct {
    uint16_t first, last;
    int32_t shift;
    uint16_t step;
} capitals;

static const capitals alphabets[] = {
    // Latin
    {0xC0, 0xD6, 32, 1},
    {0xD8, 0xDE, 32, 1},
    {0x100, 0x12E, 1, 2},
    {0x132, 0x136, 1, 2},
    {0x139, 0x147, 1, 2},
    {0x14A, 0x176, 1, 2},
    {0x178, 0x178, -121, 1},
    {0x179, 0x17D, 1, 2},
    {0x181, 0x181, 210, 1},
    {0x186, 0x186, 206, 1},
    {0x189, 0x18A, 205, 1},
    {0x18E, 0x18E, 79, 1},
    {0x18F, 0x18F, 202, 1},
    {0x190, 0x190, 203, 1},
    {0x191, 0x198, 1, 7},
    {0x194, 0x194, 207, 1},
    {0x19D, 0x19D, 213, 1},
    {0x1A0, 0x1A4, 1, 2},
    {0x1AF, 0x1B3, 1, 4},
    {0x1B7, 0x1B7, 219, 1},
    {0x1C4, 0x1CA, 2, 3},
    {0x1CD, 0x1DB, 1, 2},
    {0x1DE, 0x1EE, 1, 2},
    {0x1F8, 0x21E, 1, 2},
    {0x222, 0x232, 1, 2},
    {0x246, 0x24E, 1, 2},
    {0x1E00, 0x1E94, 1, 2},
    {0x1EA0, 0x1EFE, 1, 2},
    {0xFF21, 0xFF3A, 32, 1},
    // Greek
    {0x386, 0x386, 38, 1},
    {0x388, 0x38A, 37, 1},
    {0x38C, 0x38C, 64, 1},
    {0x38E, 0x38F, 63, 1},
    {0x391, 0x3A1, 32, 1},
    {0x3A3, 0x3AB, 32, 1},
    {0x3D8, 0x3EE, 1, 2},
    {0x1F08, 0x1F0F, -8, 1},
    {0x1F18, 0x1F1D, -8, 1},
    {0x1F28, 0x1F2F, -8, 1},
    {0x1F38, 0x1F3F, -8, 1},
    {0x1F48, 0x1F4D, -8, 1},
    {0x1F59, 0x1F5F, -8, 2},
    {0x1F68, 0x1F6F, -8, 1},
    // Cyrillic and Armenian
    {0x400, 0x40F, 80, 1},
    {0x410, 0x42F, 32, 1},
    {0x460, 0x480, 1, 2},
    {0x48A, 0x4BE, 1, 2},
    {0x4C0, 0x4C0, 15, 1},
    {0x4C1, 0x4CD, 1, 2},
    {0x4D0, 0x52E, 1, 2},
    {0x531, 0x556, 48, 1},
};

// Letters whose other case does not lead back to them, such as the dotted capital I and the final sigma.
typedef struct {
    uint16_t from, to;
} one_way;

static const one_way lowered[] = {{0x130, 'i'}, {0x1E9E, 0xDF}, {0x2126, 0x3C9}, {0x212A, 'k'}, {0x212B, 0xE5}};
static const one_way raised[] = {{0xB5, 0x39C}, {0x131, 'I'}, {0x17F, 'S'}, {0x3C2, 0x3A3}};

static bool is_among(const capitals *range, uint32_t character)
{
    return character >= range->first && character <= range->last && (character - range->first) % range->step == 0;
}

static uint32_t follow(const one_way *letters, size_t count, uint32_t character)
{
    for (size_t i = 0; i < count; i++)
        if (letters[i].from == character)
            return letters[i].to;
    return character;
}

uint32_t braid_character_lower(uint32_t character)
{
    if (BRAID_LIKELY(character < 0x80))
        return character - 'A' < 26 ? character + 32 : character;
    for (size_t i = 0; i < BRAID_COUNT(alphabets); i++)
        if (is_among(&alphabets[i], character))
            return character + (uint32_t)alphabets[i].shift;
    return follow(lowered, BRAID_COUNT(lowered), character);
}

uint32_t braid_character_upper(uint32_t character)
{
    if (BRAID_LIKELY(character < 0x80))
        return character - 'a' < 26 ? character - 32 : character;
    for (size_t i = 0; i < BRAID_COUNT(alphabets); i++)
        if (is_among(&alphabets[i], character - (uint32_t)alphabets[i].shift))
            return character - (uint32_t)alphabets[i].shift;
    return follow(raised, BRAID_COUNT(raised), character);
}

// Through the capital, so that both small sigmas fold alike.
static inline uint32_t next_folded(braid_scan *name)
{
    if (BRAID_LIKELY(!(*name->next & 0x80)))
        return braid_character_lower((uint32_t)*name->next++);
    return braid_character_lower(braid_character_upper(braid_utf8_next(&name->next, name->end)));
}

static braid_scan scan_of(const char *name)
{
    return (braid_scan){name, name + strlen(name)};
}

bool braid_name_matches(const char *name, const char *text, size_t length)
{
    braid_scan a = scan_of(name), b = {text, text + length};
    while (a.next < a.end && b.next < b.end)
        if (next_folded(&a) != next_folded(&b))
            return false;
    return a.next == a.end && b.next == b.end;
}

bool braid_name_equal(const char *a, const char *b)
{
    return braid_name_matches(a, b, strlen(b));
}

uint64_t braid_name_hash(const char *name)
{
    uint64_t hash = 0;
    for (braid_scan scan = scan_of(name); scan.next < scan.end;)
        hash = braid_hash_word(hash, next_folded(&scan));
    return hash;
}

bool braid_scan_word(braid_scan *scan, const char *word)
{
    braid_scan after = *scan;
    while (braid_is_letter(braid_scan_peek(&after)))
        after.next++;
    if (!braid_name_matches(word, scan->next, (size_t)(after.next - scan->next)))
        return false;
    *scan = after;
    return true;
}

// Names are compared by their beginnings, which bounds the work for each offer.
enum { COMPARED_CHARS = 64, FURTHEST = 3 };

typedef struct {
    uint32_t characters[COMPARED_CHARS];
    size_t count;
} folded_name;

static void fold(const char *name, folded_name *out)
{
    braid_scan scan = {name, name + strnlen(name, 4 * (size_t)COMPARED_CHARS)};
    for (out->count = 0; out->count < COMPARED_CHARS && scan.next < scan.end; out->count++)
        out->characters[out->count] = next_folded(&scan);
}

// The insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
static size_t edit_distance(const folded_name *a, const folded_name *b)
{
    const uint32_t *x = a->characters, *y = b->characters;
    size_t rows[3][COMPARED_CHARS + 1] = {{0}};
    for (size_t j = 0; j <= b->count; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a->count; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b->count; j++) {
            const size_t skipping = BRAID_MIN(above[j], row[j - 1]) + 1;
            row[j] = BRAID_MIN(skipping, above[j - 1] + (x[i - 1] != y[j - 1]));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                row[j] = BRAID_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a->count % 3][b->count];
}

void braid_nearest_offer(braid_nearest *nearest, const char *name)
{
    folded_name wanted, offered;
    fold(nearest->wanted, &wanted);
    fold(name, &offered);
    const size_t longer = BRAID_MAX(wanted.count, offered.count);
    const size_t allowed = BRAID_MIN((longer + 1) / 3, FURTHEST);
    if (longer - BRAID_MIN(wanted.count, offered.count) > allowed)
        return;
    const size_t distance = edit_distance(&wanted, &offered);
    if (distance <= allowed && (!nearest->best || distance < nearest->distance)) {
        nearest->best = name;
        nearest->distance = distance;
    }
}
