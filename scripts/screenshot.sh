#!/usr/bin/env bash
# Pictures the top of an HTML dashboard, with Chromium.
set -euo pipefail

if (($# < 2 || $# > 4)) || [[ ! -f $1 ]]; then
  echo "usage: $0 DASHBOARD.html PICTURE.png [WIDTH,HEIGHT [light|dark]]" >&2
  exit 2
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$1" "$scratch/page.html"

flags=(--headless --hide-scrollbars --user-data-dir="$scratch/profile")
# Chromium refuses to start its sandbox as root.
if ((EUID == 0)); then flags+=(--no-sandbox); fi
chromium "${flags[@]}" --window-size="${3:-1440,1390}" --screenshot="$scratch/page.png" \
  "file://$scratch/page.html?theme=${4:-light}" >"$scratch/log" 2>&1 || cat "$scratch/log" >&2
mv "$scratch/page.png" "$2"
