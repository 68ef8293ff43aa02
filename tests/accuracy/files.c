/* The public linear problems: NIST's, and some from the SuiteSparse Matrix Collection. */
#include "problem.h"

#include <stdio.h>

typedef struct listing {
    const char *folder, *name;
    const char *side; /* What the right-hand side's file adds to the name; NULL if it has none. */
    bool slow;
} listing;

static const char NIST[] = "nist_linear";

static const listing FILES[] = {{NIST, "Norris", .side = "_b"},
                                {NIST, "Pontius", .side = "_b"},
                                {NIST, "NoInt1", .side = "_b"},
                                {NIST, "NoInt2", .side = "_b"},
                                {NIST, "Filip", .side = "_b"},
                                {NIST, "Longley", .side = "_b"},
                                {NIST, "Wampler1", .side = "_b"},
                                {NIST, "Wampler2", .side = "_b"},
                                {NIST, "Wampler3", .side = "_b"},
                                {NIST, "Wampler4", .side = "_b"},
                                {NIST, "Wampler5", .side = "_b"},
                                {"spd", "nos2", .slow = false},
                                {"least_squares", "ash219", .slow = false},
                                {"least_squares", "Maragal_1", .slow = false},
                                {"least_squares", "ch5-5-b1", .slow = false},
                                {"spd", "1138_bus", .slow = true},
                                {"spd", "bcsstk13", .slow = true},
                                {"spd", "bcsstk18", .slow = true},
                                {"spd", "ex15", .slow = true},
                                {"spd", "nos7", .slow = true},
                                {"least_squares", "illc1033", "_rhs1", .slow = true},
                                {"least_squares", "well1850", "_rhs1", .slow = true},
                                {"least_squares", "Franz6_id1959_aug", .slow = true},
                                {"least_squares", "lp_e226", .slow = true},
                                {"least_squares", "n3c5-b3", .slow = true}};

typedef struct path {
    char text[4096];
} path;

static const char *path_of(const char *folder, const listing *file, const char *ending, path *room)
{
    (void)snprintf(room->text, sizeof room->text, "%s/%s/%s%s.mtx", folder, file->folder,
                   file->name, ending);
    return room->text;
}

bool problem_read(int index, bool quick, const char *folder, problem *self)
{
    if (index >= (int)(sizeof FILES / sizeof *FILES) || (quick && FILES[index].slow))
        return false;
    const listing *file = &FILES[index];
    const bool certified = file->folder == NIST;
    path room;
    market_matrix a;
    *self = (problem){.kind = file->folder};
    (void)snprintf(self->name, sizeof self->name, "%s", file->name);
    require(matrix_market_read(path_of(folder, file, certified ? "_A" : "", &room), &a));
    self->given_rows = a.rows;
    if (a.row_starts) {
        self->a = a;
    } else {
        problem_set_matrix(self, a.rows, a.columns, a.symmetric, a.values);
        matrix_market_release(&a);
    }

    const int64_t rows = self->a.rows;
    if (file->side) {
        require(matrix_market_read_dense(path_of(folder, file, file->side, &room), rows, &self->b));
    } else {
        self->b = (market_matrix){.rows = rows, .columns = 1, .entries = rows};
        self->b.values = allocate(rows, sizeof(double));
        for (int64_t i = 0; i < rows; i++)
            self->b.values[i] = 1 + (double)(i % 3);
    }
    if (certified) {
        require(matrix_market_read_dense(path_of(folder, file, "_certified", &room),
                                         self->a.columns, &a));
        self->certified = a.values;
    }
    return true;
}
