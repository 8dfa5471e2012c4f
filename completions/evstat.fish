# Completion of evstat for fish. The candidates come from `evstat --complete`.

function __evstat_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l answer (command $words[1] --complete $words[2..] "$typed" 2>/dev/null)
    set -l besides (string split ' ' -- $answer[1])
    string join \n -- $answer[2..]
    switch "$besides[1]"
        case files
            __fish_complete_path (string replace --regex -- '^--[^=]*=' '' "$typed")
        case command
            set -l workload (string escape -- $words[(math $besides[2] + 1)..]) "$typed"
            complete --do-complete "$workload"
    end
end

complete --command evstat --no-files --arguments '(__evstat_complete)'
