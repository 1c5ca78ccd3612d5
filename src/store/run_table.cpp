#include "store/run_table.hpp"

#include <array>

namespace caslock {

// The table has these words too.
std::string_view to_string(RunOutcome outcome) noexcept {
    constexpr std::array names{"running", "succeeded", "failed", "lost", "crashed"};
    return names[static_cast<std::size_t>(outcome)];
}

}  // namespace caslock
