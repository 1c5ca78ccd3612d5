#include "store/functions.hpp"
#include "api/access.hpp"

#include <caslock/functions.hpp>

namespace caslock {
namespace {

store::FunctionsChange installation(std::optional<Flavour> flavour) {
    if (!flavour) return {};
    return {.flavour = flavour == Flavour::mysql ? "mysql" : "opengauss"};
}

void apply(Client& client, store::FunctionsChange change) {
    detail::Access::core(client)->call_store(
        {}, [&](store::Store& store, store::Call call) { store.change_functions(change, call); });
}

std::string sql_of(store::FunctionsChange change, std::string_view table) {
    return store::functions_script(change, store::parse_table_name(table, store::Schemas::folded));
}

}  // namespace

void install_functions(Client& client, std::optional<Flavour> flavour) {
    apply(client, installation(flavour));
}

void remove_functions(Client& client) { apply(client, {.remove = true}); }

std::string install_functions_sql(std::string_view table, std::optional<Flavour> flavour) {
    return sql_of(installation(flavour), table);
}

std::string remove_functions_sql(std::string_view table) { return sql_of({.remove = true}, table); }

}  // namespace caslock
