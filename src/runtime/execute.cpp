#include "runtime/execute.hpp"

namespace caslock::runtime {
namespace {

namespace command = engine::command;

struct StoreCall {
    store::LockStore& store;
    store::Call call;
    engine::Response& response;

    void operator()(const command::Read& read) const {
        const std::vector<std::string_view> names{read.names.begin(), read.names.end()};
        response.replies.reserve(names.size());
        for (auto& seen : store.read(names, read.access, call)) {
            response.replies.push_back({.seen = std::move(seen)});
        }
    }
    void operator()(const command::Write& write) const {
        response.replies.reserve(write.writes.size());
        for (const auto version : store.write(write.writes, call)) {
            const auto& written = write.writes[response.replies.size()];
            response.replies.push_back({version});
            if (!version) continue;
            if (written.wake_up == store::WakeUp::take) store.wake_ups().take(written.wake_up_id);
            if (written.wake_up == store::WakeUp::give_up)
                (*this)(command::GiveUp{written.wake_up_id});
        }
    }
    void operator()(const command::Wait& wait) const { store.wake_ups().wait(wait, call); }
    void operator()(const command::GiveUp& lock) const { store.wake_ups().give_up(lock.id, call); }
    void operator()(const command::ExplainMiss& explain) const {
        store.explain_miss(explain.name, call);
        response.replies.emplace_back();
    }
    // The search is made here, since a long one must delay no renewal.
    void operator()(const command::ReadClaimed& read) const {
        std::vector<rules::Row> rows;
        Time now;
        for (auto& seen : store.claimed(call)) {
            now = seen.now;
            rows.push_back(std::move(seen.row));
        }
        response.waits = rules::analyse_waits(std::move(rows), now, read.tag);
    }
    void operator()(const command::Disconnect& /*unused*/) const {
        store.disconnect();
        response.replies.emplace_back();
    }
};

}  // namespace

engine::Response execute(store::LockStore& store, const engine::Statement& statement) {
    engine::Response response;
    try {
        std::visit(StoreCall{store, statement.call, response}, statement.command);
    } catch (const Error& error) {
        response.failure = {error.kind(), error.what(), store::is_in_doubt(error)};
    } catch (const std::exception& error) {
        response.failure = {ErrorKind::unavailable, error.what(), true};
    }
    response.traits = store.traits();
    return response;
}

}  // namespace caslock::runtime
