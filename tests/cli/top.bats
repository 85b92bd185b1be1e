#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154

load common

term() {
    tmux -u -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null "$@" 3>&-
}

teardown() {
    term kill-server 2>/dev/null || true
    [ ! -s pids ] || xargs kill -KILL <pids 2>/dev/null || true
}

# start NODE SCRIPT: runs the script at 80x24. `top` in it also leaves the terminal's settings.
start() {
    local where=$1
    [[ $where != '{'* ]] || where=$(node "$where")
    cat >scene <<END
export LC_ALL=C.UTF-8 CUDA_DEVICE_ORDER=PCI_BUS_ID
job() { SLURM_JOB_ID=\$1 CUDA_VISIBLE_DEVICES=\$2 "$WORKLOAD" "\${@:3}" --seconds 60 >/dev/null & echo \$! >>pids; }
top() { stty -g >before; bash -c 'echo \$\$ >top.pid; exec "\$@"' - "$GPUWHY" top "\$@"; s=\$?; stty -g >after; echo "status \$s"; }
$2
sleep 60
END
    term new-session -d -x 80 -y 24 "$WITH_NODE" "$where" bash scene \; set status off \; resize-window -x 80 -y 24
}

# shows PATTERN: waits until the screen has it, and leaves the screen in a file.
shows() {
    for _ in {1..600}; do
        term capture-pane -p >screen
        ! grep -qE -- "$1" screen || return 0
        sleep 0.05
    done
    echo "never shown: $1" && cat screen && return 1
}

lacks() {
    ! grep -E -- "$1" screen
}

is_restored() {
    cmp before after
    [ "$(term display-message -p '#{alternate_on} #{cursor_flag}')" = '0 1' ]
}

@test "8 GPUs fit 80x24, with trees, filters, sorting, a verdict and its evidence" {
    start "$(jq -c '.gpus[7].lost_after_s = 3' "$BATS_TEST_DIRNAME/../../sim/nodes/h100x8.json")" \
        'job 41 0,1 ranks --ranks=2; job 42 6 idle-holding --wait=pipe; top --interval 500 --tree'
    shows '^ +[0-9]+ .* 0-1 .*\[41\]'
    [ "$(grep -cE '^[0-7] +H100' screen)" -eq 8 ]
    grep -E 'GPU [06] .*util .*SM .*memory .*power' screen
    shows ' 1 +[0-9]+% .*└ gpuwhy-workload'
    shows '\[42\]'
    term send-keys t s s r
    shows 'by memory, reversed'
    lacks '└'
    term send-keys u nobody-here Enter
    shows 'No job matches'
    term send-keys u Enter g 6 Enter
    shows 'gpu=6'
    lacks '\[41\]|^0 +H100'
    term send-keys g Enter j 41 Enter
    shows 'job=41'
    lacks '\[42\]'
    term send-keys '?'
    shows 'send a signal'
    term send-keys q j Enter
    shows 'idle-holding-memory +\[42\]'
    shows ' ok +\[41\]'
    [ "$(grep -oE '\[4[12]\]' screen | tr -d '\n')" = '[42][41]' ]
    term send-keys Home Enter
    shows 'GPU 6 held .* GiB'
    grep 'pipe' screen
    term send-keys q q
    shows 'status 0'
    is_restored
}

@test "56 MIG instances scroll, and the screen follows its size" {
    start '{"defaults": {"mig": [{}, {}, {}, {}, {}, {}, {}]}, "gpus": [{}, {}, {}, {}, {}, {}, {}, {}]}' top
    shows '1-8 of 64'
    term send-keys Tab End
    shows '^7:6 +MIG'
    grep 'GPU 7:6 +no util under MIG' -E screen
    term resize-window -x 150 -y 50
    shows '^7:6 .*MIG-b6b6.*'
    term resize-window -x 20 -y 5
    shows 'Needs 40x8'
    term resize-window -x 40 -y 8
    shows '^7:6 '
}

@test "a signal is sent only after a yes" {
    sleep 60 3>&- &
    echo $! >pids
    start "{\"gpus\": [{\"processes\": [{\"pid\": $!}]}]}" top
    shows "$! .*sleep 60"
    term send-keys k
    shows "Send SIGTERM to PID $! \(sleep"
    term send-keys Enter
    shows 'Nothing was sent'
    kill -0 $!
    term resize-window -x 40 -y 8
    term send-keys -l sky
    shows "Send SIGTERM to PID $!\? y/n"
    kill -0 $!
    term send-keys Tab y
    shows "Sent SIGKILL to PID $!"
    wait $! || status=$?
    [ "$status" -eq 137 ]
}

@test "it is plain ASCII without UTF-8 or colour, whatever a command line holds" {
    (exec -a $'e\e]2;owned\a\e[31m\xc3\xa9' sleep 60) 3>&- &
    echo $! >pids
    start "{\"gpus\": [{\"processes\": [{\"pid\": $!, \"util\": 90}]}, {\"lost_after_s\": 0}]}" \
        'LC_ALL=C NO_COLOR=1 TERM=not-installed top'
    shows "'e\?\]2;owned"
    shows 'gpu-error: GPU 1'
    grep '#' screen
    LC_ALL=C lacks '[^ -~]'
    term capture-pane -p -e >screen
    lacks $'\e\\[([0-9]+;)*3[0-7]m'
    [ "$(term display-message -p '#{pane_title}')" != owned ]
}

@test "the terminal is restored after any signal, and when the driver fails" {
    start a100 'ulimit -c 0; for _ in 1 2 3; do top; read -r; done'
    for signal in TERM:143 USR1:138 SEGV:139; do
        shows '^0 +A100'
        kill "-${signal%:*}" "$(<top.pid)"
        shows "status ${signal#*:}"
        is_restored
        term send-keys Enter
    done
    term kill-server
    BATS_TEST_TMPDIR=$(mktemp -d -p "$PWD")
    start '{"init_error": 9, "gpus": [{}]}' top
    shows 'status 3'
    grep driver-missing screen
    is_restored
}

@test "without a terminal it says what to use" {
    run -2 "$GPUWHY" top </dev/null
    [[ $output == *"needs a terminal"*"gpuwhy --json"* ]]
    run -2 "$GPUWHY" top --sort size
    [[ $output == *"--sort takes"* ]]
}
