#!/usr/bin/env bash
# run.sh BUILD [CASE...] runs each cases/CASE.sh, after common.sh, in an empty folder outside the
# checkout. `./dev test-install` first makes the packages in BUILD that they need.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source=$work/gpurt
export here build work source source_url=file://$source
export GPURT_DEVICES=host GPURT_CACHE_DIR=$build/kernel-cache
# What is installed must be found by what the case says, and built with no help.
unset LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH GPURT_BUILD_DIR GPURT_CMAKE_OPTIONS "${!GIT_@}"

# A repository of the working tree as it is, whatever the checkout's history and git's settings.
snapshot() {
    local git=(env GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git -C "$source")
    mkdir "$source"
    tar -C "$here/../.." --exclude=./.git --exclude='./build*' --exclude-tag-all=CMakeCache.txt \
        --exclude-tag-all=pyvenv.cfg -c . | tar -C "$source" -x --no-same-owner
    "${git[@]}" init --quiet --initial-branch=main
    "${git[@]}" add --all
    "${git[@]}" -c user.name=test -c user.email= commit --quiet --message=snapshot
}

# Every name that the libraries keep to themselves, as a function that must never be called.
write_rivals() {
    find "$build/src" -path '*/CMakeFiles/*.o' -exec nm --extern-only --defined-only {} + |
        awk 'NF == 3 && $3 !~ /^(gpurt)?_/ { print "void " $3 "(void) { __builtin_trap(); }" }' |
        sort -u >"$work/rivals.c"
    grep -qw error_publish "$work/rivals.c"
}

run_case() {
    local start=$SECONDS
    mkdir -p "$work/cases/$1" && cd "$work/cases/$1" || return
    # shellcheck disable=SC2016 # The inner shell expands it.
    if bash -euxo pipefail -c 'source "$here/common.sh"; source "$0"' "$here/cases/$1.sh" \
        >"../$1.log" 2>&1; then
        echo "$1: passed in $((SECONDS - start)) s"
    else
        printf '%s\n%s: FAILED\n' "$(tail -n 40 "../$1.log")" "$1"
        return 1
    fi
}
export -f run_case

mapfile -t known < <(basename --suffix=.sh "$here"/cases/*.sh)
cases=("${@:2}")
((${#cases[@]} > 0)) || cases=("${known[@]}")
for name in "${cases[@]}"; do
    [[ -f $here/cases/$name.sh ]] || { echo "no case '$name': there are ${known[*]}" >&2 && exit 2; }
done

snapshot
write_rivals
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${cases[@]}" | xargs -n 1 -P "$(nproc)" bash -c 'run_case "$0"'
