#include "base/random.hpp"
#include "base/text.hpp"
#include "doctor/trials.hpp"

namespace caslock::trials {
namespace {

using store::Fast;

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
    const auto id = detail::random_text(rules::id_length);
    std::vector<store::Step> steps;
    steps.reserve(names.size());
    for (const auto& name : names) {
        steps.push_back({name, id, AcquireOptions{}.lease, "caslock doctor", name});
    }

    Problem problem;
    store.apply(Fast::acquire, steps, scratch.call());
    for (const auto& step : steps) {
        // A batch may pass over a name, as when another node was in the way.
        if (!store.read(step.name, store::Access::write, scratch.call()).exists) {
            store.apply(Fast::acquire, {&step, 1}, scratch.call());
        }
        const auto row = store.read(step.name, store::Access::write, scratch.call()).row;
        if (problem || (row.name == step.name && row.exclusive.note == step.note)) continue;
        problem = fmt::format("the name that ends in {} is not kept as it is",
                              detail::quote(step.name.substr(prefix.size(), 16)));
    }
    if (!problem && listed(store, prefix, scratch.call()) != names) {
        problem = "names are not listed in the order of their bytes";
    }
    store.apply(Fast::renew, steps, scratch.call());
    store.apply(Fast::release, steps, scratch.call());
    return problem;
}

}  // namespace caslock::trials
