#include "store/backends/url.hpp"

#include "base/text.hpp"
#include "store/backends/ignored_parameters.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>

namespace caslock::store {
namespace {

bool is_ignored(std::string_view key) {
    if (key == "variables[searchpath]") return false;
    for (auto rest = ignored_parameters; !rest.empty();) {
        const auto name = rest.substr(0, rest.find(' '));
        if (name.ends_with('*') ? key.starts_with(name.substr(0, name.size() - 1)) : key == name) {
            return true;
        }
        rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    }
    return false;
}

[[noreturn]] void fail_keywords() {
    detail::fail(ErrorKind::invalid,
                 "the PostgreSQL connection string is malformed: write host=HOST port=PORT "
                 "dbname=DATABASE user=USER, with a value that is empty or holds a blank in "
                 "'quotes'");
}

// Removes it from the start of `text`.
std::string take_keyword_value(std::string_view& text) {
    const bool quoted = text.starts_with('\'');
    std::string value;
    std::size_t at = quoted ? 1 : 0;
    for (; at < text.size() && text.find_first_of(quoted ? "'" : " \t", at) != at; ++at) {
        if (text[at] == '\\' && ++at == text.size()) break;
        value += text[at];
    }
    if (quoted && at++ == text.size()) fail_keywords();
    text.remove_prefix(at);
    return value;
}

}  // namespace

std::string Url::locate(std::string_view path) const {
    return std::filesystem::path{directory} / path;
}

std::string without_style(std::string_view word) {
    auto plain = detail::ascii_lower(word);
    std::erase_if(plain, [](char c) { return c == '-' || c == '_' || c == ' '; });
    return plain;
}

std::string UrlParameter::word() const { return without_style(value); }

bool UrlParameter::flag() const {
    const auto given = word();
    if (given == "true" || given == "1" || given == "yes" || given == "on") return true;
    if (given == "false" || given == "0" || given == "no" || given == "off") return false;
    refuse_value("give true or false");
}

void UrlParameter::refuse_name(std::string_view cure) const {
    detail::fail(ErrorKind::invalid, "the URL has an unknown parameter {}: {}",
                 secret ? "after its password, or a ? or & in the password that must be written "
                          "%3F or %26"
                        : detail::quote(name),
                 cure);
}

void UrlParameter::refuse_value(std::string_view cure) const {
    detail::fail(ErrorKind::invalid, "the value of the URL's parameter {} is not supported: {}",
                 detail::quote(name), cure);
}

std::vector<UrlParameter> read_query(std::string_view query, Spelling spelling) {
    std::string text{query};
    // The others read a query as a form does.
    if (spelling != Spelling::plain) std::ranges::replace(text, '+', ' ');
    std::vector<UrlParameter> parameters;
    std::istringstream pairs{text};
    bool secret = query.find('@') != query.npos;
    for (std::string pair; std::getline(pairs, pair, '&');) {
        const auto equals = pair.find('=');
        // A parameter that hides in another's value might be one that demands TLS.
        if (pair.find('=', pair.find_first_of("?;", equals)) != pair.npos) {
            detail::fail(ErrorKind::invalid,
                         "the URL's parameters must be joined by &: write a ? or ; inside a value "
                         "as %3F or %3B");
        }
        auto name = percent_decode(pair.substr(0, equals));
        auto key = without_style(name);
        if (pair.empty() || is_ignored(key)) continue;
        const auto& parameter = parameters.emplace_back(UrlParameter{
            std::move(name), equals == pair.npos ? "" : percent_decode(pair.substr(equals + 1)),
            std::move(key), secret});
        if (equals == pair.npos) parameter.refuse_name("write NAME=VALUE");
        secret = secret || parameter.key.ends_with("password") || parameter.key == "passwd";
    }
    return parameters;
}

std::vector<UrlParameter> read_keywords(std::string_view text) {
    std::vector<UrlParameter> parameters;
    bool secret = false;
    while (!(text = detail::trim(text)).empty() && !text.starts_with('#')) {
        const auto equals = text.find('=');
        const auto written = text.substr(0, equals);
        const auto name = detail::trim(written);
        if (equals == text.npos || name.find_first_of(" \t") != name.npos) fail_keywords();
        const bool lone_sign = written == name && text.find_first_of(" \t", equals) == equals + 1;
        text = detail::trim(text.substr(equals + 1));
        const bool quoted = text.starts_with('\'');
        UrlParameter parameter{std::string{name}, take_keyword_value(text), without_style(name),
                               secret};
        // After a keyword with no value, libpq would take the next pair for that.
        if (lone_sign && !quoted && parameter.value.find('=') != std::string::npos) fail_keywords();
        secret = secret || parameter.key.ends_with("password");
        if (!is_ignored(parameter.key)) parameters.push_back(std::move(parameter));
    }
    return parameters;
}

bool read_option(const UrlParameter& parameter, UrlOptions& options) {
    if (parameter.key == "dialect") {
        options.plain = parameter.word() == "plain";
        if (!options.plain && parameter.word() != "tuned")
            parameter.refuse_value("give plain or tuned");
        return true;
    }
    if (parameter.key != "maxclockskew") return false;
    try {
        options.max_clock_skew = parse_duration(parameter.value);
        if (options.max_clock_skew <= max_timeout) return true;
    } catch (const Error&) {
        // Its message would show the value, which may be a part of a password.
    }
    parameter.refuse_value("give a duration from 0s to 30s, such as 500ms");
}

void refuse_password_in(std::string_view part) {
    auto text = ' ' + detail::ascii_lower(part);
    std::ranges::replace_if(
        text, [](char c) { return std::string_view{";,&?"}.find(c) != std::string_view::npos; },
        ' ');
    const auto has = [&](std::string_view sign) { return text.find(sign) != text.npos; };
    if (has(" password=") || has(" sslpassword=") || has(" pwd=") || has(" passwd=") ||
        (has("://") && has("@"))) {
        detail::fail(ErrorKind::invalid,
                     "the database URL has a password or another URL inside one of its values: "
                     "write /DATABASE?NAME=VALUE&NAME=VALUE, and leave no keyword without a value");
    }
}

std::string percent_encode(std::string_view bytes) {
    std::string encoded;
    for (const char c : bytes) {
        const bool plain =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= '9');
        encoded +=
            plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return encoded;
}

std::string percent_decode(std::string_view text) {
    std::string bytes;
    for (auto at = text.find('%'); at != text.npos; at = text.find('%')) {
        const auto digits = text.substr(at + 1, 2);
        unsigned char byte = 0;
        const auto* end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
        if (end - digits.begin() != 2 || byte == 0) {
            detail::fail(ErrorKind::invalid,
                         "the URL is malformed: write a % in it as %25, and give no %00");
        }
        bytes.append(text.substr(0, at)).push_back(static_cast<char>(byte));
        text.remove_prefix(at + 3);
    }
    return bytes.append(text);
}

}  // namespace caslock::store
