# What the package tests share. It reads BUILD_FOLDER VERSION SOVERSION, and enters a scratch folder.
# shellcheck shell=bash
# shellcheck disable=SC2034 # The scripts that read this file use its variables.
build=$1 version=$2 soversion=$3
here=$(dirname "$(realpath "$0")")
checkout=$(realpath "$here/../..")
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cp -r "$here/consumer" "$work"
cd "$work" || exit
export HOME=$work
unset LD_LIBRARY_PATH CASLOCK_URL XDG_STATE_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
export CFLAGS=$CXXFLAGS # For a sanitizer.
renice -n 19 $$ >/dev/null # Beside it run tests that have leases to keep.

fail() {
    echo "FAILED: $*"
    exit 1
}

# expect PATTERN COMMAND...
expect() {
    local output
    output=$("${@:2}") || fail "${*:2}"
    [[ $output =~ $1 ]] || fail "${*:2} printed '$output', not '$1'"
}

# fails_with STATUS PATTERN COMMAND...
fails_with() {
    local output status=0
    output=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output =~ $2 ]] || fail "${*:3} exited with $status and printed '$output'"
}

# find_in PREFIX: builds and runs the consumer by find_package, in C++ and in C.
find_in() {
    local language
    for language in CXX C; do
        cmake -S consumer -B "found-$language" -G Ninja -DCMAKE_PREFIX_PATH="$1" -DLANGUAGE="$language"
        cmake --build "found-$language"
        expect '^holding consumer$' "found-$language/consumer" sqlite:locks.db
    done
}

# reaches PREFIX DRIVER: the driver loads, and finds that its server's socket does not exist.
reaches() {
    local url="$2://localhost:1/db?socket=$work/none"
    [[ $2 != postgresql ]] || url="postgresql:///db?host=$work/none&port=1"
    fails_with 69 "is unavailable: .*$work/none" "$1/bin/caslock" --db "$url" list
}

# use_tools PREFIX
use_tools() {
    reaches "$1" postgresql
    reaches "$1" mysql
    expect "$version" "$1/bin/caslock" --version
    expect '^hello$' "$1/bin/caslock" run --local nightly -- echo hello
    expect '^held$' env PATH="$1/bin:$PATH" bash -c \
        '. caslock-hold.bash && caslock_hold --local nightly && caslock_release && echo held'
    expect '^1$' env CASLOCK_URL=sqlite:locks.db sqlite3 :memory: \
        ".load $(find "$1" -name caslock_sql.so)" "SELECT GET_LOCK('a', 0)"
}
