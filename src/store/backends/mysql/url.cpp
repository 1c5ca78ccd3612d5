#include "store/backends/mysql/url.hpp"

#include "base/text.hpp"
#include "store/backends/mysql/url_tls.hpp"

#include <uriparser/Uri.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <sstream>
#include <utility>

namespace caslock::store::mysql {
namespace {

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

unsigned port_of(std::string_view text) {
    unsigned port = 0;
    const auto* end = std::from_chars(text.begin(), text.end(), port).ptr;
    if (!text.empty() && (end != text.end() || port == 0 || port > 65535)) {
        detail::fail(ErrorKind::invalid, "the MySQL URL's port must be 1 to 65535");
    }
    return port;
}

// Drivers disagree on which one counts.
template <class Value>
void set_once(Value& place, Value value, const UrlParameter& parameter) {
    if (place != Value{} && place != value) parameter.refuse_value("the URL has another already");
    place = std::move(value);
}

void read_parameter(Target& target, const UrlParameter& parameter, const Url& url) {
    const auto& key = parameter.key;
    if (key == "user" || key == "username") {
        target.user = parameter.value;
    } else if (key == "password" || key == "passwd") {
        target.password = parameter.value;
    } else if (key == "socket" || key == "unixsocket" || key == "socketpath" ||
               key == "localsocket") {
        target.socket = parameter.value;
    } else if (key == "host") {
        set_once(target.host, parameter.value, parameter);
    } else if (key == "port") {
        set_once(target.port, port_of(parameter.value), parameter);
    } else if (key == "database" || key == "db" || key == "dbname") {
        set_once(target.database, parameter.value, parameter);
    } else if (key == "serverrsapublickeyfile" || key == "serverpublickeypath") {
        target.server_key = url.locate(parameter.value);
    } else if (key == "allowpublickeyretrieval") {
        if (!parameter.flag()) parameter.refuse_value("leave it out, and use ssl-mode");
    } else if (key != "connecttimeout" && key != "applicationname") {
        parameter.refuse_name(
            "use user, password, socket, ssl-mode, ssl-ca, ssl-cert, ssl-key, tls-version, dialect "
            "or max_clock_skew");
    }
}

// Go writes USER:PASSWORD@tcp(HOST:PORT)/DATABASE, and escapes nothing before the database. With a
// scheme in front, the login is escaped as in any URL.
std::string from_go(std::string_view dsn, bool has_scheme) {
    const auto escape = [](std::string_view part) {
        auto escaped = percent_encode(part);
        for (auto at = escaped.find('/'); at != escaped.npos; at = escaped.find('/', at)) {
            escaped.replace(at, 1, "%2F");
        }
        return escaped;
    };
    const auto network = find_go_network(dsn);
    const auto begin = network != dsn.npos ? network : dsn.rfind("@/") + 1;
    const auto path = network != dsn.npos ? dsn.rfind(")/") + 1 : begin;
    std::string host;
    if (network != dsn.npos) {
        const auto inside = dsn.find('(', begin) + 1;
        host = dsn.substr(inside, path - 1 - inside);
    }
    if (dsn.substr(begin).starts_with("unix")) {
        host = escape(host);
    } else if (host.empty()) {
        host = "127.0.0.1:3306";
    } else if (host.ends_with(']') || host.find(':') == host.npos) {
        host += ":3306";
    }
    std::string login{dsn.substr(0, begin == 0 ? 0 : begin - 1)};
    if (!has_scheme) {
        const auto colon = std::min(login.find(':'), login.size());
        login = escape(login.substr(0, colon)) + ':' +
                escape(login.substr(std::min(colon + 1, login.size())));
    }
    return fmt::format("//{}@{}{}", login, host, dsn.substr(path));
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

Target parse_host(const std::string& given, const Url& url) {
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
    target.port = port_of(view(uri.portText));
    target.database = percent_decode(path);
    TlsParameters tls;
    for (const auto& parameter : read_query(view(uri.query), url.spelling)) {
        if (read_option(parameter, target.options) || tls.read(parameter, url)) continue;
        read_parameter(target, parameter, url);
    }

    // The driver would read further options from it, or the name of a plugin.
    if (target.host.find_first_of(",;") != std::string::npos ||
        target.host.find("://") != std::string::npos) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL's host is malformed: write HOST:PORT, or several with a plain "
                     "comma between them");
    }
    if (target.host.starts_with('/')) target.socket = std::exchange(target.host, {});
    if (target.database.empty()) {
        detail::fail(ErrorKind::invalid,
                     "the MySQL URL names no database: write mysql://USER@HOST/DATABASE");
    }
    for (const auto& part : {target.user, target.host, target.database, target.socket}) {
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
    if (!target.socket.empty()) target.socket = url.locate(target.socket);
    target.tls = tls.settle(target.host == "localhost");
    return target;
}

}  // namespace

std::vector<Target> parse_url(const Url& url, Duration timeout) {
    auto address = url.address;
    // JDBC's ways to choose among hosts.
    for (const auto* way : {"failover:", "loadbalance:", "replication:", "sequential:"}) {
        if (address.starts_with(way)) address.erase(0, address.find(':') + 1);
    }
    if (url.spelling == Spelling::go) address = from_go(url.address, false);
    if (!address.starts_with("//")) malformed();
    if (url.spelling != Spelling::go && find_go_network(address.substr(2)) != address.npos) {
        address = from_go(address.substr(2), true);
    }

    const auto addresses = split_hosts(address);
    const auto seconds =
        static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(timeout).count());
    std::vector<Target> hosts;
    for (const auto& one : addresses) {
        auto& host = hosts.emplace_back(parse_host(one, url));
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
