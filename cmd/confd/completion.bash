# Completion of confd for bash. Load it with: eval "$(confd completion bash)"

_confd_offer() {
	local lead=$1 word
	shift
	for word; do
		if [[ $lead$word == "$cur"* ]]; then COMPREPLY+=("$lead$word"); fi
	done
}

_confd_paths() {
	local found
	compopt -o filenames 2>/dev/null
	while IFS= read -r found; do COMPREPLY+=("$found"); done < <(compgen "$1" -- "$cur")
}

_confd_resources() {
	local found folder=${confdir/#\~/$HOME}/conf.d
	compopt -o filenames 2>/dev/null
	while IFS= read -r found; do
		_confd_offer "" "${found%.toml}"
	done < <(cd "$folder" 2>/dev/null && find -L . -name '..*' -prune -o -name '*.toml' -type f -print 2>/dev/null | cut -c3-)
}

_confd_tests() {
	local found
	compopt -o filenames 2>/dev/null
	for found in "${confdir/#\~/$HOME}"/tests/*/; do
		found=${found%/}
		if [[ -d $found ]]; then _confd_offer "" "${found##*/}"; fi
	done
}

_confd() {
	local cur=${COMP_WORDS[COMP_CWORD]} confdir=${CONFD_CONFDIR:-/etc/confd} command= flag= last= word i
	COMPREPLY=()
	# Bash splits -flag=value into three words.
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $word == = ]]; then
			flag=$last
		elif [[ $flag ]]; then
			if [[ $flag == -confdir ]]; then confdir=$word; fi
			flag= last=
		elif [[ $word == -- ]]; then
			if ((i + 1 == COMP_CWORD)); then _confd_paths -c; else _confd_paths -f; fi
			return 0
		else
			last=${word/#--/-}
			case $last in
			@VALUED@) flag=$last ;;
			-*) ;;
			*)
				case $command:$word in
				rollout:*) command=rollout-action ;;
				:*) case $word in @COMMAND@) command=$word ;; esac ;;
				esac
				;;
			esac
		fi
	done
	if [[ $cur == = ]]; then cur= flag=$last; fi
	if [[ $flag ]]; then
		case $flag in
@VALUES@
		@VALUED@) ;;
		*) _confd_offer "" true false ;;
		esac
		return 0
	fi
	case $command:$cur in
	*:--*) _confd_offer -- @FLAGS@ ;;
	*:-*) _confd_offer - @FLAGS@ ;;
	:*) _confd_offer "" @COMMANDS@ @BACKENDS@ ;;
	completion:*) _confd_offer "" bash zsh ;;
	schema:*) _confd_offer "" resource config ;;
	help:*) _confd_offer "" @COMMANDS@ ;;
	init:*) _confd_paths -d ;;
	test:*) _confd_tests ;;
	rollout:*) _confd_offer "" @ACTIONS@ ;;
	render:[./~]*) _confd_paths -f ;;
	render:* | history:* | rollback:* | pause:* | resume:*) _confd_resources ;;
	esac
	return 0
}

complete -F _confd confd
