// One Store on a table of its own, for tests that hold every backend to the same behaviour.
#pragma once

#include "../rules/property.hpp"
#include "../rules/rows.hpp"
#include "store/store.hpp"
#include "support/backend_test.hpp"

namespace caslock::test {

/// The SQL backends of this run, and `memory`.
inline std::vector<Backend> all_stores() {
    auto stores = all_backends();
    stores.push_back({"memory"});
    return stores;
}

/// Those that can edit one claim.
inline std::vector<Backend> editing_stores() {
    auto stores = all_stores();
    std::erase_if(stores, std::mem_fn(&Backend::plain));
    return stores;
}

class StoreTest : public testing::TestWithParam<Backend> {
protected:
    static store::Call call() { return {detail::now() + 30s}; }

    [[nodiscard]] std::unique_ptr<store::Store> open_store(const store::Hooks& hooks) const {
        if (!database_) return store::open("memory:", {}, hooks);
        return store::open(database_->url(), {.table = database_->table()}, hooks);
    }

    store::Snapshot read(std::string_view name) {
        return store_->read(name, store::Access::write, call());
    }

    store::Snapshot create(const std::string& name) {
        store_->create(name, call());
        return read(name);
    }

    /// Replaces the row that was `seen`, and reads it back.
    store::Snapshot write(const store::Snapshot& seen, rules::Row row, Time reserved_until = {}) {
        row.version = std::max(row.version, seen.row.version + 1);
        const auto version =
            store_->swap({seen.row.version, row, Time::max(), reserved_until}, call());
        auto after = read(row.name);
        EXPECT_EQ(version, store_->traits().edits ? after.row.version : row.version);
        return after;
    }

    /// The column, for a name that needs no escape. Nothing in memory.
    std::optional<Time> claims_until(const std::string& name) {
        if (!database_) return std::nullopt;
        return Time{Duration{database_->sql().number(fmt::format(
            "SELECT claims_until FROM {} WHERE name = '{}'", database_->table(), name))}};
    }

    std::string new_name() { return std::to_string(++names_); }

    int names_ = 0;
    std::unique_ptr<Database> database_ =
        GetParam().name == "memory" ? nullptr : std::make_unique<Database>(GetParam());
    std::unique_ptr<store::Store> store_ = open_store({"tag___", [](auto) {}, [](auto, auto) {}});
};

}  // namespace caslock::test
