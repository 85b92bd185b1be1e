#!/usr/bin/env bats
# shellcheck disable=SC2016

load common

@test "a recording is one SQLite file with an application id and a version" {
    mkdir out
    on_a100 -o 'out/a b?.gpuwhy' -- sleep 0.3
    [ "$(ls -A out)" = 'a b?.gpuwhy' ]
    run -0 sqlite3 out/* 'PRAGMA application_id; PRAGMA user_version; PRAGMA journal_mode; PRAGMA integrity_check'
    [ "${lines[*]}" = "1196902489 1 delete ok" ]
}

@test "an existing file is kept unless --force is given" {
    echo precious >a.gpuwhy
    run -2 on_a100 -o a.gpuwhy -- touch ran
    [[ $output == *"a.gpuwhy exists"* ]]
    [ "$(cat a.gpuwhy)" = precious ]
    [ ! -e ran ]
    on_a100 --force -o a.gpuwhy -- true
    "$GPUWHY" explain a.gpuwhy
}

@test "a recording that cannot be written does not stop the job" {
    run -6 on_a100 -o no/such/folder.gpuwhy -- sh -c 'exit 6'
    [[ $output == *"runs without a recording"* ]]
    run -6 "$WITH_NODE" a100 sh -c 'ulimit -f 1; exec "$0" run -o a.gpuwhy -- sh -c "exit 6"' "$GPUWHY"
    [[ $output == *"a.gpuwhy is incomplete"* ]]
}

@test "after SIGKILL of everything at any moment, the recording lacks at most 5 s" {
    "$BATS_TEST_DIRNAME/../../bench/kills" "$BUILD" 6 8
}

@test "a recording that was cut off says so" {
    "$WITH_NODE" a100 "$GPUWHY" run -o a.gpuwhy -- sh -c '
        until "$0" explain a.gpuwhy --json >report.json; do sleep 0.1; done' "$GPUWHY"
    holds report.json '.exit_status == null and (.notes | any(test("no end")))'
}

@test "an unfinished commit is rolled back on a copy, and the files are not changed" {
    mkdir kept
    cp "$FIXTURES/format-1.gpuwhy" a.gpuwhy
    python3 -c '
import shutil, sqlite3
db = sqlite3.connect("a.gpuwhy")
db.execute("PRAGMA cache_size = 1")
db.execute("UPDATE block SET data = zeroblob(500000)")
for name in "a.gpuwhy", "a.gpuwhy-journal":
    shutil.copy(name, "kept")'
    before=$(cksum kept/*)
    "$GPUWHY" explain kept/a.gpuwhy --json >report.json
    findings report.json stalls:warning
    [ "$(cksum kept/*)" = "$before" ]
}

@test "format 1 opens whole" {
    "$GPUWHY" explain - --json <"$FIXTURES/format-1.gpuwhy" >report.json
    findings report.json stalls:warning
    holds report.json '.exit_status == 0 and .notes == [] and (.gpus | length) == 4
        and (.gpus[1] | .samples == 56 and .util_mean == 26.786 and .power_mean_w == 133.536 and .cuda == 0)
        and .findings[0].waits_for == "sleep" and .processes[0].gpus[0].index == 1'
    # Keys may be added and sentences reworded, but no other value of the pinned report may change.
    jq -e --slurpfile pinned "$FIXTURES/format-1.json" '. as $now | $pinned[0] | . as $old
        | [paths(type != "object" and type != "array") | select(. as $at | ($now | getpath($at)) != ($old | getpath($at)))]
        | debug == []' report.json
    [ "$(cksum <"$FIXTURES/format-1.gpuwhy")" = "1794571124 8192" ]
}

@test "a newer, foreign, cut or piped database gets a clear error" {
    cp "$FIXTURES/format-1.gpuwhy" newer
    sqlite3 newer 'PRAGMA user_version = 99'
    run -2 "$GPUWHY" explain newer
    [[ $output == *"format 99"* ]]
    sqlite3 foreign 'CREATE TABLE t(x)'
    run -2 "$GPUWHY" explain foreign
    [[ $output == *"not a recording"* ]]
    head -c 3000 "$FIXTURES/format-1.gpuwhy" >short
    run -2 "$GPUWHY" explain short
    [[ $output == *damaged* ]]
    gzip -c "$FIXTURES/format-1.gpuwhy" >packed
    run -2 "$GPUWHY" explain packed
    [[ $output == *"plain file"* ]]
}

@test "a report never replaces the recording" {
    cp "$FIXTURES/format-1.gpuwhy" a.gpuwhy
    run -2 "$GPUWHY" explain a.gpuwhy --json=./a.gpuwhy
    cmp a.gpuwhy "$FIXTURES/format-1.gpuwhy"
}
