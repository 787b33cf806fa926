"""The tables and sentences of each command, built as exhibits."""
