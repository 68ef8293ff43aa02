/* The structure of a ceres::Problem, read through its public API into plain arrays. */
#ifndef VESTA_DETAIL_CERES_PROGRAM_HPP
#define VESTA_DETAIL_CERES_PROGRAM_HPP

#include "vesta/detail/handles.hpp"
#include "vesta/detail/workers.hpp"

#include <ceres/cost_function.h>
#include <ceres/manifold.h>
#include <ceres/problem.h>

#include <limits>
#include <numeric>

namespace vesta
{
namespace detail
{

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
        ceres::ResidualBlockId id;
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

    CeresProgram(const ceres::Problem &problem, Workers &workers, vesta_context *context)
    {
        std::vector<double *> addresses;
        problem.GetParameterBlocks(&addresses);
        if (!std::is_sorted(addresses.begin(), addresses.end(), std::less<>()))
            std::sort(addresses.begin(), addresses.end(), std::less<>());
        read_blocks(problem, addresses, workers);
        read_terms(problem, workers);
        read_arguments(problem, addresses, workers);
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
    static void refuse_bounds(const ceres::Problem &problem, const Block &block)
    {
        const double none = std::numeric_limits<double>::max();
        for (int i = 0; i < block.size; i++)
            if (problem.GetParameterLowerBound(block.values, i) > -none ||
                problem.GetParameterUpperBound(block.values, i) < none)
                throw Failure(VESTA_UNSUPPORTED, "Vesta does not support bounds, but entry " +
                                                     std::to_string(i) +
                                                     " of a parameter block of size " +
                                                     std::to_string(block.size) + " has one");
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
                if (!block.constant)
                    refuse_bounds(problem, block);
            }
        });
    }

    void read_terms(const ceres::Problem &problem, Workers &workers)
    {
        std::vector<ceres::ResidualBlockId> ids;
        problem.GetResidualBlocks(&ids);
        terms.resize(ids.size());
        workers.run(0, problem.NumResidualBlocks(), [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++) {
                Term &term = terms[i];
                term.id = ids[i];
                term.function = problem.GetCostFunctionForResidualBlock(term.id);
                term.loss = problem.GetLossFunctionForResidualBlock(term.id);
                term.number = static_cast<int32_t>(i);
                term.rows = term.function->num_residuals();
                term.arity = static_cast<int32_t>(term.function->parameter_block_sizes().size());
            }
        });
    }

    void read_arguments(const ceres::Problem &problem, const std::vector<double *> &addresses,
                        Workers &workers)
    {
        int64_t count = 0;
        for (Term &term : terms)
            term.arguments = std::exchange(count, count + term.arity);
        arguments.resize(count);
        workers.run(0, problem.NumResidualBlocks(), [&](int64_t first, int64_t end) {
            std::vector<double *> used;
            for (int64_t i = first; i < end; i++) {
                problem.GetParameterBlocksForResidualBlock(terms[i].id, &used);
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
