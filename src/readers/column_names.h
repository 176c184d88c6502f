// The meaning of one name in a header or in the key `columns`.
#pragma once

typedef enum {
    ROLE_NONE,
    ROLE_TRAJECTORY,
    ROLE_TIME,
    ROLE_POSITION,
    ROLE_MOMENTUM,
    ROLE_COORDINATE, // This is a coordinate of a state that does not consist of pairs.
    ROLE_INPUT,
    ROLE_PARAMETER,
    ROLE_COUNT,
} ColumnRole;

// The name of each role in the key `columns`, without an index.
extern const char *const column_role_names[ROLE_COUNT];

// Among names with the same role and index, the one with the lowest value is used.
typedef enum {
    MATCH_EXACT,
    MATCH_WITH_SUFFIX, // Examples are q_deg and run_id.
    MATCH_WEAK,        // Examples are T, which may be an energy, and episode.
} MatchQuality;

typedef struct {
    ColumnRole role;
    int index; // It is as written, or -1 if there is none.
    MatchQuality quality;
    char unit[32]; // This is the rest of the name, without brackets or blanks.
} ColumnName;

// Ignores letter case, blanks and underscores: "Q_1 (mm)", "q[1]" and "q1_mm" are all position 1.
ColumnName column_name_parse(const char *cell);
// Returns i if `cell` starts like coordinate i of `role`, whatever follows, as "q2_arcsec" does; or else -1.
int column_name_parse_index_prefix(const char *cell, ColumnRole role);
// Returns true for the common names of momenta and velocities, such as p_theta, v, q_dot and velocity.
bool column_name_suggests_momentum(const char *cell);
