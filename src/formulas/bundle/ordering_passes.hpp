/* The passes that put a bundle's observations in order. bundle_support describes each. */
#pragma once

#include "backend/bundle.h"
#include "base/formula.h"
#include "formulas/models/pass.hpp"

/* How many of some ascending keys are below `key`. A NULL order is the identity. */
SHARED_FORMULA int32_t keys_below(int32_t count, const int32_t *order, const int32_t *keys,
                                  int64_t key)
{
    int32_t low = 0;
    while (low < count) {
        const int32_t middle = low + (count - low) / 2;
        if (keys[order ? order[middle] : middle] < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

struct index_gathering {
    const int32_t *order, *from;
    int32_t *to;
};

template <typename Runner>
PASS_ITEM void apply(const index_gathering &pass, int64_t i)
{
    pass.to[i] = pass.from[pass.order[i]];
}

/* Item i lies between keys i - 1 and i, and the keys are taken to run on from -1 to `limit`. */
struct jump_search {
    int32_t count, limit;
    const int32_t *keys;
    int32_t *first_descent, *first_gap;
};

template <typename Runner>
PASS_ITEM void apply(const jump_search &pass, int64_t i)
{
    const int32_t jump =
        (i < pass.count ? pass.keys[i] : pass.limit) - (i > 0 ? pass.keys[i - 1] : -1);
    if (jump < 0 || jump > 1)
        Runner::lower(jump < 0 ? pass.first_descent : pass.first_gap, i);
}

struct key_start_search {
    int32_t count;
    const int32_t *order, *keys;
    int32_t *starts;
};

template <typename Runner>
PASS_ITEM void apply(const key_start_search &pass, int64_t key)
{
    pass.starts[key] = keys_below(pass.count, pass.order, pass.keys, key);
}

/* A share starts with the point that its nominal start falls in. */
struct share_cutting {
    int32_t count;
    const int32_t *points;
    int32_t *starts;
};

template <typename Runner>
PASS_ITEM void apply(const share_cutting &pass, int64_t share)
{
    const int64_t nominal = share * SHARE_OBSERVATIONS;
    pass.starts[share] = nominal < pass.count ? keys_below(static_cast<int32_t>(nominal), nullptr,
                                                           pass.points, pass.points[nominal])
                                              : pass.count;
}

struct lens_choice {
    const int32_t *views, *lenses;
    int32_t *view_lenses;
};

template <typename Runner>
PASS_ITEM void apply(const lens_choice &pass, int64_t i)
{
    Runner::lower(&pass.view_lenses[pass.views[i]], pass.lenses[i]);
}

struct second_lens_search {
    lens_choice choice;
    int32_t *first;
};

template <typename Runner>
PASS_ITEM void apply(const second_lens_search &pass, int64_t i)
{
    if (pass.choice.view_lenses[pass.choice.views[i]] != pass.choice.lenses[i])
        Runner::lower(pass.first, i);
}
