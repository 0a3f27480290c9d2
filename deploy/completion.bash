# shellcheck shell=bash
# Completion for tiletune and tiletune-agent. It reads their --help, so it cannot fall behind.

_tiletune() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${COMP_WORDS[0]/#\~/$HOME}") depth=1 help subcommands words

  while true; do
    help=$("${command[@]}" --help 2>/dev/null) || return
    subcommands=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help")
    ((depth < COMP_CWORD)) || break
    grep -qxF -- "${COMP_WORDS[depth]}" <<<"$subcommands" || break
    command+=("${COMP_WORDS[depth++]}")
  done

  if [[ $current == -* ]]; then
    words=$(sed -n 's/^  \(-[^ ]*\).*/\1/p' <<<"$help" | tr , ' ')
  elif [[ $previous =~ ^--[a-z-]+$ ]]; then
    words=$(sed -n "s/^  $previous \([^ ]*|[^ ]*\).*/\1/p" <<<"$help" | tr '|' ' ')
  else
    words=$subcommands
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# With no match, file names are offered.
complete -o default -F _tiletune tiletune tiletune-agent
