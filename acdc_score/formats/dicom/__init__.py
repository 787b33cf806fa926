"""DICOM, through pydicom. Of a person, nothing but the PatientID ever leaves this package."""
