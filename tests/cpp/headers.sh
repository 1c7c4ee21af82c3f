#!/usr/bin/env bash
# headers.sh strict|refusals C-COMPILER C++-COMPILER: what the public headers do at compile time.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
cc=$2 cxx=$3
flags=(-fsyntax-only -I "$here/../../include" -Wall -Wextra -Wpedantic -Wconversion
    -Wsign-conversion -Wshadow -Wundef -Wcast-qual -Werror)

strict() {
    local standard c_headers=$'#include <gpurt.h>\n#include <gpurt_compute.h>'
    for standard in c99 c11; do
        "$cc" "${flags[@]}" -std=$standard -Wstrict-prototypes -x c - <<<"$c_headers"
    done
    "$cxx" "${flags[@]}" -std=c++11 -x c++ - <<<"$c_headers"
    # Templates warn only where they are used.
    "$cxx" "${flags[@]}" -std=c++17 -fno-exceptions -fno-rtti "$here/no_exceptions.cpp"
    "$cxx" "${flags[@]}" -std=c++20 "$here/refusals.cpp"
}

# Each line of refusals.cpp that ends in a comment must draw an error, with the comment's text.
refusals() {
    local output errors line text checked=0
    output=$("$cxx" "${flags[@]}" -std=c++17 -DREFUSALS "$here/refusals.cpp" 2>&1) || true
    # Not the lines of source that a compiler quotes, which have the comments too.
    errors=$(grep ' error: ' <<<"$output") || true
    while IFS=: read -r line text; do
        text=${text##*// }
        if [[ $output != *"refusals.cpp:$line:"* || $errors != *"$text"* ]]; then
            printf '%s\nline %s was not refused with "%s"\n' "$output" "$line" "$text"
            return 1
        fi
        checked=$((checked + 1))
    done < <(grep -n '; *// ' "$here/refusals.cpp")
    ((checked > 0))
    output=$("$cxx" "${flags[@]}" -std=c++14 "$here/refusals.cpp" 2>&1) || true
    [[ $(grep -m 1 ' error: ' <<<"$output") == *"needs C++17"* ]]
}

"$1"
