#pragma once

#include <string>
#include <vector>

namespace caslock::cli {

/// Prints lines of cells in columns. It aligns a page of lines at a time, so its memory is bounded;
/// a later page may widen a column.
class AlignedLines {
public:
    void add(std::vector<std::string> cells);
    void flush();

private:
    std::vector<std::vector<std::string>> page_;
    std::vector<std::size_t> widths_;
};

}  // namespace caslock::cli
