#!/usr/bin/env bats

load common

check() {
    "$WITH_NODE" a100 python3 "$BATS_TEST_DIRNAME/signals.py" "$GPUWHY" "$1" 3>&-
}

@test "a signal to gpuwhy's PID reaches the job once" {
    check pid
}

@test "a signal to the process group reaches the job once" {
    check group
}

@test "a signal to every process, as Slurm sends it, reaches the job once" {
    check every_process
}

@test "so does each for a job that makes its own process group" {
    check own_group
}

@test "a job's death by a signal is gpuwhy's too" {
    check death
}

@test "a job that is stopped and continued alone does not hang gpuwhy" {
    check stopped_alone
}

@test "the job outlives a killed gpuwhy, and the helpers do not" {
    check gpuwhy_killed
}

@test "Ctrl-C reaches the job once" {
    check ctrl_c
}

@test "Ctrl-Z and fg work, and the job reads the terminal" {
    check ctrl_z
}

@test "so they do for a job that makes its own process group" {
    check ctrl_z_own_group
}

@test "colour is for terminals, and follows NO_COLOR" {
    check colour
}

@test "a job under timeout keeps the terminal" {
    check timeout
}

@test "a job that suspends itself gives the shell its prompt" {
    check suspends_itself
}
