#include "store/backends/memory/memory_tables.hpp"

#include "base/text.hpp"
#include "store/backends/url.hpp"

namespace caslock::store {

std::shared_ptr<MemoryTables> MemoryTables::at(std::string_view url) {
    const auto parts = split_url(url);
    // Messages show the name, so it must not look like a place for a password.
    if (parts.scheme != "memory" || parts.address.find_first_of(":@?=") != std::string::npos) {
        detail::fail(ErrorKind::invalid,
                     "the URL does not name a database in memory: write memory: or memory:NAME, "
                     "with none of :@?= in NAME");
    }
    struct Registry {
        std::mutex mutex;
        std::map<std::string, std::weak_ptr<MemoryTables>> databases;
    };
    static auto* const registry = new Registry;  // A static Client may need it during exit.
    const std::scoped_lock lock{registry->mutex};
    std::erase_if(registry->databases, [](const auto& each) { return each.second.expired(); });
    auto& known = registry->databases[parts.address];
    auto shared = known.lock();
    if (!shared) known = shared = std::make_shared<MemoryTables>("memory:" + parts.address);
    return shared;
}

std::shared_ptr<MemoryTable> MemoryTables::table(std::string_view name) {
    const auto parsed = parse_table_name(name, Schemas::folded);
    const std::scoped_lock lock{mutex_};
    const auto [entry, is_new] = tables_.try_emplace(parsed.shown(), url_, parsed);
    if (is_new) entry->second.set_available(available_);
    return {shared_from_this(), &entry->second};
}

void MemoryTables::set_available(bool available) {
    const std::scoped_lock lock{mutex_};
    available_ = available;
    for (auto& [_, table] : tables_) table.set_available(available);
}

bool MemoryTables::force_loss(std::string_view name, Time now) {
    std::vector<MemoryTable*> tables;
    {
        // Not held while a table calls its clients.
        const std::scoped_lock lock{mutex_};
        for (auto& [_, table] : tables_) tables.push_back(&table);
    }
    return std::ranges::count_if(tables,
                                 [&](auto* table) { return table->force_loss(name, now); }) > 0;
}

}  // namespace caslock::store
