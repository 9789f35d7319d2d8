"""One model for all that is known about the labels. Arrays in, arrays out."""
