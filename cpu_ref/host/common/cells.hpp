/* Arithmetic on small row-major cells, a row at a time in vector registers. */
#pragma once

#include "specialize.hpp"

#include <cstring>

namespace host
{

template <typename T, int Lanes>
struct vector_of {
    typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <typename T>
struct vector_of<T, 1> {
    using type = T;
};

/* N numbers in as few vectors as hold them exactly, so that no access strays past a cell. */
template <int N>
struct packed {
    static constexpr int lanes = N >= 4 ? 4 : (N >= 2 ? 2 : 1);
    static constexpr bool has_tail = N > lanes;
    struct nothing {
    };

    typename vector_of<double, lanes>::type head = {};
    std::conditional_t<has_tail, packed<N - lanes>, nothing> tail;

    HOST_INLINE void load(const double *from)
    {
        decltype(head) loaded;
        std::memcpy(&loaded, from, sizeof loaded);
        head = loaded;
        if constexpr (has_tail)
            tail.load(from + lanes);
    }

    HOST_INLINE void store(double *to) const
    {
        const auto stored = head;
        std::memcpy(to, &stored, sizeof stored);
        if constexpr (has_tail)
            tail.store(to + lanes);
    }

    HOST_INLINE void scale(double factor)
    {
        head *= factor;
        if constexpr (has_tail)
            tail.scale(factor);
    }

    HOST_INLINE void add(double factor, const packed &other)
    {
        head += factor * other.head;
        if constexpr (has_tail)
            tail.add(factor, other.tail);
    }

    HOST_INLINE void add(double factor, const double *from)
    {
        packed other;
        other.load(from);
        add(factor, other);
    }

    HOST_INLINE void add_products(const double *left, const double *right)
    {
        decltype(head) x;
        decltype(head) y;
        std::memcpy(&x, left, sizeof x);
        std::memcpy(&y, right, sizeof y);
        head += x * y;
        if constexpr (has_tail)
            tail.add_products(left + lanes, right + lanes);
    }

    HOST_INLINE double sum() const
    {
        double total = 0;
        if constexpr (lanes == 4)
            total = (head[0] + head[2]) + (head[1] + head[3]);
        else if constexpr (lanes == 2)
            total = head[0] + head[1];
        else
            total = head;
        if constexpr (has_tail)
            total += tail.sum();
        return total;
    }
};

/* c += sign a'b, where a is depth x height, b is depth x width, and c's rows are `stride` apart. */
template <typename Depth, typename Height, typename Width, typename Sign>
HOST_INLINE void add_product(Depth depth, Height height, Width width, Sign sign, const double *a,
                             const double *b, double *c, int64_t stride)
{
    for_each_piece(width, [&](int first, auto piece) {
        using row = packed<decltype(piece)::value>;
        if constexpr (is_fixed<Depth>) {
            row held[Depth::value];
            HOST_UNROLL
            for (int64_t k = 0; k < Depth::value; k++)
                held[k].load(b + k * width + first);
            for (int64_t i = 0; i < height; i++) {
                row sum;
                sum.load(c + i * stride + first);
                HOST_UNROLL
                for (int64_t k = 0; k < Depth::value; k++)
                    sum.add(sign * a[k * height + i], held[k]);
                sum.store(c + i * stride + first);
            }
        } else {
            for (int64_t i = 0; i < height; i++) {
                row sum;
                sum.load(c + i * stride + first);
                for (int64_t k = 0; k < depth; k++)
                    sum.add(sign * a[k * height + i], b + k * width + first);
                sum.store(c + i * stride + first);
            }
        }
    });
}

} // namespace host
