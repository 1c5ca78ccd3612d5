#include "store/connection/probe.hpp"

namespace caslock::store {
namespace {

// No name is empty, and a deadline of 0 has passed. An empty batch needs no more than that, and a
// false condition would keep the server from even reading it.
void match_no_row(Parameters& parameters, bool is_batch) {
    for (auto& [key, value] : parameters) {
        if (std::holds_alternative<Scalars>(value)) {
            value = Scalars{};
        } else if (!is_batch) {
            std::visit([](auto& held) { held = {}; }, value);
        }
    }
}

}  // namespace

Lacks probe(Connection& connection, Query query, Parameters parameters, Instant deadline) {
    match_no_row(parameters, query.is_batch());
    const auto believed = query.capabilities;
    const auto form = [&](Capabilities some) {
        query.capabilities = some;
        return query;
    };
    const auto text = [&](Capabilities some) {
        return compose(form(some), connection.dialect(), {}).text;
    };
    const auto is_rejected = [&](Capabilities some) {
        return !connection.try_run(form(some), parameters, deadline);
    };

    const auto needed = query.needs();
    auto good = needed ? Capabilities{Capability::returning, *needed} : Capabilities{};
    if (is_rejected(good)) return needed ? Lacks{{*needed}} : Lacks{};

    Lacks lacks{.suspect = needed};
    for (const auto one : every_capability) {
        if (!believed.has(one)) continue;
        const bool is_used = text(good.with(one)) != text(good);
        if (is_used && is_rejected(good.with(one))) {
            lacks.proven = lacks.proven.with(one);
            continue;
        }
        good = good.with(one);
        if (is_used) lacks.suspect = one;
    }
    return lacks;
}

}  // namespace caslock::store
