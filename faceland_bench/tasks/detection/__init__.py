"""Detection: finding the faces in whole frames, and perhaps their points."""
