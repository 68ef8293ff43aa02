/* For dynamic_sparsity: the Jacobian's entries that are not zero, and a pattern that holds them. */
#ifndef VESTA_DETAIL_CERES_PATTERN_HPP
#define VESTA_DETAIL_CERES_PATTERN_HPP

#include "vesta/detail/ceres_program.hpp"

#include <iterator>

namespace vesta
{
namespace detail
{

class CeresPattern
{
  public:
    /* The pattern starts empty. */
    explicit CeresPattern(const CeresProgram &program)
        : program_(program), rows_(program.sizes.rows), starts_(program.sizes.rows + 1)
    {
    }

    /* Threads may do this for different terms at once. */
    void record(const CeresProgram::Term &term, const double *cells)
    {
        for (int32_t i = 0; i < term.rows; i++)
            rows_[term.row + i].clear();
        for (int32_t argument = 0; argument < term.arity; argument++) {
            const CeresBlock &block = program_.argument(term, argument);
            for (int32_t i = 0; !block.constant && i < term.rows; i++)
                for (int32_t j = 0; j < block.tangent_size; j++, cells++)
                    if (*cells != 0)
                        rows_[term.row + i].push_back({block.column + j, *cells});
        }
        for (int32_t i = 0; i < term.rows; i++)
            std::sort(rows_[term.row + i].begin(), rows_[term.row + i].end(),
                      [](const Entry &a, const Entry &b) { return a.column < b.column; });
    }

    /* Lays the recorded entries out in the pattern, and returns whether all have a place. */
    bool scatter(std::vector<double> &values) const
    {
        values.assign(columns_.size(), 0);
        for (size_t row = 0; row < rows_.size(); row++) {
            int64_t place = starts_[row];
            for (const Entry &entry : rows_[row]) {
                while (place < starts_[row + 1] && columns_[place] < entry.column)
                    place++;
                if (place == starts_[row + 1] || columns_[place] != entry.column)
                    return false;
                values[place] = entry.value;
            }
        }
        return true;
    }

    /*
     * Makes room for the recorded entries. Those that have become zero tend to come back, so they
     * keep their places until they are the majority.
     */
    void grow()
    {
        size_t entries = 0;
        for (const std::vector<Entry> &row : rows_)
            entries += row.size();
        const bool keeps = columns_.size() <= 2 * entries;
        std::vector<int32_t> columns, wanted;
        for (int64_t row = 0, first = 0; row < program_.sizes.rows; row++) {
            wanted.clear();
            for (const Entry &entry : rows_[row])
                wanted.push_back(entry.column);
            const int64_t end = keeps ? starts_[row + 1] : first;
            std::set_union(wanted.begin(), wanted.end(), columns_.begin() + first,
                           columns_.begin() + end, std::back_inserter(columns));
            first = std::exchange(starts_[row + 1], static_cast<int64_t>(columns.size()));
        }
        columns_.swap(columns);
    }

    Matrix create_jacobian(vesta_context *context) const
    {
        auto layout = initialized(vesta_compressed_layout_init);
        layout.rows = program_.sizes.rows;
        layout.columns = program_.columns;
        layout.starts = starts_.data();
        layout.start_bits = 64;
        layout.indices = columns_.data();
        return create<Matrix>(vesta_matrix_create_compressed, context, &layout);
    }

  private:
    struct Entry {
        int32_t column;
        double value;
    };

    const CeresProgram &program_;
    std::vector<std::vector<Entry>> rows_;
    std::vector<int64_t> starts_; /* The pattern, as CSR. */
    std::vector<int32_t> columns_;
};

} // namespace detail
} // namespace vesta

#endif
