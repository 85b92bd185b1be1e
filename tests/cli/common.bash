# Shared by the command tests. BUILD is the build folder.
# shellcheck disable=SC2034
bats_require_minimum_version 1.5.0

BUILD=$(cd "${BUILD:-$BATS_TEST_DIRNAME/../../build}" && pwd)
GPUWHY=$BUILD/gpuwhy
WITH_NODE=$BUILD/sim/with-node
WORKLOAD=$BUILD/workloads/gpuwhy-workload
FIXTURES=$BATS_TEST_DIRNAME/../fixtures
unset CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER NVIDIA_VISIBLE_DEVICES NO_COLOR COLUMNS
unset "${!SLURM_@}" "${!_CONDOR_@}" BATCH_SYSTEM PBS_JOBID LSB_JOBID JOB_ID

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# holds FILE FILTER: the jq filter is true of the JSON file. A copy goes to REPORTS, where that is
# set, to be held against the schema.
holds() {
    [ -z "${REPORTS:-}" ] || [ ! -f "$1" ] || cp "$1" "$REPORTS/$(md5sum <"$1" | cut -c1-32)"
    if ! [ -s "$1" ] || ! jq -e "$2" "$1" >/dev/null; then
        echo "not true: $2"
        cat "$1"
        return 1
    fi
}

# findings FILE EXPECTED: its findings are these, as "id:severity id:severity".
findings() {
    holds "$1" "([.findings[] | .id + \":\" + .severity] | join(\" \")) == \"$2\""
}

# node JSON: writes a node file, and prints its path.
node() {
    local file
    file=$(mktemp -p "$PWD" --suffix .node.json)
    echo "$1" >"$file"
    echo "$file"
}

# on_a100 ARGUMENT...: gpuwhy run on a simulated GPU.
on_a100() {
    "$WITH_NODE" a100 "$GPUWHY" run "$@"
}

# story NAME NODE [VARIABLE=VALUE...] [--OPTION...] COMMAND...: starts a recorded run in the
# background, and adds its PID to `started`. A verdict takes ten seconds, so stories run at once.
story() {
    local name=$1 where=$2 variables=() options=()
    shift 2
    [[ $where != '{'* ]] || where=$(node "$where")
    while [[ $1 == [A-Z_]*=* ]]; do variables+=("$1") && shift; done
    while [[ $1 == --* ]]; do options+=("$1") && shift; done
    {
        status=0
        "$WITH_NODE" "$where" env LC_ALL=C.UTF-8 "${variables[@]}" "$GPUWHY" run -o "$name.gpuwhy" \
            --json="$name.json" "${options[@]}" -- "$@" >"$name.out" 2>"$name.txt" || status=$?
        echo "$status" >"$name.status"
    } 3>&- &
    started+=($!)
    sleep 0.1
}

replays_are_the_same() {
    for recording in *.gpuwhy; do
        "$GPUWHY" explain "$recording" --json | cmp - "${recording%.gpuwhy}.json"
    done
}
