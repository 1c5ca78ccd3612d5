#include <caslock/sql_leases.hpp>

#include "api/access.hpp"
#include "api/checks.hpp"

namespace caslock {
namespace {

using store::RoutinesChange;

void change_routines(Client& client, RoutinesChange change) {
    detail::Access::core(client)->call_store(
        {}, [&](store::Store& store, store::Call call) { store.change_routines(change, call); });
}

}  // namespace

void install_sql_leases(Client& client) { change_routines(client, RoutinesChange::install); }
void remove_sql_leases(Client& client) { change_routines(client, RoutinesChange::remove); }

std::string install_sql_leases_sql(std::string_view dialect, std::string_view table,
                                   std::optional<Duration> max_clock_skew) {
    detail::check(ClientOptions{.max_clock_skew = max_clock_skew});
    return store::routines_ddl(dialect, table, RoutinesChange::install, max_clock_skew);
}

std::string remove_sql_leases_sql(std::string_view dialect, std::string_view table) {
    return store::routines_ddl(dialect, table, RoutinesChange::remove, {});
}

}  // namespace caslock
