#!/usr/bin/env bats
# Man pages and completions.

load common

commands() { "$GPUWHY" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'; }

# Prints what bash would offer for the last of these words.
offered() {
    bash -c 'source "$BUILD/share/bash-completion/completions/gpuwhy"
        COMP_WORDS=(gpuwhy "$@") COMP_CWORD=$#
        _gpuwhy gpuwhy "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}"' _ "$@"
}

@test "every option in a command's help is in its man page and in both completions" {
    [ "$(commands | wc -l)" -ge 10 ]
    for command in $(commands); do
        page=$(groff -man -ww -Tascii -P-cbou "$BUILD/share/man/man1/gpuwhy-$command.1" 2>warnings)
        [ ! -s warnings ]
        offer=$(offered "$command" --)
        options=$("$GPUWHY" help "$command" | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
        [ -n "$options" ]
        for option in $options; do
            [[ $page == *"$option"* && $offer == *"$option"* ]]
            sed -n "/^    $command)/,/;;/p" "$BUILD/share/zsh/site-functions/_gpuwhy" | grep -q "'$option"
        done
        grep -q "gpuwhy..$command " "$BUILD/share/man/man1/gpuwhy.1"
    done
}

@test "bash completes commands, values, files and the job's program" {
    touch job.gpuwhy
    [ "$(offered exp)" = explain ]
    [ "$(offered --no)" = --now ]
    [ "$(offered explain jo)" = job.gpuwhy ]
    [ "$(offered explain --json jo)" = job.gpuwhy ]
    [ "$(offered explain --fail-on w)" = warning ]
    [ "$(offered explain --fail-on = e)" = error ]
    [ "$(offered explain --fail-on =)" = "info warning error" ]
    [ "$(offered run --interval jo)" = "" ]
    [ "$(offered run -o jo)" = job.gpuwhy ]
    [[ $(offered run -- mkfif) == mkfifo* ]]
    [ "$(offered run -- python jo)" = job.gpuwhy ]
    [ "$(offered run -- python --ht)" = "" ]
}

@test "zsh completes a command, an option, its value and a file" {
    touch job.gpuwhy
    cat >.zshrc <<END
fpath=("$BUILD/share/zsh/site-functions" \$fpath)
autoload -U compinit && compinit -u -D
gpuwhy() { echo "\$*" >>typed; }
END
    printf 'gpuwhy expl\t--fail-o\twa\tjo\t\ngpuwhy run --tra\t-- cat jo\t\nexit\n' >keys
    ZDOTDIR=$PWD TERM=xterm timeout 60 python3 -c 'import pty; pty.spawn(["zsh", "-d", "-i"])' \
        <keys >/dev/null
    [ "$(cat typed)" = $'explain --fail-on=warning job.gpuwhy\nrun --trace -- cat job.gpuwhy' ]
}

@test "shell names what it cannot do" {
    run -2 "$GPUWHY" shell --completion fish
    [[ $output == *'bash or zsh, not "fish"'* ]]
    run -2 "$GPUWHY" shell --man absent
    [[ $output == *"cannot write absent/gpuwhy.1"* ]]
}
