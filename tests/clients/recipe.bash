# shellcheck shell=bash
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

# recipe PAGE LANGUAGE: prints that page's first block in that language, for this checkout.
recipe() {
    sed -n "/^\`\`\`$2\$/,/^\`\`\`\$/ { /^\`\`\`\$/q; /^\`\`\`/!p }" "$root/docs/$1" |
        sed "s|/path/to/caslock|$(printf %q "$root" | sed 's/[\\&|]/\\&/g')|"
}
