#include "rules/record.hpp"

#include "base/text.hpp"
#include "rules/claims_codec.hpp"

namespace caslock::rules {
namespace {

std::string damage_of(std::string_view column, std::string_view fault) {
    return fmt::format("the column {} {}", column, fault);
}

}  // namespace

Record to_record(const Row& row) {
    const auto& grant = row.exclusive;
    return {.owner = grant.owner,
            .state = std::string{to_string(grant.state)},
            .grant_id = grant.id,
            .note = grant.note,
            .claims = encode_claims(row),
            .version = row.version,
            .gmt_modified = micros(row.modified),
            .token = grant.token,
            .acquired_at = micros(grant.since),
            .expires_at = micros(grant.expires_at),
            .hold_until = micros(grant.hold_until),
            .claims_until = micros(claims_until(row))};
}

std::string from_record(const Record& record, Row& row) {
    for (const auto& [name, text, number] : columns) {
        if (number != nullptr && (record.*number < 0 || record.*number > max_version))
            return damage_of(name, "is not a whole number from 0 to 2^53");
        if (text != nullptr && text != &Record::claims && !detail::is_text(record.*text))
            return damage_of(name, "is not UTF-8 text");
    }
    const auto state = parse_state(record.state);
    if (!state) return damage_of("state", "is not free, held, detached or revoked");
    if (!decode_claims(record.claims, row))
        return damage_of("claims", "is not a JSON array of claims");

    row.version = record.version;
    row.modified = from_micros(record.gmt_modified);
    row.exclusive = {{.id = record.grant_id,
                      .owner = record.owner,
                      .since = from_micros(record.acquired_at),
                      .expires_at = from_micros(record.expires_at)},
                     *state,
                     record.token,
                     from_micros(record.hold_until),
                     record.note};
    return {};
}

}  // namespace caslock::rules
