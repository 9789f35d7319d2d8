"""Few-shot classification: section 3 of Ma and Zhang 2022."""
