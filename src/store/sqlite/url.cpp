#include "store/sqlite/url.hpp"

#include "base/text.hpp"
#include "store/percent_encoding.hpp"

#include <filesystem>

namespace caslock::store::sqlite {

Target parse_url(std::string_view address) {
    if (address.starts_with("//")) address.remove_prefix(2);
    if (address.empty() || address == ":memory:" || address == "/:memory:" ||
        address.starts_with("file:")) {
        detail::fail(ErrorKind::invalid,
                     "an SQLite URL must name a file that processes can share: write sqlite:PATH");
    }
    if (address.find('?') != std::string_view::npos) {
        detail::fail(ErrorKind::invalid,
                     "an SQLite URL takes no parameters: write sqlite:PATH, with no ? in it");
    }
    std::error_code error;
    auto path = std::filesystem::absolute(address, error).string();
    if (error) {
        detail::fail(ErrorKind::invalid, "cannot find the current directory: give a full path");
    }
    while (path.starts_with("//")) path.erase(0, 1);
    // As a URI, since SOCI's own quoting cannot carry every path.
    return {path, "db=file:" + percent_encode(path)};
}

}  // namespace caslock::store::sqlite
