#include "rules/row.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace caslock::rules {
namespace {

constexpr std::array<std::string_view, 4> state_names{"free", "held", "detached", "revoked"};

template <class AnyRow>
auto all_grants(AnyRow& row) {
    std::vector all{&row.exclusive};
    for (auto& grant : row.shared) all.push_back(&grant);
    return all;
}

}  // namespace

std::string_view to_string(State state) { return state_names.at(static_cast<std::size_t>(state)); }

std::optional<State> parse_state(std::string_view text) {
    const auto* found = std::ranges::find(state_names, text);
    if (found == state_names.end()) return std::nullopt;
    return static_cast<State>(found - state_names.begin());
}

std::vector<const Grant*> grants(const Row& row) { return all_grants(row); }
std::vector<Grant*> grants(Row& row) { return all_grants(row); }

const Grant* find_grant(const Row& row, std::string_view id) {
    if (row.exclusive.id == id) return &row.exclusive;
    const auto found = std::ranges::find(row.shared, id, &Grant::id);
    return found == row.shared.end() ? nullptr : &*found;
}

Grant* find_grant(Row& row, std::string_view id) {
    return const_cast<Grant*>(find_grant(std::as_const(row), id));
}

Time claims_until(const Row& row) {
    Time latest{};
    for (const auto& grant : row.shared) latest = std::max(latest, grant.expires_at);
    for (const auto& waiter : row.queue) latest = std::max(latest, waiter.expires_at);
    return latest;
}

}  // namespace caslock::rules
