#include "rules/claims_codec.hpp"

#include "base/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace caslock::rules {
namespace {

using Json = nlohmann::json;

// id, owner, state, note; limit, since, expiry, token, minimum hold, end of turn, run length,
// next look.
constexpr std::string_view text_keys = "iosn";
constexpr std::string_view number_keys = "laethdcw";

bool is_one_of(std::string_view keys, std::string_view key) {
    return key.size() == 1 && keys.find(key.front()) != std::string_view::npos;
}

bool is_known(std::string_view key) {
    return is_one_of(text_keys, key) || is_one_of(number_keys, key);
}

void append_number(std::string& out, char key, std::int64_t number) {
    const fmt::format_int digits{number};
    out.append({',', '"', key, '"', ':'}).append(digits.data(), digits.size());
}

void append_time(std::string& out, char key, Time time) {
    if (time != Time{}) append_number(out, key, time.time_since_epoch().count());
}

void append_text(std::string& out, char key, std::string_view text) {
    if (!text.empty()) append_json(out.append({',', '"', key, '"', ':'}), text);
}

void open_claim(std::string& out, const Claim& claim) {
    append_json(out.append(out.empty() ? "[" : ",").append("{\"i\":"), claim.id);
    append_text(out, 'o', claim.owner);
    if (claim.mode == Mode::shared) append_number(out, 'l', static_cast<std::int64_t>(claim.limit));
    append_time(out, 'a', claim.since);
    append_time(out, 'e', claim.expires_at);
    out += claim.unknown_keys;
}

void append_waiter(std::string& out, const Waiter& waiter) {
    open_claim(out, waiter);
    if (waiter.run_length > 0)
        append_number(out, 'c', static_cast<std::int64_t>(waiter.run_length));
    append_time(out, 'w', waiter.next_look);
    append_time(out, 'd', waiter.turn_ends);
    out += claim_end;
}

void append_grant(std::string& out, const Grant& grant) {
    open_claim(out, grant);
    append_text(out, 's', to_string(grant.state));
    append_number(out, 't', grant.token);
    append_time(out, 'h', grant.hold_until);
    append_text(out, 'n', grant.note);
    out += claim_end;
}

// The text of one claim, before and after the number of `key`.
std::pair<std::string, std::string> split_at_number(const std::string& claim, char key) {
    const std::string label{',', '"', key, '"', ':'};
    const auto number = claim.find(label) + label.size();
    return {claim.substr(1, number - 1), claim.substr(claim.find_first_of(",}", number))};
}

// Every poll of a long queue parses it, and a document tree would cost three times as much.
class Reader final : public Json::json_sax_t {
public:
    explicit Reader(Row& row) : row_{row} {}

    [[nodiscard]] bool met_unknown_keys() const { return met_unknown_keys_; }

    bool start_array(std::size_t /*size*/) override { return open(depth_ == 0); }
    bool start_object(std::size_t /*size*/) override { return open(depth_ == 1); }
    bool end_array() override { return --depth_ >= 0; }
    bool end_object() override { return --depth_ != 1 || finish_claim(); }

    bool key(string_t& key) override {
        if (depth_ == claim_depth) {
            key_ = is_known(key) ? key.front() : unknown;
            met_unknown_keys_ = met_unknown_keys_ || key_ == unknown;
        }
        return true;
    }

    bool string(string_t& text) override {
        if (skipping()) return true;
        if (depth_ != claim_depth || text.find('\0') != string_t::npos) return false;
        if (key_ == 's') return (state_ = parse_state(text)).has_value();
        if (key_ == 'i') claim_.id = text;
        if (key_ == 'o') claim_.owner = text;
        if (key_ == 'n') claim_.note = text;
        return is_one_of(text_keys, {&key_, 1});
    }

    bool number_unsigned(number_unsigned_t number) override {
        if (skipping()) return true;
        if (depth_ != claim_depth || number >= number_limit) return false;
        const Time time{Duration{number}};
        if (key_ == 'l') {
            claim_.mode = Mode::shared;
            claim_.limit = number;
        }
        if (key_ == 'a') claim_.since = time;
        if (key_ == 'e') claim_.expires_at = time;
        if (key_ == 't') claim_.token = static_cast<Token>(number);
        if (key_ == 'h') claim_.hold_until = time;
        if (key_ == 'd') waiter_.turn_ends = time;
        if (key_ == 'w') waiter_.next_look = time;
        if (key_ == 'c') waiter_.run_length = std::min<std::size_t>(number, max_run_length);
        return is_one_of(number_keys, {&key_, 1});
    }

    bool null() override { return skipping(); }
    bool boolean(bool /*value*/) override { return skipping(); }
    bool number_integer(number_integer_t /*value*/) override { return skipping(); }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
        return skipping();
    }
    bool binary(binary_t& /*value*/) override { return false; }
    bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                     const Json::exception& /*error*/) override {
        return false;
    }

private:
    static constexpr int claim_depth = 2;
    static constexpr int max_depth = 32;
    static constexpr char unknown = '?';

    [[nodiscard]] bool skipping() const { return depth_ >= claim_depth && key_ == unknown; }

    bool open(bool expected) {
        const bool allowed = expected || skipping();
        return ++depth_ <= max_depth && allowed;
    }

    bool finish_claim() {
        auto claim = std::exchange(claim_, {});
        const auto state = std::exchange(state_, {});
        auto waiter = std::exchange(waiter_, {});
        if (claim.id.empty() || claim.expires_at == Time{}) return false;
        if (!state) {
            // Arrival order is also the order of `since`, which deadlock detection relies on.
            if (!row_.queue.empty() && row_.queue.back().since >= claim.since) return false;
            static_cast<Claim&>(waiter) = std::move(static_cast<Claim&>(claim));
            row_.queue.push_back(std::move(waiter));
            return row_.shared.empty();
        }
        claim.state = *state;
        return row_.shared.emplace_back(std::move(claim)).mode == Mode::shared;
    }

    Row& row_;
    int depth_ = 0;
    char key_ = unknown;
    Grant claim_;
    std::optional<State> state_;
    Waiter waiter_;  // Only what a Grant lacks.
    bool met_unknown_keys_ = false;
};

void keep_unknown_keys(std::string_view text, Row& row) {
    const auto objects = Json::parse(text);
    auto object = objects.begin();
    const auto keep = [&](Claim& claim) {
        for (const auto& [key, value] : (object++)->items()) {
            if (is_known(key)) continue;
            append_json(claim.unknown_keys += ',', key);
            claim.unknown_keys += ':' + value.dump();
        }
    };
    std::ranges::for_each(row.queue, keep);
    std::ranges::for_each(row.shared, keep);
}

}  // namespace

void append_json(std::string& out, std::string_view text) {
    const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(text, plain)) {
        out.append(1, '"').append(text).append(1, '"');
    } else {
        out += Json(text).dump();
    }
}

std::string encode_claims(const Row& row) {
    std::string out;
    for (const auto& waiter : row.queue) append_waiter(out, waiter);
    for (const auto& grant : row.shared) append_grant(out, grant);
    if (!out.empty()) out += ']';
    return out;
}

std::string encode_claim(const Grant& grant) {
    std::string text;
    append_grant(text, grant);
    return text.substr(1);
}

std::string encode_claim(const Waiter& waiter) {
    std::string text;
    append_waiter(text, waiter);
    return text.substr(1);
}

std::pair<std::string, std::string> encode_around_arrival(const Waiter& waiter) {
    std::string text;
    append_waiter(text, waiter);
    return split_at_number(text, 'a');
}

std::pair<std::string, std::string> encode_around_token(const Grant& grant) {
    std::string text;
    append_grant(text, grant);
    return split_at_number(text, 't');
}

bool decode_claims(std::string_view text, Row& row) {
    row.queue.clear();
    row.shared.clear();
    if (text.empty()) return true;
    Reader reader{row};
    if (!detail::is_text(text) || !Json::sax_parse(text, &reader)) return false;
    if (reader.met_unknown_keys()) keep_unknown_keys(text, row);
    return true;
}

}  // namespace caslock::rules
