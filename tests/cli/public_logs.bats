#!/usr/bin/env bats
# Real public logs, which are not part of the project. GPUWHY_LOGS names their folder.

load common

LOGS=${GPUWHY_LOGS:-$BATS_TEST_DIRNAME/../../../shared/data/logs}

@test "every real log gives its figures and a verdict that fits its pattern" {
    [ -f "$LOGS/index.json" ] || skip "the public logs are not here"
    mapfile -t entries < <(jq -c '.[] | select(.expect.gpus)' "$LOGS/index.json")
    ((${#entries[@]} > 0))
    for entry in "${entries[@]}"; do
        mapfile -t options < <(jq -r '.fields // empty | "--fields=" + join(",")' <<<"$entry")
        "$GPUWHY" explain "$LOGS/$(jq -r .file <<<"$entry")" "${options[@]}" --json |
            jq --argjson entry "$entry" '{file: $entry.file, want: $entry.expect, got: .}' >both.json
        holds both.json "$(cat "$BATS_TEST_DIRNAME/public_logs.jq")"
    done
}
