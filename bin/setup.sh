# Sourced by bin/start and bin/test: installs whatever is missing, and nothing when nothing is.

checkout=$(cd "$(dirname "$0")/.." && pwd)
venv=$checkout/.venv

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }

fail() {
  say "Error: $*"
  exit 1
}

update_apt() {
  [ -n "${apt_updated-}" ] || ${sudo-} apt-get update -qq >&2 || true
  apt_updated=yes
}

# Arguments: the apt package, then Homebrew's.
install_program() {
  if has apt-get; then
    sudo=
    if [ "$(id -u)" != 0 ]; then
      { has sudo && sudo true; } || fail "$1 is missing. Install it as root with: apt-get install -y $1"
      sudo=sudo
    fi
    say "Installing $1 with apt..."
    update_apt
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      -o DPkg::Lock::Timeout=300 "$1" >&2
  elif has brew; then
    say "Installing $2 with Homebrew..."
    brew install "$2" >&2
  else
    fail "$1 is missing, and there is neither apt nor Homebrew. Install it, then run this again."
  fi
}

find_python() {
  for python in python3 python3.13 python3.12 python3.11; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
  done
  return 1
}

make_venv() {
  find_python || install_program python3 python@3.13
  find_python || fail "Regulars needs Python 3.11 or later."
  "$python" -c 'import ensurepip' 2>/dev/null || install_program "$python-venv" python@3.13
  "$python" -m venv --clear "$venv"
}

# Arguments: the extras of pyproject.toml, such as "assistant dev". A stamp saves asking again.
install_packages() {
  # A virtual environment breaks when it moves or its Python goes away.
  if ! "$venv/bin/python" -c '' 2>/dev/null || [ "$(cat "$venv/home" 2>/dev/null)" != "$venv" ]; then
    make_venv
    echo "$venv" >"$venv/home"
  fi
  stamp=$venv/installed-$(cat "$checkout/requirements.lock" "$checkout/pyproject.toml" | cksum | cut -d' ' -f1)
  case $(cat "$stamp" 2>/dev/null) in "$1"*) return ;; esac
  say "Installing Python packages into $venv..."
  rm -f "$venv"/installed-*
  (cd "$checkout" && { install_with_uv "$1" || install_with_pip; }) >&2
  echo "$1" >"$stamp"
}

install_with_uv() {
  uv=uv
  if ! uv --version >/dev/null 2>&1; then
    uv=$venv/bin/uv
    "$venv/bin/python" -m pip install -q --disable-pip-version-check uv || return
  fi
  extras=$(printf ' --extra %s' $1)
  "$uv" pip install -q --python "$venv" --compile-bytecode \
    --require-hashes -c requirements.lock -r pyproject.toml $extras &&
    "$uv" pip install -q --python "$venv" --no-deps -e .
}

# uv does not read pip's configuration, such as a company's own index.
install_with_pip() {
  say "Trying pip instead..."
  "$venv/bin/python" -m pip install -q --require-hashes -r requirements.lock &&
    "$venv/bin/python" -m pip install -q --no-deps -e .
}

# Arguments: none, or --all to install even the servers whose URLs are set.
install_servers() {
  missing=$("$venv/bin/python" -m engine.operations.programs "$@")
  for pair in $missing; do install_program "${pair%:*}" "${pair#*:}"; done
}

# Arguments: a Debian package, and a folder in the virtual environment. For servers that only the tests run.
# Installing one would start a service, so it is unpacked, and only its libraries are installed. Needs root.
unpack_package() {
  unpacked=$venv/$2
  if [ "$(id -u)" != 0 ] || ! has apt-get || [ -d "$unpacked" ]; then return; fi
  say "Unpacking $1 into $unpacked..."
  update_apt
  download=$(mktemp -d)
  chown _apt "$download"
  (cd "$download" && apt-get download -qq "$1") >&2
  libraries=$(dpkg-deb --field "$download"/*.deb Depends | tr , '\n' | grep '^ *lib' | paste -sd,)
  [ -z "$libraries" ] || DEBIAN_FRONTEND=noninteractive apt-get satisfy -y -qq --no-install-recommends \
    --no-remove -o DPkg::Lock::Timeout=300 "$libraries" >&2
  dpkg-deb --extract "$download"/*.deb "$download/files"
  mv "$download/files" "$unpacked"
  rm -r "$download"
}
