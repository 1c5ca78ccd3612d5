// From a URL to what the driver is given. Nothing here connects.
#include "store/backends/mysql/url.hpp"
#include "store/backends/postgresql/url.hpp"
#include "store/backends/sqlite/url.hpp"

#include <caslock/error.hpp>

#include <gtest/gtest.h>

namespace caslock::store {
namespace {

constexpr std::chrono::seconds timeout{5};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

mysql::Target mysql_host(const Url& url) { return mysql::parse_url(url, timeout).at(0); }

template <class Parse>
void expect_refused_without_secret(Parse parse, std::initializer_list<const char*> addresses) {
    for (const auto* address : addresses) {
        try {
            parse({address}, timeout);
            ADD_FAILURE() << address << " was accepted";
        } catch (const Error& error) {
            EXPECT_EQ(error.kind(), ErrorKind::invalid);
            EXPECT_FALSE(contains(error.what(), "secret")) << error.what();
        }
    }
}

TEST(Urls, SqliteTakesAPathAsItIs) {
    EXPECT_EQ(sqlite::parse_url({"/a b/100%.db"}), "/a b/100%.db");
    EXPECT_EQ(sqlite::parse_url({"///a/b.db"}), "/a/b.db");
    EXPECT_TRUE(sqlite::parse_url({"b.db"}).starts_with('/'));
}

TEST(Urls, PostgresqlKeepsItsHostsAndSettings) {
    const auto target = postgresql::parse_url(
        {"//app:p%20w@a:1,[::1]:2/db?sslmode=require&connect_timeout=9"}, timeout);
    EXPECT_EQ(target.description, "postgresql://app@a:1,[::1]:2/db");
    for (const auto* part : {"password=p%20w", "sslmode=require", "connect_timeout=9",
                             "target_session_attrs=read-write"}) {
        EXPECT_TRUE(contains(target.connection_string, part)) << part;
    }
}

TEST(Urls, MysqlDecodesItsParts) {
    const auto hosts =
        mysql::parse_url({"//a%40b:p%27+w@[::1]:7/my%20db?SSL_MODE=Required"}, timeout);
    EXPECT_EQ(mysql::describe(hosts), "mysql://a@b@[::1]:7/my db");
    EXPECT_EQ(hosts.at(0).password, "p'+w");
    EXPECT_EQ(hosts.at(0).tls, mysql::Tls::verify_ca);
    EXPECT_EQ(mysql_host({"//u@/db?socket=/run/my.sock"}).socket, "/run/my.sock");
}

TEST(Urls, MysqlGivesEachHostTheSameLoginAndTls) {
    const auto hosts = mysql::parse_url({"//u:pw@a:1,[::1]:2,c/db?ssl-mode=required"}, timeout);
    ASSERT_EQ(hosts.size(), 3);
    EXPECT_EQ(mysql::describe({&hosts[1], 1}), "mysql://u@[::1]:2/db");
    for (const auto& host : hosts) {
        EXPECT_EQ(host.password, "pw");
        EXPECT_EQ(host.tls, mysql::Tls::verify_ca);
    }
    expect_refused_without_secret(mysql::parse_url, {"//u:secret@a,,b/db", "//u:secret@a,b:x/db"});
}

TEST(Urls, ParametersAboutTlsAreHonoured) {
    using mysql::Tls;
    const std::vector<std::pair<std::string, Tls>> demands{
        {"", Tls::off},
        {"useSSL=false", Tls::off},
        {"ssl-mode=PREFERRED", Tls::if_offered},
        {"ssl=true", Tls::verify_ca},
        {"useSSL=true&requireSSL=true", Tls::verify_ca},
        {"sslMode=PREFERRED&sslca=/ca.pem", Tls::verify_ca},
        {"sslaccept=strict", Tls::verify_identity},
        {"ssl_ca=/ca.pem&ssl_verify_identity=true", Tls::verify_identity}};
    for (const auto& [query, tls] : demands) {
        EXPECT_EQ(mysql_host({"//u@h/d?" + query}).tls, tls) << query;
    }
    for (const auto& [url, mode] :
         {std::pair{"jdbc:postgresql://h/d?ssl=true", "verify-full"},
          {"jdbc:postgresql://h/d?ssl=true&sslmode=require", "require"},
          {"postgresql://h/d?ssl=true", "require"},
          {"postgresql+asyncpg://h/d?ssl=verify-ca", "verify-ca"},
          {"postgresql://h/d?sslaccept=strict", "verify-full"},
          {"postgresql://h/d?sslmode=require&sslaccept=strict", "verify-full"},
          {"postgresql://h/d?sslaccept=strict&ssl=true", "verify-full"}}) {
        EXPECT_TRUE(contains(postgresql::parse_url(split_url(url), timeout).connection_string,
                             std::string{"sslmode="} + mode + '&'))
            << url;
    }
}

TEST(Urls, ParametersAboutTlsThatDisagreeAreRefused) {
    expect_refused_without_secret(
        postgresql::parse_url,
        {"//h/d?sslaccept=strict&ssl=false", "//h/d?sslaccept=strict&sslmode=disable",
         "//h/d?ssl=verify-full&sslmode=require", "//h/d?ssl=true&ssl=false"});
}

TEST(Urls, AParameterCannotHideInTheValueOfAnother) {
    const auto addresses = {"//h/d?charset=utf8mb4?sslmode=require", "//h/d?pool=5;ssl=true",
                            "//h/d?password=secret?sslmode=require"};
    expect_refused_without_secret(postgresql::parse_url, addresses);
    expect_refused_without_secret(mysql::parse_url, addresses);
    EXPECT_NO_THROW(postgresql::parse_url({"//h/d?application_name=https://ci/%3Fjob=1"}, timeout));
}

TEST(Urls, SslcertWithNoKeyIsTheAuthorityAsInPrisma) {
    const Url prisma{"//u@h/d?sslaccept=strict&sslcert=/ca.pem"};
    EXPECT_EQ(mysql_host(prisma).ca, "/ca.pem");
    EXPECT_TRUE(
        contains(postgresql::parse_url(prisma, timeout).connection_string, "sslrootcert=/ca.pem"));
    EXPECT_EQ(mysql_host({"//u@h/d?sslcert=/c.pem&sslkey=/k.pem"}).certificate, "/c.pem");
}

TEST(Urls, MayBeALineOfAnEnvFile) {
    for (const auto* line : {"DATABASE_URL=mysql://h/d", "export DB_2=\"mysql://h/d\""}) {
        EXPECT_EQ(split_url(line).scheme, "mysql") << line;
        EXPECT_EQ(split_url(line).address, "//h/d") << line;
    }
}

TEST(Urls, APasswordInsideAnotherValueIsRefusedAndNotShown) {
    const auto addresses = {"//h/d;user=u;password=secret",   "//h/d?user=u;Password=secret",
                            "//h/d&user=u&password=secret",   "//h/d?user=u?password=secret",
                            "//h:1?user=u&password=p@secret", "//h:1?user=u@x&password=secret",
                            "//h/d?schema=s;password=secret", "//h;pwd=secret/d"};
    expect_refused_without_secret(postgresql::parse_url, addresses);
    expect_refused_without_secret(mysql::parse_url, addresses);
    expect_refused_without_secret(
        [](const Url& url, Duration limit) {
            postgresql::parse_url(split_url(url.address), limit);
        },
        {"host=h user= password=secret", "host=h sslmode= password=secret",
         "host=h dbname=d,password=secret", "host=h dbname=postgresql://u:secret@h/d"});
}

TEST(Urls, ParametersAboutTheSchemaAreHonoured) {
    const auto parse = [](auto url) { return postgresql::parse_url(split_url(url), timeout); };
    EXPECT_EQ(parse("postgresql://h/d?schema=Ops").schema, "Ops");
    EXPECT_EQ(parse("jdbc:postgresql://h/d?currentSchema=Ops").schema, "ops");
    const auto path = parse("postgresql+psycopg2://h/d?options=-c+search_path=ops");
    EXPECT_TRUE(path.has_search_path);
    EXPECT_TRUE(contains(path.connection_string, "options=-c%20search%5Fpath%3Dops"));
    EXPECT_FALSE(parse("host=h options='-c search_path=$user,public'").has_search_path);
}

TEST(Urls, APasswordThatWasNotEscapedIsRefusedAndNotShown) {
    const auto addresses = {"//u:a@secret@h/db",  "//u:a/secret@h/db",          "//u:1/secret@h/db",
                            "//u:secret%zz@h/db", "//u:secret@h/db?colour=red", "u:secret@h/db"};
    expect_refused_without_secret(postgresql::parse_url, addresses);
    expect_refused_without_secret(mysql::parse_url, addresses);
}

}  // namespace
}  // namespace caslock::store
