#include "api/request.hpp"

#include "base/random.hpp"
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
    return {.name = std::string{name},
            .grant = {.id = core->runtime.tag() + random_text(rules::id_length - rules::tag_length),
                      .owner = session ? session->label() : owner_label(new_owner_id()),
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
            .renewal = options.renewal,
            .holds_others = session && session->holds_any()};
}

void submit(const Requester& requester, std::string_view name, engine::Request request,
            engine::OnAnswer answer) {
    auto& runtime = requester.core->runtime;
    const auto& cancel = requester.options.cancel;
    const auto id = request.grant.id;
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
    const auto event = [&](Engine& engine, Instant at) {
        if (reclaim) reclaim(engine, at);
        engine.acquire(std::move(request), std::move(answer), at);
        if (cancel.stop_requested()) engine.cancel(id, at);
    };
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

}  // namespace

void request_lock(const Requester& requester, std::string_view name,
                  Callback<std::optional<Lock>> answer) {
    if (requester.session) {
        auto result = re_enter(*requester.session, name, requester.options.mode);
        if (result) return answer(std::move(*result));
    }
    submit(requester, name, make_request(requester, name),
           [core = requester.core, session = requester.session, reclaim = requester.options.reclaim,
            answer = std::move(answer)](engine::Answer result) {
               if (result.failure) return answer(result.failure->to_error());
               if (!result.hold) return answer(std::optional<Lock>{});
               auto ownership = std::make_shared<Ownership>(core, session, std::move(result.hold));
               if (reclaim) ownership->reclaimable = core->reclaimer.offer(ownership->hold->grant);
               if (session) session->add(ownership);
               answer(std::optional{Access::make_lock(std::move(ownership))});
           });
}

void request_detached(const Requester& requester, std::string_view name, engine::OnAnswer answer) {
    auto request = make_request(requester, name);
    request.grant.detached = true;
    request.grant.id.back() = rules::detached_mark;
    submit(requester, name, std::move(request), std::move(answer));
}

}  // namespace caslock::detail
