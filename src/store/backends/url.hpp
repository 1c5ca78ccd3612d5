// What the URLs of all databases have in common, as people and frameworks spell them.
#pragma once

#include "base/export.hpp"
#include "store/url_options.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace caslock::store {

/// Who spelled a URL, where that changes its meaning.
enum class Spelling {
    plain,
    sqlalchemy,  ///< SCHEME+DRIVER://
    jdbc,
    keywords,  ///< libpq's host=... dbname=...
    go,        ///< USER:PASSWORD@tcp(HOST)/DATABASE
};

struct CASLOCK_FOR_DRIVERS Url {
    std::string address{};  ///< What follows "scheme:"; with no scheme, all of it.
    Spelling spelling{};
    std::string scheme{};  ///< In small letters, with no driver. Empty if there is none.
    std::optional<std::string> password{};  ///< Takes the place of the one in `address`.
    std::string comment{};    ///< What was left out after it, from the blank before the # on.
    std::string directory{};  ///< The current one, when the URL was given.

    /// A path that is in the URL, in a form that no later change of directory can move.
    [[nodiscard]] std::string locate(std::string_view path) const;

    bool operator==(const Url&) const = default;
};

/// Leaves out the blanks and quotes around it, and the NAME= and the comment of a line from a .env
/// file. Throws Error `invalid` unless it is one line with one meaning.
Url split_url(std::string_view line);

/// Where the tcp( or unix( of a Go DSN begins, or npos.
CASLOCK_FOR_DRIVERS std::size_t find_go_network(std::string_view text);

/// In small letters and without - or _, since each framework has a style of its own.
CASLOCK_FOR_DRIVERS std::string without_style(std::string_view word);

struct CASLOCK_FOR_DRIVERS UrlParameter {
    std::string name;
    std::string value;
    std::string key;  ///< The name, without its style.
    /// Whether it may be the rest of a password that holds an unescaped ? or &.
    bool secret;

    /// The value, without its style.
    [[nodiscard]] std::string word() const;
    /// Throws Error `invalid` unless the value is a way to write true or false.
    [[nodiscard]] bool flag() const;
    /// Throws Error `invalid`, which says that it is unknown, or that its value is not supported.
    [[noreturn]] void refuse_name(std::string_view cure) const;
    [[noreturn]] void refuse_value(std::string_view cure) const;
};

/// Decodes a query, without the parameters of pools and drivers that mean nothing to a lock.
/// Throws Error `invalid`.
CASLOCK_FOR_DRIVERS std::vector<UrlParameter> read_query(std::string_view query, Spelling spelling);
/// The same for libpq's NAME=VALUE NAME='VALUE', which a comment may follow.
CASLOCK_FOR_DRIVERS std::vector<UrlParameter> read_keywords(std::string_view text);

/// Returns whether `parameter` is one of `options`. Throws Error `invalid` for a bad value.
CASLOCK_FOR_DRIVERS bool read_option(const UrlParameter& parameter, UrlOptions& options);

/// For a part of a URL that messages show. Throws Error `invalid` if a password has slipped into
/// it, as after a wrong separator or an empty value.
CASLOCK_FOR_DRIVERS void refuse_password_in(std::string_view part);

/// Leaves nothing that SOCI would split a connection string on.
CASLOCK_FOR_DRIVERS std::string percent_encode(std::string_view bytes);
/// Throws Error `invalid` for a % that starts no escape, and for %00.
CASLOCK_FOR_DRIVERS std::string percent_decode(std::string_view text);

}  // namespace caslock::store
