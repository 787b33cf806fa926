command: acdc-score host codabench
