/*
 * Forward-mode differentiation with dual numbers: Griewank and Walther, "Evaluating derivatives"
 * (2008). The names are those of Ceres, so that its functors need few changes.
 */
#ifndef VESTA_DETAIL_JET_HPP
#define VESTA_DETAIL_JET_HPP

#include <cmath>
#include <limits>
/* Without this one, a functor's abs() of a double could be the C function, which takes an int. */
#include <math.h> // NOLINT(modernize-deprecated-headers)
#include <type_traits>

/** Marks a function that is compiled for the card too, where the compiler is nvcc. */
#ifdef __CUDACC__
#define VESTA_HOST_DEVICE __host__ __device__
#else
#define VESTA_HOST_DEVICE
#endif

/*
 * A jet stays in registers only if every operation on it is inlined. Under AddressSanitizer that
 * gains nothing, and is slow to compile.
 */
#ifdef __SANITIZE_ADDRESS__
#define VESTA_INLINE VESTA_HOST_DEVICE inline
#else
#define VESTA_INLINE VESTA_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace vesta
{

/** A value `a` and its derivatives `v` with respect to N variables. */
template <typename S, int N>
struct Jet {
    using Scalar = S;

    S a;
    S v[N];

    VESTA_INLINE Jet() : a(0), v{}
    {
    }

    /** A constant. */
    template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
    VESTA_INLINE Jet(Number value) : a(static_cast<S>(value)), v{}
    {
    }

    /** Variable number k. */
    VESTA_INLINE Jet(S value, int k) : a(value)
    {
        for (int i = 0; i < N; i++)
            v[i] = i == k ? S(1) : S(0);
    }

    /** A function of this jet, from its value and its slope there. */
    VESTA_INLINE Jet chain(S value, S slope) const
    {
        Jet result(value);
        for (int i = 0; i < N; i++)
            result.v[i] = slope * v[i];
        return result;
    }

    /** Likewise a function of this jet and of y. */
    VESTA_INLINE Jet chain(S value, S slope, const Jet &y, S y_slope) const
    {
        Jet result(value);
        for (int i = 0; i < N; i++)
            result.v[i] = slope * v[i] + y_slope * y.v[i];
        return result;
    }

    friend VESTA_INLINE Jet operator+(const Jet &x)
    {
        return x;
    }
    friend VESTA_INLINE Jet operator-(const Jet &x)
    {
        return x.chain(-x.a, -1);
    }
    friend VESTA_INLINE Jet operator+(const Jet &x, const Jet &y)
    {
        return x.chain(x.a + y.a, 1, y, 1);
    }
    friend VESTA_INLINE Jet operator+(const Jet &x, S y)
    {
        return x.chain(x.a + y, 1);
    }
    friend VESTA_INLINE Jet operator+(S x, const Jet &y)
    {
        return y + x;
    }
    friend VESTA_INLINE Jet operator-(const Jet &x, const Jet &y)
    {
        return x.chain(x.a - y.a, 1, y, -1);
    }
    friend VESTA_INLINE Jet operator-(const Jet &x, S y)
    {
        return x.chain(x.a - y, 1);
    }
    friend VESTA_INLINE Jet operator-(S x, const Jet &y)
    {
        return y.chain(x - y.a, -1);
    }
    friend VESTA_INLINE Jet operator*(const Jet &x, const Jet &y)
    {
        return x.chain(x.a * y.a, y.a, y, x.a);
    }
    friend VESTA_INLINE Jet operator*(const Jet &x, S y)
    {
        return x.chain(x.a * y, y);
    }
    friend VESTA_INLINE Jet operator*(S x, const Jet &y)
    {
        return y * x;
    }
    /* A quotient's value is divided as a plain number's is, so that the two have the same bits. */
    friend VESTA_INLINE Jet operator/(const Jet &x, const Jet &y)
    {
        const S quotient = x.a / y.a, inverse = 1 / y.a;
        return x.chain(quotient, inverse, y, -quotient * inverse);
    }
    friend VESTA_INLINE Jet operator/(const Jet &x, S y)
    {
        return x.chain(x.a / y, 1 / y);
    }
    friend VESTA_INLINE Jet operator/(S x, const Jet &y)
    {
        const S quotient = x / y.a;
        return y.chain(quotient, -quotient / y.a);
    }

    template <typename Other>
    VESTA_INLINE Jet &operator+=(const Other &y)
    {
        return *this = *this + y;
    }
    template <typename Other>
    VESTA_INLINE Jet &operator-=(const Other &y)
    {
        return *this = *this - y;
    }
    template <typename Other>
    VESTA_INLINE Jet &operator*=(const Other &y)
    {
        return *this = *this * y;
    }
    template <typename Other>
    VESTA_INLINE Jet &operator/=(const Other &y)
    {
        return *this = *this / y;
    }

    /* Comparisons are of the values. A number converts to a jet. */
    friend VESTA_INLINE bool operator<(const Jet &x, const Jet &y)
    {
        return x.a < y.a;
    }
    friend VESTA_INLINE bool operator<=(const Jet &x, const Jet &y)
    {
        return x.a <= y.a;
    }
    friend VESTA_INLINE bool operator>(const Jet &x, const Jet &y)
    {
        return x.a > y.a;
    }
    friend VESTA_INLINE bool operator>=(const Jet &x, const Jet &y)
    {
        return x.a >= y.a;
    }
    friend VESTA_INLINE bool operator==(const Jet &x, const Jet &y)
    {
        return x.a == y.a;
    }
    friend VESTA_INLINE bool operator!=(const Jet &x, const Jet &y)
    {
        return x.a != y.a;
    }
};

/* Each name below serves plain numbers too, so a functor may write sin(x) or vesta::sin(x). */
using std::abs, std::acos, std::asin, std::atan, std::atan2, std::cbrt, std::ceil, std::cos,
    std::cosh, std::exp, std::expm1, std::fabs, std::floor, std::fmax, std::fmin, std::hypot,
    std::isfinite, std::isnan, std::log, std::log10, std::log1p, std::log2, std::pow, std::sin,
    std::sinh, std::sqrt, std::tan, std::tanh;

/* `slope` is the derivative, in terms of the argument `a` and the function's value `f`. */
#define VESTA_JET_FUNCTION(name, slope)                                                            \
    template <typename S, int N>                                                                   \
    VESTA_INLINE Jet<S, N> name(const Jet<S, N> &x)                                                \
    {                                                                                              \
        const S a = x.a, f = name(a);                                                              \
        return x.chain(f, slope);                                                                  \
    }

VESTA_JET_FUNCTION(abs, a < 0 ? S(-1) : S(1))
VESTA_JET_FUNCTION(fabs, a < 0 ? S(-1) : S(1))
VESTA_JET_FUNCTION(floor, S(0))
VESTA_JET_FUNCTION(ceil, S(0))
VESTA_JET_FUNCTION(sqrt, 1 / (2 * f))
VESTA_JET_FUNCTION(cbrt, 1 / (3 * f * f))
VESTA_JET_FUNCTION(exp, f)
VESTA_JET_FUNCTION(expm1, f + 1)
VESTA_JET_FUNCTION(log, 1 / a)
VESTA_JET_FUNCTION(log1p, 1 / (1 + a))
VESTA_JET_FUNCTION(log2, 1 / (a * log(S(2))))
VESTA_JET_FUNCTION(log10, 1 / (a * log(S(10))))
VESTA_JET_FUNCTION(sin, cos(a))
VESTA_JET_FUNCTION(cos, -sin(a))
VESTA_JET_FUNCTION(tan, 1 + f * f)
VESTA_JET_FUNCTION(asin, 1 / sqrt(1 - a * a))
VESTA_JET_FUNCTION(acos, -1 / sqrt(1 - a * a))
VESTA_JET_FUNCTION(atan, 1 / (1 + a * a))
VESTA_JET_FUNCTION(sinh, cosh(a))
VESTA_JET_FUNCTION(cosh, sinh(a))
VESTA_JET_FUNCTION(tanh, 1 - f * f)

#undef VESTA_JET_FUNCTION

template <typename S, int N>
VESTA_INLINE Jet<S, N> atan2(const Jet<S, N> &y, const Jet<S, N> &x)
{
    const S inverse = 1 / (x.a * x.a + y.a * y.a);
    return y.chain(atan2(y.a, x.a), x.a * inverse, x, -y.a * inverse);
}

template <typename S, int N>
VESTA_INLINE Jet<S, N> hypot(const Jet<S, N> &x, const Jet<S, N> &y)
{
    const S length = hypot(x.a, y.a);
    return x.chain(length, x.a / length, y, y.a / length);
}

template <typename S, int N>
VESTA_INLINE Jet<S, N> pow(const Jet<S, N> &x, typename Jet<S, N>::Scalar power)
{
    return x.chain(pow(x.a, power), power == 0 ? S(0) : power * pow(x.a, power - 1));
}

template <typename S, int N>
VESTA_INLINE Jet<S, N> pow(typename Jet<S, N>::Scalar base, const Jet<S, N> &power)
{
    const S value = pow(base, power.a);
    return power.chain(value, value == 0 ? S(0) : value * log(base));
}

/* A power that is constant, such as T(2), may have a negative base, whose logarithm is NaN. */
template <typename S, int N>
VESTA_INLINE Jet<S, N> pow(const Jet<S, N> &x, const Jet<S, N> &power)
{
    Jet<S, N> result = pow(x, power.a);
    const S slope = result.a == 0 ? S(0) : result.a * log(x.a);
    for (int i = 0; i < N; i++)
        result.v[i] += power.v[i] == 0 ? S(0) : slope * power.v[i];
    return result;
}

template <typename S, int N>
VESTA_INLINE Jet<S, N> fmin(const Jet<S, N> &x, const Jet<S, N> &y)
{
    return y < x || isnan(x.a) ? y : x;
}

template <typename S, int N>
VESTA_INLINE Jet<S, N> fmax(const Jet<S, N> &x, const Jet<S, N> &y)
{
    return y > x || isnan(x.a) ? y : x;
}

template <typename S, int N>
VESTA_INLINE bool isfinite(const Jet<S, N> &x)
{
    return isfinite(x.a);
}

template <typename S, int N>
VESTA_INLINE bool isnan(const Jet<S, N> &x)
{
    return isnan(x.a);
}

} // namespace vesta

/* A constant, unlike a call of the host's function, may be used on the card. */
#define VESTA_JET_LIMIT(name)                                                                      \
    static constexpr S name##_of_scalar = numeric_limits<S>::name();                               \
    VESTA_INLINE static vesta::Jet<S, N> name()                                                    \
    {                                                                                              \
        return name##_of_scalar;                                                                   \
    }

/* Without this every limit is zero, and Eigen takes a jet for unsigned and skips its abs(). */
template <typename S, int N>
struct std::numeric_limits<vesta::Jet<S, N>> : std::numeric_limits<S> {
    VESTA_JET_LIMIT(min)
    VESTA_JET_LIMIT(max)
    VESTA_JET_LIMIT(lowest)
    VESTA_JET_LIMIT(epsilon)
    VESTA_JET_LIMIT(round_error)
    VESTA_JET_LIMIT(infinity)
    VESTA_JET_LIMIT(quiet_NaN)
    VESTA_JET_LIMIT(signaling_NaN)
    VESTA_JET_LIMIT(denorm_min)
};

#undef VESTA_JET_LIMIT

#endif
