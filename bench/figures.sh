# shellcheck shell=bash
# Takes figures, and summarises files that hold one a line.

median() { sort -g "$1" | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }
spread() { sort -g "$1" | sed -n '1p;$p' | xargs printf '%.4g to %.4g'; }

compare() { # TITLE OURS THEIRS
    local ours theirs
    ours=$(median "$2") theirs=$(median "$3")
    printf '%s\n  %s: %.4g (%s)\n  %s: %.4g (%s)\n  ratio of the medians: %.3g\n' "$1" \
        "${2%%.*}" "$ours" "$(spread "$2")" "${3%%.*}" "$theirs" "$(spread "$3")" \
        "$(awk "BEGIN { print $ours / $theirs }")"
}

# Adds a line to NAME.wall, NAME.cpu and NAME.kb, and keeps the output in NAME.out.
timed() { # NAME COMMAND...
    local name=$1 start=$EPOCHREALTIME status=0
    shift
    command time -q -f '%U %S %M' -o usage "$@" >"$name.out" || status=$?
    awk -v wall="$start $EPOCHREALTIME" -v name="$name" '{ split(wall, at)
        print at[2] - at[1] >>(name ".wall"); print $1 + $2 >>(name ".cpu"); print $3 >>(name ".kb") }' usage
    return $status
}

# Cargo finds .cargo/config.toml only from within the project, and rebuilds everything without it.
ignored_test() { # NAME [TARGET]
    (cd "$(dirname "${BASH_SOURCE[0]}")/.." && cargo test --quiet --locked "${2:---lib}" "$1" -- --ignored --nocapture)
}
