#include "rules/claims_codec.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>

namespace caslock::rules {
namespace {

using Json = nlohmann::json;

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

void append_who(std::string& out, const Claim& claim) {
    append_json(out.append(out.empty() ? "[" : ",").append("{\"i\":"), claim.id);
    append_text(out, 'o', claim.owner);
    if (claim.mode == Mode::shared) append_number(out, 'l', static_cast<std::int64_t>(claim.limit));
}

void open_claim(std::string& out, const Claim& claim) {
    append_who(out, claim);
    append_time(out, 'a', claim.since);
    append_time(out, 'e', claim.expires_at);
    out += claim.unknown_keys;
}

// A waiter's claim must hold no brace, and an earlier release would undo an escape of JSON's.
std::string without_braces(std::string_view note) {
    std::string text;
    for (const char c : note) text += c == claim_end ? "%7D" : c == '%' ? "%25" : std::string{c};
    return text;
}

void restore_braces(std::string& text) {
    for (auto at = text.find('%'); at != text.npos; at = text.find('%', at + 1)) {
        if (text.compare(at, 3, "%7D") == 0) text.replace(at, 3, 1, claim_end);
        if (text.compare(at, 3, "%25") == 0) text.erase(at + 1, 2);
    }
}

void append_waiter(std::string& out, const Waiter& waiter) {
    open_claim(out, waiter);
    // Where an earlier release puts the keys that it does not know, so that the text stays the
    // same.
    append_text(out, 'm', without_braces(waiter.note));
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

// The text of one claim, up to the number of its start.
std::string up_to_start(const Claim& claim) {
    std::string text;
    append_who(text, claim);
    return text.append(R"(,"a":)").erase(0, 1);
}

bool is_plain(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

// Each hand-off reads the whole queue, and the library's parser would take longer than the
// statement. So this takes the usual values itself, and gives the library any other.
class Reader {
public:
    explicit Reader(std::string_view text) : rest_{text} {}

    bool read(Row& row) {
        if (!take('[')) return false;
        if (!take(']')) {
            do {
                if (!read_claim(row)) return false;
            } while (take(','));
            if (!take(']')) return false;
        }
        skip_blanks();
        return rest_.empty();
    }

private:
    static constexpr int max_depth = 32;

    struct Members {
        Grant grant{};
        Waiter waiter{};  // Only what a Grant lacks.
        bool has_state = false;
    };

    void skip_blanks() {
        while (!rest_.empty() && rest_[0] <= ' ' &&
               std::string_view{" \t\r\n"}.find(rest_[0]) != rest_.npos) {
            rest_.remove_prefix(1);
        }
    }

    bool take(char mark) {
        skip_blanks();
        if (!rest_.starts_with(mark)) return false;
        rest_.remove_prefix(1);
        return true;
    }

    // Up to the mark that ends it. What is not JSON is discarded.
    Json any_value() {
        std::size_t end = 0;
        bool quoted = false;
        for (int depth = 0; end < rest_.size() && depth < max_depth; ++end) {
            const char c = rest_[end];
            if (c == '"') quoted = !quoted;
            if (quoted && c == '\\') ++end;
            if (quoted) continue;
            if (depth == 0 && (c == ',' || c == ':' || c == '}')) break;
            depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
        }
        const auto text = rest_.substr(0, end);
        rest_.remove_prefix(text.size());
        return Json::parse(text.find('\0') == text.npos ? text : "", nullptr, false);
    }

    bool text(std::string& into) {
        skip_blanks();
        if (!rest_.starts_with('"')) return false;
        const auto* end = std::find_if_not(rest_.begin() + 1, rest_.end(), is_plain);
        if (end != rest_.end() && *end == '"') {
            into.assign(rest_.begin() + 1, end);
            rest_ = {end + 1, rest_.end()};
            return true;
        }
        const auto value = any_value();
        if (!value.is_string()) return false;
        into = value.get<std::string>();
        return into.find('\0') == into.npos;
    }

    template <class Number>
    bool number(Number& into) {
        skip_blanks();
        std::uint64_t value = 0;
        const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
        const bool padded = rest_.starts_with('0') && end > rest_.begin() + 1;
        rest_ = {end, rest_.end()};
        into = static_cast<Number>(value);
        return error == std::errc{} && !padded && value < number_limit;
    }

    bool time(Time& into) {
        std::int64_t micros = 0;
        const bool valid = number(micros);
        into = Time{Duration{micros}};
        return valid;
    }

    bool read_member(Members& claim) {
        auto& [grant, waiter, has_state] = claim;
        std::string key;
        if (!text(key) || !take(':')) return false;
        switch (key.size() == 1 ? key[0] : '?') {
            case 'i':
                return text(grant.id);
            case 'o':
                return text(grant.owner);
            case 'l':
                grant.mode = Mode::shared;
                return number(grant.limit);
            case 'a':
                return time(grant.since);
            case 'e':
                return time(grant.expires_at);
            case 's': {
                std::string word;
                const auto state = text(word) ? parse_state(word) : std::nullopt;
                grant.state = state.value_or(State{});
                return has_state = state.has_value();
            }
            case 't':
                return number(grant.token);
            case 'h':
                return time(grant.hold_until);
            case 'n':
                return text(grant.note);
            case 'm':
                return text(waiter.note);
            case 'c':
                return number(waiter.run_length);
            case 'w':
                return time(waiter.next_look);
            case 'd':
                return time(waiter.turn_ends);
            default: {
                const auto value = any_value();
                if (value.is_discarded()) return false;
                append_json(grant.unknown_keys += ',', key);
                grant.unknown_keys += ':' + value.dump();
                return true;
            }
        }
    }

    bool read_claim(Row& row) {
        Members members;
        auto& [grant, waiter, has_state] = members;
        if (!take('{')) return false;
        do {
            if (!read_member(members)) return false;
        } while (take(','));
        if (!take('}') || grant.id.empty() || grant.expires_at == Time{}) return false;
        if (has_state) return row.shared.emplace_back(std::move(grant)).mode == Mode::shared;

        // Arrival order is also the order of `since`, which deadlock detection relies on.
        if (!row.queue.empty() && row.queue.back().since >= grant.since) return false;
        static_cast<Claim&>(waiter) = std::move(static_cast<Claim&>(grant));
        waiter.run_length = std::clamp<std::size_t>(waiter.run_length, 1, max_run_length);
        restore_braces(waiter.note);
        row.queue.push_back(std::move(waiter));
        return row.shared.empty();
    }

    std::string_view rest_;
};

}  // namespace

void append_json(std::string& out, std::string_view text) {
    if (std::ranges::all_of(text, is_plain)) {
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
    const auto text = encode_claim(waiter);
    auto before = up_to_start(waiter);
    auto after = text.substr(text.find_first_of(",}", std::min(before.size(), text.size() - 1)));
    return {std::move(before), std::move(after)};
}

std::pair<std::string, std::string> encode_around_times(const Grant& grant) {
    std::string after;
    append_text(after, 'n', grant.note);
    return {up_to_start(grant), after + claim_end};
}

bool decode_claims(std::string_view text, Row& row) {
    row.queue.clear();
    row.shared.clear();
    return text.empty() || Reader{text}.read(row);
}

}  // namespace caslock::rules
