#include "support/url.hpp"

#include <uriparser/Uri.h>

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

std::string percent_decoded(std::string text) {
    text.resize(static_cast<std::size_t>(uriUnescapeInPlaceA(text.data()) - text.data()));
    return text;
}

}  // namespace caslock::test
