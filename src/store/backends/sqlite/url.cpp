#include "store/backends/sqlite/url.hpp"

#include "base/text.hpp"

#include <filesystem>

namespace caslock::store::sqlite {

std::string parse_url(const Url& url) {
    std::string_view address = url.address;
    if (const auto query = address.find('?'); query != address.npos) {
        for (const auto& parameter : read_query(address.substr(query + 1), url.spelling)) {
            parameter.refuse_name("write sqlite:PATH, with no ? in it");
        }
        address = address.substr(0, query);
    }
    if (address.starts_with("//")) address.remove_prefix(2);
    if (address.empty() || address == ":memory:" || address == "/:memory:" ||
        address.starts_with("file:")) {
        detail::fail(ErrorKind::invalid,
                     "an SQLite URL must name a file that processes can share: write sqlite:PATH");
    }
    if (url.spelling == Spelling::sqlalchemy && !address.starts_with("//")) {
        detail::fail(
            ErrorKind::invalid,
            "after three slashes SQLAlchemy reads a relative path, and caslock an absolute "
            "one: write four slashes and the full path, or sqlite:PATH");
    }
    std::error_code error;
    auto path = std::filesystem::absolute(address, error).string();
    if (error) {
        detail::fail(ErrorKind::invalid, "cannot find the current directory: give a full path");
    }
    while (path.starts_with("//")) path.erase(0, 1);
    return path;
}

}  // namespace caslock::store::sqlite
