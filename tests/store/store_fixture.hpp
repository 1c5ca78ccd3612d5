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

class StoreTest : public testing::TestWithParam<Backend> {
protected:
    static store::Call call() { return {detail::now() + 30s}; }

    [[nodiscard]] std::unique_ptr<store::Store> open_store(const store::Hooks& hooks) const {
        if (!database_) return store::open("memory:", {}, hooks);
        return store::open(database_->url(), {.table = database_->table()}, hooks);
    }

    store::Snapshot read(std::string_view name) {
        return store_->read_one(name, store::Access::write, call());
    }

    store::Snapshot create(const std::string& name) {
        const auto seen = read(name);
        return seen.exists ? seen : write(seen, seen.row);
    }

    /// Replaces the row that was `seen`, and reads it back.
    store::Snapshot write(const store::Snapshot& seen, rules::Row row, Time reserved_until = {}) {
        row.version = std::max(row.version, seen.row.version + 1);
        const auto change = rules::edits::swap(seen.row.version, row, Time::max(), reserved_until);
        EXPECT_TRUE(store_->write_one({row.name, change, {}, !seen.exists}, call()));
        return read(row.name);
    }

    /// For an hour.
    store::Written acquire(const std::string& name, std::string_view who) {
        auto request = request_of(who);
        request.lease = 1h;
        return store_->write_one({name, rules::edits::acquire(request), {}, !read(name).exists},
                                 call());
    }

    /// Of the row whose name has that number in it. Nothing in memory.
    std::optional<std::int64_t> number_in(std::string_view column, std::string_view name) {
        if (!database_) return std::nullopt;
        name.remove_prefix(name.find_first_not_of('-'));
        return database_->sql().number(
            fmt::format("SELECT {} FROM {} WHERE replace(name, '-', '') LIKE '{}''%'", column,
                        database_->table(), name.substr(0, name.find('\''))));
    }

    std::string new_name() { return std::to_string(++names_); }

    int names_ = 0;
    std::unique_ptr<Database> database_ =
        GetParam().name == "memory" ? nullptr : std::make_unique<Database>(GetParam());
    std::unique_ptr<store::Store> store_ = open_store({.log = [](auto, const auto&) {}});
};

}  // namespace caslock::test
