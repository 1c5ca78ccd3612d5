#include "store/backends/mysql/url.hpp"

#include "base/text.hpp"

#include <uriparser/Uri.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>

namespace caslock::store::mysql {
namespace {

constexpr auto system_authorities = "/etc/ssl/certs/ca-certificates.crt";

[[noreturn]] void malformed() {
    detail::fail(ErrorKind::invalid,
                 "the MySQL URL is malformed: write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with "
                 "any of @ / ? % in a name or password as %40 %2F %3F %25");
}

std::string_view view(const UriTextRangeA& range) { return {range.first, range.afterLast}; }

// People type a password or a path as it is. This escapes what is no delimiter where it stands.
std::string with_escapes(std::string_view address) {
    const auto authority = address.substr(0, address.find_first_of("/?", 2));
    const auto host = authority.find('@') + 1;
    std::string escaped;
    for (std::size_t i = 0; i < address.size(); ++i) {
        const auto c = address.substr(i, 1);
        const bool in_host = i >= host && i < authority.size();
        const bool plain = in_host || std::string_view{"%:@?&;=+"}.find(c) != c.npos ||
                           (c == "#" && i >= host && i < address.find('?'));
        escaped += plain ? std::string{c} : percent_encode(c);
    }
    return escaped;
}

Tls tls_of(const UrlParameter& mode) {
    const auto word = mode.word();
    if (word == "disabled" || word == "disable") return Tls::off;
    if (word == "preferred" || word == "prefer") return Tls::if_offered;
    if (word == "required" || word == "require" || word == "verifyca") return Tls::verify_ca;
    if (word == "verifyidentity" || word == "verifyfull") return Tls::verify_identity;
    mode.refuse_value("give disabled, preferred, required, verify_ca or verify_identity");
}

// What a parameter says of TLS; nothing if it is about something else.
std::optional<Tls> tls_demand(const UrlParameter& parameter) {
    const auto& key = parameter.key;
    if (key == "sslmode") return tls_of(parameter);
    if (key == "ssl" || key == "usessl" || key == "tls") {
        return parameter.flag() ? Tls::verify_ca : Tls::off;
    }
    if (key == "ssldisabled" && parameter.flag()) return Tls::off;
    const bool of_name =
        key == "sslverifyidentity" || key == "sslcheckhostname" || key == "sslverify";
    if (of_name || key == "requiressl" || key == "sslverifycert" ||
        key == "verifyservercertificate") {
        if (!parameter.flag()) parameter.refuse_value("leave it out, and use ssl-mode");
        return of_name ? Tls::verify_identity : Tls::verify_ca;
    }
    if (key != "sslaccept") return std::nullopt;
    if (parameter.word() != "strict") parameter.refuse_value("leave it out, and use ssl-mode");
    return Tls::verify_identity;
}

void set_tls(Target& target, std::set<Tls> demands) {
    if (!(target.ca + target.certificate + target.key).empty()) demands.insert(Tls::verify_ca);
    if (demands.contains(Tls::off) && demands.size() > 1) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL turns TLS off, but also has a parameter or a file for it: "
                     "leave one of them out");
    }
    if (!demands.empty()) target.tls = *demands.rbegin();
    // The driver checks a certificate only when it is given authorities.
    if (target.tls >= Tls::verify_ca && target.ca.empty()) target.ca = system_authorities;
}

void read_parameters(Target& target, std::string_view query, Spelling spelling) {
    const std::map<std::string_view, std::string*> texts{{"user", &target.user},
                                                         {"password", &target.password},
                                                         {"socket", &target.socket},
                                                         {"unixsocket", &target.socket},
                                                         {"sslca", &target.ca},
                                                         {"serversslcert", &target.ca},
                                                         {"sslcert", &target.certificate},
                                                         {"sslkey", &target.key}};
    std::set<Tls> demands;
    bool from_prisma = false;
    for (const auto& parameter : read_query(query, spelling)) {
        if (read_option(parameter, target.options)) continue;
        from_prisma = from_prisma || parameter.key == "sslaccept";
        if (const auto text = texts.find(parameter.key); text != texts.end()) {
            if (parameter.value.empty() && parameter.key.find("ssl") != std::string::npos)
                malformed();
            *text->second = parameter.value;
        } else if (const auto demand = tls_demand(parameter)) {
            demands.insert(*demand);
        } else if (parameter.key == "allowpublickeyretrieval") {
            if (!parameter.flag()) parameter.refuse_value("leave it out, and use ssl-mode");
        } else if (parameter.key != "connecttimeout") {
            parameter.refuse_name(
                "use user, password, socket, ssl-mode, ssl-ca, ssl-cert, ssl-key, dialect or "
                "max_clock_skew");
        }
    }
    // To Prisma, sslcert is the server's authority.
    if (from_prisma && target.key.empty() && target.ca.empty()) target.ca.swap(target.certificate);
    set_tls(target, std::move(demands));
}

// An address for each host of a list, as in //USER@HOST:PORT,HOST:PORT/DATABASE.
std::vector<std::string> split_hosts(const std::string& address) {
    const auto end = std::min(address.find_first_of("/?", 2), address.size());
    const auto at = address.substr(0, end).find('@');
    const auto begin = at == address.npos ? 2 : at + 1;
    const auto list = address.substr(begin, end - begin);
    if (list.find(',') == list.npos) return {address};

    std::vector<std::string> addresses;
    std::istringstream hosts{list + ','};
    for (std::string host; std::getline(hosts, host, ',');) {
        if (detail::trim(host).empty()) malformed();
        addresses.push_back(fmt::format("{}{}{}", address.substr(0, begin), detail::trim(host),
                                        address.substr(end)));
    }
    return addresses;
}

Target parse_host(const std::string& given, Spelling spelling) {
    const auto address = with_escapes(given);
    UriUriA uri{};
    if (uriParseSingleUriA(&uri, address.c_str(), nullptr) != URI_SUCCESS) malformed();
    const std::unique_ptr<UriUriA, void (*)(UriUriA*)> parts{&uri, uriFreeUriMembersA};
    // An @ in the path means that a password was cut at an unescaped /.
    const auto path = uri.pathHead != nullptr ? view(uri.pathHead->text) : "";
    if (uri.fragment.first != nullptr || uri.pathHead != uri.pathTail ||
        path.find('@') != path.npos) {
        malformed();
    }

    Target target;
    const auto login = view(uri.userInfo);
    const auto colon = login.find(':');
    target.user = percent_decode(login.substr(0, colon));
    if (colon != login.npos) target.password = percent_decode(login.substr(colon + 1));
    target.host = percent_decode(view(uri.hostText));
    // The driver would read further options from it, or the name of a plugin.
    if (target.host.find_first_of(",;") != std::string::npos ||
        target.host.find("://") != std::string::npos) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL's host is malformed: write HOST:PORT, or several with a plain "
                     "comma between them");
    }
    if (target.host.starts_with('/')) target.socket.swap(target.host);
    if (const auto port = view(uri.portText); !port.empty()) {
        std::from_chars(port.begin(), port.end(), target.port);
        if (target.port == 0 || target.port > 65535) {
            detail::fail(ErrorKind::invalid, "the MySQL URL's port must be 1 to 65535");
        }
    }
    target.database = percent_decode(path);
    if (target.database.empty()) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL names no database: write mysql://USER@HOST/DATABASE");
    }
    read_parameters(target, view(uri.query), spelling);
    for (const auto& part : {target.user, target.host, target.database, target.socket, target.ca,
                             target.certificate, target.key}) {
        refuse_password_in(part);
    }

    if (target.host.empty()) target.host = "localhost";
    if (!target.socket.empty() && target.host != "localhost") {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL names both a host and a socket: leave one of them out");
    }
    // To the driver, localhost in small letters means the default socket, whatever the port.
    if (target.host == "localhost" && target.port != 0 && target.socket.empty()) {
        target.host = "LOCALHOST";
    }
    return target;
}

}  // namespace

std::vector<Target> parse_url(const Url& url, Duration timeout) {
    auto address = url.address;
    // JDBC's ways to choose among hosts.
    for (const auto* way : {"failover:", "loadbalance:", "replication:", "sequential:"}) {
        if (address.starts_with(way)) address.erase(0, address.find(':') + 1);
    }
    if (!address.starts_with("//")) malformed();

    const auto addresses = split_hosts(address);
    const auto seconds =
        static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(timeout).count());
    std::vector<Target> hosts;
    for (const auto& one : addresses) {
        auto& host = hosts.emplace_back(parse_host(one, url.spelling));
        if (url.password) host.password = *url.password;
        host.timeout_seconds = seconds;
        // A dead host must leave time for the next.
        host.connect_seconds = addresses.size() > 1 ? std::min(seconds, 2U) : seconds;
    }
    return hosts;
}

std::string describe(std::span<const Target> hosts) {
    std::string list;
    for (const auto& one : hosts) {
        list += list.empty() ? "" : ",";
        list += !one.socket.empty()                       ? one.socket
                : one.host.find(':') == std::string::npos ? detail::ascii_lower(one.host)
                                                          : '[' + one.host + ']';
        list += one.port == 0 ? "" : fmt::format(":{}", one.port);
    }
    const auto& user = hosts.front().user;
    return fmt::format("mysql://{}{}{}/{}", user, user.empty() ? "" : "@", list,
                       hosts.front().database);
}

}  // namespace caslock::store::mysql
