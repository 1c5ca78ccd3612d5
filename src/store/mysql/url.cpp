#include "store/mysql/url.hpp"

#include "base/text.hpp"

#include <uriparser/Uri.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>
#include <sstream>

namespace caslock::store::mysql {
namespace {

constexpr auto system_authorities = "/etc/ssl/certs/ca-certificates.crt";

[[noreturn]] void malformed() {
    detail::fail(ErrorKind::invalid,
                 "the MySQL URL is malformed: write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with "
                 "any of @ / ? # % or a blank in a name or password as %40 %2F %3F %23 %25 %20");
}

std::string_view view(const UriTextRangeA& range) { return {range.first, range.afterLast}; }

std::string decoded(std::string_view encoded) {
    std::string text{encoded};
    const auto* end = uriUnescapeInPlaceExA(text.data(), URI_FALSE, URI_BR_DONT_TOUCH);
    text.resize(static_cast<std::size_t>(end - text.data()));
    if (text.find('\0') != std::string::npos) malformed();
    return text;
}

std::pair<std::string, std::string> decoded_pair(std::string_view text, char separator) {
    const auto at = std::min(text.find(separator), text.size());
    return {decoded(text.substr(0, at)), decoded(text.substr(std::min(at + 1, text.size())))};
}

// ssl-mode, ssl_mode, sslmode and sslMode are all in use.
std::string without_style(std::string_view word) {
    auto plain = detail::ascii_lower(word);
    std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
    return plain;
}

void set_tls(Target& target, const std::optional<std::string>& mode) {
    const bool has_files = !(target.ca + target.certificate + target.key).empty();
    if (mode == "verifyidentity" || mode == "verifyfull") {
        target.tls = Tls::verify_identity;
    } else if (mode == "required" || mode == "require" || mode == "verifyca" ||
               (!mode && has_files)) {
        target.tls = Tls::verify_ca;
    } else if (mode && ((mode != "disabled" && mode != "disable") || has_files)) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL's ssl-mode must be required, verify_ca or verify_identity; or "
                     "disabled, with no ssl-ca, ssl-cert or ssl-key");
    }
    // SOCI starts TLS only when it is given authorities.
    if (target.tls != Tls::off && target.ca.empty()) target.ca = system_authorities;
}

void read_query(Target& target, std::string_view query) {
    std::optional<std::string> mode;
    std::istringstream parameters{std::string{query}};
    for (std::string parameter; std::getline(parameters, parameter, '&');) {
        const auto [name, value] = decoded_pair(parameter, '=');
        const auto key = without_style(name);
        if (key == "socket" || key == "unixsocket") {
            target.socket = value;
        } else if (key == "sslmode") {
            mode = without_style(value);
        } else if (key == "sslca") {
            target.ca = value;
        } else if (key == "sslcert") {
            target.certificate = value;
        } else if (key == "sslkey") {
            target.key = value;
        } else if (!parameter.empty()) {
            detail::fail(ErrorKind::invalid,
                         "the MySQL URL has an unknown parameter {}: use socket, ssl-mode, ssl-ca, "
                         "ssl-cert or ssl-key",
                         detail::quote(name));
        }
        if (key.starts_with("ssl") && value.empty()) malformed();
    }
    set_tls(target, mode);
}

}  // namespace

Target parse_url(std::string_view address, Duration timeout) {
    UriUriA uri{};
    if (!address.starts_with("//") ||
        uriParseSingleUriExA(&uri, address.begin(), address.end(), nullptr) != URI_SUCCESS) {
        malformed();
    }
    const std::unique_ptr<UriUriA, void (*)(UriUriA*)> parts{&uri, uriFreeUriMembersA};
    // An @ after the host means that a password was cut at an unescaped / or ?.
    if (uri.fragment.first != nullptr || uri.pathHead != uri.pathTail ||
        address.find('@', address.find_first_of("/?", 2)) != std::string_view::npos) {
        malformed();
    }

    Target target;
    std::tie(target.user, target.password) = decoded_pair(view(uri.userInfo), ':');
    target.host = decoded(view(uri.hostText));
    if (target.host.starts_with('/')) target.socket.swap(target.host);
    if (const auto port = view(uri.portText); !port.empty()) {
        std::from_chars(port.begin(), port.end(), target.port);
        if (target.port == 0 || target.port > 65535) {
            detail::fail(ErrorKind::invalid, "the MySQL URL's port must be 1 to 65535");
        }
    }
    if (uri.pathHead != nullptr) target.database = decoded(view(uri.pathHead->text));
    if (target.database.empty()) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL names no database: write mysql://USER@HOST/DATABASE");
    }
    read_query(target, view(uri.query));

    if (target.host.empty()) target.host = "localhost";
    if (!target.socket.empty() && target.host != "localhost") {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL names both a host and a socket: leave one of them out");
    }
    // To the driver, localhost in small letters means the default socket, whatever the port.
    if (target.host == "localhost" && target.port != 0 && target.socket.empty()) {
        target.host = "LOCALHOST";
    }
    target.timeout_seconds =
        static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(timeout).count());
    return target;
}

std::string Target::description() const {
    return fmt::format("mysql://{}{}{}{}/{}", user, user.empty() ? "" : "@",
                       !socket.empty()                       ? socket
                       : host.find(':') == std::string::npos ? detail::ascii_lower(host)
                                                             : '[' + host + ']',
                       port == 0 ? "" : fmt::format(":{}", port), database);
}

std::string Target::connection_string() const {
    auto text = fmt::format("charset=utf8mb4 connect_timeout={} port={}", timeout_seconds, port);
    const auto add = [&](std::string_view name, const std::string& value) {
        if (value.empty()) return;
        text += fmt::format(" {}='", name);
        for (const char c : value) text.append(c == '\'' || c == '\\' ? "\\" : "").push_back(c);
        text += '\'';
    };
    add("host", host);
    add("unix_socket", socket);
    add("user", user);
    add("password", password);
    add("db", database);
    add("sslca", ca);
    add("sslcert", certificate);
    add("sslkey", key);
    return text;
}

}  // namespace caslock::store::mysql
