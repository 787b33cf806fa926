"""Which file names are volumes."""

VOLUME_EXTENSIONS = (".nii.gz", ".nii", ".mha", ".nrrd")
INFO_FILE = "info.cfg"


def volume_extension(name: str) -> str:
    """The extension in lower case, or nothing if the file is no volume."""
    return next((ending for ending in VOLUME_EXTENSIONS if name[-len(ending) :].lower() == ending), "")
