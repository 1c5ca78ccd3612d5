#include "store/backends/sql_rows.hpp"

#include "rules/claims_codec.hpp"
#include "store/sql/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace caslock::store {
namespace {

// Well below what any server takes in one packet.
constexpr std::size_t max_batch_bytes = 1 << 20;

// One name of a call.
struct Item {
    std::string_view name;
    std::size_t place;   // In the call.
    const Write* write;  // Null for a read.
};

// Sorted by name, so that two batches of inserts cannot deadlock.
using Items = std::span<const Item>;

const Item& item_called(std::string_view name, Items items, const Executor& executor) {
    const auto found = std::ranges::lower_bound(items, name, {}, &Item::name);
    if (found == items.end() || found->name != name) {
        throw executor.to_error(
            {Fault::mismatch, "its column name does not compare byte for byte"});
    }
    return *found;
}

Parameters parameters_of(const Item& item) {
    Parameters parameters{{"name", item.name}};
    if (item.write == nullptr) return parameters;
    parameters.reserve(item.write->change.inputs.size() + 4);
    for (const auto& [key, value] : item.write->change.inputs) {
        const auto* text = std::get_if<std::string>(&value);
        parameters.push_back(text != nullptr ? Parameter{key, *text}
                                             : Parameter{key, std::get<std::int64_t>(value)});
    }
    return parameters;
}

// Also sets `query.long_text`.
std::string encode_batch(Items items, Query& query) {
    std::string json;
    for (const auto& item : items) {
        json += json.empty() ? "[{" : "},{";
        for (const auto& [key, value] : parameters_of(item)) {
            json.append(key == "name" ? "\"in_" : ",\"in_").append(key).append("\":");
            if (const auto* text = std::get_if<std::string_view>(&value)) {
                rules::append_json(json, *text);
                query.long_text = query.long_text || text->size() > short_text_bytes;
            } else {
                json += fmt::format_int{std::get<std::int64_t>(value)}.c_str();
            }
        }
    }
    return json + "}]";
}

// A batch that is too large counts as unsupported.
Result send(Executor& executor, Query query, Items items, Access access, Call call) {
    if (items.size() == 1) {
        auto parameters = parameters_of(items[0]);
        if (query.op == Op::edit && items[0].write->wake_up != WakeUp::none) {
            query.wake_up = items[0].write->wake_up;
            parameters.push_back({"wake", items[0].write->wake_up_id});
        }
        return executor.run(query, std::move(parameters), access, call);
    }
    query.shape = Shape::many;
    const auto batch = encode_batch(items, query);
    if (batch.size() > max_batch_bytes) return {.unsupported = true};
    return executor.run(query, {{"batch", batch}, {"count", std::ssize(items)}}, access, call);
}

template <class Send>
void send_in_halves(Items items, const Send& send_part) {
    if (items.size() == 1) return;
    send_part(items.first(items.size() / 2));
    send_part(items.subspan(items.size() / 2));
}

void read_items(Executor& executor, Items items, Access access, Call call,
                std::span<Snapshot> rows) {
    auto result = send(executor, {Op::read}, items, access, call);
    if (result.unsupported) {
        return send_in_halves(items,
                              [&](Items part) { read_items(executor, part, access, call, rows); });
    }
    const auto now = result.now ? *result.now : executor.now();
    for (const auto& item : items)
        rows[item.place] = to_snapshot(std::string{item.name}, nullptr, now);
    for (auto& cells : result.rows) {
        auto seen = to_snapshot(cells);
        if (seen.exists) rows[item_called(seen.row.name, items, executor).place] = std::move(seen);
    }
    if (access == Access::look) return;
    for (const auto& item : items) {
        rows[item.place].refusal = executor.refusal(rows[item.place], result.sent_at);
    }
}

// Writes one edit to many rows.
class BatchWriter {
public:
    BatchWriter(Executor& executor, Query query, Call call, std::span<Written> versions)
        : executor_{executor}, query_{query}, call_{call}, versions_{versions} {}

    void write(Items items) {
        const auto in_halves = [&] { send_in_halves(items, [&](Items part) { write(part); }); };
        const auto result = send(executor_, query_, items, access(), call_);
        if (result.unsupported) return in_halves();
        for (const auto& row : result.rows) {
            record(item_called(row[0].text, items, executor_), row[1].number);
        }
        if (result.returns_rows) return;
        if (result.count == items.size()) {
            for (const auto& item : items) record(item, result.reported);
        } else if (result.count > 0) {
            throw InDoubt{executor_.to_error(
                {Fault::unavailable, "a write changed other rows than it was meant to"})};
        } else if (items.size() > 1 && executor_.dialect().writes_all_or_none()) {
            const auto rest = writable_among(items);
            if (rest.size() == items.size()) return in_halves();
            if (!rest.empty()) write(rest);
        }
    }

private:
    // The first request for a lock creates the table.
    [[nodiscard]] Access access() const {
        return query_.creates || query_.adds_id() ? Access::create : Access::write;
    }

    void record(const Item& item, std::int64_t version) {
        versions_[item.place] = query_.tells_version() ? version : 0;
        if (version != 0 || !query_.adds_id()) return;
        // The plain dialect has to read the token.
        const auto seen = read_rows(executor_, {&item.name, 1}, Access::write, call_).front();
        const auto& grant = seen.row.exclusive;
        const bool ours =
            rules::Value{grant.id} == rules::value_of(item.write->change.inputs, "id");
        versions_[item.place] = ours && grant.open() ? Written{grant.token} : std::nullopt;
    }

    std::vector<Item> writable_among(Items items) {
        const Query query{.op = Op::find_writable, .edit = query_.edit, .creates = query_.creates};
        std::vector<Item> found;
        for (const auto& row : send(executor_, query, items, Access::write, call_).rows) {
            found.push_back(item_called(row[0].text, items, executor_));
        }
        std::ranges::sort(found, {}, &Item::name);
        return found;
    }

    Executor& executor_;
    const Query query_;
    const Call call_;
    const std::span<Written> versions_;
};

}  // namespace

std::vector<Snapshot> read_rows(Executor& executor, std::span<const std::string_view> names,
                                Access access, Call call) {
    std::vector<Item> items;
    items.reserve(names.size());
    for (const auto name : names) items.push_back({name, items.size(), nullptr});
    std::ranges::sort(items, {}, &Item::name);
    std::vector<Snapshot> rows(names.size());
    if (!items.empty()) read_items(executor, items, access, call, rows);
    return rows;
}

std::vector<Written> write_rows(Executor& executor, std::span<const Write> writes, Call call) {
    std::vector<Item> items;
    items.reserve(writes.size());
    for (const auto& write : writes) items.push_back({write.name, items.size(), &write});
    const auto kind_of = [&](const Item& item) {
        return std::pair{item.write->change.edit->name, item.write->creates};
    };
    std::ranges::sort(items, {}, [&](const Item& item) {
        return std::pair{kind_of(item), item.name};
    });

    std::vector<Written> versions(writes.size());
    try {
        for (auto first = items.begin(); first != items.end();) {
            const auto& sample = *first->write;
            const auto end =
                std::ranges::upper_bound(first, items.end(), kind_of(*first), {}, kind_of);
            Query query{.op = Op::edit, .edit = sample.change.edit, .creates = sample.creates};
            for (const auto& item : Items{first, end}) {
                query.durability = std::max(query.durability, item.write->durability);
            }
            BatchWriter{executor, query, call, versions}.write({std::exchange(first, end), end});
        }
    } catch (const Error& error) {
        if (std::ranges::any_of(versions, &Written::has_value)) throw InDoubt{error};
        throw;
    }
    return versions;
}

}  // namespace caslock::store
