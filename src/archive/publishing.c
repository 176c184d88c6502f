#include "archive/publishing.h"

#include "base/limits.h"
#include "base/strings.h"
#include "io/files.h"
#include "settings/braces.h"

#include <limits.h>
#include <unistd.h>

// Returns null unless `path` is below `directory`. Nothing counts as below the root directory.
static const char *find_relative_path(const char *path, const char *directory) {
    size_t length = strlen(directory);
    bool is_below = path && length > 1 && strncmp(path, directory, length) == 0 && path[length] == '/' &&
                    !strstr(path, "/../");
    return is_below ? path + length + strspn(path + length, "/") : nullptr;
}

const char *publishing_shorten_path(Arena *arena, const char *path) {
    if (*path != '/')
        return path;
    char working_directory[PATH_MAX];
    if (!getcwd(working_directory, sizeof working_directory))
        return basename(path);
    const char *relative_path = find_relative_path(path, working_directory);
    if (!relative_path) // `path` may reach the working directory through a symbolic link.
        relative_path = find_relative_path(path_resolve(arena, path), working_directory);
    return relative_path ? arena_printf(arena, "%s", relative_path) : basename(path);
}

// An absolute path may also start inside braces, and then the pattern is replaced by its paths.
static const char *shorten_path_pattern(Arena *arena, const char *pattern) {
    double count = braces_count_values(pattern);
    if (count > MAX_RUNS || (!strstr(pattern, "{/") && !strstr(pattern, ",/")))
        return publishing_shorten_path(arena, pattern);
    const char **paths = ARENA_NEW(arena, const char *, (size_t)count);
    for (size_t i = 0; i < (size_t)count; i++)
        paths[i] = publishing_shorten_path(arena, braces_format_value(arena, pattern, i));
    return string_join(arena, paths, (size_t)count, ",");
}

const char *publishing_shorten_argument(Arena *arena, const char *argument) {
    bool is_short_option = argument[0] == '-' && argument[1] && argument[2] == '/';
    const char *equals_sign = strchr(argument, '=');
    if (*argument == '/' || (!is_short_option && !equals_sign))
        return publishing_shorten_path(arena, argument);
    const char *value = is_short_option ? argument + 2 : equals_sign + 1;
    StringList items =
        *argument == '-' ? (StringList){&(const char *){value}, 1} : string_split(arena, value, ",");
    bool has_path = false;
    for (size_t i = 0; i < items.count; i++) {
        has_path |= items.items[i][strspn(items.items[i], "{")] == '/' || strstr(items.items[i], ",/");
        items.items[i] = shorten_path_pattern(arena, items.items[i]);
    }
    return has_path ? arena_printf(arena, "%.*s%s", (int)(value - argument), argument,
                                   string_join(arena, items.items, items.count, ","))
                    : argument;
}

// The name is free text. The value of any other key starts with a slash only if it is a path.
SummaryRow publishing_shorten_row(Arena *arena, const SummaryRow *row) {
    SummaryRow copy = *row;
    copy.key_values = ARENA_NEW(arena, const char *, KEY_COUNT);
    for (Key key = 0; key < KEY_COUNT; key++)
        copy.key_values[key] =
            key == KEY_NAME ? row->key_values[key] : publishing_shorten_path(arena, row->key_values[key]);
    copy.host = string_trim(arena, row->host, strcspn(row->host, "."));
    return copy;
}
