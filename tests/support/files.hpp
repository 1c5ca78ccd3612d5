#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace caslock::test {

/// A new temporary folder, removed with all that it holds.
class TempDir {
public:
    TempDir() : TempDir{std::filesystem::temp_directory_path()} {}
    explicit TempDir(const std::filesystem::path& parent);
    TempDir(const TempDir&) = delete;
    TempDir& operator=(const TempDir&) = delete;
    ~TempDir();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    /// The path of `name` inside it, as text for a command line or a URL.
    [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

/// The whole file, or nothing if it is missing.
[[nodiscard]] std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view text);

/// A file of the checkout, such as "schema/sqlite.sql".
[[nodiscard]] std::string source_path(std::string_view relative);
/// A file of the build, such as "bin/caslock" or "lib/caslock_sql.so".
[[nodiscard]] std::string built_path(std::string_view relative);

/// `prefix` and 12 random hex digits: a name for a table, a user or a database.
[[nodiscard]] std::string unique_name(std::string_view prefix);

}  // namespace caslock::test
