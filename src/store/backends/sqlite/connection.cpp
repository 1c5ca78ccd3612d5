#include "base/random.hpp"
#include "store/backends/databases.hpp"
#include "store/backends/sqlite/file.hpp"
#include "store/backends/sqlite/side_files.hpp"
#include "store/backends/sqlite/url.hpp"

#include <soci/into.h>
#include <soci/once-temp-type.h>

namespace caslock::store {
namespace {

using namespace std::chrono_literals;
namespace api = sqlite_api;

// A write that waits no longer than this lets its caller read instead, and find the lock busy.
constexpr Duration write_busy_timeout = 20ms;
// Other calls are tried again. A fork waits this long for them to give their connection back.
constexpr Duration read_busy_timeout = 100ms;
constexpr Duration first_busy_pause = 100us;

class SqliteConnection final : public Connection {
public:
    explicit SqliteConnection(const std::string& path)
        : Connection{sqlite_dialect()}, file_{session(), path}, side_files_{file_.path()} {
        api::sqlite3_busy_handler(handle(), wait_while_busy, this);
    }

    // Locks in a file that was deleted or replaced would keep nobody out.
    [[nodiscard]] bool stale() override {
        int moved = 0;
        api::sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
        return moved != 0 || !side_files_.intact() || file_.overtaken();
    }

    void change_schema(const std::function<void()>& ddl, Instant deadline) override {
        require_writable();
        guarded(deadline, nullptr, [this] {
            int pages = 0;
            session() << "PRAGMA page_count", soci::into(pages);
            // The journal of a file that someone else made is theirs to choose.
            std::string journal;
            if (pages == 0) session() << "PRAGMA journal_mode = WAL", soci::into(journal);
        });
        ddl();
    }

private:
    api::sqlite3* handle() { return sqlite::handle_of(session()); }

    // SQLite's own handler sleeps up to 100 ms, which starves writers.
    static int wait_while_busy(void* self, int tries) {
        if (detail::now() >= static_cast<SqliteConnection*>(self)->busy_deadline_) return 0;
        std::this_thread::sleep_for(detail::jitter(first_busy_pause * (1 << std::min(tries, 4))));
        return 1;
    }

    void configure(std::string_view /*sought*/) override {
        set_server({.engine = std::string{"SQLite "} + api::sqlite3_libversion()});
        if (side_files_.intact()) return;
        throw Failure{Fault::unavailable,
                      "its -wal or -shm file was deleted while another Client of this process "
                      "uses it: close that one, or let it make a call"};
    }

    void enter(const std::function<void()>& call, Instant deadline, const Query* query) override {
        const bool writes = query != nullptr && is_write(query->op);
        busy_deadline_ =
            std::min(deadline, detail::now() + (writes ? write_busy_timeout : read_busy_timeout));
        if (writes) {
            require_writable();
            // A power cut that loses an unsynced commit also ends every process of this host.
            set_sync(!side_files_.joined() || query->durability == Durability::full);
        }
        call();
        if (query == nullptr) return;
        if (!side_files_.joined() && has_log_open()) side_files_.join();
        if (file_.overtaken()) throw Failure{Fault::contended, "the file changed as it was read"};
    }

    // Between transactions a rollback journal is closed, so an open one is the write-ahead log.
    bool has_log_open() {
        api::sqlite3_file* journal = nullptr;
        api::sqlite3_file_control(handle(), "main", SQLITE_FCNTL_JOURNAL_POINTER, &journal);
        return journal != nullptr && journal->pMethods != nullptr;
    }

    void require_writable() const {
        if (file_.writable()) return;
        throw Failure{Fault::refused,
                      "this user may not write the file or its folder: change their permissions"};
    }

    void set_sync(bool full) {
        if (full_sync_ == full) return;
        session() << (full ? "PRAGMA synchronous = EXTRA" : "PRAGMA synchronous = NORMAL");
        full_sync_ = full;
    }

    // Closing would copy a deleted log over the database, and delete the files that replaced it.
    void before_close() override {
        if (!side_files_.intact()) {
            api::sqlite3_db_config(handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
        }
        side_files_.leave();
    }

    sqlite::OpenFile file_;
    sqlite::SideFiles side_files_;
    Instant busy_deadline_;
    std::optional<bool> full_sync_;
};

class SqliteDatabase final : public Database {
public:
    explicit SqliteDatabase(const Url& url) : path_{sqlite::parse_url(url)} {}

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        try {
            return std::make_unique<SqliteConnection>(path_);
        } catch (const soci::soci_error& error) {
            throw Failure{Fault::unavailable, message_of(error)};
        }
    }
    void create() const override { sqlite::create_file(path_); }
    [[nodiscard]] std::string describe() const override { return "sqlite:" + path_; }
    [[nodiscard]] bool embedded() const override { return true; }
    [[nodiscard]] const Dialect& dialect() const override { return sqlite_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        return is_session_of(sql, "sqlite3") &&
               api::sqlite3_get_autocommit(sqlite::handle_of(sql)) == 0;
    }

private:
    std::string path_;
};

}  // namespace

std::unique_ptr<Database> sqlite_database(const Url& url, Duration /*timeout*/) {
    return std::make_unique<SqliteDatabase>(url);
}

const Driver caslock_sqlite_driver{sqlite_database};

}  // namespace caslock::store
