/* A whole ceres::Problem, evaluated on the host's threads into the arrays of vesta_minimize(). */
#ifndef VESTA_DETAIL_CERES_EVALUATOR_HPP
#define VESTA_DETAIL_CERES_EVALUATOR_HPP

#include "vesta/detail/ceres_term.hpp"
#include "vesta/detail/upload_pipeline.hpp"

namespace vesta
{
namespace detail
{

/*
 * Cost functions read a copy of the variables, the state, as they do in Ceres. The caller's blocks
 * keep their values until publish(), unless the problem has an EvaluationCallback.
 */
class CeresEvaluator
{
  public:
    CeresEvaluator(const CeresProgram &program, Workers &workers, vesta_context *context,
                   int64_t chunk_bytes)
        : program_(program), workers_(workers), state_(program.state_size),
          spare_(program.state_size), plus_jacobians_(program.plus_jacobian_size),
          costs_(program.terms.size())
    {
        if (vesta_context_stream(context)) {
            const int64_t capacity = cut_chunks(chunk_bytes / static_cast<int64_t>(sizeof(double)));
            pipeline_ = std::make_unique<UploadPipeline>(context, capacity);
        }
        for_each_variable([this](const Block &block) {
            std::copy_n(block.values, block.size, &state_[block.state]);
        });
    }

    /* The variables as last evaluated, one after another. */
    const std::vector<double> &state() const
    {
        return state_;
    }

    void publish(const std::vector<double> &state)
    {
        for_each_variable([&](const Block &block) {
            std::copy_n(&state[block.state], block.size, block.values);
        });
    }

    /* The cost of the terms that have no variable. */
    double fixed_cost()
    {
        const auto count = static_cast<int64_t>(program_.terms.size());
        if (program_.row_blocks == count)
            return 0;
        announce(false, true);
        return cost_of(program_.row_blocks, count);
    }

    /* Makes the request's point the state, and returns whether that changed it. */
    bool move_to(const vesta_evaluation &request)
    {
        download(spare_, request.parameters);
        state_.swap(spare_);
        return state_ != spare_;
    }

    /* At the state. Without `new_point`, that must be where the last evaluation succeeded. */
    void evaluate(const vesta_evaluation &request, bool new_point)
    {
        if (new_point)
            update_plus_jacobians();
        announce(request.jacobian != nullptr, new_point);
        const double cost = request.jacobian ? linearize(request) : cost_of(0, program_.row_blocks);
        upload(request.costs, &cost, 1);
    }

    void plus(const double *parameters, const double *step, double *result)
    {
        step_.resize(program_.columns);
        moved_.resize(program_.state_size);
        download(spare_, parameters);
        download(step_, step);
        for_each_variable([this](const Block &block) {
            const double *from = &spare_[block.state], *by = &step_[block.column];
            double *to = &moved_[block.state];
            poison(to, block.size);
            if (!block.manifold)
                std::transform(from, from + block.size, by, to, std::plus<>());
            else if (!block.manifold->Plus(from, by, to) || !all_finite(to, block.size))
                throw Failure(VESTA_NOT_FINITE, "a manifold's Plus failed or is not finite");
        });
        upload(result, moved_.data(), program_.state_size);
    }

  private:
    using Block = CeresProgram::Block;

    /* Cuts the rows into runs of at most `most` numbers, or one block. Returns the largest. */
    int64_t cut_chunks(int64_t most)
    {
        const auto start_of = [this](int64_t i) {
            return program_.row_of(i) + program_.value_of(i);
        };
        int64_t largest = 0;
        for (int64_t first = 0, end = 1; first < program_.row_blocks; end++)
            if (end == program_.row_blocks || start_of(end + 1) - start_of(first) > most) {
                largest = std::max(largest, start_of(end) - start_of(first));
                chunk_ends_.push_back(first = end);
            }
        return largest;
    }

    template <typename Function>
    void for_each_variable(Function function)
    {
        const auto count = static_cast<int64_t>(program_.variables.size());
        workers_.run(0, count, [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++)
                function(program_.blocks[program_.variables[i]]);
        });
    }

    /* Ceres asks for these at every trial point too, and rejects a point that lacks one. */
    void update_plus_jacobians()
    {
        if (plus_jacobians_.empty())
            return;
        for_each_variable([this](const Block &block) {
            if (!block.manifold)
                return;
            double *jacobian = &plus_jacobians_[block.plus_jacobian];
            const int64_t count = int64_t{block.size} * block.tangent_size;
            poison(jacobian, count);
            if (!block.manifold->PlusJacobian(&state_[block.state], jacobian) ||
                !all_finite(jacobian, count))
                throw Failure(VESTA_NOT_FINITE,
                              "a manifold's PlusJacobian failed or is not finite");
        });
    }

    /* The callback, and the cost functions after it, find the state in the caller's blocks. */
    void announce(bool with_jacobians, bool new_point)
    {
        if (!program_.evaluation_callback)
            return;
        publish(state_);
        program_.evaluation_callback->PrepareForEvaluation(with_jacobians, new_point);
    }

    /* In the terms' order, so that it does not depend on the threads. */
    double sum_costs(int64_t first, int64_t end) const
    {
        return std::accumulate(costs_.begin() + first, costs_.begin() + end, 0.0);
    }

    double cost_of(int64_t first_term, int64_t end_term)
    {
        workers_.run(first_term, end_term, [this](int64_t first, int64_t end) {
            CeresTermEvaluator evaluator(program_, state_.data(), nullptr);
            for (int64_t i = first; i < end; i++)
                costs_[i] = evaluator.cost(program_.terms[i]);
        });
        return sum_costs(first_term, end_term);
    }

    double linearize(const vesta_evaluation &request)
    {
        if (!pipeline_)
            linearize_terms(0, program_.row_blocks, request.residuals, request.jacobian);
        int64_t first = 0;
        for (const int64_t end : chunk_ends_) {
            const int64_t row = program_.row_of(first), rows = program_.row_of(end) - row;
            const int64_t value = program_.value_of(first), values = program_.value_of(end) - value;
            linearize_terms(first, end, pipeline_->chunk(), pipeline_->chunk() + rows);
            pipeline_->send({{request.residuals + row, rows}, {request.jacobian + value, values}});
            first = end;
        }
        return sum_costs(0, program_.row_blocks);
    }

    /* The arrays start with the first term's residuals and cells. */
    void linearize_terms(int64_t first_term, int64_t end_term, double *residuals, double *cells)
    {
        const int64_t row = program_.row_of(first_term), value = program_.value_of(first_term);
        workers_.run(first_term, end_term, [&](int64_t first, int64_t end) {
            CeresTermEvaluator evaluator(program_, state_.data(), plus_jacobians_.data());
            for (int64_t i = first; i < end; i++) {
                const CeresProgram::Term &term = program_.terms[i];
                costs_[i] = evaluator.linearize(term, residuals + (term.row - row),
                                                cells + (term.value - value));
            }
        });
    }

    void download(std::vector<double> &to, const double *from)
    {
        if (pipeline_)
            pipeline_->download(to.data(), from, static_cast<int64_t>(to.size()));
        else
            std::copy_n(from, to.size(), to.data());
    }

    void upload(double *to, const double *from, int64_t count)
    {
        if (pipeline_)
            pipeline_->upload(to, from, count);
        else
            std::copy_n(from, count, to);
    }

    const CeresProgram &program_;
    Workers &workers_;
    std::vector<double> state_, spare_, step_, moved_, plus_jacobians_, costs_;
    /* Both are empty on the CPU back end, whose arrays the host writes itself. */
    std::unique_ptr<UploadPipeline> pipeline_;
    std::vector<int64_t> chunk_ends_;
};

} // namespace detail
} // namespace vesta

#endif
