"""The bundled thermal face model: a finder proposes boxes, and a landmarker checks each one."""
