# Completes myna's commands and options from its own help, so that there is no second list.
_myna() {
  local program=$1 word=$2 previous=$3 choices=
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$program" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')"
  else
    local help
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    if [[ $word == -* ]]; then
      choices=$(sed -nE 's/^  (-[^ ,]+(, -[^ ,]+)*).*/\1/p' <<<"$help" | tr -d ,)
    elif [[ $previous =~ ^-[a-z0-9-]+$ ]]; then
      # The help shows an option's fixed values as "-fa, --flash-attn [on|off|auto]".
      choices=$(sed -nE "s/^  (-[^ ]+, )*$previous(, -[^ ,]+)* \[?([a-z0-9_]+(\|[a-z0-9_]+)+)\]?( .*)?$/\3/p" \
        <<<"$help" | tr '|' ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _myna myna
