# Installs what a script lacks. Source it from the repository's root.
# shellcheck shell=bash

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

refresh_debian() {
  as_root apt-get -o DPkg::Lock::Timeout=300 update -qq
}

# need_debian PACKAGE...
need_debian() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "note: this is not a Debian system; it needs the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  refresh_debian
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -o DPkg::Lock::Timeout=300 install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_rust() {
  PATH="$PATH:$HOME/.cargo/bin"
  command -v cc >/dev/null || need_debian build-essential
  if ! command -v cargo >/dev/null; then
    need_debian rustup
    rustup default stable
  fi
  cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
  cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
}

# need_python REQUIREMENT...: installs into the project's own environment, and puts that on PATH.
need_python() {
  local environment="$PWD/target/python"
  if [ ! -x "$environment/bin/pip" ]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_debian python3-venv
    python3 -m venv "$environment"
  fi
  "$environment/bin/pip" install -q "$@"
  PATH="$environment/bin:$PATH"
}

# stage_python_package PROFILE: lays out target/python-package from what Cargo has built, with no second build.
stage_python_package() {
  local package=target/python-package
  rm -rf "$package"
  mkdir "$package"
  cp -r python/priviot "$package"
  cp "target/$1/libpriviot_native.so" "$package/priviot/_native.abi3.so"
}

# The command and the Python module. With the tests, the libraries have the features that `cargo test` has built already.
build_debug() {
  cargo build --quiet --locked --workspace --lib --bins --tests
}
