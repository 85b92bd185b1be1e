# Recordings that `make check-gpu` made on real GPUs. labels.tsv has the cause that each job planted.
load common

@test "each real recording gets its planted cause first, and a healthy one no warning" {
    while IFS=$'\t' read -r file expected _; do
        "$GPUWHY" explain "$FIXTURES/real/$file" --json >"$file.json"
        if [ "$expected" = healthy ]; then
            holds "$file.json" 'all(.findings[]; .severity == "info")'
        else
            holds "$file.json" ".findings[0].id == \"$expected\""
        fi
    done <"$FIXTURES/real/labels.tsv"
    [ "$(find . -name '*.json' | wc -l)" -eq "$(find "$FIXTURES/real" -name '*.gpuwhy' | wc -l)" ]
}
