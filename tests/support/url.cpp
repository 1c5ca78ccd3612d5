#include "support/url.hpp"

#include <uriparser/Uri.h>

#include <span>
#include <sstream>
#include <stdexcept>

namespace caslock::test {

Url Url::parse(const std::string& text) {
    UriUriA uri{};
    if (uriParseSingleUriA(&uri, text.c_str(), nullptr) != URI_SUCCESS) {
        throw std::invalid_argument{"a test server's URL must be SCHEME://USER@HOST:PORT/DATABASE"};
    }
    const auto part = [](UriTextRangeA range) { return std::string{range.first, range.afterLast}; };
    const auto login = part(uri.userInfo);
    const auto colon = login.find(':');
    Url url{.scheme = part(uri.scheme),
            .user = login.substr(0, colon),
            .password = colon == std::string::npos ? "" : login.substr(colon + 1),
            .host = part(uri.hostText),
            .port = part(uri.portText),
            .database = uri.pathHead == nullptr ? "" : part(uri.pathHead->text),
            .query = part(uri.query)};
    uriFreeUriMembersA(&uri);
    if (url.port.empty()) url.port = url.scheme.starts_with("postgres") ? "5432" : "3306";
    return url;
}

std::string Url::str() const {
    return scheme + "://" + user + (password.empty() ? "" : ":" + password) + "@" + host + ":" +
           port + "/" + database + (query.empty() ? "" : "?" + query);
}

std::string with_parameter(const std::string& url, const std::string& parameter) {
    return url + (url.find('?') == url.npos ? '?' : '&') + parameter;
}

std::string without_own_parameters(const std::string& url) {
    const auto query = url.find('?');
    if (query == url.npos) return url;
    auto kept = url.substr(0, query);
    std::istringstream parameters{url.substr(query + 1)};
    for (std::string one; std::getline(parameters, one, '&');) {
        if (one.starts_with("dialect=") || one.starts_with("max_clock_skew=")) continue;
        kept = with_parameter(kept, one);
    }
    return kept;
}

std::string joined_hosts(const std::vector<std::string>& urls) {
    auto all = Url::parse(urls.at(0));
    for (const auto& url : std::span{urls}.subspan(1)) {
        const auto next = Url::parse(url);
        all.port += ',' + next.host + ':' + next.port;
    }
    return all.str();
}

std::vector<std::string> split_hosts(const std::string& url) {
    const auto begin = url.find('@') + 1;
    const auto end = url.find('/', begin);
    std::vector<std::string> urls;
    std::istringstream hosts{url.substr(begin, end - begin)};
    for (std::string host; std::getline(hosts, host, ',');) {
        urls.push_back(url.substr(0, begin) + host + url.substr(end));
    }
    return urls;
}

std::string percent_decoded(std::string text) {
    text.resize(static_cast<std::size_t>(uriUnescapeInPlaceA(text.data()) - text.data()));
    return text;
}

}  // namespace caslock::test
