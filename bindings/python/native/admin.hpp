// Admin and Watch. Their results go to Python as tuples, with the fields of caslock/_info.py.
#pragma once

#include "casters.hpp"
#include "handles.hpp"
#include "watch.hpp"

#include <caslock/admin.hpp>

namespace caslock::python {

namespace nb = nanobind;

template <class Item>
nb::list rows(const std::vector<Item>& items);

inline std::optional<std::size_t> limit_if_any(std::size_t limit) {
    return limit > 0 ? std::optional{limit} : std::nullopt;
}

inline nb::tuple row(const Holder& holder) {
    return nb::make_tuple(holder.owner, holder.token, holder.mode == Mode::shared, holder.note);
}

inline nb::tuple row(const HoldInfo& hold) {
    return nb::make_tuple(hold.owner, hold.token, hold.mode == Mode::shared, hold.note,
                          std::string{to_string(hold.state)}, hold.active, limit_if_any(hold.limit),
                          hold.sql_session, hold.acquired_at.time_since_epoch(),
                          hold.expires_at.time_since_epoch());
}

inline nb::tuple row(const WaiterInfo& waiter) {
    return nb::make_tuple(waiter.owner, waiter.mode == Mode::shared, limit_if_any(waiter.limit),
                          waiter.note, waiter.since.time_since_epoch());
}

inline nb::tuple row(const LockInfo& lock) {
    return nb::make_tuple(lock.name, lock.now.time_since_epoch(), rows(lock.holds),
                          rows(lock.waiters), lock.damage);
}

inline nb::tuple row(const RunInfo& run) {
    return nb::make_tuple(run.token, run.owner, run.host, std::string{to_string(run.outcome)},
                          run.exit_code, run.reason, run.revoked_by,
                          run.started_at.time_since_epoch(), run.duration);
}

inline nb::tuple row(const History& history) {
    std::optional<Duration> last_success;
    if (history.last_success) last_success = history.last_success->time_since_epoch();
    return nb::make_tuple(history.name, history.now.time_since_epoch(), rows(history.runs),
                          last_success);
}

template <class Item>
nb::list rows(const std::vector<Item>& items) {
    nb::list all;
    for (const auto& item : items) all.append(row(item));
    return all;
}

template <class Call>
auto without_gil(const Call& call) {
    const WithoutGil released;
    return call();
}

inline void bind_admin(nb::module_& module) {
    using Self = const Admin&;
    using Name = const std::string&;
    nb::class_<Admin>(module, "Admin")
        .def("__init__", [](Admin* self, ClientHandle& of) { new (self) Admin{of.client()}; })
        .def("status",
             [](Self self, Name name) {
                 return row(without_gil([&] { return self.status(name); }));
             })
        .def("list",
             [](Self self, Name prefix, bool include_ended) {
                 std::vector<LockInfo> locks;
                 const auto keep = [&](const LockInfo& lock) { locks.push_back(lock); };
                 without_gil([&] { self.list({prefix, include_ended}, keep); });
                 return rows(locks);
             })
        .def(
            "revoke",
            [](Self self, Name name, std::optional<Token> token, Name reason, bool now) {
                return rows(without_gil([&] { return self.revoke(name, {token, reason, now}); }));
            },
            nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
        .def("history", [](Self self, Name name) {
            return row(without_gil([&] { return self.history(name); }));
        });

    nb::class_<WatchHandle>(module, "Watch")
        .def(nb::init<>())
        .def("start", [](WatchHandle& self, ClientHandle& of, Name name, Mailbox& mailbox,
                         Ticket ticket) { self.start(of.client(), name, mailbox, ticket); })
        .def("next",
             [](WatchHandle& self) -> nb::object {
                 const auto holders = self.next();
                 return holders ? nb::object{rows(*holders)} : nb::none();
             })
        .def("close", &WatchHandle::close);
}

}  // namespace caslock::python
