// How text and durations cross between Python and C++.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <caslock/types.hpp>

#include <string>

namespace nanobind::detail {

// Text comes in as bytes, which the library checks. It goes out as str, whatever it holds.
template <>
struct type_caster<std::string> {
    NB_TYPE_CASTER(std::string, io_name("bytes", "str"))

    template <class Flags>
    bool from_python(handle source, Flags /*flags*/, cleanup_list* /*cleanup*/) noexcept {
        if (!isinstance<bytes>(source)) return false;
        const auto text = borrow<bytes>(source);
        value.assign(text.c_str(), text.size());
        return true;
    }

    static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                           cleanup_list* /*cleanup*/) noexcept {
        return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
    }
};

// A duration is a count of microseconds.
template <>
struct type_caster<caslock::Duration> {
    NB_TYPE_CASTER(caslock::Duration, const_name("int"))

    template <class Flags>
    bool from_python(handle source, Flags /*flags*/, cleanup_list* /*cleanup*/) noexcept {
        std::int64_t count = 0;
        if (!try_cast(source, count)) return false;
        value = caslock::Duration{count};
        return true;
    }

    static handle from_cpp(caslock::Duration duration, rv_policy /*policy*/,
                           cleanup_list* /*cleanup*/) noexcept {
        return PyLong_FromLongLong(duration.count());
    }
};

}  // namespace nanobind::detail
