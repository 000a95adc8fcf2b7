"""verl imports this in every process, through the entry point `verl.plugins`."""

import os

_choice = os.environ.get("ROLLMARK_VERL", "")

# verl hides a plugin's Exception and trains on without it. SystemExit gets through.
if _choice not in ("", "0", "1"):
    raise SystemExit(f"rollmark: ROLLMARK_VERL must be 0 or 1, got {_choice!r}")
if _choice == "1":
    try:
        from .verl import enable

        enable()
    except Exception as error:
        raise SystemExit(f"rollmark: ROLLMARK_VERL=1, but: {error}") from error
