/* Blocks of the covariance of a ceres::Problem. */
#ifndef VESTA_DETAIL_CERES_COVARIANCE_HPP
#define VESTA_DETAIL_CERES_COVARIANCE_HPP

#include "vesta/detail/ceres_context.hpp"
#include "vesta/detail/ceres_evaluator.hpp"

#include <ceres/covariance.h>

namespace vesta
{
namespace detail
{

/* Once made, it reads neither the problem nor the caller's blocks again. */
class CeresCovariance
{
  public:
    using Pairs = std::vector<std::pair<const double *, const double *>>;

    CeresCovariance(const ceres::Covariance::Options &options, const CeresOptions &own,
                    const Pairs &pairs, const ceres::Problem &problem)
    {
        Workers workers(std::max(options.num_threads, 1));
        CeresProgram program(problem, workers, false);
        if (!options.apply_loss_function)
            for (CeresProgram::Term &term : program.terms)
                term.loss = nullptr;
        list_pairs(pairs, program.blocks);
        if (!pairs_.empty())
            compute(program, workers, own);
        blocks_.emplace(std::move(program.blocks));
    }

    /* The blocks' covariances with each other, as one row-major matrix. */
    bool get_matrix(const std::vector<const double *> &rows,
                    const std::vector<const double *> &columns, bool ambient, double *matrix) const
    {
        const auto size_of = [&](const double *address) -> int64_t {
            const CeresBlock &block = (*blocks_)[blocks_->find(address)];
            return ambient ? block.size : block.tangent_size;
        };
        for (const auto *addresses : {&rows, &columns})
            for (const double *address : *addresses)
                if (blocks_->find(address) < 0)
                    return false;
        int64_t leading = 0;
        for (const double *column : columns)
            leading += size_of(column);
        for (const double *row : rows) {
            double *corner = std::exchange(matrix, matrix + size_of(row) * leading);
            for (const double *column : columns)
                if (!get_block(blocks_->find(row), blocks_->find(column), ambient,
                               std::exchange(corner, corner + size_of(column)), leading))
                    return false;
        }
        return true;
    }

  private:
    using Pair = std::pair<int32_t, int32_t>; /* Of column blocks, the lower one first. */

    void list_pairs(const Pairs &pairs, const CeresBlocks &blocks)
    {
        for (const auto &[first, second] : pairs) {
            const int32_t row = blocks.find(first), column = blocks.find(second);
            if (row < 0 || column < 0)
                throw Failure(VESTA_INVALID_ARGUMENT, "a block of a pair is not in the problem");
            const Pair pair = std::minmax(blocks[row].column_block, blocks[column].column_block);
            if (pair.first >= 0)
                pairs_.push_back(pair);
        }
        std::sort(pairs_.begin(), pairs_.end());
        pairs_.erase(std::unique(pairs_.begin(), pairs_.end()), pairs_.end());
    }

    Matrix linearize(const CeresProgram &program, Workers &workers, vesta_context *context,
                     int64_t chunk_bytes)
    {
        CeresEvaluator evaluator(program, workers, context, chunk_bytes, false);
        Matrix jacobian = evaluator.create_jacobian();
        const auto residuals = create<DeviceBuffer>(vesta_device_buffer_create, context,
                                                    program.sizes.rows * int64_t{sizeof(double)});
        vesta_evaluation request{};
        request.residuals = static_cast<double *>(vesta_device_buffer_data(residuals.get()));
        check(vesta_matrix_values(jacobian.get(), &request.jacobian));
        evaluator.evaluate(request, true);
        plus_jacobians_ = evaluator.plus_jacobians();
        return jacobian;
    }

    void compute(const CeresProgram &program, Workers &workers, const CeresOptions &own)
    {
        std::vector<int32_t> rows, columns;
        starts_ = {0};
        for (const auto &[row, column] : pairs_) {
            rows.push_back(row);
            columns.push_back(column);
            starts_.push_back(starts_.back() +
                              int64_t{program.blocks[program.variables[row]].tangent_size} *
                                  program.blocks[program.variables[column]].tangent_size);
        }
        const CeresContext context(own.context, workers.threads(), program.sizes.values);
        const Matrix jacobian = linearize(program, workers, context.get(), own.chunk_bytes);
        auto method = initialized(vesta_solver_options_init);
        method.method = own.method;
        method.precision = VESTA_PRECISION_DOUBLE;
        const auto solver = create<Solver>(vesta_solver_analyze, jacobian.get(), &method);
        auto wanted = initialized(vesta_covariance_options_init);
        wanted.pair_count = static_cast<int64_t>(pairs_.size());
        wanted.row_blocks = rows.data();
        wanted.column_blocks = columns.data();
        const auto covariance = create<Handle<vesta_covariance, vesta_covariance_destroy>>(
            vesta_covariance_analyze, solver.get(), &wanted);
        values_.resize(starts_.back());
        check(vesta_covariance_factor(covariance.get(), nullptr));
        check(vesta_covariance_compute(covariance.get(), values_.data(), VESTA_MEMORY_HOST));
    }

    /* A view of numbers in which either index may be the faster one. */
    struct Strided {
        const double *values;
        int64_t row_step, column_step;

        double operator()(int64_t i, int64_t j) const
        {
            return values[i * row_step + j * column_step];
        }
    };

    /* Entry i of P x, where P is the Jacobian of the block's Plus and x(k) lies in its tangent
     * space. */
    template <typename Function>
    double lifted(const CeresBlock &block, bool ambient, int64_t i, const Function &x) const
    {
        if (!ambient || !block.manifold)
            return x(i);
        double sum = 0;
        for (int64_t k = 0; k < block.tangent_size; k++)
            sum += plus_jacobians_[block.plus_jacobian + i * block.tangent_size + k] * x(k);
        return sum;
    }

    /* As in Ceres, a block that is constant or unused has zeros, whether asked for or not. */
    bool get_block(int32_t first, int32_t second, bool ambient, double *to, int64_t leading) const
    {
        const CeresBlock &a = (*blocks_)[first], &b = (*blocks_)[second];
        const Pair pair = std::minmax(a.column_block, b.column_block);
        const int64_t rows = ambient ? a.size : a.tangent_size;
        const int64_t columns = ambient ? b.size : b.tangent_size;
        if (pair.first < 0) {
            for (int64_t i = 0; i < rows; i++)
                std::fill_n(to + i * leading, columns, 0.0);
            return true;
        }
        const auto found = std::lower_bound(pairs_.begin(), pairs_.end(), pair);
        if (found == pairs_.end() || *found != pair)
            return false;
        const double *values = &values_[starts_[found - pairs_.begin()]];
        const Strided tangent = pair.first == a.column_block ? Strided{values, b.tangent_size, 1}
                                                             : Strided{values, 1, a.tangent_size};
        std::vector<double> row(b.tangent_size);
        for (int64_t i = 0; i < rows; i++) {
            for (int64_t j = 0; j < b.tangent_size; j++)
                row[j] = lifted(a, ambient, i, [&](int64_t k) { return tangent(k, j); });
            for (int64_t j = 0; j < columns; j++)
                to[i * leading + j] = lifted(b, ambient, j, [&](int64_t k) { return row[k]; });
        }
        return true;
    }

    std::optional<CeresBlocks> blocks_;
    std::vector<Pair> pairs_;     /* Sorted. */
    std::vector<int64_t> starts_; /* Of each pair among the values. */
    Array<double> values_, plus_jacobians_;
};

} // namespace detail
} // namespace vesta

#endif
