#compdef opstat opstatd
local -a offers=(${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}")"})
if (($#offers)); then compadd -a offers; else _files; fi
