#include "api/request.hpp"

#include "base/text.hpp"

namespace caslock::detail {
namespace {

struct CancelRequest {
    std::shared_ptr<Core> core;
    std::string id;

    void operator()() const {
        // A copy, since the answer destroys this.
        const auto self = *this;
        if (self.core->forked()) return;
        self.core->runtime.post([&](Engine& engine, Instant at) { engine.cancel(self.id, at); });
    }
};

engine::Request make_request(const Requester& requester, std::string_view name) {
    const auto& [core, session, options, wait_end, blocks] = requester;
    auto id = core->runtime.new_grant_id();
    auto owner =
        session ? session->label() : owner_label(owner_id_from(std::hash<std::string>{}(id)));
    return {.name = std::string{name},
            .grant = {.id = std::move(id),
                      .owner = std::move(owner),
                      .mode = options.mode,
                      .limit = options.limit,
                      .lease = options.lease,
                      .min_hold = options.min_hold,
                      .note = options.note,
                      .token_above = options.token_above},
            // Each name of a set has a timeout of its own for its last try.
            .wait_end = std::max(wait_end, now()),
            .backoff = options.backoff,
            .queue = options.queue,
            .break_after = options.break_after,
            .max_hold = options.max_hold,
            .grace = options.grace.value_or(0s),
            .outage_limit = options.outage_limit,
            .renewal = options.renewal,
            .holds_others = session && session->holds_any()};
}

// A request on its way to the engine.
struct Submission {
    engine::Request request;
    engine::OnAnswer answer;
    Reclaimer::Event reclaim;

    void hand_to(Engine& engine, const std::stop_token& cancel, Instant at) {
        if (reclaim) reclaim(engine, at);
        const auto id = request.grant.id;
        engine.acquire(std::move(request), std::move(answer), at);
        if (cancel.stop_requested()) engine.cancel(id, at);
    }
};

Submission prepare(const Requester& requester, engine::Request request, engine::OnAnswer answer) {
    const auto& name = request.name;
    const auto& cancel = requester.options.cancel;
    const auto& id = request.grant.id;
    if (cancel.stop_possible()) {
        answer = [inner = std::move(answer),
                  registration = std::make_shared<std::stop_callback<CancelRequest>>(
                      cancel, CancelRequest{requester.core, id})](engine::Answer result) {
            inner(std::move(result));
        };
    }
    Reclaimer::Event reclaim;
    if (requester.options.reclaim) {
        auto& reclaimer = requester.core->reclaimer;
        reclaim = reclaimer.before_request(name);
        if (requester.wait_end > now()) {
            answer = [inner = std::move(answer),
                      polling = reclaimer.during_wait(name)](engine::Answer result) mutable {
                polling.reset();
                inner(std::move(result));
            };
        }
    }
    return {std::move(request), std::move(answer), std::move(reclaim)};
}

void submit(const Requester& requester, std::string_view name, Submission submission) {
    auto& runtime = requester.core->runtime;
    const auto& cancel = requester.options.cancel;
    const auto event = [&](Engine& engine, Instant at) { submission.hand_to(engine, cancel, at); };
    // A thread that is inside a statement could not be cancelled.
    if (requester.blocks && !cancel.stop_possible()) return runtime.drive(name, event);
    runtime.post(event);
}

// Nothing if the session does not hold it.
std::optional<Result<std::optional<Lock>>> re_enter(const Owner& session, std::string_view name,
                                                    Mode mode) {
    auto ownership = session.find(name);
    if (!ownership) return std::nullopt;
    auto& hold = *ownership->hold;
    if (const auto why = hold.why_lost(now()); !why.empty()) return lost_error(name, why);
    if (mode == Mode::exclusive && hold.grant.mode == Mode::shared) {
        return Error{ErrorKind::invalid, fmt::format("the lock {} is held shared by this session: "
                                                     "release it before asking for exclusive",
                                                     quote(name))};
    }
    if (!ownership->enter()) return std::nullopt;
    return Result<std::optional<Lock>>{Access::make_lock(std::move(ownership))};
}

// The caller must be answered, also if memory is short.
Result<std::optional<Lock>> own(const std::shared_ptr<Core>& core,
                                const std::shared_ptr<Owner>& session, const engine::HoldPtr& hold,
                                bool reclaim) try {
    auto ownership = std::make_shared<Ownership>(core, session, hold);
    if (reclaim) ownership->reclaimable = core->reclaimer.offer(hold->grant);
    if (session) session->add(ownership);
    return std::optional{Access::make_lock(std::move(ownership))};
} catch (const std::bad_alloc&) {
    core->runtime.post([&](Engine& engine, Instant at) {
        engine.give_back(
            hold, {}, [](const auto&) {}, at);
    });
    return Error{ErrorKind::unavailable, "the client has failed: it is out of memory"};
}

// Nothing if it has answered, by a re-entry.
std::optional<Submission> prepare_lock(const Requester& requester, std::string_view name,
                                       Callback<std::optional<Lock>> answer) {
    if (requester.session) {
        if (auto result = re_enter(*requester.session, name, requester.options.mode)) {
            answer(std::move(*result));
            return std::nullopt;
        }
    }
    return prepare(
        requester, make_request(requester, name),
        [core = requester.core, session = requester.session, reclaim = requester.options.reclaim,
         answer = std::move(answer)](engine::Answer result) {
            if (result.failure) return answer(result.failure->to_error());
            if (!result.hold) return answer(std::optional<Lock>{});
            answer(own(core, session, result.hold, reclaim));
        });
}

}  // namespace

void request_lock(const Requester& requester, std::string_view name,
                  Callback<std::optional<Lock>> answer) {
    if (auto submission = prepare_lock(requester, name, std::move(answer))) {
        submit(requester, name, std::move(*submission));
    }
}

void try_locks_together(const Requester& requester, std::span<const std::string_view> names,
                        Together how, const OnTried& answer) {
    auto at_once = requester;
    at_once.wait_end = now();
    at_once.options.break_after.reset();
    std::vector<Submission> submissions;
    submissions.reserve(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
        auto submission = prepare_lock(at_once, names[i],
                                       [answer, i](auto result) { answer(i, std::move(result)); });
        if (!submission) continue;
        submission->request.reports_busy = false;
        submissions.push_back(std::move(*submission));
    }
    const auto& cancel = at_once.options.cancel;
    const auto event = [&](Engine& engine, Instant at) {
        if (how == Together::each) {
            for (auto& each : submissions) each.hand_to(engine, cancel, at);
            return;
        }
        std::vector<std::pair<engine::Request, engine::OnAnswer>> requests;
        std::vector<std::string> ids;
        for (auto& each : submissions) {
            if (each.reclaim) each.reclaim(engine, at);
            ids.push_back(each.request.grant.id);
            requests.emplace_back(std::move(each.request), std::move(each.answer));
        }
        engine.acquire_together(std::move(requests), at);
        if (!cancel.stop_requested()) return;
        for (const auto& id : ids) engine.cancel(id, at);
    };
    at_once.core->runtime.post(event);
}

void request_detached(const Requester& requester, std::string_view name, engine::OnAnswer answer) {
    auto request = make_request(requester, name);
    request.grant.detached = true;
    request.grant.id.back() = rules::detached_mark;
    submit(requester, name, prepare(requester, std::move(request), std::move(answer)));
}

}  // namespace caslock::detail
