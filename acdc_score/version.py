"""The version of the package, and those of what it defines and stores."""

VERSION = "3.0.0"

# Raise it when a metric's value changes for the same input: it keeps old and new numbers apart.
DEFINITIONS = 1

# The formats that are written. `store/upgrade.py` opens the older ones.
RESULTS_FORMAT = 4
INDEX_FORMAT = 2
JSON_FORMAT = 1

# The kinds of results, as the manifest names them.
SCORE, MEASURE, AGREEMENT, DIAGNOSIS = "score", "measure", "agreement", "diagnosis"
TREND = "trend"
