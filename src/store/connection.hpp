#pragma once

#include "store/statement.hpp"
#include "store/statements.hpp"
#include "store/watchdog.hpp"

#include <map>

namespace caslock::store {

/// A driver's error, classed by its native code. It never leaves the store.
struct Failure : std::runtime_error {
    Failure(Fault kind, const std::string& message) : runtime_error{message}, fault{kind} {}
    Fault fault;
};

struct Result {
    std::size_t count{};
    bool returned_rows{};
    std::int64_t reported{};  ///< The value of @report, if no rows were returned.
};

/// One session with a database, for one thread at a time. Its calls throw Failure.
class Connection {
public:
    Connection(const Connection&) = delete;
    virtual ~Connection();

    /// Must come before any other call. `watchdog` must outlive close().
    void start(std::string table, Watchdog& watchdog, Instant deadline);
    [[nodiscard]] bool started() const { return watchdog_ != nullptr; }

    Result run(Query query, const Parameters& parameters, Instant deadline,
               const OnRow& on_row = {});
    /// For DDL and settings.
    void execute(const std::string& text, Instant deadline);

    [[nodiscard]] bool broken() const { return broken_; }
    /// Makes close() return at once.
    void cut();
    /// Says goodbye, within a short time.
    void close() noexcept;

    /// Returns false if this connection cannot receive notifications.
    virtual bool listen(std::string_view /*tag*/, Instant /*deadline*/) { return false; }
    /// The ids that have arrived. Call it when socket() is readable.
    virtual std::vector<std::string> notifications() { return {}; }
    [[nodiscard]] int socket() const { return socket_; }

protected:
    explicit Connection(const Dialect& dialect) : dialect_{&dialect} {}

    /// Sends the session's settings.
    virtual void configure() = 0;
    /// Surrounds every use of the driver.
    virtual void enter(const std::function<void()>& call, Instant /*deadline*/,
                       const Query* /*query*/) {
        call();
    }
    /// Preparing costs a server round trips and memory, which a few uses would not win back.
    [[nodiscard]] virtual bool should_prepare(Query /*query*/, std::size_t uses) const {
        return uses == 1;
    }
    /// For a backend that SOCI does not prepare on: returns what to run in place of `sql`.
    virtual Sql prepare_by_hand(const Sql& sql) { return sql; }
    [[nodiscard]] virtual std::int64_t reported() { return 0; }

    soci::session& session() { return session_; }
    void use_dialect(const Dialect& dialect) { dialect_ = &dialect; }
    /// Keeps a duplicate, whose number cannot pass to another file when the driver closes its own.
    void watch_socket(int socket);

private:
    struct Cached {
        Sql sql;
        std::size_t uses = 0;
        Statement::Reuse reuse = Statement::Reuse::unnamed;
        std::unique_ptr<Statement> statement{};
    };

    void guarded(Instant deadline, const Query* query, const std::function<void()>& call);

    const Dialect* dialect_;
    std::string table_;
    Watchdog* watchdog_ = nullptr;
    int socket_ = -1;
    bool broken_ = false;
    soci::session session_;
    std::map<Query, Cached> statements_;  // After the session, so that they end before it.
};

/// What a URL names. Thread-safe.
class Database {
public:
    virtual ~Database() = default;

    /// May block without limit, unless it is embedded. Throws Failure.
    [[nodiscard]] virtual std::unique_ptr<Connection> connect() const = 0;
    /// For messages: without the password.
    [[nodiscard]] virtual std::string describe() const = 0;
    /// Runs in this process, with one writer at a time.
    [[nodiscard]] virtual bool embedded() const { return false; }
    [[nodiscard]] virtual bool notifies() const { return false; }

    [[nodiscard]] virtual const Dialect& dialect() const = 0;
    /// Whether `sql` is a session with this kind of database, and inside a transaction.
    [[nodiscard]] virtual bool in_transaction(soci::session& sql) const = 0;
};

inline bool is_session_of(soci::session& sql, std::string_view backend) {
    return sql.get_backend() != nullptr && sql.get_backend_name() == backend;
}

// Each takes what follows "scheme:" in a URL, and the longest that a call may take.
std::unique_ptr<Database> sqlite_database(std::string_view address, Duration timeout);
std::unique_ptr<Database> postgresql_database(std::string_view address, Duration timeout);
std::unique_ptr<Database> mysql_database(std::string_view address, Duration timeout);

}  // namespace caslock::store
