/* The structure of a ceres::Problem, read into plain arrays. */
#ifndef VESTA_DETAIL_CERES_PROGRAM_HPP
#define VESTA_DETAIL_CERES_PROGRAM_HPP

#include "vesta/detail/handles.hpp"
#include "vesta/detail/workers.hpp"

#include <ceres/cost_function.h>
#include <ceres/evaluation_callback.h>
#include <ceres/manifold.h>
#include <ceres/problem.h>
#include <ceres/version.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace vesta
{
namespace detail
{

inline bool all_finite(const double *values, int64_t count)
{
    return std::all_of(values, values + count, [](double value) { return std::isfinite(value); });
}

inline const ceres::Problem::Options &options_of(const ceres::Problem &problem)
{
#if CERES_VERSION_MAJOR > 2 || CERES_VERSION_MINOR >= 2
    return problem.options();
#else
    /*
     * No public call of Ceres 2.1 tells whether a problem has an EvaluationCallback. In that
     * release a Problem is one pointer, to an implementation whose first member is the options.
     */
    static_assert(sizeof problem == sizeof(void *), "this is not the Problem of Ceres 2.1");
    const void *implementation = nullptr;
    std::memcpy(static_cast<void *>(&implementation), static_cast<const void *>(&problem),
                sizeof implementation);
    return *static_cast<const ceres::Problem::Options *>(implementation);
#endif
}

/*
 * A parameter block that is not constant and that some residual block uses is a variable, and has a
 * column block. A residual block is a term, and has a row block if it uses a variable. Both keep
 * the order in which the terms name them, so no result depends on an address.
 */
class CeresProgram
{
  public:
    struct Block {
        double *values; /* The caller's. */
        const ceres::Manifold *manifold;
        int32_t size, tangent_size;
        bool constant;
        int32_t column_block; /* -1 unless it is a variable. */
        /* Where a variable starts in the state, in a step, and among the manifolds' Jacobians. */
        int64_t state, column, plus_jacobian;
    };

    struct Term {
        const ceres::CostFunction *function;
        const ceres::LossFunction *loss;
        int32_t number; /* In the order of Problem::GetResidualBlocks(). */
        int32_t rows, arity;
        int64_t arguments;  /* Where its blocks start in `arguments`. */
        int64_t row, value; /* Where it starts in the residuals and in the Jacobian. */
    };

    std::vector<Block> blocks;      /* By address. */
    std::vector<int32_t> variables; /* The block of each column block. */
    std::vector<int32_t> arguments; /* The blocks of each term. */
    std::vector<Term> terms;        /* Those with a row block come first. */
    int64_t row_blocks = 0;
    int64_t rows = 0, columns = 0, values = 0, state_size = 0, plus_jacobian_size = 0;
    Matrix jacobian;
    ceres::EvaluationCallback *evaluation_callback; /* Null if the problem has none. */

    CeresProgram(const ceres::Problem &problem, Workers &workers, vesta_context *context)
        : evaluation_callback(options_of(problem).evaluation_callback)
    {
        std::vector<double *> addresses;
        problem.GetParameterBlocks(&addresses);
        if (!std::is_sorted(addresses.begin(), addresses.end(), std::less<>()))
            std::sort(addresses.begin(), addresses.end(), std::less<>());
        read_blocks(problem, addresses, workers);
        std::vector<ceres::ResidualBlockId> ids;
        problem.GetResidualBlocks(&ids);
        read_terms(problem, ids, workers);
        read_arguments(problem, ids, addresses, workers);
        lay_out(context);
    }

    const Block &argument(const Term &term, int32_t i) const
    {
        return blocks[arguments[term.arguments + i]];
    }

    /* Also defined at row_blocks, where they are the totals. */
    int64_t row_of(int64_t row_block) const
    {
        return row_block < row_blocks ? terms[row_block].row : rows;
    }

    int64_t value_of(int64_t row_block) const
    {
        return row_block < row_blocks ? terms[row_block].value : values;
    }

  private:
    /* As in Ceres, a block must be finite and feasible even if it is constant or unused. */
    static void check_entry(const ceres::Problem &problem, const Block &block, int i)
    {
        const auto entry = [&] {
            return "entry " + std::to_string(i) + " of a parameter block of size " +
                   std::to_string(block.size);
        };
        const double value = block.values[i], none = std::numeric_limits<double>::max();
        const double lower = problem.GetParameterLowerBound(block.values, i);
        const double upper = problem.GetParameterUpperBound(block.values, i);
        if (!std::isfinite(value))
            throw Failure(VESTA_NOT_FINITE, entry() + " is not finite");
        if (block.constant && (value < lower || value > upper))
            throw Failure(VESTA_INVALID_ARGUMENT, entry() + " is constant, and outside its bounds");
        if (!block.constant && (lower > -none || upper < none))
            throw Failure(VESTA_UNSUPPORTED,
                          "Vesta does not support bounds, but " + entry() + " has one");
    }

    /* Ceres searches a tree for each of these questions, which makes them worth the threads. */
    void read_blocks(const ceres::Problem &problem, const std::vector<double *> &addresses,
                     Workers &workers)
    {
        blocks.resize(addresses.size());
        workers.run(0, problem.NumParameterBlocks(), [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++) {
                Block &block = blocks[i];
                block.values = addresses[i];
                block.manifold = problem.GetManifold(block.values);
                block.size = problem.ParameterBlockSize(block.values);
                block.tangent_size = block.manifold ? block.manifold->TangentSize() : block.size;
                block.constant = problem.IsParameterBlockConstant(block.values);
                block.column_block = -1;
                for (int entry = 0; entry < block.size; entry++)
                    check_entry(problem, block, entry);
            }
        });
    }

    void read_terms(const ceres::Problem &problem, const std::vector<ceres::ResidualBlockId> &ids,
                    Workers &workers)
    {
        terms.resize(ids.size());
        workers.run(0, problem.NumResidualBlocks(), [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++) {
                Term &term = terms[i];
                term.function = problem.GetCostFunctionForResidualBlock(ids[i]);
                term.loss = problem.GetLossFunctionForResidualBlock(ids[i]);
                term.number = static_cast<int32_t>(i);
                term.rows = term.function->num_residuals();
                term.arity = static_cast<int32_t>(term.function->parameter_block_sizes().size());
            }
        });
    }

    void read_arguments(const ceres::Problem &problem,
                        const std::vector<ceres::ResidualBlockId> &ids,
                        const std::vector<double *> &addresses, Workers &workers)
    {
        int64_t count = 0;
        for (Term &term : terms)
            term.arguments = std::exchange(count, count + term.arity);
        arguments.resize(count);
        workers.run(0, problem.NumResidualBlocks(), [&](int64_t first, int64_t end) {
            std::vector<double *> used;
            for (int64_t i = first; i < end; i++) {
                problem.GetParameterBlocksForResidualBlock(ids[i], &used);
                int32_t *argument = arguments.data() + terms[i].arguments;
                for (double *address : used)
                    *argument++ =
                        static_cast<int32_t>(std::lower_bound(addresses.begin(), addresses.end(),
                                                              address, std::less<>()) -
                                             addresses.begin());
            }
        });
    }

    int32_t column_block_of(int32_t index)
    {
        Block &block = blocks[index];
        if (block.column_block < 0) {
            block.column_block = static_cast<int32_t>(variables.size());
            variables.push_back(index);
            block.state = std::exchange(state_size, state_size + block.size);
            block.column = std::exchange(columns, columns + block.tangent_size);
            block.plus_jacobian = plus_jacobian_size;
            if (block.manifold)
                plus_jacobian_size += int64_t{block.size} * block.tangent_size;
        }
        return block.column_block;
    }

    /* Appends a cell for each of the term's variables, and returns whether it has any. */
    bool add_cells(Term &term, std::vector<int32_t> &cell_columns)
    {
        term.row = rows;
        term.value = values;
        for (int32_t i = 0; i < term.arity && term.rows > 0; i++) {
            const int32_t index = arguments[term.arguments + i];
            if (!blocks[index].constant) {
                cell_columns.push_back(column_block_of(index));
                values += int64_t{term.rows} * blocks[index].tangent_size;
            }
        }
        return values > term.value;
    }

    void lay_out(vesta_context *context)
    {
        std::vector<int32_t> row_sizes, column_sizes, cell_columns;
        std::vector<int64_t> row_cells{0};
        row_sizes.reserve(terms.size());
        row_cells.reserve(terms.size() + 1);
        cell_columns.reserve(arguments.size());
        for (Term &term : terms)
            if (add_cells(term, cell_columns)) {
                rows += term.rows;
                row_sizes.push_back(term.rows);
                row_cells.push_back(static_cast<int64_t>(cell_columns.size()));
                std::swap(terms[row_blocks++], term);
            }
        column_sizes.reserve(variables.size());
        for (const int32_t index : variables)
            column_sizes.push_back(blocks[index].tangent_size);

        auto layout = initialized(vesta_block_sparse_layout_init);
        layout.row_blocks = row_blocks;
        layout.column_blocks = static_cast<int64_t>(variables.size());
        layout.row_block_sizes = row_sizes.data();
        layout.column_block_sizes = column_sizes.data();
        layout.row_cells = row_cells.data();
        layout.cell_columns = cell_columns.data();
        jacobian = create<Matrix>(vesta_matrix_create_block_sparse, context, &layout);
    }
};

} // namespace detail
} // namespace vesta

#endif
