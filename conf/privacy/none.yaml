# The server sees every update.
_target_: null
