/*
 * The block sizes that kernels are compiled for, on every back end. With its sizes known at compile
 * time a kernel unrolls its loops and keeps a block in registers. Any other size, and any mix of
 * sizes, runs the general form of the same kernel.
 */
#pragma once

/* A size that is left to run time. A pattern whose blocks differ in size reports this one too. */
constexpr int ANY_SIZE = 0;
/* In place of a size: no kernel that depends on this role is compiled for the line. */
constexpr int NO_SIZE = -1;

enum size_role {
    ROW_SIZE,        /* The height of a row block of J: the length of a residual. */
    ELIMINATED_SIZE, /* The width of a column block that a Schur complement eliminates. */
    KEPT_SIZE,       /* The width of one that it keeps, or of any if nothing is eliminated. */
    SIZE_ROLES
};

/*
 * Each line is a kind of problem, as in Ceres's specializations of its Schur eliminator. A complete
 * line, with three numbers, reaches every kernel, and also stands for the same problem with the
 * other kind of block eliminated. The first match is taken, so lines with ANY_SIZE come last.
 *
 * A new line may change the last bits of results for its own sizes, since the compiler fuses
 * products into sums differently once it has unrolled them.
 */
constexpr int BLOCK_SIZES[][SIZE_ROLES] = {
    {2, 3, 9},        /* Bundle adjustment, with a pose and three intrinsics for each camera. */
    {2, 3, 6},        /* The same with known intrinsics. */
    {3, 3, 3},        /* Pose graphs in the plane. */
    {6, 6, 6},        /* Pose graphs in space. */
    {1, 1, 1},        /* CSR and CSC. */
    {7, NO_SIZE, 7},  /* Pose graphs with a scale. */
    {2, 3, ANY_SIZE}, /* Bundle adjustment with any other cameras. */
};

/* The kept blocks of a mix, the commonest first: a pose, half of one, and intrinsics. */
constexpr int MIXED_SIZES[] = {6, 3, 4, 8};

/* Kernels that have one fast path inside them give it to the first line. */
constexpr int USUAL_ROW_SIZE = BLOCK_SIZES[0][ROW_SIZE];
constexpr int USUAL_ELIMINATED_SIZE = BLOCK_SIZES[0][ELIMINATED_SIZE];
constexpr int USUAL_KEPT_SIZE = BLOCK_SIZES[0][KEPT_SIZE];
