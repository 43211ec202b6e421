"""Grammars written as rules: SRGS in its XML and ABNF forms, with SISR tags, and JSGF."""
