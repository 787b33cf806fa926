"""From a study to numbers: the metrics of each case, and the clinical measures."""
