#compdef confd
# Completion of confd for zsh. After compinit, load it with: eval "$(confd completion zsh)"

_confd() {
	local confdir=${CONFD_CONFDIR:-/etc/confd} command= flag= word i
	local -a resources subcommands=(
@COMMAND-HELP@
	) flags=(
@FLAG-HELP@
	)
	for ((i = 2; i < CURRENT; i++)); do
		word=${(Q)words[i]}
		if [[ -n $flag ]]; then
			[[ $flag == -confdir ]] && confdir=$word
			flag=
		elif [[ $word == -- ]]; then
			shift $i words
			((CURRENT -= i))
			_normal
			return
		else
			case ${word/#--/-} in
			-confdir=*) confdir=${word#*=} ;;
			@VALUED@) flag=${word/#--/-} ;;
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
	if [[ -z $flag && $PREFIX == -*=* ]]; then
		flag=${${PREFIX%%=*}/#--/-}
		compset -P 1 '*='
	fi
	if [[ -n $flag ]]; then
		case $flag in
@VALUES@
		@VALUED@) _message value ;;
		*) compadd true false ;;
		esac
		return
	fi
	case $command:$PREFIX in
	*:--*) flags=(-${^flags}) && _describe flag flags ;;
	*:-*) _describe flag flags ;;
	:*) _describe command subcommands; compadd @BACKENDS@ ;;
	completion:*) compadd bash zsh ;;
	schema:*) compadd resource config ;;
	help:*) _describe command subcommands ;;
	init:*) _files -/ ;;
	test:*) compadd -- ${confdir/#\~/$HOME}/tests/*(N-/:t) ;;
	rollout:*) compadd @ACTIONS@ ;;
	render:[./~]*) _files ;;
	render:* | history:* | rollback:* | pause:* | resume:*)
		confdir=${confdir/#\~/$HOME}/conf.d/
		resources=($confdir**/*.toml(N-.:r))
		compadd -- ${resources#$confdir}
		;;
	esac
}

if [[ $funcstack[1] == _confd ]]; then _confd "$@"; else compdef _confd confd; fi
