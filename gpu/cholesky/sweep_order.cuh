/*
 * One task's part of a sweep, numbered so that both directions are a forward substitution.
 *
 * A place is a row of the front, counted in the order in which the sweep comes to know them: down
 * from the top going forward, and up from below the bottom going backward. The task owns one tile
 * of places, and needs the unknowns of those before it.
 */
#pragma once

#include "tickets.cuh"

template <bool Backward>
struct sweep_order {
    const tiled_front node;
    int first;      /* The task's first place, a multiple of TILE. */
    int rows;       /* How many it owns. */
    int begin, end; /* The places whose unknowns it multiplies, its own included. */
    int last_row;   /* Going backward, the row at place 0. */

    __device__ sweep_order(const tiled_front &owner, int tile) : node(owner)
    {
        const int top = tile * TILE;
        if constexpr (Backward) {
            rows = min(TILE, node.pivots - top);
            const int below = node.rows - top - rows;
            first = (below + TILE - 1) / TILE * TILE;
            begin = first - below;
            end = first + rows;
        } else {
            rows = min(TILE, node.rows - top);
            first = top;
            begin = 0;
            end = min(node.pivots, top + rows);
        }
        last_row = top + rows + first - 1;
    }

    /* How many of its rows the task solves for. The others are an update for the parent. */
    __device__ int pivots() const
    {
        return end - first;
    }

    __device__ bool multiplies(int place) const
    {
        return place >= begin && place < end;
    }

    __device__ int row_at(int place) const
    {
        return Backward ? last_row - place : place;
    }

    __device__ int32_t step_at(const front_forest &forest, int place) const
    {
        const int row = row_at(place);
        return Backward && row >= node.pivots
                   ? __ldg(forest.boundary_rows + node.boundary + (row - node.pivots))
                   : node.first_pivot + row;
    }

    /* Where the factor has the entry by which the unknown at `place` enters the task's row i. */
    __device__ int64_t entry_at(int i, int place) const
    {
        const int64_t own = row_at(first + i);
        const int64_t other = row_at(place);
        return node.panel + (Backward ? own * node.leading + other : other * node.leading + own);
    }
};
