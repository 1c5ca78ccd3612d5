#include "rules/expression.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include <stdexcept>

namespace caslock::rules {
namespace {

using Values = std::span<const Value>;

std::int64_t as_number(const Value& value) { return std::get<std::int64_t>(value); }
const std::string& as_text(const Value& value) { return std::get<std::string>(value); }
Value truth(bool condition) { return std::int64_t{condition ? 1 : 0}; }

std::string spelled_out(const Value& value) {
    const auto* text = std::get_if<std::string>(&value);
    return text != nullptr ? *text : std::to_string(as_number(value));
}

// Constants are ours, and hold no quote or backslash.
std::string constant_sql(const Value& value) {
    const auto* text = std::get_if<std::string>(&value);
    return text != nullptr ? '\'' + *text + '\'' : spelled_out(value);
}

Value value_in(const Record& record, const Column& column) {
    return column.text != nullptr ? Value{record.*column.text} : Value{record.*column.number};
}

Value replace_each(Values v) {
    const auto& [text, part] = std::tie(as_text(v[0]), as_text(v[1]));
    std::string result;
    std::size_t done = 0;
    for (auto at = text.find(part); !part.empty() && at != text.npos; at = text.find(part, done)) {
        result.append(text, done, at - done).append(as_text(v[2]));
        done = at + part.size();
    }
    return result.append(text, done);
}

// `Apply` is a lambda of the values of the operands, or with none of the Moment. Each lambda has a
// type of its own, and so a Function of its own.
template <class Apply, class... Operands>
Expression call(std::string_view sql, Apply /*apply*/, const Operands&... operands) {
    static const Function function{sql, [](const Moment& moment, Values values) -> Value {
                                       if constexpr (sizeof...(operands) == 0) {
                                           return Apply{}(moment);
                                       } else {
                                           return Apply{}(values);
                                       }
                                   }};
    return {function, {operands...}};
}

}  // namespace

const Value& value_of(const Inputs& inputs, std::string_view key) {
    const auto found = std::ranges::find(inputs, key, &Inputs::value_type::first);
    if (found == inputs.end()) throw std::logic_error{"no input " + std::string{key}};
    return found->second;
}

Value evaluate(const Expression& expression, const Record& record, const Inputs& inputs,
               const Moment& moment) {
    const auto& node = expression.node;
    if (const auto* constant = std::get_if<Value>(&node)) return *constant;
    if (const auto* column = std::get_if<const Column*>(&node)) return value_in(record, **column);
    if (const auto* input = std::get_if<Input>(&node)) return value_of(inputs, input->key);
    std::array<Value, 3> values;
    for (std::size_t i = 0; const auto& operand : expression.operands) {
        values.at(i++) = evaluate(operand, record, inputs, moment);
    }
    return std::get<const Function*>(node)->apply(moment, values);
}

std::string to_sql(const Expression& expression, const Spelling& spelling) {
    const auto& node = expression.node;
    if (const auto* constant = std::get_if<Value>(&node)) return constant_sql(*constant);
    if (const auto* column = std::get_if<const Column*>(&node)) return spelling.column(**column);
    if (const auto* input = std::get_if<Input>(&node)) return spelling.input(*input);
    fmt::dynamic_format_arg_store<fmt::format_context> operands;
    for (const auto& operand : expression.operands) operands.push_back(to_sql(operand, spelling));
    return fmt::vformat(std::get<const Function*>(node)->sql, operands);
}

std::string default_sql(const Column& column) { return constant_sql(value_in({}, column)); }

Expression statement_time() {
    return call("@now", [](const Moment& moment) { return micros(moment.now); });
}

Expression clock_time() {
    return call("@clock", [](const Moment& moment) { return micros(moment.now); });
}

Expression skew() {
    return call(":skew", [](const Moment& moment) { return moment.skew.count(); });
}

Expression in_time() {
    return call("@clock < :deadline", [](const Moment& moment) { return truth(moment.in_time); });
}

Expression operator+(const Expression& a, const Expression& b) {
    return call(
        "{} + {}", [](Values v) { return as_number(v[0]) + as_number(v[1]); }, a, b);
}
Expression operator-(const Expression& a, const Expression& b) {
    return call(
        "{} - {}", [](Values v) { return as_number(v[0]) - as_number(v[1]); }, a, b);
}
Expression operator<(const Expression& a, const Expression& b) {
    return call(
        "{} < {}", [](Values v) { return truth(v[0] < v[1]); }, a, b);
}
Expression operator<=(const Expression& a, const Expression& b) {
    return call(
        "{} <= {}", [](Values v) { return truth(v[0] <= v[1]); }, a, b);
}
Expression negation(const Expression& condition) {
    return call(
        "NOT ({})", [](Values v) { return truth(as_number(v[0]) == 0); }, condition);
}
Expression equal(const Expression& a, const Expression& b) {
    return call(
        "{} = {}", [](Values v) { return truth(v[0] == v[1]); }, a, b);
}
Expression differs(const Expression& a, const Expression& b) {
    return call(
        "{} <> {}", [](Values v) { return truth(v[0] != v[1]); }, a, b);
}
Expression operator&&(const Expression& a, const Expression& b) {
    return call(
        "{} AND {}", [](Values v) { return as_number(v[0]) & as_number(v[1]); }, a, b);
}
Expression operator||(const Expression& a, const Expression& b) {
    return call(
        "({} OR {})", [](Values v) { return as_number(v[0]) | as_number(v[1]); }, a, b);
}
Expression greatest(const Expression& a, const Expression& b) {
    return call(
        "@greatest({}, {})", [](Values v) { return std::max(v[0], v[1]); }, a, b);
}
Expression least(const Expression& a, const Expression& b) {
    return call(
        "@least({}, {})", [](Values v) { return std::min(v[0], v[1]); }, a, b);
}
Expression choose(const Expression& condition, const Expression& then,
                  const Expression& otherwise) {
    return call(
        "CASE WHEN {} THEN {} ELSE {} END",
        [](Values v) { return as_number(v[0]) != 0 ? v[1] : v[2]; }, condition, then, otherwise);
}

Expression find(const Expression& text, const Expression& part) {
    return call(
        "@find({}, {})",
        [](Values v) { return static_cast<std::int64_t>(as_text(v[0]).find(as_text(v[1])) + 1); },
        text, part);
}
Expression from_position(const Expression& text, const Expression& position) {
    const auto rest = [](Values v) {
        const auto& all = as_text(v[0]);
        return all.substr(std::min(static_cast<std::size_t>(as_number(v[1]) - 1), all.size()));
    };
    return call("substr({}, {})", rest, text, position);
}
Expression up_to(const Expression& text, const Expression& position) {
    return call(
        "substr({}, 1, {})",
        [](Values v) { return as_text(v[0]).substr(0, static_cast<std::size_t>(as_number(v[1]))); },
        text, position);
}
Expression without_last(const Expression& text) {
    return call(
        "substr({0}, 1, length({0}) - 1)",
        [](Values v) { return as_text(v[0]).substr(0, as_text(v[0]).size() - 1); }, text);
}
Expression reversed(const Expression& text) {
    return call(
        "reverse({})",
        [](Values v) {
            return std::string{as_text(v[0]).rbegin(), as_text(v[0]).rend()};
        },
        text);
}
Expression replace(const Expression& text, const Expression& part, const Expression& replacement) {
    return call(
        "replace({}, {}, {})", [](Values v) { return replace_each(v); }, text, part, replacement);
}
Expression count_of(const Expression& text, const Expression& character) {
    return call(
        "@length({0}) - @length(replace({0}, {1}, ''))",
        [](Values v) { return std::ranges::count(as_text(v[0]), as_text(v[1]).at(0)); }, text,
        character);
}
Expression to_number(const Expression& digits) {
    return call(
        "CAST({} AS DECIMAL(16))", [](Values v) { return std::int64_t{std::stoll(as_text(v[0]))}; },
        digits);
}

Expression concat(const std::vector<Expression>& parts) {
    auto all = parts.at(0);
    for (const auto& part : std::span{parts}.subspan(1)) {
        all = call(
            "{}@then({})", [](Values v) { return spelled_out(v[0]) + spelled_out(v[1]); }, all,
            part);
    }
    return call(
        "@concat({})", [](Values v) { return v[0]; }, all);
}

}  // namespace caslock::rules
