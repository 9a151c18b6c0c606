function __sandbox_browser
    set -l words (commandline -opc)
    set -l begun (commandline -ct)
    $words[1] __complete $words[2..] "$begun" 2>/dev/null
end
complete -c sandbox-browser -a '(__sandbox_browser)'
