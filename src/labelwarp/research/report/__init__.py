"""Tables, sentences and figures, made from result files alone."""
