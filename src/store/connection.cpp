#include "store/connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace caslock::store {

using namespace std::chrono_literals;

Connection::~Connection() {
    if (socket_ >= 0) ::close(socket_);
}

void Connection::watch_socket(int socket) {
    socket_ = fcntl(socket, F_DUPFD_CLOEXEC, 3);
    if (socket_ < 0) throw Failure{Fault::unavailable, "too many open files: raise ulimit -n"};
}

void Connection::start(std::string table, Watchdog& watchdog, Instant deadline) {
    table_ = std::move(table);
    watchdog_ = &watchdog;
    guarded(deadline, nullptr, [this] { configure(); });
}

void Connection::guarded(Instant deadline, const Query* query, const std::function<void()>& call) {
    std::optional<Watchdog::Watch> watch;
    if (socket_ >= 0) watch.emplace(*watchdog_, socket_, deadline);
    const auto timed_out = [&] { return watch && watch->fired(); };
    try {
        enter(call, deadline, query);
        broken_ = broken_ || timed_out();
    } catch (const std::exception& error) {
        if (query != nullptr) statements_[*query].statement.reset();
        const auto* known = dynamic_cast<const Failure*>(&error);
        const auto failure = timed_out() ? Failure{Fault::unavailable, "no answer in time"}
                             : known != nullptr
                                 ? *known
                                 : Failure{dialect_->classify(error), message_of(error)};
        // A collision is routine, and must not cost a statement that was prepared by hand.
        if (query != nullptr && failure.fault != Fault::contended) statements_.erase(*query);
        broken_ = broken_ || failure.fault == Fault::unavailable;
        throw Failure{failure};
    }
}

Result Connection::run(Query query, const Parameters& parameters, Instant deadline,
                       const OnRow& on_row) {
    Result result;
    guarded(deadline, &query, [&] {
        auto& cached = statements_[query];
        if (cached.uses == 0) cached.sql = compose(query, *dialect_, table_);
        if (cached.reuse == Statement::Reuse::unnamed && should_prepare(query, cached.uses)) {
            cached = {prepare_by_hand(cached.sql), cached.uses, Statement::Reuse::prepared};
        }
        if (!cached.statement) {
            cached.statement =
                std::make_unique<Statement>(session_, cached.sql, parameters, cached.reuse);
        }
        ++cached.uses;
        result.count = cached.statement->run(parameters, on_row);
        result.returned_rows = cached.statement->returns_rows();
        result.reported = reported();
    });
    return result;
}

void Connection::execute(const std::string& text, Instant deadline) {
    guarded(deadline, nullptr, [&] {
        Statement{session_, {text}, {}, Statement::Reuse::unnamed}.run({}, {});
    });
}

void Connection::cut() {
    broken_ = true;
    if (socket_ >= 0) shutdown(socket_, SHUT_RDWR);
}

void Connection::close() noexcept {
    if (broken_) cut();
    const auto goodbye = [this] {
        statements_.clear();
        session_.close();
    };
    try {
        if (started()) {
            guarded(detail::now() + 250ms, nullptr, goodbye);
        } else {
            enter(goodbye, detail::now(), nullptr);
        }
    } catch (const std::exception&) {
        cut();
    }
}

}  // namespace caslock::store
