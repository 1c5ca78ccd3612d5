#include "store/lock_store.hpp"

#include "base/text.hpp"

namespace caslock::store {

Snapshot to_snapshot(std::string name, const rules::Record* record, Time now) {
    Snapshot seen{.exists = record != nullptr, .now = now};
    if (!detail::is_text(name)) {
        name = printable(name);
        seen.damage = "the column name is not UTF-8 text";
    } else if (record != nullptr) {
        seen.damage = rules::from_record(*record, seen.row);
        if (!seen.damage.empty()) seen.row = {};
        if (is_reserved(*record, now))
            seen.reserved_until = rules::from_micros(record->yield_until);
    }
    seen.row.name = std::move(name);
    return seen;
}

}  // namespace caslock::store
