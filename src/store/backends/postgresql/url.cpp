#include "store/backends/postgresql/url.hpp"

#include "base/text.hpp"
#include "store/table_name.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <utility>

namespace caslock::store::postgresql {
namespace {

using Keywords = std::map<std::string, std::string>;

// libpq's own messages quote the URL, and so the password.
[[noreturn]] void malformed() {
    detail::fail(ErrorKind::invalid,
                 "the PostgreSQL URL is malformed: write "
                 "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with any of @ / ? % in "
                 "a name or password as %40 %2F %3F %25");
}

std::optional<Keywords> read_as_libpq(const std::string& text) {
    const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
        PQconninfoParse(text.c_str(), nullptr), PQconninfoFree};
    if (!options) return std::nullopt;
    Keywords settings;
    for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
        if (option->val != nullptr) settings[option->keyword] = option->val;
    }
    return settings;
}

std::string value_of(const Keywords& settings, const std::string& key) {
    const auto found = settings.find(key);
    return found == settings.end() ? "" : found->second;
}

// These are what libpq makes of a password with an unescaped @ or /, and it would print them.
void refuse_stray_password(std::string_view address, const Keywords& settings) {
    const auto path = address.substr(std::min(address.find('/', 2), address.size()));
    if (path.substr(0, path.find('?')).find('@') != std::string_view::npos ||
        value_of(settings, "host").find('@', 1) != std::string::npos ||
        value_of(settings, "port").find_first_not_of("0123456789,") != std::string::npos ||
        value_of(settings, "user").find('?') != std::string::npos ||
        // With no path, libpq reads a query that holds an @ as a part of the password.
        (address.substr(0, address.find('@')).find('?') != std::string_view::npos &&
         value_of(settings, "password").find("password=") != std::string::npos) ||
        address.substr(0, address.find_first_of("/?", 2)).find("@@") != std::string_view::npos) {
        malformed();
    }
}

std::string describe(const Keywords& settings) {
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

struct Given {
    Keywords settings;
    std::string schema{};
    UrlOptions options{};
};

Given read_keywords(const std::string& text) {
    if (auto settings = read_as_libpq(text)) return {std::move(*settings)};
    detail::fail(ErrorKind::invalid,
                 "the PostgreSQL connection string is malformed: write host=HOST port=PORT "
                 "dbname=DATABASE user=USER, with other keywords that libpq knows, and a value "
                 "that holds a blank in 'quotes'");
}

// JDBC checks the server's certificate for ssl=true. To asyncpg, ssl is libpq's sslmode.
std::string sslmode_of(const UrlParameter& parameter, Spelling spelling) {
    for (const auto* mode : {"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}) {
        if (parameter.value == mode) return mode;
    }
    if (spelling == Spelling::jdbc) return parameter.flag() ? "verify-full" : "prefer";
    return parameter.flag() ? "require" : "disable";
}

[[noreturn]] void fail_contradiction() {
    detail::fail(ErrorKind::invalid,
                 "the URL's sslmode contradicts its other TLS parameter: keep only sslmode");
}

// A true or false gives way to sslmode, if both agree on whether TLS is a must.
void merge_ssl(Keywords& settings, const UrlParameter& ssl, Spelling spelling) {
    const auto insists = [](std::string_view mode) {
        return mode == "require" || mode.starts_with("verify");
    };
    const auto mode = sslmode_of(ssl, spelling);
    const auto& chosen = settings.emplace("sslmode", mode).first->second;
    if (mode == ssl.value ? chosen != mode : insists(chosen) != insists(mode) && mode != "prefer") {
        fail_contradiction();
    }
}

// Prisma's sslaccept=strict adds the check to its sslmode, and its sslcert is the authority.
void make_strict(Keywords& settings) {
    if (value_of(settings, "sslmode") == "disable") fail_contradiction();
    settings["sslmode"] = "verify-full";
    if (settings.contains("sslkey") || settings.contains("sslrootcert")) return;
    if (const auto authority = settings.extract("sslcert")) {
        settings["sslrootcert"] = authority.mapped();
    }
}

void read_parameters(Given& given, std::string_view query, Spelling spelling) {
    std::vector<UrlParameter> ssl;
    bool strict = false;
    for (const auto& parameter : read_query(query, spelling)) {
        const auto& key = parameter.key;
        if (read_option(parameter, given.options)) continue;
        if (key == "ssl") {
            ssl.push_back(parameter);
        } else if (key == "sslaccept") {
            if (parameter.word() != "strict") parameter.refuse_value("use sslmode");
            strict = true;
        } else if (key == "schema") {
            refuse_password_in(parameter.value);
            if (parameter.value.empty()) parameter.refuse_value("name a schema, or leave it out");
            given.schema = parse_schema_name('"' + parameter.value + '"', Schemas::folded);
        } else if (key == "currentschema" || key == "searchpath" || key == "schemasearchpath") {
            refuse_password_in(parameter.value);
            if (parameter.value.find_first_of(",$") != std::string::npos) {
                parameter.refuse_value("give the one schema of the lock table");
            }
            given.schema = parse_schema_name(parameter.value, Schemas::folded);
        } else if (key == "targetservertype") {
            if (parameter.word() != "primary" && parameter.word() != "master") {
                parameter.refuse_value("locks need the primary");
            }
        } else if (key == "applicationname" || key == "connecttimeout") {
            given.settings[key == "connecttimeout" ? "connect_timeout" : "application_name"] =
                parameter.value;
        } else if (const auto known =
                       read_as_libpq("postgresql://?" + percent_encode(parameter.name) + '=' +
                                     percent_encode(parameter.value))) {
            for (const auto& [name, value] : *known) given.settings[name] = value;
        } else {
            parameter.refuse_name("use schema, dialect, max_clock_skew, or those that libpq knows");
        }
    }
    for (const auto& parameter : ssl) merge_ssl(given.settings, parameter, spelling);
    if (strict) make_strict(given.settings);
}

Given read_uri(const Url& url) {
    const std::string_view address = url.address;
    if (!address.starts_with("//")) malformed();
    // As in libpq, a ? before the @ belongs to the password.
    const auto at = address.substr(0, address.find('/', 2)).find('@');
    const auto query = std::min(address.find('?', at == address.npos ? 0 : at), address.size());
    auto settings = read_as_libpq(fmt::format("postgresql:{}", address.substr(0, query)));
    if (!settings) malformed();
    refuse_stray_password(address, *settings);

    Given given{std::move(*settings)};
    if (query < address.size()) read_parameters(given, address.substr(query + 1), url.spelling);
    return given;
}

// SOCI passes a URI on unharmed only if it has a query and no blanks.
std::string connection_string(const Keywords& settings) {
    std::string uri = "postgresql:///";
    char separator = '?';
    for (const auto& [key, value] : settings) {
        uri += fmt::format("{}{}={}", std::exchange(separator, '&'), key, percent_encode(value));
    }
    return uri;
}

// A database that is not named is the user's own.
std::string address_of(const Keywords& settings) {
    Keywords address;
    for (const auto* key : {"host", "hostaddr", "port", "service", "dbname"}) {
        address[key] = value_of(settings, key);
    }
    if (address["dbname"].empty()) address["user"] = value_of(settings, "user");
    return connection_string(address);
}

// As libpq pairs them: a list of one stands for all.
std::vector<Keywords> for_each_host(const Keywords& settings) {
    std::vector<Keywords> hosts(
        static_cast<std::size_t>(std::ranges::count(value_of(settings, "host"), ',')) + 1,
        settings);
    for (const auto* key : {"host", "hostaddr", "port"}) {
        std::istringstream values{value_of(settings, key) + ','};
        std::string value;
        for (auto& host : hosts) {
            if (std::string next; std::getline(values, next, ',')) value = next;
            if (settings.contains(key)) host[key] = value;
        }
    }
    return hosts;
}

}  // namespace

Target parse_url(const Url& url, Duration timeout) {
    auto [settings, schema, url_options] =
        url.spelling == Spelling::keywords ? read_keywords(url.address) : read_uri(url);
    for (const auto& [key, value] : settings) {
        if (!key.ends_with("password")) refuse_password_in(value);
    }
    if (url.password) settings["password"] = *url.password;
    const auto description = describe(settings);
    // With $user in it, a search path still differs from user to user.
    const auto options = value_of(settings, "options");
    const bool has_search_path =
        options.find("search_path") != options.npos && options.find("$user") == options.npos;

    // It counts for each host, so with several a dead one must leave time for the next.
    const bool several = value_of(settings, "host").find(',') != std::string::npos;
    const auto seconds = several ? 2 : std::chrono::ceil<std::chrono::seconds>(timeout).count();
    settings.insert({{"connect_timeout", std::to_string(seconds)},
                     {"fallback_application_name", "caslock"},
                     {"keepalives_idle", "10"},
                     {"keepalives_interval", "5"},
                     {"keepalives_count", "4"},
                     {"tcp_user_timeout", "30000"}});
    settings["client_encoding"] = "UTF8";

    const auto wanting = [given = settings](const std::string& kind) {
        auto all = given;
        all.emplace("target_session_attrs", kind);
        return connection_string(all);
    };
    // A primary that was demoted by a setting alone shows only in its read-only sessions. With no
    // host in the URL, the environment may name several.
    const bool chooses =
        !settings.contains("target_session_attrs") && (several || !settings.contains("host"));
    Target target{description,
                  wanting(chooses ? "read-write" : "primary"),
                  chooses ? wanting("primary") : "",
                  schema,
                  has_search_path,
                  url_options,
                  address_of(settings)};
    for (auto& host : several ? for_each_host(settings) : std::vector<Keywords>{}) {
        host["target_session_attrs"] = "any";
        target.hosts.push_back({describe(host), connection_string(host), "", schema,
                                has_search_path, url_options, address_of(host)});
    }
    return target;
}

}  // namespace caslock::store::postgresql
