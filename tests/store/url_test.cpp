// From a URL to what the driver is given. Nothing here connects.
#include "store/mysql/url.hpp"
#include "store/postgresql/url.hpp"
#include "store/sqlite/url.hpp"

#include <caslock/error.hpp>

#include <gtest/gtest.h>

namespace caslock::store {
namespace {

constexpr std::chrono::seconds timeout{5};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

template <class Parse>
void expect_refused_without_secret(Parse parse, std::initializer_list<const char*> addresses) {
    for (const auto* address : addresses) {
        try {
            parse(address, timeout);
            ADD_FAILURE() << address << " was accepted";
        } catch (const Error& error) {
            EXPECT_EQ(error.kind(), ErrorKind::invalid);
            EXPECT_FALSE(contains(error.what(), "secret")) << error.what();
        }
    }
}

TEST(Urls, SqliteTakesAPathAsItIs) {
    EXPECT_EQ(sqlite::parse_url("/a b/100%.db").path, "/a b/100%.db");
    EXPECT_EQ(sqlite::parse_url("///a/b.db").path, "/a/b.db");
    EXPECT_TRUE(sqlite::parse_url("b.db").path.starts_with('/'));
}

TEST(Urls, PostgresqlKeepsItsHostsAndSettings) {
    const auto target = postgresql::parse_url(
        "//app:p%20w@a:1,[::1]:2/db?sslmode=require&connect_timeout=9", timeout);
    EXPECT_EQ(target.description, "postgresql://app@a:1,[::1]:2/db");
    for (const auto* part : {"password=p%20w", "sslmode=require", "connect_timeout=9",
                             "target_session_attrs=read-write"}) {
        EXPECT_TRUE(contains(target.connection_string, part)) << part;
    }
}

TEST(Urls, MysqlDecodesItsParts) {
    const auto target =
        mysql::parse_url("//a%40b:p%27+w@[::1]:7/my%20db?SSL_MODE=Required", timeout);
    EXPECT_EQ(target.description(), "mysql://a@b@[::1]:7/my db");
    EXPECT_EQ(target.password, "p'+w");
    EXPECT_EQ(target.tls, mysql::Tls::verify_ca);
    EXPECT_EQ(mysql::parse_url("//u@/db?socket=/run/my.sock", timeout).socket, "/run/my.sock");
}

TEST(Urls, APasswordThatWasNotEscapedIsRefusedAndNotShown) {
    const auto addresses = {"//u:a@secret@h/db",  "//u:a/secret@h/db",          "//u:1/secret@h/db",
                            "//u:secret%zz@h/db", "//u:secret@h/db?colour=red", "u:secret@h/db"};
    expect_refused_without_secret(postgresql::parse_url, addresses);
    expect_refused_without_secret(mysql::parse_url, addresses);
}

}  // namespace
}  // namespace caslock::store
