#include "store/postgresql/url.hpp"

#include "base/text.hpp"
#include "store/percent_encoding.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <map>
#include <memory>
#include <sstream>

namespace caslock::store::postgresql {
namespace {

using Settings = std::map<std::string, std::string>;

// libpq's own messages quote the URL, and so the password.
[[noreturn]] void malformed() {
    detail::fail(ErrorKind::invalid,
                 "the PostgreSQL URL is malformed: write "
                 "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with any of @ / ? % in "
                 "a name or password as %40 %2F %3F %25");
}

Settings read_settings(std::string_view address) {
    char* message = nullptr;
    const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
        PQconninfoParse(fmt::format("postgresql:{}", address).c_str(), &message), PQconninfoFree};
    const std::string complaint{detail::trim(message != nullptr ? message : "")};
    PQfreemem(message);
    if (!options) {
        // After an unescaped ? or & in a password, its rest would be named as a parameter.
        const auto query = address.substr(std::min(address.find('?'), address.size()));
        if (!complaint.starts_with("invalid URI query parameter") ||
            query.find('@') != std::string_view::npos ||
            query.find('&', query.find("password=")) != std::string_view::npos) {
            malformed();
        }
        detail::fail(ErrorKind::invalid, "the PostgreSQL URL has an {}: use those that libpq knows",
                     printable(complaint));
    }
    Settings settings;
    for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
        if (option->val != nullptr) settings[option->keyword] = option->val;
    }
    return settings;
}

std::string value_of(const Settings& settings, const std::string& key) {
    const auto found = settings.find(key);
    return found == settings.end() ? "" : found->second;
}

// These are what libpq makes of a password with an unescaped @ or /, and it would print them.
void refuse_stray_password(std::string_view address, const Settings& settings) {
    const auto path = address.substr(std::min(address.find('/', 2), address.size()));
    if (path.substr(0, path.find('?')).find('@') != std::string_view::npos ||
        value_of(settings, "host").find('@', 1) != std::string::npos ||
        value_of(settings, "port").find_first_not_of("0123456789,") != std::string::npos ||
        value_of(settings, "user").find('?') != std::string::npos ||
        address.substr(0, address.find_first_of("/?", 2)).find("@@") != std::string_view::npos) {
        malformed();
    }
}

std::string describe(const Settings& settings) {
    std::istringstream hosts{value_of(settings, "host") + ','};
    std::istringstream ports{value_of(settings, "port") + ','};
    std::string servers;
    std::string port;
    for (std::string host; std::getline(hosts, host, ',');) {
        if (std::string next; std::getline(ports, next, ',')) port = next;
        servers += servers.empty() ? "" : ",";
        servers += host.find(':') == std::string::npos ? host : '[' + host + ']';
        servers += port.empty() ? "" : ':' + port;
    }
    const auto user = value_of(settings, "user");
    return fmt::format("postgresql://{}{}{}/{}", user, user.empty() ? "" : "@", servers,
                       value_of(settings, "dbname"));
}

}  // namespace

Target parse_url(std::string_view address, Duration timeout) {
    if (!address.starts_with("//")) malformed();
    auto settings = read_settings(address);
    refuse_stray_password(address, settings);
    const auto description = describe(settings);

    // It counts for each host, so with several a dead one must leave time for the next.
    const bool several = value_of(settings, "host").find(',') != std::string::npos;
    const auto seconds = several ? 2 : std::chrono::ceil<std::chrono::seconds>(timeout).count();
    settings.insert({{"connect_timeout", std::to_string(seconds)},
                     {"target_session_attrs", "read-write"},
                     {"fallback_application_name", "caslock"},
                     {"keepalives_idle", "10"},
                     {"keepalives_interval", "5"},
                     {"keepalives_count", "4"},
                     {"tcp_user_timeout", "30000"}});
    settings["client_encoding"] = "UTF8";

    // SOCI passes a URI on unharmed only if it has a query and no blanks.
    std::string uri = "postgresql:///";
    char separator = '?';
    for (const auto& [key, value] : settings) {
        uri += fmt::format("{}{}={}", separator, key, percent_encode(value));
        separator = '&';
    }
    return {description, uri};
}

}  // namespace caslock::store::postgresql
