#include "readers/column_names.h"

#include "base/limits.h"
#include "base/name_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define WORD_SEPARATORS " _.,-"

static constexpr size_t MAX_NAME_BYTES = 64;

const char *const column_role_names[ROLE_COUNT] = {
    [ROLE_NONE] = "_",      [ROLE_TRAJECTORY] = "trajectory",
    [ROLE_TIME] = "t",      [ROLE_POSITION] = "q",
    [ROLE_MOMENTUM] = "p",  [ROLE_COORDINATE] = "x",
    [ROLE_INPUT] = "input", [ROLE_PARAMETER] = "parameter",
};

static const struct {
    const char *name;
    ColumnRole role;
    MatchQuality quality;
} synonyms[] = {
    {"time", ROLE_TIME, MATCH_EXACT},         {"timestamp", ROLE_TIME, MATCH_WEAK},
    {"datetime", ROLE_TIME, MATCH_WEAK},      {"traj", ROLE_TRAJECTORY, MATCH_EXACT},
    {"orbit", ROLE_TRAJECTORY, MATCH_EXACT},  {"run", ROLE_TRAJECTORY, MATCH_EXACT},
    {"trial", ROLE_TRAJECTORY, MATCH_EXACT},  {"trajectoryid", ROLE_TRAJECTORY, MATCH_EXACT},
    {"episode", ROLE_TRAJECTORY, MATCH_WEAK}, {"replicate", ROLE_TRAJECTORY, MATCH_WEAK},
    {"track", ROLE_TRAJECTORY, MATCH_WEAK},
};

// These nouns name a trajectory only with an identifier suffix, since alone they may name a measurement.
static const char *const identified_nouns[] = {"experiment", "exp",      "simulation", "sim",
                                               "series",     "sequence", "particle"};
static const char *const identifier_suffixes[] = {"id",    "no",  "nr",   "num",   "number",
                                                  "index", "idx", "name", "label", "#"};

// Only these words may follow a name without brackets, so that q_dot and p_error are not coordinates.
static const char *const unit_words[] = {
    "s",   "sec",   "secs",  "second", "seconds", "ms",      "msec",    "us",  "usec",   "ns",      "ps",
    "fs",  "min",   "h",     "day",    "days",    "m",       "km",      "cm",  "mm",     "um",      "nm",
    "in",  "ft",    "px",    "au",     "deg",     "degree",  "degrees", "rad", "radian", "radians", "kg",
    "g",   "kgm",   "kgm2",  "m2",     "n",       "j",       "js",      "v",   "mv",     "per",     "mps",
    "dps", "degps", "radps", "rpm",    "\u00b0",  "\u00b5s", "\u00b5m"};

static bool has_index(ColumnRole role) {
    return role >= ROLE_POSITION;
}

static int parse_index(const char *digits) {
    long index = strtol(digits, nullptr, 10);
    return index > 2 * MAX_N ? 2 * MAX_N + 1 : (int)index;
}

// Returns true if `word`, in any letter case, is a role's name or a synonym, with an index where that
// applies.
static bool match_word(char *word, ColumnName *name) {
    size_t length = strcspn(word, DIGITS);
    if (word[length + strspn(word + length, DIGITS)])
        return false;
    name->index = word[length] ? parse_index(word + length) : -1;
    char first_digit = word[length];
    word[length] = '\0';
    int role = name_table_find(NAME_TABLE(column_role_names), word),
        synonym = name_table_find(NAME_TABLE(synonyms), word);
    word[length] = first_digit;
    name->role = role >= 0 ? (ColumnRole)role : synonym >= 0 ? synonyms[synonym].role : ROLE_NONE;
    name->quality = synonym >= 0                                ? synonyms[synonym].quality
                    : isupper((unsigned char)*word) && !word[1] ? MATCH_WEAK
                                                                : MATCH_EXACT;
    return name->role != ROLE_NONE && (name->index < 0 || has_index(name->role));
}

// Copies [`start`, `end`) to `target` without the characters in `omitted`, truncating it to `capacity`.
static void copy_without(char *target, size_t capacity, const char *start, const char *end,
                         const char *omitted) {
    size_t length = 0;
    for (; start < end && length + 1 < capacity; start++)
        if (!strchr(omitted, *start))
            target[length++] = *start;
    target[length] = '\0';
}

static bool match_identifier(char *word, ColumnName *name) {
    for (size_t length = strlen(word); length-- > 1;) {
        if (name_table_find(NAME_TABLE(identifier_suffixes), word + length) < 0)
            continue;
        word[length - (strchr(WORD_SEPARATORS, word[length - 1]) != nullptr)] = '\0';
        if (match_word(word, name) && name->role == ROLE_TRAJECTORY) {
            name->quality = name->quality == MATCH_EXACT ? MATCH_WITH_SUFFIX : MATCH_WEAK;
            return true;
        }
        *name = (ColumnName){.role = ROLE_TRAJECTORY, .index = -1, .quality = MATCH_WEAK};
        return name_table_find(NAME_TABLE(identified_nouns), word) >= 0;
    }
    return false;
}

// Returns true if a word of camel case starts at `next`. A name of two letters, such as pH, is one word.
static bool starts_camel_case_word(const char *start, const char *next, const char *end) {
    return next < end && isupper((unsigned char)*next) && !isupper((unsigned char)next[-1]) &&
           end - start > 2;
}

// Returns the start of the separator before the last word of [`start`, `end`) if that is a unit, or null.
static const char *find_unit_suffix(const char *start, const char *end) {
    while (end > start && end[-1] == ' ')
        end--;
    const char *word_start = end;
    while (word_start > start && !strchr(WORD_SEPARATORS, word_start[-1]) &&
           !starts_camel_case_word(start, word_start, end))
        word_start--;
    char word[MAX_NAME_BYTES];
    copy_without(word, sizeof word, word_start, end, "");
    const char *separator = word_start;
    while (separator > start && strchr(WORD_SEPARATORS, separator[-1]))
        separator--;
    return separator > start && name_table_find(NAME_TABLE(unit_words), word) >= 0 ? separator : nullptr;
}

ColumnName column_name_parse(const char *cell) {
    const char *full_end = cell + strcspn(cell, "([/"), *end = full_end;
    ColumnName name = {};
    for (char word[MAX_NAME_BYTES];; end = find_unit_suffix(cell, end)) {
        if (!end || end - cell >= (ptrdiff_t)MAX_NAME_BYTES)
            return (ColumnName){.index = -1};
        copy_without(word, sizeof word, cell, end, " _.{}$");
        if (match_word(word, &name) || match_identifier(word, &name))
            break;
    }
    if (end < full_end)
        name.quality = MATCH_WITH_SUFFIX;
    size_t digit_count = *end && strchr("([", *end) ? strspn(end + 1, DIGITS) : 0;
    if (has_index(name.role) && name.index < 0 && digit_count > 0 &&
        end[1 + digit_count] == (*end == '(' ? ')' : ']')) {
        name.index = parse_index(end + 1);
        end += digit_count + 2;
    }
    copy_without(name.unit, sizeof name.unit, end, end + strlen(end), " _,()[]/");
    return name;
}

int column_name_parse_index_prefix(const char *cell, ColumnRole role) {
    if (tolower((unsigned char)*cell) != *column_role_names[role])
        return -1;
    const char *digits = cell + 1 + strspn(cell + 1, " _.{");
    return isdigit((unsigned char)*digits) ? parse_index(digits) : -1;
}

bool column_name_suggests_momentum(const char *cell) {
    static const char *const prefixes[] = {"momentum", "vel", "omega", "qdot", "dq"};
    char word[MAX_NAME_BYTES];
    copy_without(word, sizeof word, cell, cell + strlen(cell), WORD_SEPARATORS DIGITS);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(word, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return (*cell == 'p' || *cell == 'v') && !islower((unsigned char)cell[1 + strspn(cell + 1, "xyz")]);
}
