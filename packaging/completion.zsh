#compdef sonde
# Completion for zsh. It reads Sonde's --help, so it fits whichever release is installed.

local -a command=(${(Q)~words[1]}) help commands options match mbegin mend
local line i

help=(${(f)"$($command --help 2>/dev/null)"})
for ((i = 2; ; i++)); do
	commands=()
	if ((${help[(Ie)Commands:]})); then
		for line in $help; do
			[[ $line =~ '^  ([a-z][a-z-]*)  +(.*)' ]] && commands+=("$match[1]:$match[2]")
		done
	fi
	((i < CURRENT)) || break
	if [[ $words[i] == -- ]]; then
		shift $i words
		((CURRENT -= i))
		_normal
		return
	elif [[ -n ${(M)commands:#$words[i]:*} ]]; then
		command+=($words[i])
		help=(${(f)"$($command --help 2>/dev/null)"})
	fi
done

if [[ $PREFIX == -* ]]; then
	options=('--help:list the options, with examples')
	for line in $help; do
		[[ $line =~ '^  (-.|  )(, |  )?(--[a-z_-]+)?( [^ ]+)*  +(.*)' ]] || continue
		[[ $match[1] == -* ]] && options+=("$match[1]:$match[5]")
		[[ -n $match[3] ]] && options+=("$match[3]:$match[5]")
	done
	_describe -o option options
elif [[ $words[CURRENT-1] == -* && -n ${(M)help:#* $words[CURRENT-1](, --*|) PID*} ]]; then
	_pids
elif (($#commands)); then
	_describe command commands
else
	_files
fi
