function __opstat_offers
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l last (commandline --current-token)
    $words[1] --complete $words[2..] "$last"
end
complete --command opstat --arguments '(__opstat_offers)'
complete --command opstatd --arguments '(__opstat_offers)'
