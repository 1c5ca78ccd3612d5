// How the values of many rows travel in one statement.
#pragma once

#include "store/sql/statement.hpp"

namespace caslock::store {

/// The inputs that differ from row to row of a batch. The first is the name.
std::vector<rules::Input> varying_inputs(Query query);

/// Parameters in which those that have a value for each row are encoded in one of the BatchForms.
class EncodedBatch {
public:
    /// The parameters with a value for each row must come in the order of varying_inputs().
    EncodedBatch(const Parameters& given, BatchForm form);
    EncodedBatch(const EncodedBatch&) = delete;

    [[nodiscard]] const Parameters& parameters() const { return parameters_; }

private:
    std::deque<std::string> texts_;
    Parameters parameters_;
};

}  // namespace caslock::store
