#include "settings/constants.h"

#include "base/strings.h"

const char *constants_get_value(Arena *arena, const char *constants, const char *name) {
    size_t length = strlen(name);
    while (*constants) {
        size_t assignment_length = strcspn(constants, " ");
        if (assignment_length > length && constants[length] == '=' && strncmp(constants, name, length) == 0)
            return string_trim(arena, constants + length + 1, assignment_length - length - 1);
        constants += assignment_length + strspn(constants + assignment_length, " ");
    }
    return "";
}

void constants_add_names(Arena *arena, const char *constants, StringSet *names) {
    StringList assignments = string_split(arena, constants, " ");
    for (size_t i = 0; i < assignments.count && *assignments.items[i]; i++)
        string_set_add(arena, names,
                       string_trim(arena, assignments.items[i], strcspn(assignments.items[i], "=")));
}
