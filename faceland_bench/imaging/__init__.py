"""Pixels: decoding, crops, alignment and drawing."""
