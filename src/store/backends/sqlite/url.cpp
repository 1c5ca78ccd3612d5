#include "store/backends/sqlite/url.hpp"

#include "base/text.hpp"

#include <filesystem>

namespace caslock::store::sqlite {
namespace {

std::string full_path(const Url& url, std::string_view given) {
    std::error_code error;
    auto path = std::filesystem::absolute(url.locate(given), error).string();
    if (error) {
        detail::fail(ErrorKind::invalid, "cannot find the current directory: give a full path");
    }
    while (path.starts_with("//")) path.erase(0, 1);
    return path;
}

bool is_there(const std::filesystem::path& path) {
    std::error_code unknown;
    return std::filesystem::exists(path, unknown);
}

// After three slashes SQLAlchemy and Doctrine read a relative path, and Rails and JDBC an absolute
// one. Only the absolute one is ever used, so clients that are not refused always agree.
void refuse_if_either(const Url& url, const std::string& absolute) {
    const std::filesystem::path relative = full_path(url, absolute.substr(1));
    const bool may_be_relative = url.spelling == Spelling::plain && !is_there(absolute) &&
                                 relative != absolute && is_there(relative.parent_path());
    if (!may_be_relative && url.spelling != Spelling::sqlalchemy) return;
    detail::fail(ErrorKind::invalid,
                 "an SQLite URL with three slashes is a relative path to some programs and an "
                 "absolute one to others: write sqlite:{} or sqlite:{}",
                 printable(relative.lexically_normal().string()),
                 printable(std::filesystem::path{absolute}.lexically_normal().string()));
}

}  // namespace

std::string parse_url(const Url& url) {
    std::string_view address = url.address;
    if (const auto query = address.find('?'); query != address.npos) {
        for (const auto& parameter : read_query(address.substr(query + 1), url.spelling)) {
            parameter.refuse_name("write sqlite:PATH, with no ? in it");
        }
        address = address.substr(0, query);
    }
    const bool after_slashes = address.starts_with("//");
    if (after_slashes) address.remove_prefix(2);
    const bool three_slashes =
        after_slashes && address.starts_with('/') && !address.starts_with("//");
    const auto name = address.substr(three_slashes ? 1 : 0);
    if (name.empty() || name == ":memory:" || name == "/:memory:" || name.starts_with("file:")) {
        detail::fail(ErrorKind::invalid,
                     "an SQLite URL must name a file that processes can share: write sqlite:PATH");
    }
    if (name.starts_with("~/")) {
        detail::fail(ErrorKind::invalid,
                     "a ~ in an SQLite URL is not the home directory: give the full path");
    }
    auto path = full_path(url, address);
    if (three_slashes) refuse_if_either(url, path);
    if (!url.comment.empty() && is_there(path + url.comment)) {
        detail::fail(ErrorKind::invalid,
                     "the SQLite URL ends in a comment, but a file has that in its name: put the "
                     "URL in quotes to use the file {}, or remove that file once nobody uses it",
                     printable(path + url.comment));
    }
    return path;
}

}  // namespace caslock::store::sqlite
