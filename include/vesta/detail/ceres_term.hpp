/* One residual block: its cost function, then its manifolds, then its loss. */
#ifndef VESTA_DETAIL_CERES_TERM_HPP
#define VESTA_DETAIL_CERES_TERM_HPP

#include "vesta/detail/ceres_program.hpp"

#include <ceres/loss_function.h>

#include <array>
#include <numeric>

namespace vesta
{
namespace detail
{

inline bool all_finite(const double *values, int64_t count)
{
    return std::all_of(values, values + count, [](double value) { return std::isfinite(value); });
}

/* So that what the caller's code forgets to write is noticed. */
inline void poison(double *values, int64_t count)
{
    std::fill_n(values, count, std::numeric_limits<double>::quiet_NaN());
}

/* Takes nothing from the heap for a residual block of ordinary size. */
template <typename T>
class Scratch
{
  public:
    T *at_least(int64_t count)
    {
        if (count <= static_cast<int64_t>(few_.size()))
            return few_.data();
        if (static_cast<int64_t>(many_.size()) < count)
            many_.resize(count);
        return many_.data();
    }

  private:
    std::array<T, 128> few_;
    std::vector<T> many_;
};

/* Holds scratch space, so each thread has its own. */
class CeresTermEvaluator
{
  public:
    using Block = CeresBlock;
    using Term = CeresProgram::Term;

    CeresTermEvaluator(const CeresProgram &program, const double *state,
                       const double *plus_jacobians)
        : program_(program), state_(state), plus_jacobians_(plus_jacobians)
    {
    }

    double cost(const Term &term)
    {
        double *residuals = residuals_.at_least(term.rows);
        return loss_of(term, call(term, residuals, nullptr))[0] / 2;
    }

    /* Writes the term's residuals, and its cells one after another. Returns the cost. */
    double linearize(const Term &term, double *residuals, double *cells)
    {
        double **jacobians = choose_jacobians(term, cells);
        const double square = call(term, residuals, jacobians);
        const Loss loss = loss_of(term, square);
        const Weights weights = term.loss ? weights_of(term, square, loss) : Weights{1, 1, 0};
        for (int32_t i = 0; (term.loss || has_manifolds()) && i < term.arity; i++) {
            const Block &block = program_.argument(term, i);
            if (block.constant)
                continue;
            if (block.manifold)
                project(term.rows, block, jacobians[i], cells);
            if (term.loss)
                weigh(weights, term.rows, block.tangent_size, residuals, cells);
            cells += int64_t{term.rows} * block.tangent_size;
        }
        for (int32_t i = 0; term.loss && i < term.rows; i++)
            residuals[i] *= weights.residual;
        return loss[0] / 2;
    }

  private:
    bool has_manifolds() const
    {
        return program_.plus_jacobian_size > 0;
    }

    /* The loss of the squared norm, and its first two derivatives. */
    using Loss = std::array<double, 3>;

    Loss loss_of(const Term &term, double square) const
    {
        Loss loss{square, 1, 0};
        if (term.loss)
            term.loss->Evaluate(square, loss.data());
        if (!std::isfinite(loss[0]))
            reject(term, term.loss ? "loss" : "cost", "gave a cost that is not finite");
        return loss;
    }

    /* r becomes `residual` r, and J becomes `jacobian` (I - `along` r r') J. */
    struct Weights {
        double residual, jacobian, along;
    };

    /*
     * Triggs's correction (Bundle Adjustment: A Modern Synthesis, section 4.3). As in Ceres, the
     * loss's curvature is used only where it is positive.
     */
    Weights weights_of(const Term &term, double square, const Loss &loss) const
    {
        const bool curves = !(square == 0 || loss[2] <= 0);
        if (!all_finite(&loss[1], curves ? 2 : 1) || loss[1] < 0 || (curves && loss[1] == 0))
            reject(term, "loss", "gave derivatives that cannot weight a residual");
        const double root = std::sqrt(loss[1]);
        if (!curves)
            return {root, root, 0};
        const double stretch = std::sqrt(1 + 2 * square * loss[2] / loss[1]);
        return {root / stretch, root, (1 - stretch) / square};
    }

    static void weigh(Weights weights, int64_t rows, int64_t columns, const double *residuals,
                      double *cell)
    {
        for (int64_t j = 0; weights.along != 0 && j < columns; j++) {
            double product = 0;
            for (int64_t i = 0; i < rows; i++)
                product += residuals[i] * cell[i * columns + j];
            for (int64_t i = 0; i < rows; i++)
                cell[i * columns + j] -= weights.along * product * residuals[i];
        }
        for (int64_t i = 0; i < rows * columns; i++)
            cell[i] *= weights.jacobian;
    }

    /* From the derivative by the block's values to that by a step on its manifold. */
    void project(int64_t rows, const Block &block, const double *ambient, double *cell) const
    {
        const double *plus = plus_jacobians_ + block.plus_jacobian;
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < block.tangent_size; j++) {
                double sum = 0;
                for (int64_t k = 0; k < block.size; k++)
                    sum += ambient[i * block.size + k] * plus[k * block.tangent_size + j];
                cell[i * block.tangent_size + j] = sum;
            }
    }

    /* The cost function writes straight into each cell that needs no projecting. */
    double **choose_jacobians(const Term &term, double *cells)
    {
        int64_t projected = 0;
        for (int32_t i = 0; has_manifolds() && i < term.arity; i++) {
            const Block &block = program_.argument(term, i);
            projected += block.manifold ? block.size : 0;
        }
        double *spare = ambient_.at_least(projected * term.rows);
        double **jacobians = jacobians_.at_least(term.arity);
        for (int32_t i = 0; i < term.arity; i++) {
            const Block &block = program_.argument(term, i);
            jacobians[i] = nullptr;
            if (block.constant)
                continue;
            const int64_t count = int64_t{term.rows} * block.size;
            jacobians[i] = block.manifold ? std::exchange(spare, spare + count) : cells;
            poison(jacobians[i], count);
            cells += int64_t{term.rows} * block.tangent_size;
        }
        return jacobians;
    }

    /* Returns the squared norm of the residuals. */
    double call(const Term &term, double *residuals, double **jacobians)
    {
        const double **parameters = parameters_.at_least(term.arity);
        for (int32_t i = 0; i < term.arity; i++) {
            const Block &block = program_.argument(term, i);
            parameters[i] = block.column_block < 0 ? block.values : state_ + block.state;
        }
        poison(residuals, term.rows);
        if (!term.function->Evaluate(parameters, residuals, jacobians))
            reject(term, "cost", "returned false");
        const double square = std::inner_product(residuals, residuals + term.rows, residuals, 0.0);
        /* A square that only overflows may still have a finite loss. */
        if (!std::isfinite(square) && !all_finite(residuals, term.rows))
            reject(term, "cost", "left a residual unset or not finite");
        return square;
    }

    [[noreturn]] void reject(const Term &term, const char *function, const char *reason) const
    {
        throw Failure(VESTA_NOT_FINITE,
                      std::string("the ") + function + " function of residual block " +
                          std::to_string(&term - program_.terms.data()) + " " + reason);
    }

    const CeresProgram &program_;
    const double *state_, *plus_jacobians_;
    Scratch<const double *> parameters_;
    Scratch<double *> jacobians_;
    Scratch<double> residuals_, ambient_;
};

} // namespace detail
} // namespace vesta

#endif
