/* Varied problems on which to compare vesta::Solve with ceres::Solve. */
#pragma once

#include "ceres_problems.hpp"

/* A problem with the values that it points to. */
struct instance {
    std::vector<double> x;
    ceres::Problem problem;

    void add(int rows, const std::vector<double *> &blocks, std::vector<int32_t> sizes,
             const std::function<void(double const *const *x, double *residuals)> &function,
             ceres::LossFunction *loss = nullptr)
    {
        const formula always = [function](double const *const *at, double *residuals) {
            function(at, residuals);
            return true;
        };
        problem.AddResidualBlock(new differenced(rows, std::move(sizes), always), loss, blocks);
    }
};

/* Has one parameter block. Its bounds are on the first entry, and cut the minimum off. */
struct small_problem {
    const char *name;
    std::vector<double> start;
    int rows;
    double (*residual)(const double *x, int row);
    double lower, upper;

    void build(instance &into, bool bounded) const
    {
        into.x = start;
        into.add(rows, {into.x.data()}, {static_cast<int32_t>(start.size())},
                 [this](double const *const *at, double *residuals) {
                     for (int i = 0; i < rows; i++)
                         residuals[i] = residual(*at, i);
                 });
        if (bounded) {
            into.problem.SetParameterLowerBound(into.x.data(), 0, lower);
            into.problem.SetParameterUpperBound(into.x.data(), 0, upper);
        }
    }
};

/* The first nine are from More, Garbow and Hillstrom, "Testing unconstrained optimization
 * software".
 */
inline std::vector<small_problem> small_problems()
{
    using X = const double *;
    return {
        {"Rosenbrock",
         {-1.2, 1},
         2,
         [](X x, int i) { return i ? 1 - x[0] : 10 * (x[1] - x[0] * x[0]); },
         -2,
         0.5},
        {"Freudenstein and Roth",
         {0.5, -2},
         2,
         [](X x, int i) {
             return i ? x[0] - 29 + ((x[1] + 1) * x[1] - 14) * x[1]
                      : x[0] - 13 + ((5 - x[1]) * x[1] - 2) * x[1];
         },
         0,
         4},
        {"Beale",
         {1, 1},
         3,
         [](X x, int i) { return 3 - 1.5 / (1 << i) - x[0] * (1 - std::pow(x[1], i + 1)); },
         0,
         2},
        {"Jennrich and Sampson",
         {0.3, 0.4},
         10,
         [](X x, int i) { return 4 + 2 * i - std::exp((i + 1) * x[0]) - std::exp((i + 1) * x[1]); },
         0.28,
         1},
        {"helical valley",
         {-1, 0.1, 0},
         3,
         [](X x, int i) {
             const double turns = std::atan2(x[1], x[0]) / (2 * M_PI);
             return i == 0   ? 10 * (x[2] - 10 * turns)
                    : i == 1 ? 10 * (std::hypot(x[0], x[1]) - 1)
                             : x[2];
         },
         -2,
         0.8},
        {"Box",
         {0, 10, 20},
         10,
         [](X x, int i) {
             const double t = 0.1 * (i + 1);
             return std::exp(-t * x[0]) - std::exp(-t * x[1]) -
                    x[2] * (std::exp(-t) - std::exp(-10 * t));
         },
         0,
         0.5},
        {"Powell singular",
         {3, -1, 0, 1},
         4,
         [](X x, int i) {
             return std::array{x[0] + 10 * x[1], std::sqrt(5) * (x[2] - x[3]),
                               std::pow(x[1] - 2 * x[2], 2),
                               std::sqrt(10) * std::pow(x[0] - x[3], 2)}[i];
         },
         1,
         4},
        {"Broyden tridiagonal", std::vector<double>(12, -1), 12,
         [](X x, int i) {
             return (3 - 2 * x[i]) * x[i] - (i ? x[i - 1] : 0) - (i < 11 ? 2 * x[i + 1] : 0) + 1;
         },
         -2, -0.8},
        {"trigonometric", std::vector<double>(5, 0.2), 5,
         [](X x, int i) {
             double sum = 5 + (i + 1) * (1 - std::cos(x[i])) - std::sin(x[i]);
             for (int j = 0; j < 5; j++)
                 sum -= std::cos(x[j]);
             return sum;
         },
         0.15, 1},
        {"decay",
         {1, 0, 0},
         15,
         [](X x, int i) {
             return x[0] * std::exp(-x[1] * i) + x[2] - 5 * std::exp(-0.3 * i) -
                    0.05 * std::sin(7 * i);
         },
         0,
         4},
        {"peak",
         {1, 6, 4},
         20,
         [](X x, int i) {
             return x[0] * std::exp(-std::pow((i - x[1]) / x[2], 2)) -
                    30 / (10 + std::pow(i - 7, 2));
         },
         2,
         2.5}};
}

/* Camera centres and points from viewing directions, each with a scale that may have a bound. */
inline void build_positioning(instance &into, bool bounded)
{
    constexpr size_t cameras = 4, points = 12;
    std::mt19937 random(3);
    std::normal_distribution<double> normal;
    std::vector<double> truth(3 * (cameras + points));
    into.x.assign(truth.size() + cameras * points, 1);
    for (size_t i = 0; i < truth.size(); i++) {
        truth[i] = (i < 3 * cameras ? 10 : 3) * normal(random);
        into.x[i] = i < 3 ? truth[i] : 10 * normal(random);
    }
    for (size_t seen = 0; seen < cameras * points; seen++) {
        const size_t centre = 3 * (seen % cameras), point = 3 * (cameras + seen / cameras);
        std::array<double, 3> direction{};
        for (int k = 0; k < 3; k++)
            direction[k] = (truth[point + k] - truth[centre + k]) / 15 + 1e-2 * normal(random);
        double *scale = &into.x[truth.size() + seen];
        into.add(
            3, {&into.x[centre], &into.x[point], scale}, {3, 3, 1},
            [direction](double const *const *at, double *residuals) {
                for (int k = 0; k < 3; k++)
                    residuals[k] = direction[k] - *at[2] * (at[1][k] - at[0][k]);
            },
            new ceres::HuberLoss(0.1));
        if (bounded)
            into.problem.SetParameterLowerBound(scale, 0, 1e-5);
    }
    into.problem.SetParameterBlockConstant(into.x.data());
    into.problem.SetParameterBlockConstant(&into.x[truth.size()]);
}

/* Samples slide along a polyline. Each names every vertex, but depends on two at a time. */
inline void build_polyline(instance &into, bool bounded)
{
    constexpr int vertices = 6, samples = 18;
    into.x.resize(2 * vertices + samples);
    std::vector<double *> blocks(vertices + 1);
    for (int i = 0; i < vertices; i++) {
        double *vertex = blocks[i] = &into.x[size_t{2} * i];
        vertex[0] = i;
        into.add(1, {vertex}, {2},
                 [i](double const *const *at, double *residual) { *residual = **at - i; });
    }
    std::vector<int32_t> sizes(vertices, 2);
    sizes.push_back(1);
    for (int i = 0; i < samples; i++) {
        const double x = 0.1 + 0.28 * i, y = std::sin(x / 2);
        blocks.back() = &into.x[2 * vertices + i];
        *blocks.back() = 0.6 + 0.6 * x;
        into.add(2, blocks, sizes, [x, y](double const *const *at, double *residuals) {
            const int first = std::clamp(static_cast<int>(*at[vertices]), 0, vertices - 2);
            const double share = *at[vertices] - first;
            for (int k = 0; k < 2; k++)
                residuals[k] = (1 - share) * at[first][k] + share * at[first + 1][k] - (k ? y : x);
        });
    }
    if (bounded)
        into.problem.SetParameterUpperBound(blocks[3], 1, 0.9);
}
