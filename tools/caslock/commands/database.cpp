#include "commands/database.hpp"

#include "options/environment.hpp"
#include "output/console.hpp"
#include "output/errors.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <mutex>

namespace caslock::cli {
namespace {

std::string read_url(const std::string& path) {
    constexpr std::size_t max_bytes = 65'536;
    std::string text(max_bytes + 1, '\0');
    std::ifstream file{path};
    file.read(text.data(), static_cast<std::streamsize>(text.size()));
    if (!file.is_open() || file.bad()) {
        const std::string cause = std::generic_category().message(errno);
        throw_usage_error(
            fmt::format("--db-file: cannot read {}: {}. It names a file that holds a URL; a URL "
                        "itself goes after --db",
                        argument_in_quotes(path), cause));
    }
    text.resize(static_cast<std::size_t>(file.gcount()));
    if (text.starts_with("SQLite format")) {
        throw_usage_error(
            fmt::format("--db-file names a file that holds a URL, but {} is a database: type "
                        "--db sqlite:{}",
                        in_quotes(path), path));
    }
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
    const bool too_long = text.size() > max_bytes;
    constexpr std::string_view blanks = " \t\r\n";
    text.erase(text.find_last_not_of(blanks) + 1);
    text.erase(0, text.find_first_not_of(blanks));
    if (too_long || text.empty() || text.find('\n') != std::string::npos) {
        throw_usage_error(
            fmt::format("--db-file: {} must hold one line, the database's URL, within 64 KiB",
                        in_quotes(path)));
    }
    return text;
}

// A pipe can be read only once. A file may be gone or half written, and the last URL then stands.
std::function<std::string()> url_reader(const std::string& path, std::string first) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) return {};
    return [path, last = std::move(first), mutex = std::make_shared<std::mutex>()]() mutable {
        const std::scoped_lock guard{*mutex};
        try {
            return last = read_url(path);
        } catch (const Error&) {
            return last;
        }
    };
}

// XDG_STATE_HOME is not read. Cron does not set it, so a job and a shell would use different files.
std::string local_url() {
    std::string home = environment("HOME");
    if (home.empty()) {
        const passwd* user = getpwuid(geteuid());  // NOLINT(concurrency-mt-unsafe): one thread yet
        if (user == nullptr) {
            throw_usage_error("--local needs a home directory: set HOME, or give --db URL");
        }
        home = user->pw_dir;
    }
    const auto directory = std::filesystem::path{home} / ".local/state/caslock";
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    if (error) {
        throw Error{ErrorKind::unavailable,
                    fmt::format("--local: cannot create {}: {}. Give --db sqlite:PATH instead",
                                in_quotes(directory.string()), error.message())};
    }
    return "sqlite:" + (directory / "locks.db").string();
}

}  // namespace

std::string database_url(const DatabaseArguments& database) {
    if ((database.url ? 1 : 0) + (database.url_file ? 1 : 0) + (database.local ? 1 : 0) > 1) {
        throw_usage_error("give only one of --db, --db-file and --local");
    }
    if (database.url) return *database.url;
    if (database.url_file) return read_url(*database.url_file);
    if (database.local) return local_url();
    std::string url = environment("CASLOCK_URL");
    if (url.empty()) {
        throw_usage_error(
            "no database: give --db URL or --db-file PATH, set CASLOCK_URL, or give --local "
            "for locks on this host alone");
    }
    return url;
}

std::string table_name(const DatabaseArguments& database) {
    if (database.table) return *database.table;
    const std::string table = environment("CASLOCK_TABLE");
    return table.empty() ? ClientOptions{}.table : table;
}

ClientOptions client_options(const DatabaseArguments& database, const std::string& url) {
    // A command makes one call at a time, beside its renewals, and many may share one server.
    return {.table = table_name(database),
            .connections = 2,
            .timeout = database.timeout,
            .outage_limit = database.outage_limit,
            .max_clock_skew = database.max_clock_skew,
            .refresh_url = database.url_file ? url_reader(*database.url_file, url) : nullptr};
}

Client open_client(const DatabaseArguments& database, Observer observer) {
    const std::string url = database_url(database);
    ClientOptions options = client_options(database, url);
    options.observer = std::move(observer);
    return Client{url, std::move(options)};
}

TableInfo find_table(Client& client) {
    TableInfo table = Admin{client}.table();
    if (!table.exists) {
        print_error(
            fmt::format("the table {} does not exist in {}: check --table and the database, or run "
                        "caslock init",
                        table.name, client.database()));
    }
    return table;
}

}  // namespace caslock::cli
