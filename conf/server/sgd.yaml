# The server adds federation.server_rate times the rule's result.
_target_: null
