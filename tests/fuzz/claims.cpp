#include "parsers.hpp"
#include "rules/acquire.hpp"
#include "rules/claims_codec.hpp"
#include "rules/revoke.hpp"

namespace caslock::fuzz {

bool claims(std::string_view input) {
    rules::Row row;
    if (!rules::decode_claims(input, row)) return false;

    rules::Row again;
    require(rules::decode_claims(rules::encode_claims(row), again) && again == row,
            "claims that are written back read the same, with their unknown keys");

    // Whatever is accepted reaches the rules. The seeds' times lie on both sides of this one.
    const Time now{Duration{1000}};
    const auto is_active = [&](const rules::Grant& grant) { return grant.active(now); };
    const bool has_readers = std::ranges::any_of(row.shared, is_active);
    rules::reap(row, now, Duration{500});
    const rules::Request writer{.id = std::string(input.size() + 1, 'w'), .lease = min_lease};
    const auto attempt = rules::acquire(row, now, writer, rules::IfBusy::queue);
    require(!(attempt.token && has_readers), "a writer is not granted beside a reader");
    return true;
}

}  // namespace caslock::fuzz
