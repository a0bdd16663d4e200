"""Rendered thermal pictures of people, with exact labels.

Lengths are in centimetres. Temperatures are relative: 0 is the room and 1 is warm skin.
"""
