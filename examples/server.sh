# A server on loopback, in a temporary folder, for the examples. They need `priviot` on PATH.
# shellcheck shell=bash

folder=$(mktemp -d)
cd "$folder" || exit
mkfifo announcement
priviot serve --data data --listen 127.0.0.1:0 >announcement 2>server.log &
server=$!
trap 'kill $server; wait $server; rm -rf "$folder"' EXIT
exec 3<announcement
invite=$(grep -om1 'priviot://.*' <&3)

# as PARTY COMMAND...: on a server with an enclave, leave out --engine.
as() { priviot --home "$1" --engine insecure-simulator "${@:2}"; }

# party NAME: a home of its own, and its card in NAME.json.
party() {
  as "$1" init --server "$invite" >/dev/null 2>&1
  as "$1" job card -o "$1.json" >/dev/null
}
