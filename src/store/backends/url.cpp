#include "store/backends/url.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

namespace caslock::store {
namespace {

// Pools, time limits, caches, and the conversion of values. None bears on TLS, on the server that
// is reached, or on the table. The character set is always UTF-8.
constexpr std::string_view ignored_keys =
    // Rails
    " pool maxconnections minconnections checkouttimeout idletimeout reapingfrequency timeout"
    " encoding collation reconnect preparedstatements statementlimit advisorylocks minmessages"
    " readtimeout writetimeout waittimeout strict"
    // Prisma
    " connectionlimit pooltimeout sockettimeout pgbouncer statementcachesize"
    " maxconnectionlifetime maxidleconnectionlifetime"
    // SQLAlchemy's drivers
    " charset useunicode binaryprefix preparedstatementcachesize checksamethread"
    // JDBC
    " characterencoding connectioncollation servertimezone connectiontimezone"
    " uselegacydatetimecode zerodatetimebehavior tinyint1isbit autoreconnect tcpkeepalive"
    " logintimeout cacheprepstmts prepstmtcachesize prepstmtcachesqllimit useserverprepstmts"
    " rewritebatchedstatements allowmultiqueries preparethreshold preparedstatementcachequeries"
    " rewritebatchedinserts defaultrowfetchsize stringtype ";

std::string without_style(std::string_view word) {
    auto plain = detail::ascii_lower(word);
    std::erase_if(plain, [](char c) { return c == '-' || c == '_' || c == ' '; });
    return plain;
}

std::string_view without_variable(std::string_view line) {
    auto text = line;
    if (text.starts_with("export ")) text = detail::trim(text.substr(text.find(' ')));
    const auto end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return end != text.npos && end > 0 && text[end] == '=' ? text.substr(end + 1) : line;
}

}  // namespace

Url split_url(std::string_view text) {
    text = detail::trim(detail::unquote(without_variable(detail::trim(text)), "\"'"));
    if (text.find_first_of(std::string_view{"\0\r\n", 3}) != text.npos) {
        detail::fail(ErrorKind::invalid,
                     "the database URL holds a line break or NUL: give one line");
    }
    const auto after_word = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_ ");
    if (after_word != text.npos && after_word > 0 && text[after_word] == '=') {
        return {std::string{text}, Spelling::keywords, "postgresql"};
    }

    Url url;
    constexpr std::string_view jdbc = "jdbc:";
    if (detail::ascii_lower(text).starts_with(jdbc)) {
        url.spelling = Spelling::jdbc;
        text.remove_prefix(jdbc.size());
    }
    const auto colon = text.find(':');
    if (colon == text.npos) return url;
    const auto scheme = text.substr(0, std::min(colon, text.find('+')));
    if (scheme.size() < colon) url.spelling = Spelling::sqlalchemy;
    url.scheme = detail::ascii_lower(scheme);
    url.address = text.substr(colon + 1);
    return url;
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
    // These two read a query as a form does.
    if (spelling == Spelling::jdbc || spelling == Spelling::sqlalchemy) {
        std::ranges::replace(text, '+', ' ');
    }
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
        if (pair.empty() || ignored_keys.find(' ' + key + ' ') != ignored_keys.npos) continue;
        const auto& parameter = parameters.emplace_back(UrlParameter{
            std::move(name), equals == pair.npos ? "" : percent_decode(pair.substr(equals + 1)),
            std::move(key), secret});
        if (equals == pair.npos) parameter.refuse_name("write NAME=VALUE");
        secret = secret || parameter.key.ends_with("password");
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
    if (has(" password=") || has(" sslpassword=") || has(" pwd=") || (has("://") && has("@"))) {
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
