/*
 * Choosing among the forms of a kernel that are compiled for BLOCK_SIZES. A kernel names the roles
 * of the sizes that it depends on, and gets one form for each distinct combination in the list.
 */
#pragma once

#include "backend/block_sizes.hpp"

#include <type_traits>

/* A size that is known at compile time. It converts to an int. */
template <int N>
using fixed = std::integral_constant<int, N>;

/* Each line gives two shapes: itself, and itself with the eliminated and kept sizes swapped. */
constexpr int SHAPES = 2 * std::extent_v<decltype(BLOCK_SIZES)>;

template <int Shape>
constexpr bool IS_COMPLETE =
    BLOCK_SIZES[Shape / 2][ROW_SIZE] > 0 && BLOCK_SIZES[Shape / 2][ELIMINATED_SIZE] > 0 &&
    BLOCK_SIZES[Shape / 2][KEPT_SIZE] > 0;

template <int Shape>
constexpr bool IS_SWAPPED = Shape % 2 == 1 && IS_COMPLETE<Shape>;

template <int Shape, size_role Role>
constexpr int SIZE_IN = BLOCK_SIZES[Shape / 2][Role == ROW_SIZE || !IS_SWAPPED<Shape> ? Role
                                               : Role == KEPT_SIZE ? ELIMINATED_SIZE
                                                                   : KEPT_SIZE];

/* Which lines of the list a kernel is compiled for. */
enum size_lines {
    ALL_LINES,
    COMPLETE_LINES
};

template <size_role>
using unknown_size = fixed<ANY_SIZE>;

template <size_role... Roles>
struct listed_sizes {
    /*
     * Calls visit() with the fixed<> sizes of the first shape that matches these, some of which may
     * be fixed<ANY_SIZE>. Returns false if none matches.
     */
    template <size_lines Lines = ALL_LINES, int Shape = 0, typename Visit, typename... Sizes>
    static bool visit_match(const Visit &visit, Sizes... sizes)
    {
        if constexpr (Shape == SHAPES) {
            return false;
        } else if constexpr ((Lines == COMPLETE_LINES && !IS_COMPLETE<Shape>) ||
                             ((SIZE_IN<Shape, Roles> == NO_SIZE) || ...)) {
            return visit_match<Lines, Shape + 1>(visit, sizes...);
        } else {
            if (!((SIZE_IN<Shape, Roles> == ANY_SIZE || SIZE_IN<Shape, Roles> == sizes) && ...))
                return visit_match<Lines, Shape + 1>(visit, sizes...);
            visit(fixed<SIZE_IN<Shape, Roles>>{}...);
            return true;
        }
    }

    /* Returns form(fixed<> sizes) for the first match, or else with ANY_SIZE for each size. */
    template <typename Form, typename... Sizes>
    static auto choose(const Form &form, Sizes... sizes)
    {
        auto chosen = form(unknown_size<Roles>{}...);
        visit_match([&](auto... listed) { chosen = form(listed...); }, sizes...);
        return chosen;
    }
};
