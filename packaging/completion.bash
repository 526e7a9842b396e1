# Completion for bash. It reads Sonde's --help, so it fits whichever release is installed.
# shellcheck shell=bash

_sonde() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=("${1/#\~/$HOME}") help commands word choices i
	COMPREPLY=()

	help=$("${command[@]}" --help 2>/dev/null)
	for ((i = 1; ; i++)); do
		commands=$(sed -n '/^Commands:$/,/^$/ s/^  \([a-z-]*\) .*/\1/p' <<<"$help")
		((i < COMP_CWORD)) || break
		word=${COMP_WORDS[i]}
		if [[ $word == -- ]]; then
			declare -F _command_offset >/dev/null && _command_offset $((i + 1))
			return
		elif [[ $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
			command+=("$word")
			help=$("${command[@]}" --help 2>/dev/null)
		fi
	done

	if [[ $current == -* ]]; then
		choices="--help $(grep -oE '^  (-.|  )(, |  )?(--[a-z_-]+)?' <<<"$help" | tr -d ,)"
	elif [[ $previous == -* ]] && grep -qE -- "^ .* $previous(, --[a-z-]+)? PID" <<<"$help"; then
		choices=$(cd /proc && echo [0-9]*)
	else
		choices=$commands
	fi
	# With no reply, bash offers files.
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _sonde sonde
