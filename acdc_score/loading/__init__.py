"""From a subject's files to a study: label maps that lie on the reference's grid."""
