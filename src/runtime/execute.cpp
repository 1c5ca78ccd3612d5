#include "runtime/execute.hpp"

namespace caslock::runtime {
namespace {

namespace command = engine::command;
using Replies = std::vector<engine::Reply>;

store::Step to_store_step(std::string_view name, const rules::Request& grant) {
    return {name, grant.id, grant.lease, grant.owner, grant.note};
}

Replies replies_of(std::vector<store::Snapshot> rows) {
    Replies replies;
    replies.reserve(rows.size());
    for (auto& seen : rows) replies.push_back({0, std::move(seen)});
    return replies;
}

template <class Number>
Replies reply_of(std::optional<Number> value) {
    return {{value ? std::optional{static_cast<std::int64_t>(*value)} : std::nullopt}};
}

Replies reply_of(bool done) { return reply_of(done ? std::optional{0} : std::nullopt); }

struct StoreCall {
    store::Store& store;
    const std::vector<engine::Step>& steps;
    store::Call call;
    rules::Waits& waits;
    std::string_view name = steps.front().name;

    Replies operator()(const command::Fast& first) const {
        std::vector<store::Step> batch;
        batch.reserve(steps.size());
        for (const auto& step : steps) {
            batch.push_back(to_store_step(step.name, std::get<command::Fast>(step.command).grant));
        }
        Replies replies;
        replies.reserve(steps.size());
        for (auto& [done, token, seen] : store.apply(first.what, batch, call)) {
            replies.push_back({done ? std::optional{token} : std::nullopt, std::move(seen)});
        }
        return replies;
    }
    Replies operator()(const command::Read& first) const {
        std::vector<std::string_view> names;
        names.reserve(steps.size());
        for (const auto& step : steps) names.emplace_back(step.name);
        return replies_of(store.read(names, first.access, call));
    }
    Replies operator()(const store::Swap& swap) const { return reply_of(store.swap(swap, call)); }
    Replies operator()(const command::Enqueue& edit) const {
        const auto arrival = store.enqueue(name, edit.waiter, edit.latest, call);
        return arrival ? Replies{{arrival->time_since_epoch().count()}} : reply_of(false);
    }
    Replies operator()(const command::Share& edit) const {
        return reply_of(
            store.share(name, edit.grant, edit.latest, store::Durability::process, call));
    }
    Replies operator()(const store::Amendment& edit) const {
        return reply_of(store.amend(edit, call));
    }
    Replies operator()(const command::Refresh& edit) const {
        return reply_of(store.refresh(name, edit.before, edit.after, call));
    }
    Replies operator()(const command::Create& /*unused*/) const {
        store.create(name, call);
        return reply_of(true);
    }
    Replies operator()(const command::Reserve& reserve) const {
        return reply_of(store.reserve(name, reserve.duration, call));
    }
    Replies operator()(const command::Position& of) const {
        return reply_of(store.position(name, of.id, call));
    }
    Replies operator()(const command::TakeTurn& turn) const {
        return reply_of(store.take_turn(to_store_step(name, turn.grant), call));
    }
    Replies operator()(const command::FindObstacle& /*unused*/) const {
        store.require_no_obstacle(name, call);
        return reply_of(true);
    }
    // The search is made here, since a long one must delay no renewal.
    Replies operator()(const command::ReadClaimed& read) const {
        std::vector<rules::Row> rows;
        Time now;
        for (auto& seen : store.claimed(call)) {
            now = seen.now;
            rows.push_back(std::move(seen.row));
        }
        waits = rules::analyse_waits(std::move(rows), now, read.tag);
        return {};
    }
    Replies operator()(const command::Disconnect& /*unused*/) const {
        store.disconnect();
        return reply_of(true);
    }
};

}  // namespace

engine::Response execute(store::Store& store, const engine::Statement& statement) {
    engine::Response response;
    try {
        response.listening = statement.listen && store.listen();
        response.replies =
            std::visit(StoreCall{store, statement.steps, statement.call, response.waits},
                       statement.steps.front().command);
    } catch (const Error& error) {
        response.failure = {error.kind(), error.what(), store::is_in_doubt(error)};
    } catch (const std::exception& error) {
        response.failure = {ErrorKind::unavailable, error.what(), true};
    }
    response.reached = store.reached();
    response.traits = store.traits();
    return response;
}

}  // namespace caslock::runtime
