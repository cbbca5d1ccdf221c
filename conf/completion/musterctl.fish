# Completion for musterctl in fish. The program knows the candidates; its exit status 3 asks for files.

function __musterctl_complete
    set -l typed (commandline --current-process --tokenize --cut-at-cursor | string replace --regex '^~/' $HOME/)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l partial (string unescape -- $token)
    $typed[1] --complete $typed[2..] "$partial" 2>/dev/null </dev/null
    if test $status -eq 3
        set -l option (string match --regex -- '^--[^=]*=' $token)
        printf '%s\n' "$option"(__fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$partial"))
    end
end

complete --command musterctl --no-files --arguments '(__musterctl_complete)'
