#include "base/text.hpp"
#include "doctor/trials.hpp"

namespace caslock::trials {
namespace {

// In their byte order.
std::vector<std::string> names_after(const std::string& prefix) {
    std::vector<std::string> names{"job",        "JOB",        "job ",   "e",      "\u00e9",
                                   "e\u0301",    "ss",         "\u00df", "%_",     "'",
                                   "\U0001f600", "\U0001f601", "\\",     "\"`:a\n"};
    const std::string filler(max_name_bytes - prefix.size() - 1, 'x');
    names.insert(names.end(), {filler + '1', filler + '2'});
    for (auto& name : names) name.insert(0, prefix);
    std::ranges::sort(names);
    return names;
}

std::vector<std::string> listed(store::Store& store, const std::string& prefix, store::Call call) {
    std::vector<std::string> names;
    for (auto window = store.window(prefix, nullptr, call); window;
         window = store.window(prefix, &*window, call)) {
        for (auto& seen : store.scan(*window, call)) names.push_back(std::move(seen.row.name));
    }
    return names;
}

}  // namespace

Problem tell_names_apart(store::Store& store, const Scratch& scratch) {
    const auto prefix = scratch.prefix + "name.";
    const auto names = names_after(prefix);
    auto request = new_request();
    const auto write_all = [&](bool creates, const auto& change_for) {
        std::vector<store::Write> writes;
        writes.reserve(names.size());
        for (const auto& name : names) {
            writes.push_back({name, change_for(name), store::Durability::process, creates});
        }
        store.write(writes, scratch.call());
    };
    const auto acquire = [&](const std::string& name) {
        request.note = name;
        return rules::edits::acquire(request);
    };

    Problem problem;
    write_all(true, acquire);
    const std::vector<std::string_view> views{names.begin(), names.end()};
    auto rows = store.read(views, store::Access::write, scratch.call());
    for (std::size_t i = 0; const auto& name : names) {
        auto& seen = rows[i++];
        // A batch may pass over a name, as when another node was in the way.
        if (!seen.exists) {
            scratch.write(store, name, acquire(name), true);
            seen = store.read_one(name, store::Access::write, scratch.call());
        }
        const auto& row = seen.row;
        if (problem || (row.name == name && row.exclusive.note == name)) continue;
        problem = fmt::format("the name that ends in {} is not kept as it is",
                              detail::quote(name.substr(prefix.size(), 16)));
    }
    if (!problem && listed(store, prefix, scratch.call()) != names) {
        problem = "names are not listed in the order of their bytes";
    }
    write_all(false, [&](auto&) { return rules::edits::renew(request.id, request.lease); });
    write_all(false, [&](auto&) { return rules::edits::release(request.id); });
    return problem;
}

}  // namespace caslock::trials
