"""SIP signalling: syntax, transactions and dialogs without I/O, and the agent that drives them."""
