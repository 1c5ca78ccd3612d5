#include "store/connection.hpp"

#include "base/random.hpp"
#include "store/sqlite/url.hpp"

#include <soci/into.h>
#include <soci/once-temp-type.h>
#include <soci/sqlite3/soci-sqlite3.h>

namespace caslock::store {
namespace {

using namespace std::chrono_literals;
namespace api = sqlite_api;

// A write that waits no longer than this lets its caller read instead, and find the lock busy.
constexpr Duration write_patience = 20ms;

api::sqlite3* sqlite_handle(soci::session& sql) {
    return static_cast<soci::sqlite3_session_backend*>(sql.get_backend())->conn_;
}

class SqliteConnection final : public Connection {
public:
    explicit SqliteConnection(const sqlite::Target& target) : Connection{sqlite_dialect()} {
        try {
            session().open(soci::sqlite3, target.connection_string);
        } catch (const soci::soci_error& error) {
            throw Failure{Fault::refused,
                          message_of(error) + " (its folder must exist and be writable)"};
        }
        api::sqlite3_busy_handler(sqlite_handle(session()), wait_while_busy, this);
    }

private:
    // SQLite's own handler sleeps up to 100 ms, which starves writers.
    static int wait_while_busy(void* self, int tries) {
        if (detail::now() >= static_cast<SqliteConnection*>(self)->patience_ends_) return 0;
        std::this_thread::sleep_for(detail::jitter(100us * (1 << std::min(tries, 4))));
        return 1;
    }

    void configure() override {
        int pages = 0;
        session() << "PRAGMA page_count", soci::into(pages);
        // The journal of a file that someone else made is theirs to choose.
        std::string journal;
        session() << (pages == 0 ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode"),
            soci::into(journal);
        wal_ = journal == "wal";
    }

    void enter(const std::function<void()>& call, Instant deadline, const Query* query) override {
        const bool writes = query != nullptr && is_write(query->op);
        patience_ends_ = writes ? std::min(deadline, detail::now() + write_patience) : deadline;
        if (writes) {
            require_same_file();
            // A power cut that loses an unsynced commit also ends every process of this host.
            set_sync(!wal_ || query->durability == Durability::full);
        }
        call();
    }

    void set_sync(bool full) {
        if (full_sync_ == full) return;
        session() << (full ? "PRAGMA synchronous = EXTRA" : "PRAGMA synchronous = NORMAL");
        full_sync_ = full;
    }

    // Locks in a file that was deleted or replaced would keep nobody out.
    void require_same_file() {
        int moved = 0;
        api::sqlite3_file_control(sqlite_handle(session()), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
        if (moved != 0) throw Failure{Fault::unavailable, "the file was deleted or replaced"};
    }

    Instant patience_ends_;
    bool wal_ = false;
    std::optional<bool> full_sync_;
};

class SqliteDatabase final : public Database {
public:
    explicit SqliteDatabase(std::string_view address) : target_{sqlite::parse_url(address)} {}

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        return std::make_unique<SqliteConnection>(target_);
    }
    [[nodiscard]] std::string describe() const override { return "sqlite:" + target_.path; }
    [[nodiscard]] bool embedded() const override { return true; }
    [[nodiscard]] const Dialect& dialect() const override { return sqlite_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        return is_session_of(sql, "sqlite3") &&
               api::sqlite3_get_autocommit(sqlite_handle(sql)) == 0;
    }

private:
    sqlite::Target target_;
};

}  // namespace

std::unique_ptr<Database> sqlite_database(std::string_view address, Duration /*timeout*/) {
    return std::make_unique<SqliteDatabase>(address);
}

}  // namespace caslock::store
