#include "store/sql/snapshot.hpp"

#include "base/text.hpp"
#include "rules/claims_codec.hpp"
#include "store/sql/queries.hpp"

#include <charconv>
#include <utility>

namespace caslock::store {
namespace {

class RowReader {
public:
    explicit RowReader(std::span<Cell> cells) : cells_{cells} {}

    std::string text(Column column, std::string_view label) {
        auto& value = cells_[static_cast<std::size_t>(column)].text;
        if (!detail::is_text(value)) {
            complain(label, "is not UTF-8 text");
            return printable(value);
        }
        return std::move(value);
    }

    std::int64_t number(Column column, std::string_view label) {
        const auto value = cells_[static_cast<std::size_t>(column)].number;
        if (value >= 0 && value < rules::number_limit - 1) return value;
        complain(label, "is not a whole number from 0 to 2^53");
        return 0;
    }

    Time time(Column column, std::string_view label) {
        return Time{Duration{number(column, label)}};
    }

    void complain(std::string_view label, std::string_view fault) {
        if (damage_.empty()) damage_ = fmt::format("the column {} {}", label, fault);
    }

    [[nodiscard]] const std::string& damage() const { return damage_; }

private:
    std::span<Cell> cells_;
    std::string damage_;
};

}  // namespace

Snapshot to_snapshot(std::span<Cell> cells) {
    RowReader read{cells};
    Snapshot seen{.now = read.time(Column::now, "now")};
    auto& row = seen.row;
    row.name = read.text(Column::name, "name");
    seen.exists = !row.name.empty();
    if (!seen.exists) return seen;

    row.version = read.number(Column::version, "version");
    row.modified = read.time(Column::gmt_modified, "gmt_modified");
    auto& grant = row.exclusive;
    grant.id = read.text(Column::grant_id, "grant_id");
    grant.owner = read.text(Column::owner, "owner");
    grant.note = read.text(Column::note, "note");
    grant.token = read.number(Column::token, "token");
    grant.since = read.time(Column::acquired_at, "acquired_at");
    grant.expires_at = read.time(Column::expires_at, "expires_at");
    grant.hold_until = read.time(Column::hold_until, "hold_until");
    read.time(Column::claims_until, "claims_until");
    // One that is further off was made before the clock stepped back.
    const auto until = read.time(Column::yield_until, "yield_until");
    if (until > seen.now && until <= seen.now + max_reservation) seen.reserved_until = until;
    if (const auto state = rules::parse_state(read.text(Column::state, "state"))) {
        grant.state = *state;
    } else {
        read.complain("state", "is not free, held, detached or revoked");
    }
    if (!rules::decode_claims(cells[static_cast<std::size_t>(Column::claims)].text, row)) {
        read.complain("claims", "is not a JSON array of claims");
    }

    seen.damage = read.damage();
    if (!seen.damage.empty()) row = {.name = row.name};
    return seen;
}

std::string to_hex(std::string_view bytes) {
    std::string hex;
    for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return hex;
}

void decode_hex(std::span<Cell> cells) {
    for (auto& cell : cells) {
        const auto hex = std::exchange(cell.text, {});
        for (std::size_t at = 0; at + 2 <= hex.size(); at += 2) {
            unsigned char byte = 0;
            std::from_chars(&hex[at], &hex[at + 2], byte, 16);
            cell.text += static_cast<char>(byte);
        }
    }
}

Parameters to_parameters(const rules::Row& row, std::string_view claims) {
    const auto& grant = row.exclusive;
    return {{"name", row.name},
            {"next", row.version},
            {"state", to_string(grant.state)},
            {"id", grant.id},
            {"owner", grant.owner},
            {"note", grant.note},
            {"token", grant.token},
            {"since", micros(grant.since)},
            {"expiry", micros(grant.expires_at)},
            {"hold", micros(grant.hold_until)},
            {"claims", claims},
            {"until", micros(rules::claims_until(row))}};
}

}  // namespace caslock::store
