# Recordings that `make check-gpu` made on real GPUs. labels.tsv has the cause that each job planted.
# The folder in their paths has been replaced.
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

@test "PyTorch's own start is booked as start-up, and its workers are loaders" {
    "$GPUWHY" explain "$FIXTURES/real/h100-torch-healthy.gpuwhy" --json >report.json
    findings report.json ""
    holds report.json 'any(.account[]; .cause == "start-up" and .gpu_s > 8) and
        ([.processes[].role] | group_by(.) | map([.[0], length])) == [["feeder", 1], ["loader", 12]]'
}

@test "real stacks show the DataLoader, and more workers brought the predicted gain" {
    starved=$FIXTURES/real/h100-torch-input-cpu
    "$GPUWHY" explain "$starved.gpuwhy" | grep -E '% of idle time: torch_job.py:[0-9]+, in DataLoader.__next__'
    "$GPUWHY" compare "$starved.gpuwhy" "$starved-fixed.gpuwhy" | grep '1.7x faster.*input-cpu.* came\.'
}
