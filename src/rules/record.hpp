// One lock as the table has it: a value for each column.
#pragma once

#include "rules/row.hpp"

#include <array>

namespace caslock::rules {

/// A row but for its name, with the defaults of a new one. Times are microseconds.
struct Record {
    std::string owner{};
    std::string state{"free"};
    std::string grant_id{};
    std::string note{};
    std::string claims{};
    std::int64_t version{};
    std::int64_t gmt_modified{};
    std::int64_t token{};
    std::int64_t acquired_at{};
    std::int64_t expires_at{};
    std::int64_t hold_until{};
    std::int64_t claims_until{};
    std::int64_t yield_until{};

    bool operator==(const Record&) const = default;
};

/// One of the two members is null.
struct Column {
    std::string_view name;
    std::string Record::*text{};
    std::int64_t Record::*number{};
};

inline constexpr std::array<Column, 13> columns{{
    {"owner", &Record::owner},
    {"state", &Record::state},
    {"grant_id", &Record::grant_id},
    {"note", &Record::note},
    {"claims", &Record::claims},
    {"version", nullptr, &Record::version},
    {"gmt_modified", nullptr, &Record::gmt_modified},
    {"token", nullptr, &Record::token},
    {"acquired_at", nullptr, &Record::acquired_at},
    {"expires_at", nullptr, &Record::expires_at},
    {"hold_until", nullptr, &Record::hold_until},
    {"claims_until", nullptr, &Record::claims_until},
    {"yield_until", nullptr, &Record::yield_until},
}};

inline std::int64_t micros(Time time) { return time.time_since_epoch().count(); }
inline Time from_micros(std::int64_t number) { return Time{Duration{number}}; }

/// With no reservation.
Record to_record(const Row& row);

/// Fills in all of `row` but its name. Returns why the record is no valid row, or nothing.
std::string from_record(const Record& record, Row& row);

/// Whether somebody has asked the others not to write. A reservation that ends further off than any
/// may was made before the clock stepped back.
inline bool is_reserved(const Record& record, Time now) {
    return record.yield_until > micros(now) && record.yield_until <= micros(now + max_reservation);
}

}  // namespace caslock::rules
