/**
 * Solvers for an unchanged g2o::SparseOptimizer, with any of its algorithms.
 *
 * Needs g2o of 2019 or later, built for double precision. docs/g2o.md lists where they differ from
 * g2o's own. Both also have status(), lastErrorMessage() and handle(), from detail/g2o_system.hpp.
 *
 * A constructor's `context` must outlive the solver. Null makes one of its own, on the CPU for as
 * long as the graph is small. `options` is copied, but not its arrays, which count by
 * hessianIndex().
 */
#ifndef VESTA_G2O_HPP
#define VESTA_G2O_HPP

#include "vesta/detail/g2o_system.hpp"

#include <g2o/core/block_solver.h>
#include <g2o/core/sparse_optimizer.h>
#include <g2o/stuff/timeutil.h>

namespace vesta
{

/**
 * In place of g2o::LinearSolverCSparse and its kin, inside a g2o::BlockSolver. That still forms
 * any Schur complement on the host, so with marginalized vertices prefer vesta::BlockSolver.
 */
template <typename MatrixType>
class LinearSolver : public g2o::LinearSolver<MatrixType>, public detail::G2oSystem
{
    using Blocks = g2o::SparseBlockMatrix<MatrixType>;

  public:
    explicit LinearSolver(vesta_context *context = nullptr,
                          const vesta_solver_options *options = nullptr)
        : G2oSystem(context, options)
    {
    }

    /** Has nothing to do, since each call compares its pattern with the one last analyzed. */
    bool init() override
    {
        return true;
    }

    bool solve(const Blocks &a, double *x, double *b) override
    {
        return solve_system([&] { load(a); }, 0, b, x, static_cast<size_t>(a.cols()));
    }

    /** If `blocks` is null it is made, with an array for each block. The caller delete[]s them. */
    bool solveBlocks(double **&blocks, const Blocks &a) override
    {
        return attempt([&] {
            load(a);
            const bool allocates = !blocks;
            Pairs diagonal;
            for (int k = 0; k < static_cast<int>(a.blockCols().size()); k++)
                diagonal.emplace_back(k, k);
            invert(diagonal, 0, [&](size_t k, const double *block, int count) {
                if (!blocks)
                    blocks = new double *[diagonal.size()];
                if (allocates)
                    blocks[k] = new double[count];
                std::copy_n(block, count, blocks[k]);
            });
        });
    }

    bool solvePattern(g2o::SparseBlockMatrix<g2o::MatrixX> &inverse, const Pairs &pairs,
                      const Blocks &a) override
    {
        return attempt([&] {
            load(a);
            invert(pairs, 0, inverse);
        });
    }

    /** Accepted for the programs that call it. Vesta always orders by blocks. */
    void setBlockOrdering(bool)
    {
    }

    bool blockOrdering() const
    {
        return true;
    }

  private:
    void load(const Blocks &a)
    {
        detail::G2oPattern upper;
        std::vector<const MatrixType *> blocks;
        for (int column = 0; column < static_cast<int>(a.blockCols().size()); column++) {
            for (const auto &entry : a.blockCols()[column])
                if (entry.first <= column) {
                    upper.cell_columns.push_back(entry.first);
                    blocks.push_back(entry.second);
                }
            upper.sizes.push_back(a.colsOfBlock(column));
            upper.row_cells.push_back(static_cast<int64_t>(blocks.size()));
        }
        analyze(std::move(upper));
        int64_t cell = 0;
        for (const MatrixType *block : blocks)
            Eigen::Map<g2o::MatrixX>(cell_values(cell++), block->rows(), block->cols()) = *block;
        values_changed();
    }
};

/**
 * In place of any g2o::BlockSolver together with its linear solver, for vertices of any sizes.
 * Edges add to the Hessian where it is uploaded from, and the Schur complement is formed on the
 * device. Vesta chooses what to eliminate, whichever vertices are marginalized.
 */
class BlockSolver : public g2o::BlockSolverBase, public detail::G2oSystem
{
  public:
    explicit BlockSolver(vesta_context *context = nullptr,
                         const vesta_solver_options *options = nullptr)
        : G2oSystem(context, options)
    {
    }

    bool init(g2o::SparseOptimizer *optimizer, bool = false) override
    {
        _optimizer = optimizer;
        return true;
    }

    bool buildStructure(bool = false) override
    {
        lambda_ = 0;
        size_t size = 0;
        pose_columns_ = 0;
        for (g2o::OptimizableGraph::Vertex *vertex : _optimizer->indexMapping()) {
            /* As in g2o, the marginalized vertices come last and count their columns anew. */
            vertex->setColInHessian(
                static_cast<int>(vertex->marginalized() ? size - pose_columns_ : size));
            size += vertex->dimension();
            pose_columns_ += vertex->marginalized() ? 0 : vertex->dimension();
        }
        resizeVector(size);
        if (attempt([&] { analyze(graph_pattern()); })) {
            map_hessian();
            return true;
        }
        /* g2o may go on regardless, and computeLambdaInit() then reads each vertex's block. */
        map_to_scratch();
        return false;
    }

    bool updateStructure(const std::vector<g2o::HyperGraph::Vertex *> &,
                         const g2o::HyperGraph::EdgeSet &) override
    {
        return buildStructure();
    }

    bool buildSystem() override
    {
        if (!handle())
            return false;
        lambda_ = 0;
        clear_values();
        for (g2o::OptimizableGraph::Vertex *vertex : _optimizer->indexMapping())
            vertex->clearQuadraticForm();
        add_edges();
        for (g2o::OptimizableGraph::Vertex *vertex : _optimizer->indexMapping())
            vertex->copyB(_b + block_starts()[vertex->hessianIndex()]);
        return true;
    }

    bool solve() override
    {
        const double start = g2o::get_monotonic_time();
        const bool solved = solve_system([] {}, lambda_, _b, _x, _xSize);
        if (g2o::G2OBatchStatistics *statistics = g2o::G2OBatchStatistics::globalStats()) {
            statistics->timeLinearSolver = g2o::get_monotonic_time() - start;
            statistics->hessianDimension = _xSize;
            statistics->hessianPoseDimension = pose_columns_;
            statistics->hessianLandmarkDimension = _xSize - pose_columns_;
        }
        return solved;
    }

    /** Blocks of the inverse of the whole Hessian, for marginalized vertices too. */
    bool computeMarginals(g2o::SparseBlockMatrix<g2o::MatrixX> &inverse,
                          const Pairs &pairs) override
    {
        const double start = g2o::get_monotonic_time();
        const bool found = attempt([&] { invert(pairs, lambda_, inverse); });
        if (g2o::G2OBatchStatistics *statistics = g2o::G2OBatchStatistics::globalStats())
            statistics->timeMarginals = g2o::get_monotonic_time() - start;
        return found;
    }

    /** Lambda is added on the device, so the vertices' own blocks stay undamped. */
    bool setLambda(double lambda, bool backup = false) override
    {
        if (backup)
            saved_lambda_ = lambda_;
        lambda_ += lambda;
        return true;
    }

    void restoreDiagonal() override
    {
        lambda_ = saved_lambda_;
    }

    /** Adds the product with the whole Hessian to `y`. */
    void multiplyHessian(double *y, const double *x) const override
    {
        const std::vector<int> &starts = block_starts();
        for_each_cell([&](int row, int column, const double *values) {
            for (int i = starts[row]; i < starts[row + 1]; i++)
                for (int j = starts[column]; j < starts[column + 1]; j++, values++) {
                    y[i] += (i == j ? *values + lambda_ : *values) * x[j];
                    if (row != column)
                        y[j] += *values * x[i];
                }
        });
    }

    /** Writes the whole Hessian, undamped, for Octave. */
    bool saveHessian(const std::string &path) const override
    {
        auto hessian = empty_matrix();
        for_each_cell([&](int row, int column, const double *values) {
            g2o::MatrixX *block = hessian.block(column, row, true);
            std::copy_n(values, block->size(), block->data());
        });
        return handle() && hessian.writeOctave(path.c_str(), true);
    }

    bool supportsSchur() override
    {
        return true;
    }

    bool schur() override
    {
        return schur_;
    }

    void setSchur(bool schur) override
    {
        schur_ = schur;
    }

    /** No file is written after a failure: lastErrorMessage() names the block at fault. */
    void setWriteDebug(bool) override
    {
    }

    bool writeDebug() const override
    {
        return false;
    }

  private:
    /* Visits each two free vertices of each edge: their places in it, then in the Hessian. */
    template <typename Visit>
    void for_each_link(Visit visit) const
    {
        for (g2o::OptimizableGraph::Edge *edge : _optimizer->activeEdges()) {
            const auto index = [&](int k) {
                return static_cast<g2o::OptimizableGraph::Vertex *>(edge->vertex(k))
                    ->hessianIndex();
            };
            for (int j = 1; j < static_cast<int>(edge->vertices().size()); j++)
                for (int i = 0; i < j; i++)
                    if (index(i) >= 0 && index(j) >= 0)
                        visit(edge, i, j, index(i), index(j));
        }
    }

    template <typename Visit>
    void for_each_cell(Visit visit) const
    {
        const detail::G2oPattern &lower = pattern();
        for (int row = 0; handle() && row < static_cast<int>(lower.sizes.size()); row++)
            for (int64_t cell = lower.row_cells[row]; cell < lower.row_cells[row + 1]; cell++)
                visit(row, lower.cell_columns[cell], cell_values(cell));
    }

    detail::G2oPattern graph_pattern() const
    {
        const auto &vertices = _optimizer->indexMapping();
        std::vector<std::pair<int32_t, int32_t>> links;
        std::vector<int64_t> ends(vertices.size() + 1);
        for_each_link([&](g2o::OptimizableGraph::Edge *, int, int, int one, int other) {
            links.emplace_back(std::max(one, other), std::min(one, other));
            ends[links.back().first + 1]++;
        });
        std::partial_sum(ends.begin(), ends.end(), ends.begin());
        std::vector<int32_t> columns(links.size());
        for (const auto &link : links)
            columns[ends[link.first]++] = link.second;

        detail::G2oPattern lower;
        int32_t *first = columns.data();
        for (int32_t row = 0; row < static_cast<int32_t>(vertices.size()); row++) {
            int32_t *end = columns.data() + ends[row];
            std::sort(first, end);
            std::unique_copy(first, std::lower_bound(first, end, row),
                             std::back_inserter(lower.cell_columns));
            lower.cell_columns.push_back(row);
            lower.sizes.push_back(vertices[row]->dimension());
            lower.row_cells.push_back(static_cast<int64_t>(lower.cell_columns.size()));
            first = end;
        }
        return lower;
    }

    void map_hessian()
    {
        clear_values();
        for (g2o::OptimizableGraph::Vertex *vertex : _optimizer->indexMapping())
            vertex->mapHessianMemory(block_values(vertex->hessianIndex(), vertex->hessianIndex()));
        for_each_link([&](g2o::OptimizableGraph::Edge *edge, int i, int j, int one, int other) {
            edge->mapHessianMemory(block_values(one, other), i, j, one > other);
        });
    }

    void map_to_scratch()
    {
        size_t widest = 0;
        for (const g2o::OptimizableGraph::Vertex *vertex : _optimizer->indexMapping())
            widest = std::max(widest, static_cast<size_t>(vertex->dimension()));
        scratch_.assign(widest * widest, 0);
        for (g2o::OptimizableGraph::Vertex *vertex : _optimizer->indexMapping())
            vertex->mapHessianMemory(scratch_.data());
        std::fill_n(_b, _xSize, 0.0);
    }

    /* Only a g2o that was built with OpenMP locks its vertices, so that threads may share them. */
    void add_edges()
    {
        const auto &edges = _optimizer->activeEdges();
#ifdef G2O_OPENMP
        g2o::JacobianWorkspace workspace = _optimizer->jacobianWorkspace();
#pragma omp parallel for firstprivate(workspace) if (edges.size() > 100)
#else
        g2o::JacobianWorkspace &workspace = _optimizer->jacobianWorkspace();
#endif
        for (size_t k = 0; k < edges.size(); k++) {
            edges[k]->linearizeOplus(workspace);
            edges[k]->constructQuadraticForm();
        }
    }

    double lambda_ = 0, saved_lambda_ = 0;
    size_t pose_columns_ = 0;
    bool schur_ = true;
    std::vector<double> scratch_;
};

} // namespace vesta

#endif
